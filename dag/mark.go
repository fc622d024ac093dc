package dag

import (
	"cmp"
	"maps"
	"slices"
)

// marks holds a Seq's Mark ops. They keep their own tips, so that formatting and
// typing do not wait for each other.
type marks struct {
	slots []slot
	tips  frontier
}

func (q *seqState) marked() *marks {
	if q.marks == nil {
		q.marks = new(marks)
	}
	return q.marks
}

// A Mark is a stretch of positions, From up to To, on which one Mark op is live.
type Mark struct {
	ID          ID
	Kind, Value Value
	From, To    int
}

// Mark sets kind to v on the elements from up to to, of which there must be at
// least one, and returns the op's id. It covers whatever later comes between
// them. The tombstone unmarks.
func (s *Seq) Mark(from, to int, kind, v Value) ID {
	s.checkRange(from, to)
	s.checkRange(from+1, to)
	p := op{key: kind, value: v, head: head{
		form: formMark, anchor: s.seq.seek(from).slot(), side: Before, other: s.seq.seek(to - 1).slot(), endSide: After,
	}}
	for _, live := range s.liveMarks() {
		if live.from < to && from < live.to && s.store.speller.same(s.values[live.value-1], kind) {
			p.set = append(p.set, live.span)
		}
	}
	s.pin(&p)
	return *s.id(s.commit(&p))
}

// Marks returns the live marks, by position and then id, leaving out those that
// unmark. Where two of one kind overlap, they were made apart and both stand.
func (s *Seq) Marks() (all []Mark) {
	for _, live := range s.liveMarks() {
		if e := s.entry(live.run); !e.Value.IsTombstone() {
			all = append(all, Mark{e.ID, e.Key, e.Value, live.from, live.to})
		}
	}
	slices.SortFunc(all, func(a, b Mark) int { return cmp.Or(a.From-b.From, a.ID.Compare(b.ID)) })
	return all
}

type liveMark struct {
	*run
	from, to int
}

// liveMarks sweeps over the ends of all marks, counting for each how many of those
// that cover the position overwrite it.
func (o *object) liveMarks() (live []liveMark) {
	if o.seq.marks == nil {
		return nil
	}
	type state struct {
		covers, overwritten int
		since               int // the position from which it has been live, or -1
	}
	type edge struct{ mark, step int }
	slots := o.seq.marks.slots
	states, edges := make([]state, len(slots)), make(map[int][]edge)
	for i, s := range slots {
		r := o.runAt(s)
		states[i].since = -1
		if from, to := o.pointPosition(r.anchor, r.side), o.pointPosition(r.other, r.endSide); from < to {
			edges[from], edges[to] = append(edges[from], edge{i, +1}), append(edges[to], edge{i, -1})
		}
	}
	var touched []int
	for _, pos := range slices.Sorted(maps.Keys(edges)) {
		touched = touched[:0]
		for _, e := range edges[pos] {
			states[e.mark].covers += e.step
			touched = append(touched, e.mark)
			r := o.runAt(slots[e.mark])
			for old := range slotsOf(o.setOf(r)) {
				i, isMark := slices.BinarySearch(slots, old)
				if isMark && o.store.speller.same(o.values[o.runAt(old).value-1], o.values[r.value-1]) {
					states[i].overwritten += e.step
					touched = append(touched, i)
				}
			}
		}
		for _, i := range touched {
			switch st, isLive := &states[i], states[i].covers > 0 && states[i].overwritten == 0; {
			case isLive && st.since < 0:
				st.since = pos
			case !isLive && st.since >= 0:
				live = append(live, liveMark{o.runAt(slots[i]), st.since, pos})
				st.since = -1
			}
		}
	}
	return live
}

// pointPosition counts the elements before one side of a node. The point stays
// with the node when a Move takes its element elsewhere.
func (o *object) pointPosition(node slot, side Side) int {
	c := o.seq.node(node)
	if side == After && c.live() {
		return c.position() + 1
	}
	return c.position()
}
