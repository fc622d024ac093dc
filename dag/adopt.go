package dag

import (
	"math/bits"
	"slices"
)

// adoptAll opens a pack's objects, has the empty ones adopt their sections, and
// returns the sections that are left.
func (s *Store) adoptAll(p *pack) (left []addressed) {
	left = make([]addressed, len(p.sections))
	var offered []*addressed
	s.arrivals = grow(s.arrivals, len(p.sections))
	for i := range p.sections {
		sec := &p.sections[i]
		o := s.open(sec.name)
		left[i] = addressed{sec, o}
		if o.unshelve(); o.arrival == 0 && o.newest == 0 && !sec.hasExternals {
			offered = append(offered, &left[i])
		}
		s.arrivalAt(o)
	}
	if offered == nil {
		return left
	}
	sites := make([]*site, p.ids)
	for _, d := range left {
		sites[d.origin] = d.to.site
	}
	found := make([][]sighting, len(offered))
	s.spread(len(offered), p.runs, func(w *worker, i int) {
		if d := offered[i]; d.to.adopt(d.section, w) {
			if d.to.alwaysIndexed() {
				found[i] = slices.Clone(w.sight(d.to)) // while its ops are in the cache
				d.aim(found[i], sites)
			}
			d.section = nil
		}
	})
	s.enter(found...)
	for _, d := range offered {
		if d.to.lastPlace != 0 {
			d.to.displace()
		}
	}
	return slices.DeleteFunc(left, func(d addressed) bool { return d.section == nil })
}

// aim gives the links among all of a section's atoms their sites, where the pack opens those.
func (sec *section) aim(atoms []sighting, sites []*site) {
	linked := sec.linked
	for i := range atoms {
		if x := &atoms[i]; x.isLink {
			x.linked, linked = sites[linked[0]], linked[1:]
		}
	}
}

// adopt is the quick way to load an empty object. If the section is a
// plain history, the section's log becomes the object's, and the order is built in
// one pass with no ids. A history is plain if no op can be a copy of another, no
// two Inserts are siblings, and nothing is moved or marked. For any other, adopt
// changes nothing and returns false.
func (o *object) adopt(sec *section, w *worker) bool {
	removed := w.removed.reset(int(sec.newest) + 1)
	if !sec.survey(removed, &w.speller) || o.seq != nil && !w.arrange(sec, &o.seq.order) {
		return false
	}
	if o.log = sec.log; o.seq != nil {
		o.seq.text = sec.text
	}
	var p op
	for i := range o.runs {
		r := &o.runs[i]
		if r.follows && o.tips.older == nil {
			o.tips.last = r.end - 1
		} else {
			o.load(&p, r, r.first)
			o.tips.advance(&p, r.span)
		}
		switch r.form {
		case formInsert:
			if !o.seq.hasLinks {
				o.seq.noteValue(o.values[r.value])
			}
		case formPut:
			o.put(r, &w.speller)
		case formPlace:
			o.place(r)
		}
	}
	return true
}

// survey checks that all but the Inserts are plain, and marks what the Removes remove.
func (sec *section) survey(removed bitset, s *speller) (plain bool) {
	isSeq := sec.name.Kind == KindSeq
	for i := range sec.runs {
		r := &sec.runs[i]
		isNew := r.follows || r.first == 1
		switch {
		case r.form == formRemove && isSeq:
			for _, sp := range sec.setOf(r) {
				isNew = removed.add(sp) || isNew
			}
		case r.form.inserts() && isSeq:
			isNew = true
		case r.form == formPut && !isSeq:
			isNew = isNew || i < smallObject && !slices.ContainsFunc(sec.runs[:i], func(old run) bool {
				return old.form == formPut && s.same(sec.values[old.value-1], sec.values[r.value-1])
			})
		case r.form != formPlace:
			isNew = false
		}
		if !isNew {
			return false
		}
	}
	return true
}

// An arranger lists an anchor tree in which no node has siblings. It keeps its
// buffers, since a pack may hold many small Seqs.
type arranger struct {
	removed  bitset  // by slot
	anchored bitset  // by point
	ranks    []int32 // by word of anchored: how many points come before it
	children []int32 // the run at each anchored point, in the points' order
	stack    []descent
	pieces   []piece
}

// A descent is how far the walk has come along one run.
type descent struct {
	run   *run
	at    slot  // the next node to list
	point int   // the next point to look at
	base  int32 // a node's depth, less its slot
}

func pointOf(s slot, side Side) int { return int(s)<<1 | int(side) }

// arrange builds the order of sec's Inserts, or returns false if some are siblings
// or anchored on what is no Insert.
func (a *arranger) arrange(sec *section, into *order) bool {
	inserts, ok := a.indexChildren(sec)
	if !ok {
		return false
	}
	a.pieces = make([]piece, 0, 1+inserts+min(inserts, len(sec.text))+len(sec.text)/pieceSize)
	a.stack = append(a.stack[:0], descent{run: &originRun})
	gap := originPiece.gap
	for len(a.stack) > 0 {
		d := &a.stack[len(a.stack)-1]
		point, found := a.anchored.next(d.point, pointOf(d.run.end, Before))
		anchor, side := slot(point>>1), Side(point&1)
		end := d.run.end
		if found && side == Before {
			end = anchor
		} else if found && anchor != end-1 {
			return false // a sibling of the next character in the run
		}
		gap = a.list(d, end, gap)
		depth := d.base + int32(anchor)
		if d.point = point + 1; !found || side == After {
			a.stack = a.stack[:len(a.stack)-1]
		}
		if found {
			child := &sec.runs[a.children[a.rank(point)]]
			a.stack = append(a.stack, descent{child, child.first, pointOf(child.first, Before), depth + 1 - int32(child.first)})
			inserts--
		} else if n := len(a.stack); n > 0 {
			gap = a.stack[n-1].base + int32(a.stack[n-1].at)
		}
	}
	if inserts == 0 {
		into.build(a.pieces)
	}
	a.pieces = nil
	return inserts == 0
}

// indexChildren records which run hangs from each point, unless two share one.
func (a *arranger) indexChildren(sec *section) (inserts int, ok bool) {
	a.anchored.reset(pointOf(sec.newest+1, Before))
	for i := range sec.runs {
		if r := &sec.runs[i]; r.form.inserts() && !a.anchored.set(pointOf(r.anchor, r.side)) {
			return 0, false
		}
	}
	a.ranks = grow(a.ranks[:0], len(a.anchored))
	for _, word := range a.anchored {
		a.ranks = append(a.ranks, int32(inserts))
		inserts += bits.OnesCount64(word)
	}
	a.children = grow(a.children[:0], inserts)[:inserts]
	for i := range sec.runs {
		if r := &sec.runs[i]; r.form.inserts() {
			a.children[a.rank(pointOf(r.anchor, r.side))] = int32(i)
		}
	}
	return inserts, true
}

func (a *arranger) rank(point int) int {
	return int(a.ranks[point/64]) + bits.OnesCount64(a.anchored[point/64]&lowBits(point%64))
}

// list adds d's nodes up to end, the first with this gap, and returns the gap of
// the last one's After child.
func (a *arranger) list(d *descent, end slot, gap int32) int32 {
	for d.at < end {
		n := min(int(end-d.at), pieceSize)
		p := piece{
			live: ^a.removed.word(int(d.at)) & lowBits(n), first: d.at, len: uint8(n),
			depth: d.base + int32(d.at), gap: gap, cell: d.run.value + int32(d.at-d.run.first),
		}
		if d.at == 0 {
			p.live = 0
		} else if d.run.form == formInsert {
			p.cell = ^p.cell
		}
		a.pieces = append(a.pieces, p)
		d.at, gap = d.at+slot(n), p.depth+int32(n)-1
	}
	return gap
}
