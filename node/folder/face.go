package folder

import (
	"cmp"
	"maps"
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
	borrows bool      // it shows edits that its own versions lack
}

// view describes the file that shows f, which is one of the faces of some heads of n.
func (f face) view(n *node, among []dag.ID) view {
	if !f.borrows {
		among = nil
	}
	return view{node: n, Origin: n.origin, Heads: f.heads, Places: n.places, Among: among}
}

// A merge is kept from when it is made until it is on disk. The last conflict's is kept
// longer, since its user's saves need it.
type merge struct {
	heads []head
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

// faces is group, without merging again what is known. The caller must not change the result.
func (m *mirror) faces(n *node, heads []head) ([]face, error) {
	if len(heads) < 2 {
		return m.group(n, heads)
	}
	if len(heads) > maxSides {
		return nil, errCrowded
	}
	if known := m.merges[n]; slices.Equal(known.heads, heads) {
		return known.faces, nil
	}
	faces, err := m.group(n, heads)
	if err != nil {
		return nil, err
	}
	m.merges[n] = merge{heads, faces}
	return faces, nil
}

// forgetMerges drops those that nothing is waiting for.
func (m *mirror) forgetMerges() {
	maps.DeleteFunc(m.merges, func(n *node, _ merge) bool { return n != m.contested && m.waiting[n] == nil })
}

// group makes faces of concurrent versions. Deletions go with the first face, so that
// saving it settles them, and so do versions that say nothing new.
func (m *mirror) group(n *node, heads []head) ([]face, error) {
	var singles, faces []face
	var deletions []dag.ID
	for _, h := range heads {
		if h.deleted() {
			deletions = append(deletions, h.id)
		} else if v := h.parse(); v != nil && v.Carried && m.outdated(n, h, heads) {
			deletions = append(deletions, h.id)
		} else if v != nil {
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
	texts := newTexts(m, n, len(singles))
	defer texts.release()
	tried := 0
	for _, next := range singles {
		i := slices.IndexFunc(faces, next.equal)
		for j := 0; i < 0 && j < len(faces) && len(singles) <= maxMerged && tried < maxTried; j++ {
			tried++
			if ok, err := texts.merge(&faces[j], next); err != nil {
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
		var err error
		if faces, err = texts.unite(faces); err == nil {
			err = texts.blend(faces)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(faces) > 1 {
		m.contested = n
	}
	faces[0].heads = append(faces[0].heads, deletions...)
	return faces, nil
}

// outdated reports whether another version has replaced the one that a head only carries along.
func (m *mirror) outdated(n *node, carrier head, heads []head) (outdated bool) {
	var others []dag.ID
	for _, h := range heads {
		if v := h.parse(); v != nil && !v.Carried {
			others = append(others, h.id)
		}
	}
	m.view(func(store *dag.Store) {
		kv := store.Kv(n.origin)
		replaced, carried := ancestry(others, kv.Overwrites), carrier.id
		for over := kv.Overwrites(carried); len(over) == 1 && !outdated; over = kv.Overwrites(carried) {
			carried, outdated = over[0], slices.Contains(replaced, over[0])
			if put, _ := kv.Entry(carried); !cmp.Or(parseVersion(put.Value), new(version)).Carried {
				break
			}
		}
	})
	return outdated
}

func faceWith(faces []face, heads []dag.ID) int {
	return slices.IndexFunc(faces, func(f face) bool { return len(heads) > 0 && slices.Contains(f.heads, heads[0]) })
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
