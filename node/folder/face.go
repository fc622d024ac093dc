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
	version          // Content is that of the merge, if there was one
	heads   []dag.ID // all that it stands for
	from    []dag.ID // the versions whose merge is its text
	merged  text.Chars
}

// A merge is kept from when it is made until it is on disk.
type merge struct {
	heads []dag.ID
	faces []face
}

// order decides which of two faces keeps the plain name. It only decides names,
// never content, and saving either file leaves the order as it is.
func (f face) order(other face) int {
	if f.Aside != other.Aside {
		if f.Aside {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(other.Date, f.Date), f.heads[0].Compare(other.heads[0]))
}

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
	faces[0].heads = append(faces[0].heads, deletions...)
	return faces, nil
}

// merge adds one version's edits to a face, if they fit.
func (m *mirror) merge(n *node, into *face, next face) (bool, error) {
	if into.Form != formText || next.Form != formText {
		return false, nil
	}
	merged, err := m.mergeText(n, *into, next)
	if errors.Is(err, errMalformed) || errors.Is(err, errClash) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	data := []byte(merged.String())
	if len(data) > maxText {
		return false, nil
	}
	into.Content, _ = cut(data)
	into.from, into.merged = append(into.from, next.from...), merged
	return true, nil
}

var errClash = errors.New("the versions do not merge")

func (m *mirror) mergeText(n *node, ours, theirs face) (text.Chars, error) {
	ourSteps, _, err := m.lineage(n, ours.from, nil)
	if err != nil {
		return nil, err
	}
	theirSteps, _, err := m.lineage(n, theirs.from, nil)
	if err != nil {
		return nil, err
	}
	if !ourSteps[0].Content.equal(theirSteps[0].Content) {
		return nil, errClash
	}
	var theirText, all history
	if err := m.replay(&theirText, theirSteps); err != nil {
		return nil, err
	}
	common := []step{ourSteps[0]}
	for _, s := range ourSteps[1:] {
		if theirText.applied[s.id] {
			common = append(common, s)
		}
	}
	var states [3]text.Chars // base, ours, union
	for i, steps := range [][]step{common, ourSteps, theirSteps} {
		if err := m.replay(&all, steps); err != nil {
			return nil, err
		}
		states[i] = all.doc.Chars()
	}
	if len(ours.from) > 1 {
		states[1] = ours.merged
	}
	merged, ok := text.Merge(states[0], states[1], theirText.doc.Chars(), states[2])
	if !ok {
		return nil, errClash
	}
	return merged, nil
}

// derive computes the bytes of a face that no device stores: a merge or an edit.
func (m *mirror) derive(n *node, f face) (data []byte, date time.Time, err error) {
	if len(f.from) > 1 {
		return []byte(f.merged.String()), time.Now(), nil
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
	return data, time.Unix(0, f.Date), nil
}
