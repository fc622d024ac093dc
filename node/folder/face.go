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
	version           // Content is that of the merge, if there was one
	heads   []dag.ID  // all that it stands for
	from    []dag.ID  // the versions whose merge is its text
	merged  *text.Doc // unless it is the text of one version
	// blended is set on the sides of a text conflict, which differ only where they clash.
	blended bool
	borrows bool // it shows edits that its own versions lack
}

// view describes the file that shows f, which is one of the faces of some heads of n.
func (f face) view(n *node, among []dag.ID) view {
	if !f.borrows {
		among = nil
	}
	return view{node: n, Origin: n.origin, Heads: f.heads, Places: n.places, Among: among}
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
		if h.deleted() {
			deletions = append(deletions, h.id)
		} else if v := h.parse(); v != nil {
			singles = append(singles, face{version: *v, heads: []dag.ID{h.id}, from: []dag.ID{h.id}})
		}
	}
	switch len(singles) {
	case 0:
		return nil, errMalformed
	case 1:
		singles[0].heads = append(singles[0].heads, deletions...)
		return singles, nil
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
	sides := slices.Clone(faces)
	for i := range faces {
		for j, other := range sides {
			if i == j {
				continue
			}
			merged, _, err := m.mergeText(n, faces[i], other)
			if err != nil {
				return err
			}
			if merged != nil && faces[i].become(merged) {
				faces[i].blended = true
			}
		}
		if faces[i].borrows = !faces[i].Content.equal(sides[i].Content); !faces[i].borrows {
			faces[i].merged = sides[i].merged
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
func (m *mirror) mergeText(n *node, ours, theirs face) (merged *text.Doc, clean bool, err error) {
	if ours.Form != formText || theirs.Form != formText || ours.Stale || theirs.Stale {
		return nil, false, nil
	}
	var docs [2]*text.Doc
	for i, f := range []face{ours, theirs} {
		if docs[i], err = m.doc(n, f); errors.Is(err, errMalformed) {
			return nil, false, nil
		} else if err != nil {
			return nil, false, err
		}
	}
	merged, clean = text.Merge(docs[0], docs[1])
	return merged, clean, nil
}

// doc gives a face's text with its ops. It is not the cached one, which the next save changes.
func (m *mirror) doc(n *node, f face) (*text.Doc, error) {
	if f.merged != nil {
		return f.merged, nil
	}
	var h history
	steps, _, err := m.lineage(n, f.from, nil)
	if err == nil {
		err = m.replay(&h, steps)
	}
	return h.doc, err
}

// faceOf is the face that a view shows.
func (m *mirror) faceOf(v view) (face, bool) {
	faces, _ := m.faces(v.node, m.readHeads(v.node, slices.Concat(v.Heads, v.Among))) // without its history, it is unknown
	if i := faceWith(faces, v.Heads); i >= 0 {
		return faces[i], true
	}
	return face{}, false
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
		merged, err := f.merged.Text()
		return []byte(merged), time.Now(), err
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
