package folder

import (
	"errors"
	"slices"

	"github.com/copse-p2p/copse/internal/text"
)

// texts merges the text faces of one node. Of a few, it replays or merges none twice.
// It does not keep those of many, since a Doc has an id for each character.
type texts struct {
	*mirror
	node   *node
	taken  []*history                  // of single versions
	merged map[[2]*text.Doc]mergedText // nil if there are many
}

func newTexts(m *mirror, n *node, versions int) *texts {
	t := &texts{mirror: m, node: n}
	if versions <= maxBlended {
		t.merged = map[[2]*text.Doc]mergedText{}
	}
	return t
}

// release keeps the versions' texts for their next saves, which change them.
func (t *texts) release() {
	for _, h := range t.taken {
		t.keepText(h)
	}
}

type mergedText struct {
	doc   *text.Doc // nil if the two have no past in common
	clean bool
}

// merge adds one version's edits to a face, if they all fit.
func (t *texts) merge(into *face, next face) (bool, error) {
	merged, err := t.pair(*into, next)
	if err != nil || !merged.clean || !into.become(merged.doc) {
		return false, err
	}
	into.from = append(into.from, next.from...)
	return true, nil
}

// unite makes one conflict copy of those from one device, if every word that this
// leaves out is under the plain name. That is so when a device has lost two rounds.
func (t *texts) unite(faces []face) ([]face, error) {
	for i := len(faces) - 1; i > 1; i-- {
		j := 1 + slices.IndexFunc(faces[1:i], func(f face) bool { return f.Device == faces[i].Device })
		if j == 0 {
			continue
		}
		older, newer := faces[i], faces[j]
		merged, err := t.pair(older, newer)
		if err != nil {
			return nil, err
		}
		plain, _ := t.doc(faces[0]) // they have all been tried against it
		own, _ := t.doc(newer)
		if merged.doc != nil && plain != nil && own.Within(merged.doc, plain) && older.become(merged.doc) {
			older.heads, older.borrows = slices.Concat(older.heads, newer.heads), true
			faces[j] = older
			faces = slices.Delete(faces, i, i+1)
		}
	}
	return faces, nil
}

// blend gives each side of a conflict the others' edits that do not clash with
// its own, so that choosing a side decides the contested passages and no more.
func (t *texts) blend(faces []face) error {
	sides := slices.Clone(faces)
	for i, side := range sides {
		for j, other := range sides {
			if i == j {
				continue
			}
			merged, err := t.pair(side, other)
			if err != nil {
				return err
			}
			if merged.doc != nil {
				side.become(merged.doc)
			}
		}
		if !side.Content.equal(sides[i].Content) {
			faces[i], faces[i].borrows = side, true
		}
	}
	return nil
}

func (f *face) become(merged *text.Doc) bool {
	data, err := merged.Text()
	if err != nil || len(data) > maxText {
		return false
	}
	f.Content, _ = cut([]byte(data))
	f.merged = merged
	return true
}

// pair is text.Merge on two faces.
func (t *texts) pair(ours, theirs face) (merged mergedText, err error) {
	var docs [2]*text.Doc
	for i, f := range []face{ours, theirs} {
		if docs[i], err = t.doc(f); docs[i] == nil {
			return merged, err
		}
	}
	merged, known := t.merged[docs]
	if !known {
		if merged.doc, merged.clean = text.Merge(docs[0], docs[1]); t.merged != nil {
			t.merged[docs] = merged
		}
	}
	return merged, nil
}

// doc gives a face's text with its ops, or nil if it has none that can merge.
func (t *texts) doc(f face) (*text.Doc, error) {
	if f.Form != formText || f.Stale {
		return nil, nil
	}
	if f.merged != nil {
		return f.merged, nil
	}
	if i := slices.IndexFunc(t.taken, func(h *history) bool { return slices.Equal(h.heads, f.from) }); i >= 0 {
		return t.taken[i].doc, nil
	}
	h, err := t.takeText(t.node, f.from)
	if errors.Is(err, errMalformed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if t.merged != nil {
		t.taken = append(t.taken, h)
	}
	return h.doc, nil
}
