package dag

import "github.com/google/btree"

// The linkIndex holds, for each site, the atoms whose value is its origin. They wait
// in a list until the legacy rule is needed, which for most objects is never.
type linkIndex struct {
	linkCells []linkCell
	ranked    map[*site]*btree.BTreeG[shownLink] // one that has died or moved stays until it is first
}

type linkCell struct {
	atom
	previous int32
}

// A shownLink is an atom, and the node that showed it. Nodes never change order.
type shownLink struct {
	atom
	node slot
}

// stirLink says that a, which links to t, is new or may have died or moved.
func (s *Store) stirLink(t *site, a atom) {
	s.linkCells = append(grow(s.linkCells, 1), linkCell{a, t.links})
	t.links = int32(len(s.linkCells))
	s.unsettle(t)
}

// firstLink returns the first live link to t: by its container's id, and then in
// that container's order.
func (s *Store) firstLink(t *site) atom {
	ranked := s.ranked[t]
	for ; t.links != 0; t.links = s.linkCells[t.links-1].previous {
		if ranked == nil {
			ranked = btree.NewG(8, func(a, b shownLink) bool { return s.compareShown(a, b) < 0 })
			s.ranked[t] = ranked
		}
		ranked.ReplaceOrInsert(s.shown(s.linkCells[t.links-1].atom))
	}
	for ranked != nil && ranked.Len() > 0 {
		first, _ := ranked.Min()
		if home := s.atomFor(t, s.atomID(first.atom)); home == first.atom && s.shown(home) == first {
			return home
		}
		ranked.DeleteMin()
	}
	return noAtom
}

func newLinkIndex() linkIndex { return linkIndex{ranked: make(map[*site]*btree.BTreeG[shownLink])} }

func (s *Store) shown(a atom) shownLink { return shownLink{a, s.objects[a.holder].shownNode(a.slot)} }

// compareAtoms orders two Inserts.
func (s *Store) compareAtoms(a, b atom) int { return s.compareShown(s.shown(a), s.shown(b)) }

func (s *Store) compareShown(a, b shownLink) int {
	x, y := s.objects[a.holder], s.objects[b.holder]
	if x != y {
		return compareIDs(x.objectID(), y.objectID())
	}
	return x.seq.node(a.node).compare(x.seq.node(b.node))
}
