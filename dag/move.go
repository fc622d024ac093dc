package dag

// moves holds a register for each element that a Move has named.
type moves struct {
	of    map[slot]*moved
	stale []slot // elements that may be shown at the wrong node
}

type moved struct {
	register
	shown   slot // the Insert, or the deciding Move
	removed bool
	stale   bool
}

// Move reorders the element at from so that it ends at position to. It keeps its
// id. If another writer moves it at the same time, it stays where they last
// agreed until the next Move.
func (s *Seq) Move(from, to int) {
	element, _ := s.elementAt(from)
	s.checkRange(to, to+1)
	s.beforeSplice()
	p := op{head: head{form: formMove, other: element}}
	if m := s.movedAt(element); m != nil {
		p.set = m.appendHeads(nil)
	}
	if from == to && len(s.MoveHeads(from)) < 2 {
		return
	}
	if to > from {
		to++
	}
	c, side := s.anchorAt(to)
	p.anchor, p.side = c.slot(), side
	if p.anchor == element {
		// No Move may anchor on its own target, so leave a tombstone to anchor on.
		p.anchor, p.side = s.insert(to, Tombstone()), After
		s.Remove(to, 1)
	}
	s.pin(&p)
	s.commit(&p)
	s.settleMoves()
}

// MoveHeads returns the heads of the Move register of the element at pos, by
// ascending id. With more than one, it is frozen.
func (s *Seq) MoveHeads(pos int) []ID {
	element, _ := s.elementAt(pos)
	if m := s.movedAt(element); m != nil {
		return s.idsOf(m.appendHeads(nil))
	}
	return nil
}

func (o *object) movedAt(element slot) *moved {
	if o.seq.moves == nil {
		return nil
	}
	return o.seq.moves.of[element]
}

// shownNode returns the node that shows an element, or would if it were not removed.
func (o *object) shownNode(element slot) slot {
	if m := o.movedAt(element); m != nil {
		return m.shown
	}
	return element
}

func (o *object) shownAt(element slot) cursor { return o.seq.node(o.shownNode(element)) }

// move carries out r, the Move just logged.
func (o *object) move(r *run) {
	q := o.seq
	target := q.node(r.other)
	if q.moves == nil {
		q.moves = &moves{of: make(map[slot]*moved)}
	}
	m := q.moves.of[r.other]
	if m == nil {
		m = &moved{shown: r.other, removed: !target.live()}
		q.moves.of[r.other] = m
	}
	m.add(r.first, o.setOf(r))
	q.moves.disturb(r.other, m)
	o.integrate(q.node(r.anchor), r, target.piece().cell+int32(target.offset))
}

func (ms *moves) disturb(element slot, m *moved) {
	if !m.stale {
		m.stale, ms.stale = true, append(ms.stale, element)
	}
}

// removeMoved tells the registers of any of these elements that they are removed.
func (o *object) removeMoved(elements span) {
	for element := elements.first; o.seq.moves != nil && element < elements.end; element++ {
		if m := o.movedAt(element); m != nil {
			m.removed = true
			o.seq.moves.disturb(element, m)
		}
	}
}

// settleMoves shows each disturbed element at the node that its register decides.
// It runs once after a pack, however many Moves that held.
func (o *object) settleMoves() {
	if o.seq == nil || o.seq.moves == nil {
		return
	}
	ms := o.seq.moves
	for _, element := range ms.stale {
		m := ms.of[element]
		show := func(node slot, live bool) {
			if c := o.seq.node(node); c.live() != live {
				o.flip(c, 1<<c.offset)
			}
		}
		decided := element
		if agreed := m.agreed(); agreed != rootEntry {
			decided = m.entries[agreed].slot
		}
		if decided != m.shown {
			show(m.shown, false)
		}
		show(decided, !m.removed)
		m.shown, m.stale = decided, false
		o.stir(only(element))
	}
	ms.stale = ms.stale[:0]
}
