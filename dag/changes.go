package dag

import (
	"cmp"
	"math/bits"
	"slices"
)

// Changes says what a pack or some local edits did, so that a caller need not
// read everything again.
type Changes struct {
	// Edited has an entry for each object that gained ops.
	Edited []Edit
	// Placed lists the objects whose [Placement] has changed since the last
	// report, whichever object's op caused that. One that changed back may be listed.
	Placed []Object
	// NeedsUpgrade says that some op anchors on or targets an op of an unknown kind.
	// It waits, in its pack, for a release that knows the kind: keep the pack.
	NeedsUpgrade bool
}

// An Edit is what changed in one object.
type Edit struct {
	Object  Object
	Splices []Splice // of a Seq, for ops that came in packs; see [WithLocalSplices]
	Keys    []Value  // of a Kv: those whose heads changed
	Marked  bool     // a Seq gained Marks
}

// A Splice replaces Removed elements at Pos with Inserted new ones. An Edit's
// splices ascend and apply in turn, so the new elements are those that the Seq
// now has from Pos on.
type Splice struct{ Pos, Removed, Inserted int }

// Objects returns the objects that were edited or placed, each once.
func (c Changes) Objects() []Object {
	objects := make([]Object, 0, len(c.Edited)+len(c.Placed))
	for _, edit := range c.Edited {
		objects = append(objects, edit.Object)
	}
	objects = append(objects, c.Placed...)
	slices.SortFunc(objects, compareObjects)
	return slices.Compact(objects)
}

// An arrival remembers how an object stood before remote ops reached it.
type arrival struct {
	*object
	before slot // its newest
	length int
	flips  []span // older nodes that have since been shown or hidden
	local  []span // local ops to report with it
	learnt []span // ops that have learnt a payload
}

func (s *Store) arrivalAt(o *object) *arrival {
	if o.arrival == 0 {
		if o.localFrom != 0 {
			o.extra().local, o.localFrom = o.untaken(), 0
		}
		a := arrival{object: o, before: o.newest}
		if o.seq != nil {
			a.length = o.seq.len()
		}
		s.arrivals = append(s.arrivals, a)
		o.arrival = int32(len(s.arrivals))
	}
	return &s.arrivals[o.arrival-1]
}

// beforeSplice precedes each local op that shows or hides an element.
func (s *Seq) beforeSplice() {
	if s.store.spliced {
		s.store.arrivalAt(&s.object)
	}
}

func (a *arrival) flipped(first slot, mask uint64) {
	if first <= a.before {
		for sp := range bitSpans(first, mask&lowBits(int(a.before-first)+1)) {
			a.flips = append(a.flips, sp)
		}
	}
}

// report ends an Apply or a TakeLocal, adding the arrivals to edits.
func (s *Store) report(edits []Edit) Changes {
	edits = slices.Grow(edits, len(s.arrivals))
	for i := range s.arrivals {
		a := &s.arrivals[i]
		a.settleMoves()
		a.arrival = 0
		a.shelveLater()
		fresh := span{a.before + 1, a.newest + 1}
		if fresh.len()+len(a.local)+len(a.learnt) == 0 {
			continue
		}
		edit := a.describe(append(append(a.local, a.learnt...), fresh))
		if a.seq != nil {
			edit.Splices = a.splices(fresh)
		}
		edits = append(edits, edit)
		if a.indexed < a.newest {
			a.enqueue(&s.unindexed, inUnindexed)
		}
	}
	s.arrivals, s.reported = release(s.arrivals), len(s.objects)-1
	s.settle()
	changes := Changes{Edited: edits, Placed: slices.Grow([]Object(nil), len(s.replaced))}
	changes.NeedsUpgrade, s.needsUpgrade = s.needsUpgrade, false
	for _, o := range s.replaced {
		o.queued &^= inReplaced
		changes.Placed = append(changes.Placed, o.Object())
	}
	s.replaced = release(s.replaced)
	return changes
}

// release empties a work list, keeping its memory only if that is little.
func release[T any](list []T) []T {
	if cap(list) > 4*smallObject {
		return nil
	}
	clear(list)
	return list[:0]
}

func (o *object) describe(slots []span) Edit {
	edit := Edit{Object: o.Object()}
	if o.seq != nil && o.seq.marks == nil {
		return edit
	}
	for _, sp := range slots {
		for r := range o.runsIn(sp) {
			edit.Marked = edit.Marked || r.form == formMark
			if r.form == formPut {
				edit.Keys = append(edit.Keys, o.values[r.value-1])
			}
		}
	}
	edit.Keys = distinctValues(edit.Keys)
	return edit
}

// splices returns the net change to a Seq: what came and went again is left out.
func (a *arrival) splices(fresh span) (splices []Splice) {
	if a.length == 0 && a.seq.len() > 0 {
		return []Splice{{Inserted: a.seq.len()}}
	}
	splices = a.relearnt()
	note := func(nodes span, old bool) {
		for s := nodes.first; s < nodes.end; {
			c := a.seq.node(s)
			n := min(c.rest(), int(nodes.end-s))
			splice := Splice{Inserted: bits.OnesCount64(c.piece().live >> c.offset & lowBits(n))}
			if old {
				splice.Removed = n - splice.Inserted
			}
			if splice != (Splice{}) {
				splice.Pos = c.position()
				splices = append(splices, splice)
			}
			s += slot(n)
		}
	}
	for _, nodes := range a.flips {
		note(nodes, true)
	}
	for r, nodes := range a.runsIn(fresh) {
		if r.form.inserts() || r.form == formMove {
			note(nodes, false)
		}
	}
	slices.SortFunc(splices, func(x, y Splice) int { return cmp.Or(x.Pos-y.Pos, x.Inserted-y.Inserted) })
	joined := splices[:0]
	for _, next := range splices {
		if n := len(joined) - 1; n >= 0 && joined[n].Pos+joined[n].Inserted == next.Pos {
			joined[n].Removed += next.Removed
			joined[n].Inserted += next.Inserted
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// relearnt replaces each element that has only learnt its payload.
func (a *arrival) relearnt() (splices []Splice) {
	if a.learnt == nil {
		return nil
	}
	flipped := slices.Sorted(slotsOf(a.flips))
	for element := range slotsOf(a.learnt) {
		if a.runAt(element).form != formInsert {
			continue
		}
		c := a.shownAt(element)
		if _, moved := slices.BinarySearch(flipped, c.slot()); c.live() && !moved && c.slot() <= a.before {
			splices = append(splices, Splice{c.position(), 1, 1})
		}
	}
	return splices
}
