package dag

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/btree"
)

// An atom is an Insert or a Put, in one of the objects that hold it.
type atom struct {
	holder objectNumber
	slot   slot
}

var noAtom atom

// The atomIndex is the reverse index from an atom's id to its home.
//
// Filling it means hashing, which a document that is only shown should not cost.
// An op's id commits to its object's origin, so births cannot loop: while only one
// open origin has no known birth, all others descend from it, and no op can be
// its birth either. A Seq with no links stays lazy for as long as that holds.
type atomIndex struct {
	homes                table[atom]
	linkCells            []linkCell
	unborn               int // open origins with no known birth atom
	unindexed            []*object
	lazyValues, lazyText []*object
}

// links holds the atoms whose value is one origin, for the legacy rule. They wait
// in a list until the rule is needed, which for most objects is never.
type links struct {
	newest int32                    // the list's head: a position in the store's linkCells, from 1
	ranked *btree.BTreeG[shownLink] // one that has died or moved stays until it is first
}

// A shownLink is an atom, and the node that showed it. Nodes never change order.
type shownLink struct {
	atom
	node slot
}

type linkCell struct {
	atom
	previous int32
}

func (s *Store) atomID(a atom) *ID { return s.objects[a.holder].id(a.slot) }

// index brings the reverse index up to date: wholly, or as far as placement needs.
func (s *Store) index(wholly bool) {
	if len(s.unindexed) > smallObject {
		s.prepare(s.unindexed)
	}
	for {
		switch eager := wholly || s.unborn > 1; {
		case len(s.unindexed) > 0:
			s.indexOrDefer(dequeue(&s.unindexed, inUnindexed))
		case eager && len(s.lazyValues) > 0:
			s.indexAtoms(dequeue(&s.lazyValues, inLazyValues))
		case eager && len(s.lazyText) > 0:
			s.indexAtoms(dequeue(&s.lazyText, inLazyText))
		default:
			return
		}
	}
}

// prepare hashes, on all processors, the objects that are sure to be indexed, and
// makes room for their atoms.
func (s *Store) prepare(objects []*object) {
	atoms := 0
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.seq != nil && !o.seq.hasLinks })
	for _, o := range objects {
		for r, slots := range o.runsIn(span{o.indexed + 1, o.newest() + 1}) {
			if r.isAtom() {
				atoms += slots.len()
			}
		}
	}
	s.homes.reserve(atoms)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), atoms/atomsPerWorker) {
		workers.Go(func() {
			var own speller
			for i := next.Add(smallObject) - smallObject; int(i) < len(objects); i = next.Add(smallObject) - smallObject {
				for _, o := range objects[i:min(int(i)+smallObject, len(objects))] {
					o.deriveAtoms(&own)
				}
			}
		})
	}
	workers.Wait()
}

// atomsPerWorker is about a millisecond of hashing, which repays a goroutine.
const atomsPerWorker = 4096

// deriveAtoms hashes up to the newest atom that is not indexed.
func (o *object) deriveAtoms(s *speller) {
	for i := len(o.runs) - 1; i >= 0 && o.runs[i].end-1 > max(o.indexed, slot(len(o.ids))); i-- {
		if o.runs[i].isAtom() {
			o.derive(s, o.runs[i].end-1)
			return
		}
	}
}

func (s *Store) indexOrDefer(o *object) {
	switch t := o.site; {
	// A Seq born at an Insert may be the true home of atoms that its parent holds too.
	case o.seq == nil || o.seq.hasLinks || t.birth != noAtom && s.objects[t.birth.holder].seq != nil:
		s.indexAtoms(o)
	case o.seq.hasValues:
		o.enqueue(&s.lazyValues, inLazyValues)
	default:
		o.enqueue(&s.lazyText, inLazyText)
	}
}

func (r *run) isAtom() bool { return r.form.inserts() || r.form == formPut }

func (s *Store) indexAtoms(o *object) {
	fresh := span{o.indexed + 1, o.newest() + 1}
	o.deriveAtoms(&s.speller)
	o.indexed = o.newest()
	for r, slots := range o.runsIn(fresh) {
		for at := slots.first; at < slots.end && r.isAtom(); at++ {
			s.indexAtom(o, r, at)
		}
	}
}

func (s *Store) indexAtom(o *object, r *run, at slot) {
	id := o.id(at)
	home, isNew := s.homes.claim(id, s.atomID)
	if !isNew {
		// Of two objects that hold one atom, the outer holds the inner's origin.
		outer := s.objects[home.holder]
		if _, nested := outer.find(&o.site.origin); !nested {
			return
		}
		outer.stir(only(home.slot))
	}
	*home = atom{o.number, at}
	if t := s.site(id); t != nil {
		if t.birth == noAtom && t.isOpen() {
			s.unborn--
		}
		t.birth = *home
		s.unsettle(t)
		s.arrived(t, id)
		if t.seq != nil && t.seq.indexed < t.seq.newest() {
			t.seq.enqueue(&s.unindexed, inUnindexed)
		}
	}
	if t := o.stirLink(r); t != nil {
		s.arrived(t, id)
	}
}

// stir says that these ops may have died, moved or changed home, so that what they
// could place must be placed again.
func (o *object) stir(slots span) {
	if slots.first > o.indexed {
		return
	}
	for r, sp := range o.runsIn(span{slots.first, min(slots.end, o.indexed+1)}) {
		for at := sp.first; at < sp.end && r.isAtom(); at++ {
			if t := o.store.site(o.id(at)); t != nil {
				o.store.unsettle(t)
			}
		}
		o.stirLink(r)
	}
}

// stirLink stirs the site that r links to, if any, and returns it.
func (o *object) stirLink(r *run) *site {
	origin, ok := o.linkAt(r)
	if !ok {
		return nil
	}
	t, a := o.store.siteAt(&origin), atom{o.number, r.first}
	o.store.linkCells = append(grow(o.store.linkCells, 1), linkCell{a, t.links.newest})
	t.links.newest = int32(len(o.store.linkCells))
	o.store.unsettle(t)
	return t
}

func (o *object) linkAt(r *run) (ID, bool) {
	if r.form != formInsert {
		return ID{}, false
	}
	return o.values[r.value].AsLink()
}

// isLive reports whether a is an atom, and neither tombstoned nor overwritten.
func (s *Store) isLive(a atom) bool {
	if a == noAtom {
		return false
	}
	o := s.objects[a.holder]
	if o.seq == nil {
		return !o.runAt(a.slot).overwritten
	}
	return o.shownAt(a.slot).live()
}

// atomFor returns the atom that has this id, if it is live and can hold the
// objects at t.
func (s *Store) atomFor(t *site, id *ID) (atom, bool) {
	a := s.home(id)
	if a == noAtom {
		return noAtom, false
	}
	holder := s.objects[a.holder]
	if origin, isLink := holder.linkAt(holder.runAt(a.slot)); (a == t.birth || isLink && origin == t.origin) && s.isLive(a) {
		return a, true
	}
	return noAtom, false
}

// firstLink returns the first live link to t: by its container's id, and then in
// that container's order.
func (s *Store) firstLink(t *site) atom {
	l := &t.links
	for ; l.newest != 0; l.newest = s.linkCells[l.newest-1].previous {
		if l.ranked == nil {
			l.ranked = btree.NewG(8, func(a, b shownLink) bool { return s.compareShown(a, b) < 0 })
		}
		l.ranked.ReplaceOrInsert(s.shown(s.linkCells[l.newest-1].atom))
	}
	for l.ranked != nil && l.ranked.Len() > 0 {
		first, _ := l.ranked.Min()
		if home, _ := s.atomFor(t, s.atomID(first.atom)); home == first.atom && s.shown(home) == first {
			return home
		}
		l.ranked.DeleteMin()
	}
	return noAtom
}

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

func (s *Store) home(id *ID) atom {
	a, _ := s.homes.find(id, s.atomID)
	return a
}

// Home returns the object that holds an Insert or a Put: the innermost, if several do.
func (s *Store) Home(atom ID) (Object, bool) {
	for _, wholly := range [2]bool{false, true} {
		s.index(wholly)
		if a := s.home(&atom); a != noAtom {
			return s.objects[a.holder].Object(), true
		}
	}
	return Object{}, false
}
