package folder

import (
	"maps"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// A file or directory is a Kv, born at an Insert in its directory's Seq. Beside
// these keys it has one for each link atom, whose value is its name there.
var (
	// keyContent holds a version, true for a directory, or the tombstone. A save
	// or a delete overwrites what was on that disk, so what it did not see survives.
	keyContent = dag.String("content")
	keyExec    = dag.String("exec")
	// keyChildren is put once, in a directory. Its Seq is opened at that Put.
	keyChildren = dag.String("children")

	present = dag.Bool(true)
)

// detachedName is where objects are shown that moves have cut off from the root.
const detachedName = "_detached"

// A node is what the ops say of one file or directory.
type node struct {
	origin dag.ID
	parent *node // nil if it is placed nowhere
	name   string
	heads  []head   // of its content key
	places []dag.ID // heads of its placement register
	dir    *directory
	// trouble is set while it is frozen or detached.
	trouble *misplacement

	entries []*entry // that show it: several only if its versions conflict
	exec    bool
	shown   bool // it is not deleted, or something in it is not
	dirty   bool // the disk may differ
}

type directory struct {
	seq      dag.ID
	children map[string][]*node // deleted ones too
	needed   int                // children that are shown
}

type head struct {
	id    dag.ID
	value dag.Value
}

func newHead(put dag.Entry) head { return head{put.ID, put.Value} }

func (h head) deleted() bool { return h.value.IsTombstone() }

// parse gives nil for a directory, a deletion, or a value that this program cannot read.
// Few files' versions are ever needed, so none is kept.
func (h head) parse() *version { return parseVersion(h.value) }

// A misplacement lists the places to which a frozen or detached node could go.
type misplacement struct {
	cycle bool
	spots []spot
}

// A spot is the place that one link atom gives a node.
type spot struct {
	atom   dag.ID
	parent *node
	name   string
}

func (n *node) deleted() bool {
	return !slices.ContainsFunc(n.heads, func(h head) bool { return !h.deleted() })
}

func (n *node) headIDs() []dag.ID {
	ids := make([]dag.ID, len(n.heads))
	for i, h := range n.heads {
		ids[i] = h.id
	}
	return ids
}

// path is where the ops put n. It fails for a node that is too deep, or cut off from the root.
func (m *model) path(n *node) (string, bool) {
	var names []string
	for ; n != m.root; n = n.parent {
		if n == nil || len(names) > maxDepth {
			return "", false
		}
		names = append(names, n.name)
	}
	return joinReversed(names), true
}

// model caches the tree that a space's ops describe, so that the disk can be
// worked on without the space's lock.
type model struct {
	nodes    map[dag.ID]*node
	root     *node
	detached *node // no op made it; it is shown while it is needed
	dirty    []*node

	troubled map[*node]struct{} // their conflicts name other directories' paths
	moved    bool               // a directory has, since those were last soiled
}

func newModel(origin dag.ID) *model {
	m := &model{
		root:     &node{origin: origin, dir: &directory{seq: origin}, shown: true},
		detached: &node{dir: &directory{}},
		troubled: map[*node]struct{}{},
	}
	m.nodes = map[dag.ID]*node{origin: m.root, {}: m.detached}
	m.link(m.detached, m.root, detachedName)
	m.soil(m.detached)
	return m
}

func (m *model) node(origin dag.ID) *node {
	n := m.nodes[origin]
	if n == nil {
		n = &node{origin: origin}
		m.nodes[origin] = n
	}
	return n
}

func (m *model) soil(nodes ...*node) {
	for _, n := range nodes {
		if !n.dirty && n != m.root {
			n.dirty = true
			m.dirty = append(m.dirty, n)
		}
	}
}

// takeDirty groups the dirty nodes by directory, so that each is opened once.
func (m *model) takeDirty() (groups [][]*node) {
	group := map[*node]int{}
	for _, n := range m.dirty {
		i, ok := group[n.parent]
		if !ok {
			i, group[n.parent], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], n)
	}
	m.dirty = nil
	for _, siblings := range groups {
		slices.SortFunc(siblings, byOrigin)
	}
	slices.SortFunc(groups, func(a, b []*node) int { return byOrigin(a[0], b[0]) })
	return groups
}

func byOrigin(a, b *node) int { return a.origin.Compare(b.origin) }

func (m *model) soilChildren(n *node) {
	if n.dir != nil {
		for _, namesakes := range n.dir.children {
			m.soil(namesakes...)
		}
	}
}

// refresh reads one object again.
func (m *model) refresh(store *dag.Store, origin dag.ID) {
	kv, ok := store.LookupKv(origin)
	if !ok || origin == m.root.origin || origin == m.detached.origin {
		return
	}
	n := m.node(origin)
	was := spot{parent: n.parent, name: n.name}
	m.unlink(n)
	m.readDirectory(kv, n)
	old, wasDeleted := n.heads, n.deleted()
	n.heads = nil
	for _, put := range kv.Get(keyContent) {
		n.heads = append(n.heads, newHead(put))
	}
	if len(old) > 0 && n.deleted() != wasDeleted {
		m.soilChildren(n) // only the topmost deleted directory is listed as a conflict
	}
	n.exec = slices.ContainsFunc(kv.Get(keyExec), func(e dag.Entry) bool { return e.Value == dag.Bool(true) })
	n.places = nil
	for _, place := range kv.PlaceHeads() {
		n.places = append(n.places, place.ID)
	}
	if at := m.readPlacement(store, kv, n); at.parent != nil {
		m.link(n, at.parent, at.name)
	}
	m.moved = m.moved || n.dir != nil && was != spot{parent: n.parent, name: n.name}
	if delete(m.troubled, n); n.trouble != nil {
		m.troubled[n] = struct{}{}
	}
	m.soil(n)
}

// soilTroubled has the choices of frozen and detached nodes made again, if a path in them may have changed.
func (m *model) soilTroubled() {
	if m.moved {
		m.soil(slices.Collect(maps.Keys(m.troubled))...)
	}
	m.moved = false
}

func (m *model) readDirectory(kv *dag.Kv, n *node) {
	if n.dir != nil {
		return
	}
	// Only the one Put that every writer would make counts, so that a second cannot
	// make a directory's identity depend on the order of arrival.
	for _, put := range kv.Get(keyChildren) {
		if op, _ := kv.Op(put.ID); put.Value == present && slices.Equal(op.Refs, []dag.ID{n.origin}) {
			n.dir = &directory{seq: put.ID}
		}
	}
}

func (m *model) readPlacement(store *dag.Store, kv *dag.Kv, n *node) spot {
	n.trouble = nil
	placement := store.Placement(kv.Object())
	at := m.spot(store, kv, placement.Atom)
	var atoms []dag.ID
	switch placement.State {
	case dag.Frozen:
		n.trouble = &misplacement{}
	case dag.Detached:
		n.trouble = &misplacement{cycle: true}
		if at.name == "" {
			at = m.spot(store, kv, n.origin)
		}
		at.parent = m.detached
		// The way back is the last place before the move that closed the cycle.
		earlier := append(store.Chain(kv.Object()), n.origin)
		if i := slices.IndexFunc(earlier, func(atom dag.ID) bool { return atom != placement.Atom }); i >= 0 {
			atoms = append(atoms, earlier[i])
		}
	}
	for _, contender := range placement.Contenders {
		atoms = append(atoms, contender.PlacedAt)
	}
	for _, atom := range atoms {
		if to := m.spot(store, kv, atom); to.parent != nil && n.trouble != nil {
			n.trouble.spots = append(n.trouble.spots, to)
		}
	}
	return at
}

// spot has no parent if the atom is not in a directory.
func (m *model) spot(store *dag.Store, kv *dag.Kv, atom dag.ID) spot {
	at := spot{atom: atom}
	names := kv.Get(dag.Link(atom))
	seq, held := store.Home(atom)
	if len(names) == 0 || !held || seq.Kind != dag.KindSeq {
		return at
	}
	name, _ := names[0].Value.AsBytes()
	at.name = string(name)
	if seq.Origin == m.root.origin {
		at.parent = m.root
	} else if owner, held := store.Home(seq.Origin); held && owner.Kind == dag.KindKv && owner.Origin != m.detached.origin {
		parent := m.node(owner.Origin)
		if m.readDirectory(store.Kv(owner.Origin), parent); parent.dir != nil && parent.dir.seq == seq.Origin {
			at.parent = parent
		}
	}
	return at
}

func (m *model) link(n, parent *node, name string) {
	n.parent, n.name = parent, name
	if parent.dir.children == nil {
		parent.dir.children = map[string][]*node{}
	}
	parent.dir.children[name] = append(parent.dir.children[name], n)
	m.reconsider(n)
}

func (m *model) unlink(n *node) {
	parent := n.parent
	if parent == nil {
		return
	}
	namesakes := without(parent.dir.children[n.name], n)
	if parent.dir.children[n.name] = namesakes; len(namesakes) == 0 {
		delete(parent.dir.children, n.name)
	}
	m.soilNamesakes(n)
	n.parent = nil
	if n.shown {
		n.shown = false
		parent.dir.needed--
		m.reconsider(parent)
	}
}

// soilNamesakes is for a node that leaves its slot, where another may now take the plain name.
func (m *model) soilNamesakes(n *node) {
	m.soil(n.parent.dir.children[n.name]...)
	for _, e := range n.parent.entries {
		m.soil(e.named(n.name)...)
	}
}

// reconsider updates whether n is shown, and so the parents that it needs.
func (m *model) reconsider(n *node) {
	for n.parent != nil {
		shown := !n.deleted() || n.dir != nil && n.dir.needed > 0
		if shown == n.shown {
			return
		}
		n.shown = shown
		if m.soil(n); !shown {
			m.soilNamesakes(n)
		}
		if n = n.parent; shown {
			n.dir.needed++
		} else {
			n.dir.needed--
		}
	}
}

// without returns a list that lacks item, and leaves the old one as it is for those who range over it.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}
