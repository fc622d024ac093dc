package folder

import (
	"errors"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/dag"
)

// Adoption recognises on disk what the ops already say, and so makes no op. It
// serves a device that joins with a copy of the files, and one that crashed after
// the writer had changed the disk and before the index was saved.

var errJoining = errors.New("waiting for the folder's history, to match the files that are here already")

// informed reports whether the history is here, and this device's role is known.
// Without that, a writer would read every file as a reader, and then all again.
func (m *mirror) informed() bool {
	return (m.writable || m.Space.Status().RoleKnown()) && m.Space.CaughtUp()
}

// prepareJoin reports whether the first scan may begin. Files that are here already
// need the history to be matched with, and the team's rules of what not to send.
func (m *mirror) prepareJoin(informed bool) bool {
	if names, _ := m.root.Names(); len(names) <= 1 { // the scan reports a failure
		return true
	}
	m.report.scanned(".", errJoining)
	return informed && m.fetchTeamRules()
}

// fetching runs a step again once the blocks that it lacked have been asked for. It waits for the network.
func (m *mirror) fetching(step func() error) (err error) {
	_ = new(supply).run(m.ctx, m.Space, func(s *supply) error { // what was not to be had, the step says
		err = step()
		s.need(err)
		return nil
	})
	return err
}

// candidates lists the nodes that a new name on disk may stand for, likeliest first.
// Only an old copy is matched with the past: elsewhere, a deleted file that
// reappears was put back by a user.
func (s *scan) candidates(at slot, dir bool) []*node {
	nodes := at.dir.named(at.name)
	if strings.Contains(at.name, ".conflict-") {
		nodes = append(nodes, at.dir.named(plainName(at.name))...)
	}
	shown := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.shown })
	if !s.mayBeOld(at, dir) {
		return shown
	}
	nodes = append(shown, nodes...)
	for _, parent := range append(at.dir.nodes(), s.aliases[at.dir]...) {
		nodes = slices.Concat(nodes, parent.dir.children[at.name], s.onceNamed(parent, at.name))
	}
	seen := map[*node]bool{}
	return slices.DeleteFunc(nodes, func(n *node) (twice bool) { twice, seen[n] = seen[n], true; return twice })
}

func (s *scan) onceNamed(dir *node, name string) []*node {
	if s.past == nil {
		s.view(func(store *dag.Store) { s.past = s.model.formerNames(store) })
	}
	return s.past[formerName{dir, name}]
}

// madeHere finds the directory for which the writer made e just before a crash, if it has
// been moved since. The proof is a known file that lies in it, as the ops say and the index does not.
func (s *scan) madeHere(e *entry) []*node {
	for _, dir := range e.parent.nodes() {
		for _, n := range s.onceNamed(dir, e.Name) {
			if n.dir != nil && n.shown && len(n.entries) == 0 && s.holdsChildOf(e, n) {
				return []*node{n}
			}
		}
	}
	return nil
}

func (s *scan) holdsChildOf(dir *entry, n *node) bool {
	d, err := s.open(dir)
	if err != nil {
		return false
	}
	for name, namesakes := range n.dir.children {
		stat, _ := d.Look(name)
		if e := s.index.byID[stat.ID]; e != nil && slices.ContainsFunc(namesakes, func(child *node) bool { return e.view(child) != nil }) {
			return true
		}
	}
	return false
}

func (s *scan) adoptDirectory(e *entry) bool {
	candidates := s.candidates(slot{e.parent, e.Name}, true)
	if len(candidates) == 0 && s.whole {
		candidates = s.madeHere(e)
	}
	var first *node
	for _, n := range candidates {
		if n.dir == nil || n.name != e.Name && plainName(e.Name) == n.name {
			continue
		}
		if s.aliases[e] = append(s.aliases[e], n); len(n.entries) > 0 {
			continue
		}
		if first == nil {
			first = n
		}
		if n.name == first.name && n.shown == first.shown && (n == first || e.parent.view(n.parent) != nil) {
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
		nodes = s.candidates(f.slot, false)
	}
	var views []view
	for _, n := range nodes {
		v := view{node: n, Heads: n.headLike(f), Places: n.places}
		if v.Heads == nil && n.dir == nil && len(n.entries) == 0 {
			v = s.pastLike(n, f)
		}
		if v.Heads == nil {
			continue
		}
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
func (n *node) headLike(f *sighting) []dag.ID {
	for _, h := range n.heads {
		if f.like(h.parse()) && !slices.Contains(n.headsOnDisk(), h.id) {
			return []dag.ID{h.id}
		}
	}
	return nil
}

func (f *sighting) like(v *version) bool {
	return v != nil && v.Form.kind() == f.stat.Kind && v.Content.equal(f.content)
}

// pastLike finds the newest version in n's history that has f's bytes, or else
// the versions whose merge has.
func (s *scan) pastLike(n *node, f *sighting) view {
	var past []event
	s.view(func(store *dag.Store) { past = s.model.past(store, n) })
	merges := [][]dag.ID{n.headIDs()}
	for _, e := range slices.Backward(past) {
		if f.like(e.version) {
			return view{node: n, Heads: []dag.ID{e.id}, Places: n.places}
		}
		if e.to == nil && len(e.over) > 1 && len(merges) < maxCompared {
			merges = append(merges, e.over)
		}
	}
	for _, heads := range merges {
		if len(heads) < 2 || f.form != formText {
			continue
		}
		var faces []face
		_ = s.fetching(func() (err error) { faces, err = s.faces(n, s.readHeads(n, heads)); return err }) // else it is a new file
		if i := slices.IndexFunc(faces, func(side face) bool { return f.like(&side.version) }); i >= 0 {
			return faces[i].view(n, heads)
		}
	}
	return view{}
}

// writerWouldMove reports whether the writer may have moved e to a slot, to follow ops that e does not show yet.
func (s *scan) writerWouldMove(e *entry, to slot) bool {
	// The sides of a conflict may have changed names before the file was moved at all.
	reordered := e.Aside || plainName(to.name) != to.name
	return strings.HasPrefix(to.name, parkedPrefix) || !slices.ContainsFunc(e.Views, func(v view) bool {
		n := v.node
		return !slices.ContainsFunc(s.placesSince(v, reordered), func(at spot) bool {
			contested := len(n.heads) > 1 || len(n.entries) > 1 || len(to.dir.named(at.name)) > 1
			return to.dir.view(at.parent) != nil && (at.name == to.name || contested && s.namesCopy(v, at.name, to.name))
		})
	})
}

// namesCopy reports whether the writer could give a name to a view of a file that has lost the plain one.
func (m *mirror) namesCopy(v view, plain, name string) bool {
	return plainName(name) == plainName(plain) && slices.ContainsFunc(append(m.readHeads(v.node, v.Heads), v.node.heads...), func(h head) bool {
		side := h.parse()
		for attempt := 1; side != nil && attempt <= maxCompared; attempt++ {
			if conflictName(plain, side.Device, attempt) == name {
				return true
			}
		}
		return false
	})
}

// placesSince lists where a node is, and where it has been since a view of it. If
// inclusive, that takes in the view's own place.
func (m *mirror) placesSince(v view, inclusive bool) []spot {
	n := v.node
	spots := []spot{{parent: n.parent, name: n.name}}
	if slices.Equal(v.Places, n.places) {
		return spots
	}
	m.view(func(store *dag.Store) {
		kv := store.Kv(n.origin)
		shown := placeAncestry(kv, v.Places)
		if inclusive && len(v.Places) == 0 {
			spots = append(spots, m.model.spot(store, kv, n.origin))
		} else if inclusive && len(v.Places) == 1 {
			shown = without(shown, v.Places[0])
		}
		for _, id := range placeAncestry(kv, n.places) {
			if op, _ := kv.Op(id); op.Kind == dag.OpPlace && !slices.Contains(shown, id) {
				spots = append(spots, m.model.spot(store, kv, op.Value))
			}
		}
	})
	return spots
}

// noteMove marks e as moved by a user to where it now is, unless the writer put it there.
func (s *scan) noteMove(e *entry) {
	if e.moved = len(e.Views) == 0 || !s.writerWouldMove(e, slot{e.parent, e.Name}); !e.moved {
		e.Aside = !e.isDir() && plainName(e.Name) != e.Name && e.Name != e.Views[0].node.name
		s.model.soil(e.nodes()...)
	}
}
