package dag

import (
	"fmt"
	"iter"
	"math/bits"
	"unicode/utf8"
)

// A Seq is a list of values, and text is a Seq of characters. Positions count
// the visible elements from 0. One that is out of range panics, as with a slice.
type Seq struct{ object }

// Len returns the number of visible elements.
func (s *Seq) Len() int { return s.seq.len() }

func (s *Seq) checkRange(from, to int) {
	if from < 0 || from > to || to > s.Len() {
		panic(rangeError{from, to, s.Len()})
	}
}

type rangeError struct{ from, to, length int }

func (e rangeError) Error() string {
	return fmt.Sprintf("dag: range [%d:%d] is outside a Seq of length %d", e.from, e.to, e.length)
}

// Insert puts v before the element at pos, and returns the op's id.
func (s *Seq) Insert(pos int, v Value) ID { return *s.id(s.insert(pos, v)) }

func (s *Seq) insert(pos int, v Value) slot {
	if char, ok := v.payload(tagChar); ok {
		s.InsertText(pos, char)
		return s.newest
	}
	s.beforeSplice()
	c, side := s.anchorAt(pos)
	p := op{head: head{form: formInsert, anchor: c.slot(), side: side}, value: v}
	s.pin(&p)
	// The anchor has no child on that side, so the op cannot be held already.
	r := s.record(&p, 1)
	s.integrateValue(c, r)
	s.madeLocally(r.first)
	return r.first
}

// InsertText puts the characters of text before the element at pos. Bytes that
// are not UTF-8 become U+FFFD.
func (s *Seq) InsertText(pos int, text string) {
	s.checkRange(pos, pos)
	s.beforeSplice()
	q, newest := s.seq, s.newest
	if cap(q.text)-len(q.text) < len(text) {
		q.text = grow(q.text, len(text))
	}
	n := 0
	for _, char := range text {
		q.text = append(q.text, char)
		n++
	}
	switch {
	case n == 0:
		return
	case newest != 0 && q.typed.slot == newest && int(q.typed.pos) == pos:
		q.typed.last = s.extendText(q.typed.last, n)
	default:
		c, side := s.anchorAt(pos)
		p := op{head: head{form: formText, anchor: c.slot(), side: side}}
		s.pin(&p)
		q.typed.last = s.appendText(&p, c, n)
	}
	q.typed.slot, q.typed.pos = newest+slot(n), int32(pos+n)
	s.madeLocally(newest + 1)
}

// anchorAt applies the Fugue rule to the gap before pos.
func (s *Seq) anchorAt(pos int) (cursor, Side) {
	s.checkRange(pos, pos)
	left := s.seq.start()
	if pos > 0 {
		left = s.seq.seek(pos - 1)
	} else if left.slot() != 0 {
		return left, Before
	}
	if !left.hasChildren(After) {
		return left, After
	}
	right, _ := left.next()
	return right, Before
}

// Remove tombstones n elements, starting with the one at pos.
func (s *Seq) Remove(pos, n int) {
	s.checkRange(pos, pos+n)
	s.beforeSplice()
	for ; n > 0; n -= maxTargets {
		targets := s.store.targets[:0]
		for left := min(n, maxTargets); left > 0; {
			c := s.seq.seek(pos)
			mask := firstBits(c.piece().live&^lowBits(c.offset), left)
			left -= bits.OnesCount64(mask)
			s.flip(c, mask)
			for sp := range bitSpans(c.piece().first, mask) {
				if c.piece().isMove {
					sp = only(s.runAt(sp.first).other)
				}
				targets = appendSpan(targets, sp)
			}
		}
		s.store.targets = targets
		p := op{head: head{form: formRemove}, set: targets}
		s.pin(&p)
		// Its targets were visible, so the op cannot be held already.
		s.madeLocally(s.record(&p, 1).first)
		for _, sp := range targets {
			s.stir(sp)
			s.removeMoved(sp)
		}
		s.settleMoves()
	}
}

// visible yields the pieces that show positions from up to to, each with a mask
// of the nodes that do.
func (s *Seq) visible(from, to int) iter.Seq2[*piece, uint64] {
	return func(yield func(*piece, uint64) bool) {
		if from == to {
			return
		}
		for c := s.seq.seek(from); ; {
			mask := firstBits(c.piece().live&^lowBits(c.offset), to-from)
			if from += bits.OnesCount64(mask); mask != 0 && !yield(c.piece(), mask) || from == to {
				return
			}
			if c, _ = c.nextPiece(); c.leaf.visible == 0 {
				c = s.seq.seek(from) // leap over the tombstones
			}
		}
	}
}

// Text returns the visible characters. Other values render as nothing, though
// each takes a position.
func (s *Seq) Text() string { return s.TextRange(0, s.Len()) }

// TextRange returns the characters at positions from up to to.
func (s *Seq) TextRange(from, to int) string {
	s.checkRange(from, to)
	text := make([]byte, 0, to-from)
	for p, mask := range s.visible(from, to) {
		if p.cell < 0 {
			char, _ := s.values[^p.cell].payload(tagChar)
			text = append(text, char...)
			continue
		}
		for chars := s.seq.text[p.cell:]; mask != 0; mask &= mask - 1 {
			text = utf8.AppendRune(text, chars[bits.TrailingZeros64(mask)])
		}
	}
	return string(text)
}

// elements yields the Insert and the value at each position from up to to.
func (s *Seq) elements(from, to int) iter.Seq2[slot, Value] {
	s.checkRange(from, to)
	return func(yield func(slot, Value) bool) {
		for p, mask := range s.visible(from, to) {
			for ; mask != 0; mask &= mask - 1 {
				i := bits.TrailingZeros64(mask)
				element := p.first + slot(i)
				if p.isMove {
					element = s.runAt(element).other
				}
				if !yield(element, s.cellValue(p.cell+int32(i))) {
					return
				}
			}
		}
	}
}

func (o *object) cellValue(cell int32) Value {
	if cell < 0 {
		return o.values[^cell]
	}
	return Char(o.seq.text[cell])
}

// All yields the visible elements in order, each with its Insert's id. The Seq
// must not be edited meanwhile.
func (s *Seq) All() iter.Seq2[ID, Value] {
	return func(yield func(ID, Value) bool) {
		for element, v := range s.elements(0, s.Len()) {
			if !yield(*s.id(element), v) {
				return
			}
		}
	}
}

// Values yields the elements at positions from up to to, and derives no ids. The
// Seq must not be edited meanwhile.
func (s *Seq) Values(from, to int) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, v := range s.elements(from, to) {
			if !yield(v) {
				return
			}
		}
	}
}

// At returns the element at pos, and its Insert's id.
func (s *Seq) At(pos int) (ID, Value) {
	element, v := s.elementAt(pos)
	return *s.id(element), v
}

func (s *Seq) elementAt(pos int) (element slot, v Value) {
	for element, v = range s.elements(pos, pos+1) {
	}
	return element, v
}

// Position returns where the Insert with this id renders, and whether it is
// visible. A removed element gives the position of its tombstone, and an id that
// is no Insert of this Seq gives -1.
func (s *Seq) Position(id ID) (pos int, visible bool) {
	element, _ := s.find(&id)
	if !s.runAt(element).form.inserts() {
		return -1, false
	}
	c := s.shownAt(element)
	return c.position(), c.live()
}

// Cursor returns a name for the gap before pos that holds on every replica and
// through any edit: it stays after the element that is now to its left.
func (s *Seq) Cursor(pos int) Anchor {
	if pos == 0 {
		return Anchor{s.site.origin, Before}
	}
	id, _ := s.At(pos - 1)
	return Anchor{id, After}
}

// Locate returns a cursor's position, or false if its element has not arrived.
func (s *Seq) Locate(cursor Anchor) (pos int, ok bool) {
	if cursor.ID == s.site.origin {
		return 0, true
	}
	pos, visible := s.Position(cursor.ID)
	if visible && cursor.Side == After {
		pos++
	}
	return max(pos, 0), pos >= 0
}
