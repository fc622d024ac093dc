package dag

import (
	"github.com/google/btree"
)

// seqState is what a Seq has beyond its log.
type seqState struct {
	order
	text      []rune
	typed     typed
	siblings  *siblings
	moves     *moves
	marks     *marks
	hasValues bool // other than text
	hasLinks  bool
}

// typed is where the last local text ended. It holds until the next op.
type typed struct {
	last cursor
	slot slot
	pos  int32 // of the gap after it
}

func (q *seqState) noteValue(v Value) { q.hasValues, q.hasLinks = true, q.hasLinks || v.isLink() }

// seqAdmits is admits for the ops that only a Seq takes.
func (o *object) seqAdmits(p *op) bool {
	if p.form == formRemove {
		return !o.anyUnknown(p.set)
	}
	anchor, ok := o.seq.find(p.anchor)
	switch {
	case !ok:
		return false
	case p.form == formMove:
		return o.runAt(p.other).form.inserts() && p.other != p.anchor
	case p.form == formMark:
		end, ok := o.seq.find(p.other)
		return ok && (anchor.compare(end) < 0 || anchor == end && p.side <= p.endSide)
	}
	return true
}

// needsUnknown reports whether p anchors on or targets an op of an unknown kind.
func (o *object) needsUnknown(p *op) bool {
	if p.form == formRemove {
		return o.anyUnknown(p.set)
	}
	return o.anyUnknown([]span{only(p.anchor), only(p.other)})
}

// anyUnknown reports whether any of the ops is of an unknown kind. Only a version
// that knows the kind can say what removing one does.
func (o *object) anyUnknown(set []span) bool {
	if o.rare == nil || !o.rare.hasUnknown {
		return false
	}
	for _, sp := range set {
		for r := range o.runsIn(sp) {
			if r.form == formUnknown {
				return true
			}
		}
	}
	return false
}

// applyText adds an admitted run of text, less any start of it that the object
// holds, and writes each character's slot to slots.
func (o *object) applyText(p *op, text []rune, slots []slot) {
	for ; len(text) > 0; text, slots = text[1:], slots[1:] {
		s, ok := o.held(p, text[0])
		if !ok {
			o.seq.text = append(grow(o.seq.text, len(text)), text...)
			first := o.newest + 1
			o.appendText(p, o.seq.node(p.anchor), len(text))
			for i := range slots {
				slots[i] = first + slot(i)
			}
			return
		}
		if o.runAt(s).form == formInsert {
			o.learn(s, Value{}, Char(text[0]))
		}
		slots[0], *p = s, op{head: head{form: formText, anchor: s, side: After}}
	}
}

// appendText makes a new run of the last n characters of the Seq's text. It starts
// with p, whose anchor is at c, and ends at the node that it returns.
func (o *object) appendText(p *op, c cursor, n int) cursor {
	newest := o.newest
	if p.anchor == newest && p.side == After && len(p.pins) == 0 && o.runAt(newest).form == formText {
		return o.extendText(c, n)
	}
	r := o.record(p, n)
	r.value = int32(len(o.seq.text) - n)
	return o.integrate(c, r, r.value)
}

// extendText is appendText for characters that go on from the newest op, at c.
func (o *object) extendText(c cursor, n int) cursor {
	o.runs[len(o.runs)-1].end += slot(n)
	o.tips.last += slot(n)
	o.newest += slot(n)
	return o.seq.extend(c, n)
}

func (o *object) integrateValue(c cursor, r *run) {
	o.seq.noteValue(o.values[r.value])
	o.integrate(c, r, ^r.value)
}

// integrate gives the newest run its place among the children of its anchor,
// which is at c. Only an anchor that has children there already needs any ids.
func (o *object) integrate(c cursor, r *run, cell int32) cursor {
	q := o.seq
	n := min(r.len(), pieceSize)
	p := piece{first: r.first, len: uint8(n), depth: c.depth() + 1, gap: c.depth(), cell: cell, isMove: r.form == formMove}
	if !p.isMove {
		p.live = lowBits(n)
	}
	forked, next := c.hasChildren(r.side), slot(0)
	if forked {
		next = o.nextSibling(r)
	}
	switch {
	case next != 0:
		c = q.insertBefore(q.subtreeStart(q.node(next)), p)
	case r.side == Before:
		c = q.insertBefore(c, p)
	case forked:
		c = q.insertAt(q.subtreeEnd(c), p)
	default:
		c = q.insertAt(cursor{c.leaf, c.index + 1, 0}, p)
	}
	return q.extend(c, r.len()-n)
}

// siblings orders the first ops of runs by anchor, side and id. It is filled only
// when two nodes meet on one side of an anchor.
type siblings struct {
	tree *btree.BTreeG[sibling]
	runs int // how many it has taken in
}

type sibling struct {
	point int
	slot  slot
}

func siblingOf(r *run) sibling { return sibling{pointOf(r.anchor, r.side), r.first} }

// nextSibling returns the child of r's anchor, on its side, that has the next
// higher id, or 0.
func (o *object) nextSibling(r *run) (next slot) {
	below := func(a, b slot) bool { return compareIDs(o.id(a), o.id(b)) < 0 }
	if o.seq.siblings == nil {
		o.seq.siblings = &siblings{tree: btree.NewG(16, func(a, b sibling) bool {
			return a.point < b.point || a.point == b.point && below(a.slot, b.slot)
		})}
	}
	index, self := o.seq.siblings, siblingOf(r)
	for ; index.runs < len(o.runs)-1; index.runs++ {
		if old := &o.runs[index.runs]; old.form.inserts() || old.form == formMove {
			index.tree.ReplaceOrInsert(siblingOf(old))
		}
	}
	index.tree.AscendGreaterOrEqual(self, func(s sibling) bool {
		if s.point == self.point {
			next = s.slot
		}
		return false
	})
	// The character typed straight after the anchor is inside its run.
	typed := r.anchor + 1
	if r.side == After && o.runAt(r.anchor).has(typed) && below(r.first, typed) && (next == 0 || below(typed, next)) {
		return typed
	}
	return next
}

// remove tombstones the Inserts among targets.
func (o *object) remove(targets []span) {
	q := o.seq
	for _, sp := range targets {
		o.removeMoved(sp)
		for s := max(sp.first, 1); s < sp.end; {
			c, ok := q.find(s)
			if !ok || c.piece().isMove {
				s++
				continue
			}
			n := min(c.rest(), int(sp.end-s))
			if mask := lowBits(n) << c.offset & c.piece().live; mask != 0 {
				o.flip(c, mask)
				o.stir(span{s, s + slot(n)})
			}
			s += slot(n)
		}
	}
}

// flip shows or hides nodes of c's piece, and notes it for the change report.
func (o *object) flip(c cursor, mask uint64) {
	if o.arrival != 0 {
		o.store.arrivalAt(o).flipped(c.piece().first, mask)
	}
	o.seq.flip(c, mask)
}
