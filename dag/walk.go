package dag

import (
	"iter"
	"slices"
)

// A Visit is one step of [Store.Walk].
type Visit struct {
	Object Object
	Atom   ID // the atom that led here; zero at the start
	Depth  int
	// Reference is set if the atom holds the object's id, and so only points at it.
	Reference bool
	// Repeat is set if a reference has led, directly or not, to an object that the
	// walk has entered before. It is not entered again.
	Repeat bool
}

// Walk renders the tree under start, depth first: each container's children, and
// in a Seq also the open objects that its references name, in the Seq's order.
// References can loop and fan out without limit, so they enter no object twice. An
// object is always entered at its own place, whatever refers to it.
// The store must not be edited meanwhile.
func (s *Store) Walk(start Object) iter.Seq[Visit] {
	return func(yield func(Visit) bool) {
		first := s.lookup(start)
		if first == nil {
			return
		}
		s.settle()
		entered := make(map[*object]bool)
		for stack := []step{{to: first}}; len(stack) > 0; {
			next := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			visit := Visit{Object: next.to.Object(), Depth: next.depth, Reference: next.reference, Repeat: next.borrowed && entered[next.to]}
			if next.via != noAtom {
				visit.Atom = *s.atomID(next.via)
			}
			if !yield(visit) {
				return
			}
			if !visit.Repeat {
				entered[next.to] = true
				steps := s.stepsFrom(next.to, next.depth+1)
				for _, on := range slices.Backward(steps) {
					on.borrowed = next.borrowed || on.reference
					stack = append(stack, on)
				}
			}
		}
	}
}

type step struct {
	to        *object
	via       atom
	depth     int
	reference bool
	borrowed  bool // a reference lies on the way here
}

func (s *Store) stepsFrom(o *object, depth int) (steps []step) {
	for _, child := range s.children(o) {
		steps = append(steps, step{to: child, via: child.at, depth: depth})
	}
	if o.seq == nil || !o.seq.hasLinks {
		return steps
	}
	if s.byID == nil {
		s.byID = make(map[ID]*object)
	}
	for _, other := range s.objects[1+len(s.byID):] {
		s.byID[other.Object().ID()] = other
	}
	for element, v := range o.site.seq.elements(0, o.seq.len()) {
		if id, ok := v.AsLink(); ok && s.byID[id] != nil {
			steps = append(steps, step{to: s.byID[id], via: atom{o.number, element}, depth: depth, reference: true})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return s.compareAtoms(a.via, b.via) })
	return steps
}
