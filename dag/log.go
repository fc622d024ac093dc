package dag

import "iter"

// A slot is an op's position in its object's log on this replica. The origin is
// slot 0, and an op's refs have lower slots than it. Everything inside the
// package refers to ops by slot, which is why ids can wait.
type slot int32

// A span is the slots from first up to, but not including, end.
type span struct{ first, end slot }

func only(s slot) span { return span{s, s + 1} }

func (s span) len() int { return int(s.end - s.first) }

func (s span) has(x slot) bool { return s.first <= x && x < s.end }

// appendSpan adds s to spans, joining it to the last one if it follows on.
func appendSpan(spans []span, s span) []span {
	if n := len(spans); n > 0 && spans[n-1].end == s.first {
		spans[n-1].end = s.end
		return spans
	}
	return append(spans, s)
}

func slotsOf(spans []span) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for _, sp := range spans {
			for s := sp.first; s < sp.end; s++ {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// A form is the way in which a run is stored. The first six are the op kinds.
type form uint8

const (
	formInsert form = iota // of one value
	formRemove
	formMove
	formPut
	formMark
	formPlace
	formUnknown  // its value holds the op's kind and body
	formText     // Inserts of characters, each after the one before
	formExternal // only in a decoded pack: ops that it names but does not carry
)

var formFields = [formExternal + 1]fields{
	formInsert:   grammar[OpInsert],
	formRemove:   grammar[OpRemove],
	formMove:     grammar[OpMove],
	formPut:      grammar[OpPut],
	formMark:     grammar[OpMark],
	formPlace:    grammar[OpPlace],
	formUnknown:  {value: true},
	formText:     {anchor: true},
	formExternal: {value: true},
}

func (f form) inserts() bool { return f == formInsert || f == formText }

// A head is the fixed-size part of an op. Slots that its form lacks are 0.
type head struct {
	anchor        slot
	other         slot // a Move's target, or the end of a Mark
	form          form
	side, endSide Side
	follows       bool // it pins the op before it, besides any in its list
	overwritten   bool // a Put on the same key has replaced this one
}

// An op is one op, or the first of a run of text, with its refs as slots. Pins
// and set may repeat slots and overlap each other: spelling the op sorts that out.
type op struct {
	head
	pins, set  []span
	key, value Value
}

// named returns the refs in the head of p, which stands at slot at.
func (p *op) named(at slot) (refs [3]slot, n int) {
	refs = [3]slot{p.anchor, p.other}
	switch has := &formFields[p.form]; {
	case has.target || has.end:
		n = 2
	case has.anchor:
		n = 1
	}
	if p.follows {
		refs[n] = at - 1
		n++
	}
	return refs, n
}

// refs yields every ref of p, which stands at slot at.
func (p *op) refs(at slot) iter.Seq[span] {
	return func(yield func(span) bool) {
		named, n := p.named(at)
		for _, s := range named[:n] {
			if !yield(only(s)) {
				return
			}
		}
		for _, spans := range [2][]span{p.pins, p.set} {
			for _, sp := range spans {
				if !yield(sp) {
					return
				}
			}
		}
	}
}

// refersTo reports whether s, which is not the origin, is a ref of p at slot at.
func (p *op) refersTo(s, at slot) bool {
	return p.follows && s == at-1 || p.anchor == s || p.other == s || spansHave(p.pins, s) || spansHave(p.set, s)
}

// pin adds tips to the pins of p, which is to stand at slot at.
func (p *op) pin(tips []span, at slot) {
	if n := len(tips) - 1; n >= 0 && tips[n] == only(at-1) {
		p.follows, tips = true, tips[:n]
	}
	p.pins = tips
}

func spansHave(spans []span, s slot) bool {
	for _, sp := range spans {
		if sp.has(s) {
			return true
		}
	}
	return false
}

// A run is one op or a stretch of typing. It holds no pointer, so the garbage
// collector skips a log's runs.
type run struct {
	span
	head
	value             int32 // index into values, with any key just before; for text, into the text
	pins, set, setEnd int32 // offsets into refs
}

// A log is runs in slot order, and the columns that they point into.
type log struct {
	runs   []run
	refs   []span
	values []Value
	newest slot // the highest, or 0
}

// runIndex finds the run that holds s, which must be among them.
func runIndex(runs []run, s slot) int {
	if int(s) <= len(runs) && runs[s-1].first == s {
		return int(s) - 1 // as it always is in a log without text
	}
	lo, hi := 0, len(runs)-1
	if runs[hi].first <= s {
		return hi
	}
	for lo < hi {
		if mid := (lo + hi) / 2; runs[mid].end <= s {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// originRun stands for slot 0, with a form that no rule accepts as an op.
var originRun = run{span: only(0), head: head{form: formExternal}}

func (l *log) runAt(s slot) *run {
	if s == 0 {
		return &originRun
	}
	return &l.runs[runIndex(l.runs, s)]
}

// runsIn yields the runs that overlap sp, each with the slots that they share.
func (l *log) runsIn(sp span) iter.Seq2[*run, span] {
	return func(yield func(*run, span) bool) {
		sp.first = max(sp.first, 1)
		if sp.first >= sp.end {
			return
		}
		for i := runIndex(l.runs, sp.first); i < len(l.runs) && l.runs[i].first < sp.end; i++ {
			r := &l.runs[i]
			if !yield(r, span{max(r.first, sp.first), min(r.end, sp.end)}) {
				return
			}
		}
	}
}

func (l *log) setOf(r *run) []span { return l.refs[r.set:r.setEnd] }

// load sets p to the op at s, in r. For text it leaves out the character.
func (l *log) load(p *op, r *run, s slot) {
	if s > r.first {
		*p = op{head: head{form: formText, anchor: s - 1, side: After}}
		return
	}
	p.head, p.pins, p.set = r.head, l.refs[r.pins:r.set], l.refs[r.set:r.setEnd]
	p.key, p.value = Value{}, Value{}
	if has := &formFields[r.form]; has.value {
		p.value = l.values[r.value]
		if has.key {
			p.key = l.values[r.value-1]
		}
	}
}

// push appends p as a run over the given slots.
func (l *log) push(p *op, slots span) *run {
	r := run{span: slots, head: p.head, pins: int32(len(l.refs))}
	r.set = r.pins + int32(len(p.pins))
	r.setEnd = r.set + int32(len(p.set))
	if r.setEnd > r.pins {
		l.refs = append(append(grow(l.refs, int(r.setEnd-r.pins)), p.pins...), p.set...)
	}
	if has := &formFields[p.form]; has.value {
		if has.key {
			l.values = append(grow(l.values, 2), p.key)
		}
		r.value = int32(len(l.values))
		l.values = append(grow(l.values, 1), p.value)
	}
	l.runs, l.newest = append(grow(l.runs, 1), r), slots.end-1
	return &l.runs[len(l.runs)-1]
}

// grow makes room for n more items. It doubles, where append would add a quarter
// to a long list and so copy it four times as often. After many items at once it
// leaves room for a few more.
func grow[T any](list []T, n int) []T {
	if cap(list)-len(list) >= n {
		return list
	}
	return append(make([]T, 0, len(list)+max(n+n/smallObject, len(list), 4)), list...)
}
