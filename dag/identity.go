package dag

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"
	"unicode/utf8"
)

// A hasher derives the ids of one store's ops and values.
type hasher struct {
	speller
	// recent remembers the ids of short values, since keys repeat.
	recent [32]struct {
		value Value
		id    ID
	}
}

var asciiIDs = sync.OnceValue(func() *[utf8.RuneSelf]ID {
	var ids [utf8.RuneSelf]ID
	for r := range ids {
		ids[r] = Char(rune(r)).ID()
	}
	return &ids
})

func (h *hasher) charID(r rune) ID {
	if r < utf8.RuneSelf {
		return asciiIDs()[r]
	}
	return h.valueID(Char(r))
}

func (h *hasher) valueID(v Value) ID {
	if v.IsTombstone() || v.isLink() || len(v.enc) > linkSize {
		return v.ID()
	}
	known := &h.recent[maphash.String(tableSeed, v.enc)%uint64(len(h.recent))]
	if known.value != v {
		known.value, known.id = v, v.ID()
	}
	return known.id
}

// same reports whether two values have one id. A link can spell any value's id.
func (h *hasher) same(a, b Value) bool {
	return a == b || a.isLink() != b.isLink() && h.valueID(a) == h.valueID(b)
}

// id returns the id of the op at s, deriving it and all before it if need be.
func (o *object) id(s slot) *ID {
	if s == 0 {
		return &o.site.origin
	}
	if int(s) > len(o.ids) {
		o.derive(s)
	}
	return &o.ids[s-1]
}

func (o *object) idsOf(slots []slot) []ID {
	ids := make([]ID, len(slots))
	for i, s := range slots {
		ids[i] = *o.id(s)
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}

func (o *object) derive(last slot) {
	o.ids = slices.Grow(o.ids, int(last)-len(o.ids))
	var p op
	for r, sp := range o.runsIn(span{slot(len(o.ids)) + 1, last + 1}) {
		if sp.first == r.first {
			o.load(&p, r, r.first)
			o.ids = append(o.ids, opDomain.sum(o.spell(&p, o.charAt(r, r.first))))
			sp.first++
		}
		if sp.len() > 0 {
			o.deriveTyped(o.seq.text[r.value+int32(sp.first-r.first):][:sp.len()])
		}
	}
}

// deriveTyped appends the ids of characters that each follow the op before. They
// are most of all ops, and their bytes differ only in the one ref and the value.
func (o *object) deriveTyped(text []rune) {
	h := &o.store.hasher
	data := h.spell(&Op{Kind: OpInsert, Anchor: Anchor{Side: After}})
	anchor, value := (*ID)(data[2:]), (*ID)(data[len(data)-len(ID{}):])
	for _, char := range text {
		*anchor, *value = o.ids[len(o.ids)-1], h.charID(char)
		o.ids = append(o.ids, opDomain.sum(data))
	}
}

// charAt returns the character at s if r is text.
func (o *object) charAt(r *run, s slot) rune {
	if r.form != formText {
		return 0
	}
	return o.seq.text[r.value+int32(s-r.first)]
}

// spell returns the bytes of p, whose refs all have their ids. They are valid
// until the store spells another op.
func (o *object) spell(p *op, char rune) []byte {
	h := &o.store.hasher
	spelt := Op{
		Kind:   OpKind(p.form),
		Anchor: Anchor{*o.id(p.anchor), p.side},
		End:    Anchor{*o.id(p.other), p.endSide},
	}
	spelt.Target = spelt.End.ID
	switch has := formFields[p.form]; {
	case p.form == formText:
		spelt.Kind, spelt.Value = OpInsert, h.charID(char)
	case p.form == formUnknown:
		data := []byte(p.value.enc)
		kind, n := binary.Uvarint(data)
		spelt.Kind, spelt.Body = OpKind(kind), data[n:]
	case has.key:
		spelt.Key, spelt.Value = h.valueID(p.key), h.valueID(p.value)
	case has.value:
		spelt.Value = h.valueID(p.value)
	}
	for s := range slotsOf(p.pins) {
		h.refs = append(h.refs, ref{id: *o.id(s)})
	}
	for s := range slotsOf(p.set) {
		h.refs = append(h.refs, ref{*o.id(s), true})
	}
	return h.spell(&spelt)
}

// find returns the slot of the op or origin that has this id.
func (o *object) find(id *ID) (slot, bool) {
	if *id == o.site.origin {
		return 0, true
	}
	// Most refs name a recent op, and most objects are small.
	newest := o.newest()
	o.id(newest)
	for s := newest; s > max(0, newest-smallObject); s-- {
		if o.ids[s-1] == *id {
			return s, true
		}
	}
	if newest <= smallObject {
		return 0, false
	}
	index := &o.extra().index
	index.reserve(int(newest) - index.used)
	for s := slot(index.used) + 1; s <= newest; s++ {
		item, _ := index.claim(&o.ids[s-1], nil)
		*item = s
	}
	return index.find(id, o.id)
}

// findAll returns the slots of those ids that the object holds.
func (o *object) findAll(ids []ID) (slots []span) {
	for i := range ids {
		if s, ok := o.find(&ids[i]); ok {
			slots = append(slots, only(s))
		}
	}
	return slots
}

// held returns the slot at which the object already holds p. If it does not, the
// caller must append p next.
func (o *object) held(p *op, char rune) (slot, bool) {
	// Nothing in the log refers to its newest op, so an op that does is new. That
	// is what lets a history without forks load unhashed.
	newest := o.newest()
	if newest == 0 || p.refersTo(newest) {
		return 0, false
	}
	o.id(newest)
	id := opDomain.sum(o.spell(p, char))
	s, ok := o.find(&id)
	if !ok {
		o.ids = append(o.ids, id)
	}
	return s, ok
}

// Op returns the applied op that has this id.
func (o *object) Op(id ID) (Op, bool) {
	s, ok := o.find(&id)
	if !ok || s == 0 {
		return Op{}, false
	}
	var p op
	r := o.runAt(s)
	o.load(&p, r, s)
	parsed, err := ParseOp(o.spell(&p, o.charAt(r, s)))
	return parsed, err == nil
}
