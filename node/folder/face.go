package folder

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/text"
)

// A face is one file's worth of bytes that a node shows. A node has one, unless
// it has concurrent versions that neither merge nor are equal.
type face struct {
	version            // Content is that of the merge, if there was one
	heads   []dag.ID   // all that it stands for
	from    []dag.ID   // the versions whose merge is its text
	merged  text.Chars // unless it is the text of one version
	// blended is set on the sides of a text conflict, which differ only where they clash.
	blended bool
	borrows bool // it shows edits that its own versions lack
}

// A merge is kept from when it is made until it is on disk.
type merge struct {
	heads []dag.ID
	faces []face
}

// order decides which of two faces keeps the plain name. It only decides names,
// never content, and saving either file leaves the order as it is.
func (f face) order(other face) int {
	if f.yields() != other.yields() {
		if f.yields() {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(other.Date, f.Date), f.heads[0].Compare(other.heads[0]))
}

func (f face) yields() bool { return f.Aside || f.Pin == pinRival }

func (f face) equal(other face) bool {
	return f.Form.kind() == other.Form.kind() && f.Content.equal(other.Content)
}

// currentFaces is faces at n's heads, without merging again what is known.
func (m *mirror) currentFaces(n *node) ([]face, error) {
	if len(n.heads) == 1 {
		return m.faces(n, n.heads)
	}
	heads := n.headIDs()
	if known, ok := m.merges[n]; ok && slices.Equal(known.heads, heads) {
		return known.faces, nil
	}
	faces, err := m.faces(n, n.heads)
	if err == nil {
		m.merges[n] = merge{heads, faces}
	}
	return faces, err
}

// faces groups concurrent versions. Deletions go with the first face, so that
// saving it settles them.
func (m *mirror) faces(n *node, heads []head) ([]face, error) {
	var singles, faces []face
	var deletions []dag.ID
	for _, h := range heads {
		if h.deleted {
			deletions = append(deletions, h.id)
		} else if h.version != nil {
			singles = append(singles, face{version: *h.version, heads: []dag.ID{h.id}, from: []dag.ID{h.id}})
		}
	}
	if len(singles) == 0 {
		return nil, errMalformed
	}
	slices.SortFunc(singles, face.order)
	for _, next := range singles {
		i := slices.IndexFunc(faces, next.equal)
		for j := 0; i < 0 && j < len(faces) && len(singles) <= maxMerged; j++ {
			if ok, err := m.merge(n, &faces[j], next); err != nil {
				return nil, err
			} else if ok {
				i = j
			}
		}
		if i < 0 {
			faces = append(faces, next)
		} else {
			faces[i].heads = append(faces[i].heads, next.heads...)
		}
	}
	if len(singles) <= maxMerged && len(faces) <= maxBlended {
		if err := m.blend(n, faces); err != nil {
			return nil, err
		}
	}
	faces[0].heads = append(faces[0].heads, deletions...)
	return faces, nil
}

func faceWith(faces []face, heads []dag.ID) int {
	return slices.IndexFunc(faces, func(f face) bool { return len(heads) > 0 && slices.Contains(f.heads, heads[0]) })
}

// blend gives each side of a conflict the others' edits that do not clash with
// its own, so that choosing a side decides the contested passages and no more.
func (m *mirror) blend(n *node, faces []face) error {
	for i := range faces {
		// Its past grows with what it takes, so that the next side's removal of that counts.
		grown := faces[i]
		for j, other := range faces {
			if i == j {
				continue
			}
			merged, _, err := m.mergeText(n, grown, other)
			if err != nil {
				return err
			}
			if merged != nil && grown.become(merged) {
				grown.from, grown.blended = slices.Concat(grown.from, other.from), true
			}
		}
		grown.from, grown.borrows = faces[i].from, !grown.Content.equal(faces[i].Content)
		faces[i] = grown
	}
	return nil
}

func (f *face) become(merged text.Chars) bool {
	data := []byte(merged.String())
	if len(data) > maxText {
		return false
	}
	f.Content, _ = cut(data)
	f.merged = merged
	return true
}

// merge adds one version's edits to a face, if they all fit.
func (m *mirror) merge(n *node, into *face, next face) (bool, error) {
	merged, clean, err := m.mergeText(n, *into, next)
	if err != nil || !clean || !into.become(merged) {
		return false, err
	}
	into.from = append(into.from, next.from...)
	return true, nil
}

// mergeText is text.Merge on two faces. It gives no text if they have no past in common.
func (m *mirror) mergeText(n *node, ours, theirs face) (merged text.Chars, clean bool, err error) {
	if ours.Form != formText || theirs.Form != formText || ours.Stale || theirs.Stale {
		return nil, false, nil
	}
	states, err := m.textStates(n, ours.from, theirs.from)
	if errors.Is(err, errMalformed) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	if ours.merged != nil {
		states.ours = ours.merged
	}
	if states.theirRival {
		return states.ours, false, nil
	}
	merged, clean = text.Merge(states.base, states.ours, states.theirs, states.union)
	return merged, clean && !states.ourRival, nil
}

type textStates struct {
	base, ours, theirs, union text.Chars
	ourRival, theirRival      bool // that side alone descends from a pinned rival
}

func (m *mirror) textStates(n *node, ours, theirs []dag.ID) (states textStates, err error) {
	ourSteps, _, err := m.lineage(n, ours, nil)
	if err != nil {
		return states, err
	}
	theirSteps, _, err := m.lineage(n, theirs, nil)
	if err != nil {
		return states, err
	}
	if !ourSteps[0].Content.equal(theirSteps[0].Content) {
		return states, errMalformed
	}
	var theirText, all history
	if err := m.replay(&theirText, theirSteps); err != nil {
		return states, err
	}
	states.theirs = theirText.doc.Chars()
	common := []step{ourSteps[0]}
	for _, s := range ourSteps[1:] {
		if theirText.applied[s.id] {
			common = append(common, s)
		} else if s.Pin == pinRival {
			states.ourRival = true
		}
	}
	states.theirRival = slices.ContainsFunc(theirSteps, func(s step) bool {
		return s.Pin == pinRival && !slices.ContainsFunc(common, func(shared step) bool { return shared.id == s.id })
	})
	var chars [3]text.Chars
	for i, steps := range [][]step{common, ourSteps, theirSteps} {
		if err := m.replay(&all, steps); err != nil {
			return states, err
		}
		chars[i] = all.doc.Chars()
	}
	states.base, states.ours, states.union = chars[0], chars[1], chars[2]
	return states, nil
}

// derived reports whether the face's bytes are computed, and stored by no device.
func (f face) derived() bool { return f.merged != nil || f.From != nil }

// derive gives the bytes and the date of a face that is text.
func (m *mirror) derive(n *node, f face) (data []byte, date time.Time, err error) {
	date = time.Unix(0, f.Date)
	switch {
	case f.Form != formText:
		return nil, date, errMalformed
	case f.merged != nil:
		return []byte(f.merged.String()), time.Now(), nil
	case !f.derived():
		data, err = f.Content.bytes(m.Space)
		return append([]byte{}, data...), date, err
	}
	h, err := m.textAt(n, f.from)
	if err != nil {
		return nil, date, err
	}
	edited, err := h.doc.Text()
	data = []byte(edited)
	if c, _ := cut(data); err != nil || !c.equal(f.Content) {
		return nil, date, errMalformed
	}
	return data, date, nil
}
