package dag

import (
	"cmp"
	"maps"
	"slices"
)

// This file recomputes what a set of ops shows, straight from the rules and with
// no regard for speed. It shares nothing with the store but the Op type.

type opSet map[ID]Op

// A model is a replica's op sets, applied or not.
type model map[Object]opSet

// A rendering is all that one object shows.
type rendering struct {
	Tips      []ID
	Elements  []ID        // visible Inserts, in order
	Heads     map[ID][]ID // Puts, by key id
	Marks     map[int][]ID
	Placement Placement
	Chain     []ID
	Children  []Child
}

type modelObject struct {
	name     Object
	ops      opSet // applied
	children map[Anchor][]ID
	rendering
}

func sortedIDs(ids []ID) []ID { return slices.SortedFunc(slices.Values(ids), ID.Compare) }

func (m *modelObject) ofKind(kinds ...OpKind) (ids []ID) {
	for id, op := range m.ops {
		if slices.Contains(kinds, op.Kind) {
			ids = append(ids, id)
		}
	}
	return sortedIDs(ids)
}

func (m *modelObject) is(id ID, kinds ...OpKind) bool {
	op, ok := m.ops[id]
	return ok && slices.Contains(kinds, op.Kind)
}

// nodes lists the anchor tree: Before children, the node, After children.
func (m *modelObject) nodes(at ID, list []ID) []ID {
	for _, child := range m.children[Anchor{at, Before}] {
		list = m.nodes(child, list)
	}
	list = append(list, at)
	for _, child := range m.children[Anchor{at, After}] {
		list = m.nodes(child, list)
	}
	return list
}

func point(nodes []ID, a Anchor) int { return 3*slices.Index(nodes, a.ID) + 2*int(a.Side) }

func (m *modelObject) admits(op Op) bool {
	isNode := func(a Anchor) bool { return a.ID == m.name.Origin || m.is(a.ID, OpInsert, OpMove) }
	switch {
	case op.Kind >= OpPlace:
		return true
	case (op.Kind == OpPut) != (m.name.Kind == KindKv):
		return false
	case op.Kind == OpInsert:
		return isNode(op.Anchor)
	case op.Kind == OpRemove:
		return !slices.ContainsFunc(op.Set, func(id ID) bool { return m.ops[id].Kind > OpPlace })
	case op.Kind == OpMove:
		return isNode(op.Anchor) && m.is(op.Target, OpInsert) && op.Anchor.ID != op.Target
	case op.Kind == OpMark:
		nodes := m.nodes(m.name.Origin, nil)
		return isNode(op.Anchor) && isNode(op.End) && point(nodes, op.Anchor) <= point(nodes, op.End)
	}
	return true
}

func newModelObject(name Object, given opSet) *modelObject {
	m := &modelObject{name: name, ops: opSet{}, children: map[Anchor][]ID{}}
	dependants := map[ID][]ID{}
	for id, op := range given {
		for _, ref := range op.Refs {
			dependants[ref] = append(dependants[ref], id)
		}
	}
	missing := func(ref ID) bool { _, ok := m.ops[ref]; return !ok && ref != name.Origin }
	for todo := dependants[name.Origin]; len(todo) > 0; todo = todo[1:] {
		id, op := todo[0], given[todo[0]]
		if !missing(id) || slices.ContainsFunc(op.Refs, missing) || !m.admits(op) {
			continue
		}
		m.ops[id], todo = op, append(todo, dependants[id]...)
		if op.Kind == OpInsert || op.Kind == OpMove {
			m.children[op.Anchor] = sortedIDs(append(m.children[op.Anchor], id))
		}
	}
	m.renderTips()
	if name.Kind == KindSeq {
		m.renderSeq()
	} else {
		m.renderKv()
	}
	return m
}

func (m *modelObject) renderTips() {
	covered := map[ID]bool{}
	for _, op := range m.ops {
		for _, ref := range op.Refs {
			covered[ref] = covered[ref] || m.is(ref, OpMark) == (op.Kind == OpMark)
		}
	}
	for id := range m.ops {
		if !covered[id] {
			m.Tips = append(m.Tips, id)
		}
	}
	m.Tips = sortedIDs(m.Tips)
}

func (m *modelObject) renderKv() {
	m.Heads = map[ID][]ID{}
	puts := m.ofKind(OpPut)
	for _, id := range puts {
		key := m.ops[id].Key
		if !slices.ContainsFunc(puts, func(by ID) bool { return m.ops[by].Key == key && slices.Contains(m.ops[by].Set, id) }) {
			m.Heads[key] = append(m.Heads[key], id)
		}
	}
}

func (m *modelObject) renderSeq() {
	removed, moves := map[ID]bool{}, map[ID]history{}
	for id, op := range m.ops {
		switch op.Kind {
		case OpRemove:
			for _, target := range op.Set {
				removed[target] = true
			}
		case OpMove:
			if moves[op.Target] == nil {
				moves[op.Target] = history{}
			}
			moves[op.Target][id] = op.Set
		}
	}
	m.Marks = map[int][]ID{}
	nodes, marks := m.nodes(m.name.Origin, nil), m.ofKind(OpMark)
	covers := map[ID][2]int{}
	for _, id := range marks {
		covers[id] = [2]int{point(nodes, m.ops[id].Anchor), point(nodes, m.ops[id].End)}
	}
	for i, node := range nodes {
		element := node
		if m.is(node, OpMove) {
			element = m.ops[node].Target
		}
		shownAt := append(moves[element].chain(), element)[0]
		if node == m.name.Origin || removed[element] || shownAt != node {
			continue
		}
		covering := slices.DeleteFunc(slices.Clone(marks), func(id ID) bool { return covers[id][0] > 3*i+1 || covers[id][1] < 3*i+1 })
		for _, id := range covering {
			overwrites := func(by ID) bool { return m.ops[by].Key == m.ops[id].Key && slices.Contains(m.ops[by].Set, id) }
			if !slices.ContainsFunc(covering, overwrites) && m.ops[id].Value != Tombstone().ID() {
				m.Marks[len(m.Elements)] = append(m.Marks[len(m.Elements)], id)
			}
		}
		m.Elements = append(m.Elements, element)
	}
}

// A history is a register: each op's overwrites, which may name other things.
type history map[ID][]ID

// beneath returns what id transitively overwrites.
func (h history) beneath(id ID, found map[ID]bool) map[ID]bool {
	for _, old := range h[id] {
		if _, ok := h[old]; ok && !found[old] {
			found[old] = true
			h.beneath(old, found)
		}
	}
	return found
}

func (h history) maximal(set []ID) (top []ID) {
	beaten := map[ID]bool{}
	for _, id := range set {
		h.beneath(id, beaten)
	}
	for _, id := range set {
		if _, ok := h[id]; ok && !beaten[id] {
			top = append(top, id)
		}
	}
	return sortedIDs(top)
}

func (h history) heads() []ID { return h.maximal(slices.Collect(maps.Keys(h))) }

// chain returns the ops of the fallback chain.
func (h history) chain() (ops []ID) {
	for set := h.heads(); len(set) > 0; {
		if len(set) == 1 {
			ops, set = append(ops, set[0]), h.maximal(h[set[0]])
			continue
		}
		common := slices.Collect(maps.Keys(h))
		for _, id := range set {
			under := h.beneath(id, map[ID]bool{})
			common = slices.DeleteFunc(common, func(c ID) bool { return !under[c] })
		}
		set = h.maximal(common)
	}
	return ops
}

type modelStore map[Object]*modelObject

// home returns the innermost object that holds an atom.
func (ms modelStore) home(atom ID) (home *modelObject) {
	for _, m := range ms {
		if !m.is(atom, OpInsert, OpPut) {
			continue
		}
		if home == nil {
			home = m
		} else if _, nested := home.ops[m.name.Origin]; nested {
			home = m
		}
	}
	return home
}

// holds reports whether an atom is a live link for x.
func (ms modelStore) holds(atom ID, x Object) bool {
	home := ms.home(atom)
	switch {
	case home == nil:
		return false
	case home.is(atom, OpPut):
		return atom == x.Origin && slices.Contains(home.Heads[home.ops[atom].Key], atom)
	}
	return (atom == x.Origin || home.ops[atom].Value == x.Origin) && slices.Contains(home.Elements, atom)
}

// p0 applies the membership and freeze rules.
func (ms modelStore) p0(m *modelObject, byID []*modelObject) Placement {
	x, places := m.name, history{}
	for _, id := range m.ofKind(OpPlace) {
		places[id] = m.ops[id].Set
	}
	heads, chain := places.heads(), places.chain()
	for _, id := range chain {
		m.Chain = append(m.Chain, m.ops[id].Value)
	}
	var contenders []PlaceHead
	at := func(atom ID, state State, why Reason) Placement {
		return Placement{state, why, ms.home(atom).name, atom, contenders}
	}
	switch len(heads) {
	case 0:
		if ms.holds(x.Origin, x) {
			return at(x.Origin, Placed, ByBirth)
		}
		for _, container := range byID {
			for _, atom := range container.Elements {
				if container.ops[atom].Value == x.Origin && ms.home(atom) == container {
					return at(atom, Placed, ByPresence)
				}
			}
		}
		return Placement{}
	case 1:
		if atom := m.ops[heads[0]].Value; ms.holds(atom, x) {
			return at(atom, Placed, ByHead)
		} else if atom == Tombstone().ID() {
			return Placement{Why: Deleted}
		}
		return Placement{Why: DeadAtom}
	}
	for _, id := range heads {
		contenders = append(contenders, PlaceHead{id, m.ops[id].Value})
	}
	for _, id := range chain {
		atom := m.ops[id].Value
		if ms.holds(atom, x) {
			return at(atom, Frozen, LastAgreed)
		}
		if atom == Tombstone().ID() && len(places.maximal(places[id])) == 0 && ms.home(x.Origin) == nil {
			return Placement{Why: Deleted, Contenders: contenders}
		}
	}
	if ms.holds(x.Origin, x) {
		return at(x.Origin, Frozen, LastAgreed)
	}
	return Placement{State: Detached, Why: NoAgreedPlace, Contenders: contenders}
}

func (given model) render() modelStore {
	ms, ids := modelStore{}, map[Object]ID{}
	for name, ops := range given {
		ms[name], ids[name] = newModelObject(name, ops), name.ID()
	}
	byID := slices.SortedFunc(maps.Values(ms), func(a, b *modelObject) int { return ids[a.name].Compare(ids[b.name]) })
	for _, m := range ms {
		m.Placement = ms.p0(m, byID)
	}
	for _, m := range ms {
		for at, steps := m, 0; steps < len(ms) && at.Placement.Atom != (ID{}); steps++ {
			if at = ms[at.Placement.Container]; at == m {
				m.Placement.State, m.Placement.Why = Detached, OnCycle
			}
		}
		if p := m.Placement; p.State == Placed || p.State == Frozen {
			ms[p.Container].Children = append(ms[p.Container].Children, Child{m.name, p.Atom})
		}
	}
	for _, m := range ms {
		slices.SortFunc(m.Children, func(a, b Child) int {
			return cmp.Or(slices.Index(m.Elements, a.Atom)-slices.Index(m.Elements, b.Atom),
				a.Atom.Compare(b.Atom), a.Object.Origin.Compare(b.Object.Origin), cmp.Compare(a.Object.Kind, b.Object.Kind))
		})
	}
	return ms
}
