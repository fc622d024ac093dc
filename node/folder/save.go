package folder

import (
	"errors"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/text"
	"github.com/copse-p2p/copse/node/space"
)

// A save is a version about to be put.
type save struct {
	version
	over    []dag.ID
	history *history // that holds its edit already
}

// saves describes a reading to each node that its entry shows, and leaves in f the blocks that they need.
func (s *scan) saves(f *sighting) []save {
	e := f.entry
	whole := version{Form: f.form, Content: f.content, Date: f.stat.Modified, Aside: e.Aside && !e.moved}
	if e.created {
		return []save{{version: whole}}
	}
	saves := make([]save, len(e.Views))
	own := f.blocks
	f.blocks = nil
	for i, v := range e.Views {
		sv := &saves[i]
		sv.version, sv.over = whole, v.Heads
		if missed := s.staleBuffer(f, v); missed != nil {
			v.Heads, v.Among = missed.View.Heads, missed.View.Among
			sv.over, sv.Stale = v.Heads, true
		} else if len(v.node.entries) > 1 {
			s.decide(sv, f, v)
		}
		if f.form == formText {
			f.blocks = append(f.blocks, s.describeEdit(sv, s.basisOf(v), f.data)...)
		}
		if sv.From == nil {
			f.blocks, own = append(f.blocks, own...), nil
		}
	}
	e.Earlier = nil
	return saves
}

// decide lets a save of a conflicted file overwrite the copies that it settles.
// Saving binary data chooses it, unless someone has worked on the copy. Saving text
// does so only by changing every contested passage, since an editor also saves by itself.
func (s *scan) decide(sv *save, f *sighting, v view) {
	n := v.node
	faces, err := s.faces(n, s.readHeads(n, n.headsOnDisk()))
	ours := faceWith(faces, v.Heads)
	if err != nil || ours < 0 {
		return
	}
	// A save settles nothing if the file has left its copies, or if one came after the save
	// or has edits that this file has yet to borrow.
	informed := !f.followed && faces[ours].Content.equal(f.entry.Content) && !slices.ContainsFunc(n.entries, func(e *entry) bool {
		beside := e.parent == f.dir && plainName(e.Name) == plainName(f.name)
		return e != f.entry && (!beside || !e.Stat.Touched().Before(f.stat.Touched()))
	})
	current, _, err := s.derive(n, faces[ours])
	for i, rival := range faces {
		settled := false
		switch {
		case i == ours:
			continue
		case f.entry.Aside, !informed:
		case f.form != formText || rival.Form != formText || faces[ours].Form != formText:
			settled = !rival.Aside
		case err == nil:
			theirs, _, err := s.derive(n, rival)
			settled = err == nil && text.Decides(string(f.data), string(current), string(theirs))
		}
		if settled {
			sv.over = slices.Concat(sv.over, rival.heads)
		} else {
			sv.Stale = faces[ours].Stale
		}
	}
}

// A basis is the text over which a save was written.
type basis struct {
	node  *node
	from  []dag.ID  // nil if there is no such text
	shown *text.Doc // if it was a merge, of those versions or with others
}

func (m *mirror) basisOf(v view) basis {
	if len(v.Heads) == 1 && v.Among == nil {
		return basis{node: v.node, from: v.Heads}
	}
	f, _ := m.faceOf(v)
	return basis{v.node, f.from, f.merged}
}

// describeEdit turns a save into an edit of its basis. Where that cannot be had,
// or would cost more than it saves, the save stays whole: it then conflicts with
// a concurrent edit rather than merging, and loses nothing.
func (m *mirror) describeEdit(s *save, b basis, data []byte) (blocks []space.Block) {
	if b.from == nil {
		return nil
	}
	h, err := m.textAt(b.node, b.from)
	if err != nil || h.weight > maxHistory {
		return nil
	}
	h.heads = nil // until the version has an id
	edit, err := h.doc.Save(string(data), b.shown)
	if err != nil || len(edit) > max(rewrite, len(data)/4) {
		return nil
	}
	h.weight += len(edit)
	if s.From, s.history = b.from, h; len(edit) <= inlineEdit {
		s.Edit = edit
		return nil
	}
	long, blocks := cut(edit)
	s.LongEdit = &long
	return blocks
}

func (m *mirror) readHeads(n *node, ids []dag.ID) (heads []head) {
	m.view(func(store *dag.Store) {
		for _, id := range slices.Compact(slices.SortedFunc(slices.Values(ids), dag.ID.Compare)) {
			put, _ := store.Kv(n.origin).Entry(id)
			heads = append(heads, newHead(put))
		}
	})
	return heads
}

func (s *save) put(g *gestures, n *node) []dag.ID {
	s.Device, s.Saved = g.by.Device, g.by.Time
	heads := []dag.ID{g.kv(n).PutOver(keyContent, s.value(), s.over)}
	if h := s.history; h != nil {
		h.heads, h.applied[heads[0]] = heads, true
	}
	return heads
}

// saveText puts a text that was not read from the disk, as an edit of its basis.
func (m *mirror) saveText(g *gestures, s save, b basis, data []byte) []dag.ID {
	var blocks []space.Block
	s.Form = formText
	s.Content, blocks = cut(data)
	if edit := m.describeEdit(&s, b, data); s.From != nil {
		blocks = edit
	}
	if err := m.Space.PutBlocks(blocks); err != nil {
		g.err = errors.Join(g.err, err)
		return s.over
	}
	return s.put(g, b.node)
}

// choose keeps one side of a conflict, as it is shown, over some others. It returns the heads that now stand for it.
func (m *mirror) choose(g *gestures, side view, over []dag.ID) []dag.ID {
	n := side.node
	if f, _ := m.faceOf(side); f.borrows {
		data, _, _ := m.derive(n, f) // a merge has read all that it needs
		s := save{version: version{Date: f.Date}, over: slices.Concat(side.Heads, over)}
		return g.noted(n, m.saveText(g, s, basis{n, f.from, f.merged}, data)[0])
	}
	others := slices.DeleteFunc(slices.Clone(over), func(id dag.ID) bool { return slices.Contains(side.Heads, id) })
	return append([]dag.ID{g.keep(n, side.Heads[0], others)}, side.Heads[1:]...)
}
