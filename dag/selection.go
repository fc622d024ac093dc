package dag

import (
	"iter"
	"slices"
)

// A selection is some of an object's ops, by ascending slot.
type selection struct {
	*object
	slots []span
}

func (o *object) whole() selection {
	o.use()
	return o.upTo(o.newest)
}

func (o *object) upTo(last slot) selection {
	if last == 0 {
		return selection{object: o}
	}
	return selection{o, []span{{1, last + 1}}}
}

// selectEach selects from one object at a time, so that those before it can be shelved again.
func selectEach(objects []*object, from func(*object) selection) iter.Seq[selection] {
	return func(yield func(selection) bool) {
		for _, o := range objects {
			if !yield(from(o)) {
				return
			}
		}
	}
}

// TakeLocal returns a pack of the ops made on this store since the last call, or
// nil if there are none, and what they changed.
func (s *Store) TakeLocal() ([]byte, Changes) {
	var pack []byte
	local := make([]selection, len(s.edited))
	for i, o := range s.edited {
		local[i], o.localFrom = selection{o, o.untaken()}, 0
		if o.queued &^= inEdited; o.rare != nil {
			o.rare.local = nil
		}
	}
	if s.edited = release(s.edited); len(local) > 0 {
		pack = encodePack(slices.Values(local), quickly)
	}
	edits := slices.Grow([]Edit(nil), len(local))
	for _, made := range local {
		// Without pins, a local op can be the very one that a parked op lacks.
		made.wake()
		made.shelveLater()
		if made.arrival == 0 {
			edits = append(edits, made.describe(made.slots))
		} else {
			s.arrivalAt(made.object).local = made.slots
		}
	}
	return pack, s.report(edits)
}

// HasLocal reports whether [Store.TakeLocal] would return a pack.
func (s *Store) HasLocal() bool { return len(s.edited) > 0 }

// Pack returns every applied op of every object, and opens even the empty objects
// where it is applied. Parked ops are left out. A pack holds at most about a
// gigabyte before compression, so pack a larger store object by object.
func (s *Store) Pack() []byte { return encodePack(selectEach(s.objects[1:], (*object).whole), tightly) }

// Pack returns every applied op of the object.
func (o *object) Pack() []byte { return encodePack(slices.Values([]selection{o.whole()}), tightly) }

// PackSince returns the ops that a replica with the given tips lacks, or nil if
// there are none. A tip that this replica does not hold tells it nothing, so the
// pack may then repeat ops; that is harmless.
func (o *object) PackSince(tips []ID) []byte {
	o.use()
	return selection{o, o.since(o.findAll(tips))}.pack()
}

// OpsSince yields the ids of the ops that PackSince would pack, each after its refs.
func (o *object) OpsSince(tips []ID) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		o.use()
		for s := range slotsOf(o.since(o.findAll(tips))) {
			if !yield(*o.id(s)) {
				return
			}
		}
	}
}

// PackOps returns those of the given ops that the object holds, or nil if there are
// none. Where it is applied, an op waits for any ref that is neither there nor among them.
func (o *object) PackOps(ids []ID) []byte {
	o.use()
	found := slices.Sorted(slotsOf(o.findAll(ids)))
	found = slices.DeleteFunc(slices.Compact(found), func(s slot) bool { return s == 0 })
	return selection{o, spansOf(found)}.pack()
}

// since returns the ops that are neither in known nor beneath it. It walks down
// from both sets of tips, and stops when only known ops are left to visit.
func (o *object) since(known []span) (slots []span) {
	type visit struct {
		first slot // the heap's slot is the last of a span
		known bool
	}
	var queue heap[visit]
	wanted := 0
	push := func(sp span, known bool) {
		if sp.end > max(sp.first, 1) {
			queue.push(sp.end-1, visit{sp.first, known})
			if !known {
				wanted++
			}
		}
	}
	for _, tip := range o.allTips() {
		push(tip, false)
	}
	for _, sp := range known {
		push(sp, true)
	}
	var p op
	for wanted > 0 {
		r := o.runAt(queue[0].slot)
		lacks := span{r.first, r.first}
		for len(queue) > 0 && queue[0].slot >= r.first {
			last, v := queue.pop()
			if v.known {
				lacks.first = max(lacks.first, last+1)
			} else {
				lacks.end = max(lacks.end, last+1)
				wanted--
			}
			push(span{v.first, r.first}, v.known)
		}
		if lacks.len() > 0 {
			slots = append(slots, lacks)
		}
		o.load(&p, r, r.first)
		for sp := range p.refs(r.first) {
			push(sp, lacks.first > r.first)
		}
	}
	slices.Reverse(slots)
	return slots
}
