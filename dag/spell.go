package dag

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
	"unicode/utf8"
)

// names gives the ids of an origin and of the first len(ids) slots.
type names struct {
	origin *ID
	ids    []ID
}

func (n *names) at(s slot) *ID {
	if s == 0 {
		return n.origin
	}
	return &n.ids[s-1]
}

// A speller writes ops' bytes, reusing its buffers.
type speller struct {
	refs, spare []ref
	buckets     []int32
	body, out   []byte
	// recent remembers the ids of short values, since keys repeat.
	recent [32]struct {
		value Value
		id    ID
	}
}

type ref struct {
	prefix uint64 // of its id, which nearly always decides the order
	slot   slot
	inSet  bool
}

var asciiIDs = sync.OnceValue(func() *[utf8.RuneSelf]ID {
	var ids [utf8.RuneSelf]ID
	for r := range ids {
		ids[r] = Char(rune(r)).ID()
	}
	return &ids
})

func (s *speller) charID(r rune) ID {
	if r < utf8.RuneSelf {
		return asciiIDs()[r]
	}
	return s.valueID(Char(r))
}

func (s *speller) valueID(v Value) ID {
	if v.IsTombstone() || len(v.enc) >= linkSize {
		return v.ID()
	}
	known := &s.recent[maphash.String(tableSeed, v.enc)%uint64(len(s.recent))]
	if known.value != v {
		known.value, known.id = v, v.ID()
	}
	return known.id
}

func (s *speller) appendValueID(to []byte, v Value) []byte {
	if v.isLink() {
		return append(to, v.enc[len(linkPrefix):]...)
	}
	id := s.valueID(v)
	return append(to, id[:]...)
}

// same reports whether two values have one id. A link can spell any value's id.
func (s *speller) same(a, b Value) bool {
	return a == b || a.isLink() != b.isLink() && s.valueID(a) == s.valueID(b)
}

// spell returns the bytes of p, which is to stand at slot at and insert char if it
// is text. They are valid until the next call.
func (s *speller) spell(n *names, p *op, at slot, char rune) []byte {
	if len(p.pins) == 0 && p.follows && (p.form.inserts() || p.form == formPlace && len(p.set) == 1 && p.set[0].len() == 1) {
		return s.spellCommon(n, p, at, char)
	}
	refs, members := s.sortedRefs(n, p, at)
	index := func(of slot) (i uint64) {
		for refs[i].slot != of {
			i++
		}
		return i
	}
	kind, has, body := uint64(p.form), &formFields[p.form], s.body[:0]
	if has.target {
		body = binary.AppendUvarint(body, index(p.other))
	}
	if has.anchor {
		body = binary.AppendUvarint(body, index(p.anchor)<<1|uint64(p.side))
	}
	if has.end {
		body = binary.AppendUvarint(body, index(p.other)<<1|uint64(p.endSide))
	}
	if has.key {
		body = s.appendValueID(body, p.key)
	}
	switch {
	case p.form == formText:
		id := s.charID(char)
		kind, body = uint64(OpInsert), append(body, id[:]...)
	case p.form == formUnknown:
		var size int
		body = append(body, p.value.enc...)
		kind, size = binary.Uvarint(body)
		body = body[size:]
	case has.value:
		body = s.appendValueID(body, p.value)
	}
	if has.set {
		body = binary.AppendUvarint(body, members)
	}
	out := binary.AppendUvarint(binary.AppendUvarint(s.out[:0], kind), uint64(len(refs)))
	out = grow(out, len(refs)*len(ID{}))
	for i, r := range refs {
		out = out[:len(out)+len(ID{})]
		*(*ID)(out[len(out)-len(ID{}):]) = *n.at(r.slot)
		if r.inSet {
			body = binary.AppendUvarint(body, uint64(i))
		}
	}
	s.body, s.out = body, append(binary.AppendUvarint(out, uint64(len(body))), body...)
	return s.out
}

// spellCommon is spell for most ops: an Insert or a Place that names one op, and pins only the one before it.
func (s *speller) spellCommon(n *names, p *op, at slot, char rune) []byte {
	kind, named := OpInsert, p.anchor
	if p.form == formPlace {
		kind, named = OpPlace, p.set[0].first
	}
	refs, index := [2]*ID{n.at(named), n.at(at - 1)}, byte(0)
	if compareIDs(refs[0], refs[1]) > 0 {
		index = 1
	}
	out := append(append(s.out[:0], byte(kind), 1), refs[index][:]...)
	if named != at-1 {
		out = append(out, refs[1-index][:]...)
		out[1]++
	}
	const size = byte(len(ID{}))
	switch p.form {
	case formPlace:
		out = append(s.appendValueID(append(out, size+2), p.value), 1, index)
	case formInsert:
		out = s.appendValueID(append(out, size+1, index<<1|byte(p.side)), p.value)
	default:
		id := s.charID(char)
		out = append(append(out, size+1, index<<1|byte(p.side)), id[:]...)
	}
	s.out = out
	return out
}

// sortedRefs returns p's refs, distinct and by ascending id, and counts those in its set.
func (s *speller) sortedRefs(n *names, p *op, at slot) (refs []ref, members uint64) {
	refs = s.refs[:0]
	add := func(to slot, inSet bool) {
		refs = append(refs, ref{binary.BigEndian.Uint64(n.at(to)[:]), to, inSet})
	}
	named, count := p.named(at)
	for _, to := range named[:count] {
		add(to, false)
	}
	for to := range slotsOf(p.pins) {
		add(to, false)
	}
	for to := range slotsOf(p.set) {
		add(to, true)
	}
	s.refs = refs
	s.sort(n)
	refs = s.refs[:0]
	for _, r := range s.refs {
		if len(refs) == 0 || refs[len(refs)-1].slot != r.slot {
			refs = append(refs, ref{slot: r.slot})
		}
		if last := &refs[len(refs)-1]; r.inSet && !last.inSet {
			last.inSet = true
			members++
		}
	}
	return refs, members
}

// sort orders s.refs by id. Ids are uniform, so dealing them into buckets by their
// first bits leaves each within a few steps of its place. Ids that were ground to
// crowd a bucket get a comparison sort.
func (s *speller) sort(n *names) {
	compare := func(a, b ref) int { return compareIDs(n.at(a.slot), n.at(b.slot)) }
	if len(s.refs) > smallObject && !s.deal() {
		slices.SortFunc(s.refs, compare)
	}
	refs := s.refs
	for i := 1; i < len(refs); i++ {
		r, j := refs[i], i
		for ; j > 0 && (r.prefix < refs[j-1].prefix || r.prefix == refs[j-1].prefix && compare(r, refs[j-1]) < 0); j-- {
			refs[j] = refs[j-1]
		}
		refs[j] = r
	}
}

// deal sorts s.refs by their first bits, unless a bucket would be crowded.
func (s *speller) deal() bool {
	width := bits.Len(uint(len(s.refs)))
	s.buckets = grow(s.buckets[:0], 1<<width)[:1<<width]
	starts, shift := s.buckets, 64-width
	clear(starts)
	for _, r := range s.refs {
		starts[r.prefix>>shift]++
	}
	var total int32
	for i, count := range starts {
		if count > smallObject {
			return false
		}
		starts[i], total = total, total+count
	}
	dealt := grow(s.spare[:0], len(s.refs))[:len(s.refs)]
	for _, r := range s.refs {
		dealt[starts[r.prefix>>shift]] = r
		starts[r.prefix>>shift]++
	}
	s.refs, s.spare = dealt, s.refs
	return true
}
