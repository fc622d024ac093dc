package dag

import "slices"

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

// links holds the atoms whose value is one origin, for the legacy rule.
type links struct {
	atoms []atom // may repeat, and hold dead ones
	first atom   // the first live one among atoms[:seen]
	seen  int32
}

func (s *Store) atomID(a atom) *ID { return s.objects[a.holder].id(a.slot) }

// index brings the reverse index up to date: wholly, or as far as placement needs.
func (s *Store) index(wholly bool) {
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

func (s *Store) indexOrDefer(o *object) {
	birth := o.site.birth
	switch {
	// A Seq born at an Insert may be the true home of atoms that its parent holds too.
	case o.seq == nil || o.seq.hasLinks || birth != noAtom && s.objects[birth.holder].seq != nil:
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
	o.indexed = o.newest()
	for i := len(o.runs) - 1; i >= 0 && o.runs[i].end > fresh.first; i-- {
		if o.runs[i].isAtom() {
			o.id(o.runs[i].end - 1) // in one sweep
			break
		}
	}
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
	if t := s.sites[*id]; t != nil {
		if t.birth == noAtom && t.isOpen() {
			s.unborn--
		}
		t.birth = *home
		s.unsettle(t)
		if t.seq != nil {
			t.seq.enqueue(&s.unindexed, inUnindexed)
		}
	}
	o.stirLink(r)
}

// stir says that these ops may have died, moved or changed home, so that what they
// could place must be placed again.
func (o *object) stir(slots span) {
	if slots.first > o.indexed {
		return
	}
	for r, sp := range o.runsIn(span{slots.first, min(slots.end, o.indexed+1)}) {
		for at := sp.first; at < sp.end && r.isAtom(); at++ {
			if t := o.store.sites[*o.id(at)]; t != nil {
				o.store.unsettle(t)
			}
		}
		o.stirLink(r)
	}
}

func (o *object) stirLink(r *run) {
	origin, ok := o.linkAt(r)
	if !ok {
		return
	}
	t, a := o.store.siteAt(&origin), atom{o.number, r.first}
	if t.links == nil {
		t.links = new(links)
	}
	if t.links.first == a {
		t.links.first, t.links.seen = noAtom, 0
	} else {
		t.links.atoms = append(t.links.atoms, a)
	}
	o.store.unsettle(t)
}

func (o *object) linkAt(r *run) (ID, bool) {
	if r.form != formInsert {
		return ID{}, false
	}
	return o.values[r.value].AsLink()
}

func (s *Store) unsettle(t *site) {
	for o := range t.objects {
		o.enqueue(&s.unsettled, inUnsettled)
	}
}

// isLive reports whether a is neither tombstoned nor overwritten.
func (s *Store) isLive(a atom) bool {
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
	l := t.links
	if l == nil {
		return noAtom
	}
	// No atom comes back to life, so the dead can be forgotten.
	fresh := slices.DeleteFunc(l.atoms[l.seen:], func(a atom) bool {
		home, _ := s.atomFor(t, s.atomID(a))
		return home != a
	})
	for _, a := range fresh {
		if l.first == noAtom || s.compareAtoms(a, l.first) < 0 {
			l.first = a
		}
	}
	l.seen += int32(len(fresh))
	l.atoms = l.atoms[:l.seen]
	return l.first
}

// compareAtoms orders two Inserts.
func (s *Store) compareAtoms(a, b atom) int {
	x, y := s.objects[a.holder], s.objects[b.holder]
	if x != y {
		return compareIDs(x.objectID(), y.objectID())
	}
	return x.shownAt(a.slot).compare(x.shownAt(b.slot))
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
