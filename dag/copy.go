package dag

import (
	"fmt"
	"slices"
)

// WithoutLocal returns a copy of the store as the last Apply or TakeLocal left it, so without
// the ops made since. It takes as long as to pack the store and apply that. It fails if no
// pack can say all that: ops are parked, an Apply followed untaken ops, or there are too many.
func (s *Store) WithoutLocal() (*Store, bool) {
	if s.parked > 0 || slices.ContainsFunc(s.edited, func(o *object) bool { return o.rare != nil && len(o.rare.local) > 0 }) {
		return nil, false
	}
	before := s.empty()
	kept := func(o *object) selection {
		if o.use(); o.localFrom == 0 {
			return o.whole()
		}
		return o.upTo(o.localFrom - 1)
	}
	if _, err := before.Apply(encodePack(selectEach(s.objects[1:][:s.reported], kept), quickly)); err != nil || before.parked > 0 {
		return nil, false
	}
	return before, true
}

// Fork returns a new store, with the same options, that has only this object, as it was at the
// given tips. It is quicker than to apply a pack, since no id is derived again. It fails if the
// ops are more than one pack can hold.
func (o *object) Fork(tips []ID) (*Store, error) {
	o.use()
	sel, next := selection{object: o}, slot(1)
	for _, later := range append(o.since(o.findAll(tips)), only(o.newest+1)) {
		if next < later.first {
			sel.slots = append(sel.slots, span{next, later.first})
		}
		next = later.end
	}
	fork, count := o.store.empty(), 0
	for _, sp := range sel.slots {
		count += sp.len()
	}
	// The ops will take their slots in this order, so their ids can go ahead of them.
	copied := fork.open(o.Object())
	copied.unshelve()
	copied.ids = grow(copied.ids, count)
	for _, sp := range sel.slots {
		o.id(sp.end - 1)
		copied.ids = append(copied.ids, o.ids[sp.first-1:sp.end-1]...)
	}
	if _, err := fork.Apply(encodePack(slices.Values([]selection{sel}), quickly)); err != nil {
		return nil, fmt.Errorf("%v is too large to fork: %w", o.Object(), err)
	}
	return fork, nil
}

// empty returns a new store with the options of this one.
func (s *Store) empty() *Store {
	e := NewStore(WithParking(s.maxParked))
	e.unpinned, e.spliced = s.unpinned, s.spliced
	return e
}
