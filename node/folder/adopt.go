package folder

import (
	"slices"
	"strings"

	"github.com/copse-p2p/copse/dag"
)

// Adoption recognises on disk what the ops already say, and so makes no op. It
// serves a device that joins with a copy of the files, and one that crashed after
// the writer had changed the disk and before the index was saved.

// candidates lists the nodes that a new name on disk may stand for, likeliest first.
// Only a joining device looks into the past: elsewhere, a deleted file that
// reappears was put back by a user.
func (s *scan) candidates(at slot) []*node {
	nodes := at.dir.named(at.name)
	if strings.Contains(at.name, ".conflict-") {
		nodes = append(nodes, at.dir.named(plainName(at.name))...)
	}
	shown := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.shown })
	if !s.joining {
		return shown
	}
	if s.past == nil {
		s.view(func(store *dag.Store) { s.past = s.model.formerNames(store) })
	}
	nodes = append(shown, nodes...)
	for _, v := range at.dir.Views {
		nodes = append(nodes, s.past[formerName{v.node, at.name}]...)
	}
	return nodes
}

func (s *scan) adoptDirectory(e *entry) bool {
	var first *node
	for _, n := range s.candidates(slot{e.parent, e.Name}) {
		if n.dir == nil || len(n.entries) > 0 || n.name != e.Name && plainName(e.Name) == n.name {
			continue
		}
		if first == nil {
			first = n
		}
		// Directories that went separate ways cannot be told apart any more.
		if n.name == first.name && n.shown == first.shown {
			s.index.show(e, view{node: n, Heads: n.headIDs(), Places: n.places})
			s.model.soil(n)
			s.model.soilChildren(n)
		}
	}
	return first != nil
}

// adopt looks for a version with the bytes of a new or changed file, and makes its entry show that.
func (s *scan) adopt(f *sighting) bool {
	e := f.entry
	nodes := e.nodes()
	if e.created {
		nodes = s.candidates(f.slot)
	}
	var views []view
	for _, n := range nodes {
		id, ok := n.headLike(f)
		if !ok && n.dir == nil && len(n.entries) == 0 {
			id, ok = s.versionLike(n, f)
		}
		if !ok {
			continue
		}
		v := view{node: n, Heads: []dag.ID{id}, Places: n.places}
		if old := e.view(n); old != nil {
			v.Places = old.Places
		}
		if views = append(views, v); e.created {
			break
		}
	}
	if len(views) < max(1, len(e.Views)) {
		return false
	}
	for _, v := range views {
		s.index.show(e, v)
		s.model.soil(v.node)
	}
	e.created, e.adopted = false, true
	return true
}

// headLike finds a head with f's bytes that is not on disk yet.
func (n *node) headLike(f *sighting) (dag.ID, bool) {
	for _, h := range n.heads {
		if f.like(h.version) && !slices.Contains(n.headsOnDisk(), h.id) {
			return h.id, true
		}
	}
	return dag.ID{}, false
}

func (f *sighting) like(v *version) bool {
	return v != nil && v.Form.kind() == f.stat.Kind && v.Content.equal(f.content)
}

// versionLike finds the newest version with f's bytes in all of n's history.
func (s *scan) versionLike(n *node, f *sighting) (found dag.ID, ok bool) {
	s.view(func(store *dag.Store) {
		for _, e := range s.model.past(store, n) {
			if f.like(e.version) {
				found, ok = e.id, true
			}
		}
	})
	return found, ok
}

// adoptMove reports whether a moved entry is where the writer would have put it.
func (s *scan) adoptMove(e *entry) bool {
	for _, n := range e.nodes() {
		placed := e.parent.view(n.parent) != nil
		contested := len(n.heads) > 1 || len(e.parent.named(n.name)) > 1
		stepAside := strings.HasPrefix(e.Name, parkedPrefix) || placed && contested && plainName(e.Name) == n.name
		if !stepAside && (!placed || n.name != e.Name) {
			return false
		}
	}
	s.model.soil(e.nodes()...)
	return true
}
