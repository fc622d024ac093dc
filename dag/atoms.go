package dag

import (
	"slices"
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
	unborn               int // open origins with no known birth atom
	unindexed            []*object
	lazyValues, lazyText []*object
}

func (s *Store) atomID(a atom) *ID { return s.objects[a.holder].id(a.slot) }

// index brings the reverse index up to date: wholly, or as far as placement needs.
func (s *Store) index(wholly bool) {
	if len(s.unindexed) > s.fewObjects {
		s.indexMany()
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

func (o *object) alwaysIndexed() bool { return o.seq == nil || o.seq.hasLinks }

// indexMany indexes the objects that are sure to need it. All processors hash them and
// look up the sites, which leaves little to do in turn.
func (s *Store) indexMany() {
	var objects []*object
	ops := 0
	for _, o := range s.unindexed {
		if o.alwaysIndexed() && o.indexed < o.newest {
			objects, ops = append(objects, o), ops+int(o.newest-o.indexed)
		}
	}
	found := make([][]sighting, len(objects))
	s.spread(len(objects), ops, func(w *worker, i int) {
		found[i] = slices.Clone(w.sight(objects[i]))
	})
	s.enter(found...)
}

// enter adds atoms to the index.
func (s *Store) enter(found ...[]sighting) {
	atoms := 0
	for _, sightings := range found {
		atoms += len(sightings)
	}
	s.homes.reserve(atoms)
	links := 0
	for _, sightings := range found {
		for i := range sightings {
			s.homes.warm(sightings[i].hash)
		}
		for i := range sightings {
			x := &sightings[i]
			if x.isLink = s.enterAtom(x) && x.isLink; x.isLink {
				links++
			}
		}
	}
	// Links come last, since one may make a site at an atom that was sighted without it.
	s.linkCells = grow(s.linkCells, links)
	for _, sightings := range found {
		for i := range sightings {
			s.enterLink(&sightings[i])
		}
	}
	s.sightings = release(s.sightings)
}

func (s *Store) indexOrDefer(o *object) {
	switch t := o.site; {
	// A Seq born at an Insert may be the true home of atoms that its parent holds too.
	case o.alwaysIndexed() || t.birth != noAtom && s.objects[t.birth.holder].seq != nil:
		s.indexAtoms(o)
	case o.seq.hasValues:
		o.enqueue(&s.lazyValues, inLazyValues)
	default:
		o.enqueue(&s.lazyText, inLazyText)
	}
}

func (r *run) isAtom() bool { return r.form.inserts() || r.form == formPut }

func (s *Store) indexAtoms(o *object) {
	if o.indexed == o.newest {
		return
	}
	s.enter(s.sight(o))
}

// enterAtom reports whether x is now its atom's home.
func (s *Store) enterAtom(x *sighting) bool {
	home, isNew := s.homes.claim(x.hash, func(a atom) bool { return *s.atomID(a) == *s.atomID(x.atom) })
	if !isNew {
		// Of two objects that hold one atom, the outer holds the inner's origin.
		outer := s.objects[home.holder]
		if _, nested := outer.find(&s.objects[x.holder].site.origin); !nested {
			return false
		}
		outer.stir(only(home.slot))
	}
	*home = x.atom
	if t := x.born; t != nil {
		if t.birth == noAtom && t.isOpen() {
			s.unborn--
		}
		t.birth = x.atom
		s.unsettle(t)
		s.arrived(t, x.atom)
		if t.seq != nil && t.seq.indexed < t.seq.newest {
			t.seq.enqueue(&s.unindexed, inUnindexed)
		}
	}
	return true
}

func (s *Store) enterLink(x *sighting) {
	if !x.isLink {
		return
	}
	if x.linked == nil {
		origin, _ := s.linkOf(x.atom)
		x.linked = s.siteAt(&origin)
	}
	s.stirLink(x.linked, x.atom)
	s.arrived(x.linked, x.atom)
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
		if origin, ok := o.linkAt(r); ok {
			// With no site, the link has yet to be entered.
			if t := o.store.site(&origin); t != nil {
				o.store.stirLink(t, atom{o.number, r.first})
			}
		}
	}
}

func (o *object) linkAt(r *run) (ID, bool) {
	if r.form != formInsert {
		return ID{}, false
	}
	return o.values[r.value].AsLink()
}

// linkOf is linkAt for an atom of a Seq.
func (s *Store) linkOf(a atom) (ID, bool) {
	o := s.objects[a.holder]
	return o.linkAt(o.runAt(a.slot))
}

// isLive reports whether a is an atom, and neither tombstoned nor overwritten.
func (s *Store) isLive(a atom) bool {
	if a == noAtom {
		return false
	}
	o := s.objects[a.holder]
	if o.seq == nil {
		o.unshelve()
		return !o.runAt(a.slot).overwritten
	}
	return o.shownAt(a.slot).live()
}

// linkTo returns the home of the atom that has this id, if it is a link to t.
func (s *Store) linkTo(t *site, id *ID) atom {
	a := s.homes.find(hashOf(id), func(a atom) bool {
		holder := s.objects[a.holder]
		return holder.seq != nil && *holder.names.at(a.slot) == *id
	})
	if a != noAtom {
		if origin, isLink := s.linkOf(a); isLink && origin == t.origin {
			return a
		}
	}
	return noAtom
}

// atomFor returns the atom that has this id, if it is live and can hold the
// objects at t.
func (s *Store) atomFor(t *site, id *ID) atom {
	a := s.linkTo(t, id)
	if a == noAtom && t.birth != noAtom && *s.atomID(t.birth) == *id {
		a = t.birth
	}
	if !s.isLive(a) {
		return noAtom
	}
	return a
}

func (s *Store) home(id *ID) atom {
	return s.homes.find(hashOf(id), func(a atom) bool { return *s.atomID(a) == *id })
}

// Home returns the object that holds an Insert or a Put: the innermost, if several do.
func (s *Store) Home(atom ID) (Object, bool) {
	for _, wholly := range [2]bool{false, true} {
		s.index(wholly)
		s.tidy()
		if a := s.home(&atom); a != noAtom {
			return s.objects[a.holder].Object(), true
		}
	}
	return Object{}, false
}
