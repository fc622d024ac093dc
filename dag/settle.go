package dag

import "slices"

// tree is the read layer's state. Ops only queue the objects that they may affect;
// settle places those again when someone asks.
type tree struct {
	forest    forest
	unsettled []*site
	replaced  []*object // since the last report
	contested map[*object]*skips
	cycles    map[objectNumber]struct{} // one member of each
}

func newTree() tree {
	return tree{forest: forest{{}}, contested: make(map[*object]*skips), cycles: make(map[objectNumber]struct{})}
}

// settle brings every placement up to date. It cuts all old edges before it adds
// a new one, so that it never walks a cycle that only a mixture of both would form.
func (s *Store) settle() {
	s.index(false)
	if len(s.unsettled) > s.fewObjects {
		s.replaceMany()
	} else {
		for _, t := range s.unsettled {
			for o := range t.objects {
				s.replace(o, noAtom)
			}
		}
	}
	for _, t := range s.unsettled {
		t.unsettled = false
		for o := range t.objects {
			if s.forest[o.number].parent != o.at.holder && s.forest.link(o.number, o.at.holder) {
				s.setCycle(o.number, true)
			}
		}
	}
	s.unsettled = release(s.unsettled)
	s.tidy()
}

// replaceMany first has all processors find the links that single heads name.
func (s *Store) replaceMany() {
	var objects []*object
	for _, t := range s.unsettled {
		objects = slices.AppendSeq(objects, t.objects)
	}
	named := make([]atom, len(objects))
	s.spread((len(objects)+smallObject-1)/smallObject, len(objects), func(_ *worker, i int) {
		first := i * smallObject
		s.findNamed(objects[first:min(first+smallObject, len(objects))], named[first:])
	})
	for i, o := range objects {
		s.replace(o, named[i])
	}
}

// findNamed is linkTo for the newest Places of a few objects, but may miss one. Each step
// is taken for all of them in turn, so that their cache misses overlap.
func (s *Store) findNamed(objects []*object, named []atom) {
	var (
		values [smallObject]Value
		ids    [smallObject]ID
		atoms  [smallObject]atom
	)
	for i, o := range objects {
		if o.lastPlace != 0 && o.unpacked != nil {
			values[i] = o.values[o.runAt(o.lastPlace).value]
		}
	}
	for i := range objects {
		ids[i], _ = values[i].AsLink()
	}
	for i := range objects {
		if !values[i].IsTombstone() {
			atoms[i] = s.homes.find(hashOf(&ids[i]), func(atom) bool { return true })
		}
	}
	clear(values[:])
	for i, a := range atoms {
		if holder := s.objects[a.holder]; a != noAtom && holder.seq != nil && *holder.names.at(a.slot) == ids[i] {
			if r := holder.runAt(a.slot); r.form == formInsert {
				values[i] = holder.values[r.value]
			}
		}
	}
	for i, o := range objects {
		if origin, isLink := values[i].AsLink(); isLink && origin == o.site.origin {
			named[i] = atoms[i]
		}
	}
}

// replace finds an object's p₀ again, and cuts its edge if that leads elsewhere.
func (s *Store) replace(o *object, named atom) {
	at, why := s.decide(o, named)
	if at != o.at || why != o.why {
		o.enqueue(&s.replaced, inReplaced)
	}
	if at.holder != o.at.holder && o.at != noAtom {
		s.cut(o.number)
	}
	o.at, o.why = at, why
}

func (s *Store) cut(x objectNumber) {
	wasOnCycle := s.forest[x].onCycle
	if wasOnCycle {
		s.setCycle(x, false)
	}
	s.forest.cut(x, wasOnCycle)
}

func (s *Store) setCycle(x objectNumber, on bool) {
	for member := range s.forest.cycle(x) {
		s.forest[member].onCycle = on
		s.objects[member].enqueue(&s.replaced, inReplaced)
		delete(s.cycles, member)
	}
	if on {
		s.cycles[x] = struct{}{}
	}
}

// decide applies the membership rule, which gives p₀. named is the link that the
// newest Place names, if that is known already.
func (s *Store) decide(o *object, named atom) (atom, Reason) {
	t := o.site
	switch {
	case o.lastPlace == 0 && s.isLive(t.birth):
		return t.birth, ByBirth
	case o.lastPlace == 0:
		if a := s.firstLink(t); a != noAtom {
			return a, ByPresence
		}
		return noAtom, NoLink
	case o.isContested():
		return s.freeze(o)
	}
	if delete(s.contested, o); s.isLive(named) {
		return named, ByHead
	}
	id := o.placedAt(o.lastPlace)
	if id == tombstoneID {
		return noAtom, Deleted
	}
	if a := s.atomFor(t, &id); a != noAtom {
		return a, ByHead
	}
	return noAtom, DeadAtom
}

// skips remembers what the freeze walks of one register have passed over, so that
// a long dead history is walked once and not for every later op. An entry can come
// to render only by its atom's arrival, and then all is forgotten.
type skips struct {
	to    map[entryNumber]entryNumber
	atoms map[ID]bool
}

// freeze walks down from the last agreed op to the first placement that renders.
func (s *Store) freeze(o *object) (at atom, why Reason) {
	t, g, known := o.site, o.places, s.contested[o]
	if known == nil {
		known = &skips{make(map[entryNumber]entryNumber), make(map[ID]bool)}
		s.contested[o] = known
	}
	var passed []entryNumber
	e := g.agreed()
	for e != rootEntry {
		next, skipped := known.to[e]
		if !skipped {
			id := o.placedAt(g.entries[e].slot)
			if at = s.atomFor(t, &id); at != noAtom || id == tombstoneID && g.overwrites(e)[0] == rootEntry && t.birth == noAtom {
				break
			}
			next, known.atoms[id] = g.below(e), true
		}
		passed, e = append(passed, e), next
	}
	for _, skipped := range passed {
		known.to[skipped] = e
	}
	switch {
	case at != noAtom:
		return at, LastAgreed
	case e != rootEntry:
		return noAtom, Deleted
	case s.isLive(t.birth):
		return t.birth, LastAgreed
	}
	return noAtom, NoAgreedPlace
}

// unsettle queues the objects at t to be placed again.
func (s *Store) unsettle(t *site) {
	if !t.unsettled {
		t.unsettled, s.unsettled = true, append(grow(s.unsettled, 1), t)
	}
}

// arrived says that an atom for t has come, or has found another home.
func (s *Store) arrived(t *site, a atom) {
	if len(s.contested) == 0 {
		return
	}
	for o := range t.objects {
		if known := s.contested[o]; known != nil && known.atoms[*s.atomID(a)] {
			s.contested[o] = nil
		}
	}
}
