package dag

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"unicode/utf8"
)

// An encoder writes selections of ops into columns. Within a section, the origin
// is number 0, then come the externals, then the ops; refs are such numbers.
type encoder struct {
	columns [columnCount][]byte
	weight  int          // beyond the columns' bytes
	ids     table[int32] // positions in colIDs

	stretches []stretch // by ascending slot
	next      slot      // the number of the next op
	cursor    slot      // the number that the next ref is written relative to
	spans     []span
}

// A stretch gives consecutive slots their numbers in the section.
type stretch struct {
	span
	number slot
}

func encodePack(selections iter.Seq[selection], how effort) []byte {
	var e encoder
	for sel := range selections {
		e.section(sel)
	}
	return seal(&e.columns, e.weight, how)
}

// pack returns a pack of the selection alone, or nil if that is empty.
func (sel selection) pack() []byte {
	if len(sel.slots) == 0 {
		return nil
	}
	return encodePack(slices.Values([]selection{sel}), quickly)
}

func (e *encoder) number(column, n int) {
	e.columns[column] = binary.AppendUvarint(e.columns[column], uint64(n))
}

// idNumber returns 0 for an id that the pack has not yet held, and adds it; or else
// how many ids back it stands.
func (e *encoder) idNumber(id *ID) int {
	count := len(e.columns[colIDs]) / len(id)
	at, isNew := e.ids.claim(hashOf(id), func(i int32) bool { return ID(e.columns[colIDs][int(i)*len(id):]) == *id })
	if !isNew {
		return count - int(*at)
	}
	*at, e.columns[colIDs] = int32(count), append(e.columns[colIDs], id[:]...)
	return 0
}

func (e *encoder) begin(name Object, externals, runs int) {
	e.number(colShape, e.idNumber(&name.Origin)<<1|int(name.Kind))
	e.number(colShape, externals)
	e.number(colShape, runs)
	e.weight += sectionWeight + runWeight*(externals+runs)
	e.stretches, e.next, e.cursor = append(e.stretches[:0], stretch{span: only(0)}), 1, 0
}

func (e *encoder) external(sp span, last *ID) {
	e.number(colShape, e.idNumber(last))
	e.number(colShape, sp.len()-1)
	e.weight += sp.len()
	e.stretches, e.next = append(e.stretches, stretch{sp, e.next}), e.next+slot(sp.len())
	e.cursor = e.next - 1
}

func (e *encoder) section(sel selection) {
	externals, runs := sel.externals()
	e.begin(sel.Object(), len(externals), runs)
	for _, sp := range externals {
		e.external(sp, sel.id(sp.end-1))
	}
	number := e.next
	for _, sp := range sel.slots {
		e.stretches, number = append(e.stretches, stretch{sp, number}), number+slot(sp.len())
	}
	slices.SortFunc(e.stretches, func(a, b stretch) int { return cmp.Compare(a.first, b.first) })

	var p op
	for _, sp := range sel.slots {
		for r, slots := range sel.runsIn(sp) {
			sel.load(&p, r, slots.first)
			e.op(&p, slots.first)
			if r.form == formText {
				e.number(colLength, slots.len()-1)
				for _, char := range sel.seq.text[r.value+int32(slots.first-r.first):][:slots.len()] {
					e.columns[colText] = utf8.AppendRune(e.columns[colText], char)
				}
			}
			if e.next += slot(slots.len()); r.form != formRemove {
				e.cursor = e.next - 1
			}
		}
	}
}

// externals returns the ops that the selection refers to but leaves out, and how
// many runs it has itself. A receiver finds an external span from its last op, so
// each lies in one run and is cut wherever a ref ends: no op then waits for more
// than its own refs.
func (sel selection) externals() (externals []span, runs int) {
	if len(sel.slots) == 1 && sel.slots[0] == (span{1, sel.newest + 1}) {
		return nil, len(sel.runs)
	}
	refs, ends := make([]span, 0, smallObject), make([]slot, 0, smallObject)
	var p op
	for _, sp := range sel.slots {
		for r, slots := range sel.runsIn(sp) {
			runs++
			sel.load(&p, r, slots.first)
			for ref := range p.refs(slots.first) {
				refs, ends = append(refs, ref), append(ends, ref.end)
			}
		}
	}
	slices.SortFunc(refs, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	slices.Sort(ends)
	done, carried := slot(1), sel.slots
	for _, ref := range refs {
		for done = max(done, ref.first); done < ref.end; {
			for carried[0].end <= done {
				carried = carried[1:]
			}
			for ends[0] <= done {
				ends = ends[1:]
			}
			end := carried[0].end
			if !carried[0].has(done) {
				end = min(ends[0], sel.runAt(done).end, carried[0].first)
				externals = append(externals, span{done, end})
			}
			done = end
		}
	}
	return externals, runs
}

// stretchAt returns the stretch that holds s.
func (e *encoder) stretchAt(s slot) stretch {
	i, _ := slices.BinarySearchFunc(e.stretches, s, func(st stretch, s slot) int { return cmp.Compare(st.end-1, s) })
	return e.stretches[i]
}

// renumber appends spans to e.spans as section numbers, and returns those.
func (e *encoder) renumber(spans []span) []span {
	start := len(e.spans)
	for _, sp := range spans {
		for sp.len() > 0 {
			st := e.stretchAt(sp.first)
			end := min(sp.end, st.end)
			e.spans = append(e.spans, span{st.number + sp.first - st.first, st.number + end - st.first})
			sp.first = end
		}
	}
	return e.spans[start:]
}

func (e *encoder) op(p *op, at slot) {
	e.spans = e.spans[:0]
	if e.renumber(p.pins); p.follows {
		e.renumber([]span{only(at - 1)})
	}
	pins := e.spans
	set := codingOrder(e.renumber(p.set))
	flags := byte(p.form) | byte(p.side)*headAfter | byte(p.endSide)*headEndAfter
	has := formFields[p.form]
	if has.anchor {
		e.anchor(p.anchor)
	}
	if has.target || has.end {
		e.anchor(p.other)
	}
	if n := len(pins) - 1; n >= 0 && pins[n] == only(e.next-1) {
		flags, pins = flags|headPrevious, pins[:n]
	}
	if len(pins) > 0 {
		flags |= headPins
		e.number(colShape, len(pins))
		e.spanList(pins)
	}
	if len(set) == 1 {
		flags |= headOneSpan
	} else if has.set {
		e.number(colShape, len(set))
	}
	e.spanList(set)
	if has.key {
		e.value(p.key)
	}
	if has.value {
		e.value(p.value)
	}
	e.columns[colHeads] = append(e.columns[colHeads], flags)
}

// codingOrder puts a set in the order that codes best: descending and joined, so that
// the steps are short, but ending with the span that came first, since typing
// tends to resume where a removal began.
func codingOrder(set []span) []span {
	if len(set) < 2 {
		return set
	}
	start := set[0].first
	slices.SortFunc(set, func(a, b span) int { return cmp.Compare(b.end, a.end) })
	joined := set[:1]
	for _, sp := range set[1:] {
		if last := &joined[len(joined)-1]; sp.end >= last.first {
			last.first = min(last.first, sp.first)
		} else {
			joined = append(joined, sp)
		}
	}
	i := slices.IndexFunc(joined, func(sp span) bool { return sp.has(start) })
	first := joined[i]
	return append(slices.Delete(joined, i, i+1), first)
}

func (e *encoder) anchor(s slot) {
	st := e.stretchAt(s)
	e.columns[colAnchor] = binary.AppendVarint(e.columns[colAnchor], int64(st.number+s-st.first-e.cursor))
}

func (e *encoder) spanList(spans []span) {
	for _, sp := range spans {
		e.columns[colSpan] = binary.AppendVarint(e.columns[colSpan], int64(sp.end-1-e.cursor))
		e.number(colWidth, sp.len()-1)
		e.weight += sp.len()
		e.cursor = sp.first
	}
}

func (e *encoder) value(v Value) {
	if id, ok := v.AsLink(); ok {
		e.number(colValues, e.idNumber(&id)<<1|1)
		return
	}
	e.number(colValues, len(v.enc)<<1)
	e.columns[colValues] = append(e.columns[colValues], v.enc...)
}
