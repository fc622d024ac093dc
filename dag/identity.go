package dag

import "slices"

// id returns the id of the op at s, deriving it and all before it if need be.
func (o *object) id(s slot) *ID {
	if o.unshelve(); int(s) > len(o.ids) {
		o.derive(&o.store.speller, s)
	}
	return o.names.at(s)
}

func (o *object) idsOf(slots []span) (ids []ID) {
	for s := range slotsOf(slots) {
		ids = append(ids, *o.id(s))
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}

// derive hashes the ops up to last. It touches only the object and the speller.
func (o *object) derive(s *speller, last slot) {
	o.ids = grow(o.ids, int(last)-len(o.ids))
	var p op
	for r, sp := range o.runsIn(span{slot(len(o.ids)) + 1, last + 1}) {
		var data []byte
		for at := sp.first; at < sp.end; at++ {
			if at <= max(sp.first, r.first+1) {
				o.load(&p, r, at)
				data = s.spell(&o.names, &p, at, o.charAt(r, at))
			} else {
				// Typed characters are most of all ops, and each differs from the one
				// before only in its one ref and its value.
				*(*ID)(data[2:]), *(*ID)(data[len(data)-len(ID{}):]) = o.ids[at-2], s.charID(o.charAt(r, at))
			}
			o.ids = append(o.ids, opDomain.sum(data))
		}
	}
}

// charAt returns the character at s if r is text.
func (o *object) charAt(r *run, s slot) rune {
	if r.form != formText {
		return 0
	}
	return o.seq.text[r.value+int32(s-r.first)]
}

// find returns the slot of the op or origin that has this id.
func (o *object) find(id *ID) (slot, bool) {
	if o.unshelve(); *id == *o.origin {
		return 0, true
	}
	// Most refs name a recent op, and most objects are small.
	newest := o.newest
	o.id(newest)
	for s := newest; s > max(0, newest-smallObject); s-- {
		if o.ids[s-1] == *id {
			return s, true
		}
	}
	if newest <= smallObject {
		return 0, false
	}
	index := &o.extra().index
	indexIDs(index, o.ids)
	s := index.find(hashOf(id), func(s slot) bool { return o.ids[s-1] == *id })
	return s, s != 0
}

// indexIDs adds the slots that the index lacks.
func indexIDs(index *table[slot], ids []ID) {
	index.reserve(len(ids) - index.used)
	for batch := range slices.Chunk(ids[index.used:], 4*smallObject) {
		var hashes [4 * smallObject]tableHash
		for i := range batch {
			hashes[i] = hashOf(&batch[i])
		}
		for _, hash := range hashes[:len(batch)] {
			index.warm(hash)
		}
		for _, hash := range hashes[:len(batch)] {
			item, _ := index.claim(hash, nil)
			*item = slot(index.used)
		}
	}
}

// findAll returns the slots of those ids that the object holds.
func (o *object) findAll(ids []ID) (slots []span) {
	for i := range ids {
		if s, ok := o.find(&ids[i]); ok {
			slots = append(slots, only(s))
		}
	}
	return slots
}

// held returns the slot at which the object already holds p. If it does not, the
// caller must append p next.
func (o *object) held(p *op, char rune) (slot, bool) {
	// Nothing in the log refers to its newest op, so an op that does is new. That
	// is what lets a history without forks load unhashed. Only Fork gives ids ahead of
	// their ops, and it brings each op once.
	newest := o.newest
	if newest == 0 || p.refersTo(newest, newest+1) || len(o.ids) > int(newest) {
		return 0, false
	}
	o.id(newest)
	id := opDomain.sum(o.store.speller.spell(&o.names, p, newest+1, char))
	s, ok := o.find(&id)
	if !ok {
		o.ids = append(grow(o.ids, 1), id)
	}
	return s, ok
}

// Has reports whether the op with this id is applied.
func (o *object) Has(id ID) bool {
	o.use()
	s, _ := o.find(&id)
	return s != 0
}

// Op returns the applied op that has this id.
func (o *object) Op(id ID) (Op, bool) {
	o.use()
	s, ok := o.find(&id)
	if !ok || s == 0 {
		return Op{}, false
	}
	var p op
	r := o.runAt(s)
	o.load(&p, r, s)
	parsed, err := ParseOp(o.store.speller.spell(&o.names, &p, s, o.charAt(r, s)))
	return parsed, err == nil
}
