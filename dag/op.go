package dag

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// OpKind is the tag that an op's bytes start with.
type OpKind uint64

// The kinds of op that this version knows. Any other is carried opaquely.
const (
	OpInsert OpKind = iota
	OpRemove
	OpMove
	OpPut
	OpMark
	OpPlace
)

func (k OpKind) String() string {
	if k > OpPlace {
		return fmt.Sprintf("unknown(%d)", uint64(k))
	}
	return [...]string{"insert", "remove", "move", "put", "mark", "place"}[k]
}

// Side says on which side of an element an anchor lies.
type Side uint8

// The two sides.
const (
	Before Side = iota
	After
)

func (s Side) String() string {
	if s == Before {
		return "before"
	}
	return "after"
}

// An Anchor is the point beside an Insert, a Move or a Seq's origin.
type Anchor struct {
	ID   ID
	Side Side
}

// An Op is one op spelt out, for tools and other implementations. Fields that
// its kind lacks are zero.
type Op struct {
	Kind OpKind
	// Refs are the ops that must be applied first. Those that no other field
	// names only pin the frontier. [Op.Bytes] adds the named ones if missing.
	Refs   []ID
	Anchor Anchor // of an Insert or a Move; the start of a Mark
	End    Anchor // of a Mark
	Target ID     // of a Move
	Key    ID     // the value id of a Put's key, or of a Mark's kind
	Value  ID     // the value id of an Insert, a Put or a Mark; a Place's placed_at
	Set    []ID   // a Remove's targets; otherwise the overwrites
	Body   []byte // of an unknown kind
}

// fields says which fields each known kind has. They come in this order.
type fields struct{ target, anchor, end, key, value, set bool }

var grammar = [...]fields{
	OpInsert: {anchor: true, value: true},
	OpRemove: {set: true},
	OpMove:   {target: true, anchor: true, set: true},
	OpPut:    {key: true, value: true, set: true},
	OpMark:   {anchor: true, end: true, key: true, value: true, set: true},
	OpPlace:  {value: true, set: true},
}

func (k OpKind) fields() fields {
	if k > OpPlace {
		return fields{}
	}
	return grammar[k]
}

// ParseOp reads an op's bytes. Each op has one spelling; any other is [ErrMalformed].
func ParseOp(data []byte) (Op, error) {
	r := reader{data: data}
	op := Op{Kind: OpKind(r.uvarint())}
	op.Refs = make([]ID, r.upTo(r.left()/len(ID{})))
	if len(op.Refs) == 0 {
		r.fail("it has no refs")
	}
	for i := range op.Refs {
		op.Refs[i] = r.id()
		if i > 0 && op.Refs[i-1].Compare(op.Refs[i]) >= 0 {
			r.fail("its refs are not ascending and distinct")
		}
	}
	if r.uvarint() != uint64(r.left()) {
		r.fail("its body is not as long as it says")
	}
	if r.fault == "" {
		op.parseBody(&r)
		r.end()
	}
	if r.fault != "" {
		return Op{}, fmt.Errorf("%w op: %s", ErrMalformed, r.fault)
	}
	return op, nil
}

func (op *Op) parseBody(r *reader) {
	if op.Kind > OpPlace {
		op.Body = slices.Clone(r.take(r.left()))
		return
	}
	has, last := op.Kind.fields(), len(op.Refs)-1
	anchor := func() Anchor {
		a := r.upTo(last<<1 | 1)
		return Anchor{op.Refs[a>>1], Side(a & 1)}
	}
	if has.target {
		op.Target = op.Refs[r.upTo(last)]
	}
	if has.anchor {
		op.Anchor = anchor()
	}
	if has.end {
		op.End = anchor()
	}
	if has.key {
		op.Key = r.id()
	}
	if has.value {
		op.Value = r.id()
	}
	if has.set {
		previous := -1
		for range r.upTo(len(op.Refs)) {
			i := r.upTo(last)
			if i <= previous {
				r.fail("its set is not ascending and distinct")
			}
			op.Set, previous = append(op.Set, op.Refs[i]), i
		}
	}
}

// Bytes returns the op's one spelling, whatever the order of Refs and Set.
func (op Op) Bytes() []byte {
	p, refs := numbered(&op, nil)
	return new(speller).spell(&names{ids: refs}, p, 0, 0)
}

// ID returns the hash of the op's bytes.
func (op Op) ID() ID { return opDomain.sum(op.Bytes()) }

// Pack returns a pack that gives this one op to an object, for ops that were made
// elsewhere. Its key and value travel as links unless they are among payloads.
func (op Op) Pack(to Object, payloads ...Value) ([]byte, error) {
	p, refs := numbered(&op, payloads)
	if len(refs) == 0 {
		return nil, fmt.Errorf("%w op: it has no refs; give it at least the origin", ErrMalformed)
	}
	var e encoder
	e.begin(to, len(refs), 1)
	for i := range refs {
		e.external(only(e.next), &refs[i])
	}
	e.op(p, e.next)
	return seal(&e.columns, e.weight, quickly), nil
}

// numbered returns an op with its refs as slots from 1 up, and the ids of those.
func numbered(spelt *Op, payloads []Value) (p *op, refs []ID) {
	p = &op{head: head{form: form(min(spelt.Kind, OpKind(formUnknown)))}}
	slots := make(map[ID]slot)
	number := func(id ID) slot {
		if slots[id] == 0 {
			refs = append(refs, id)
			slots[id] = slot(len(refs))
		}
		return slots[id]
	}
	value := func(id ID) Value {
		if i := slices.IndexFunc(payloads, func(v Value) bool { return v.ID() == id }); i >= 0 && spelt.Kind != OpPlace {
			return payloads[i]
		}
		return Link(id)
	}
	for _, id := range spelt.Refs {
		p.pins = appendSpan(p.pins, only(number(id)))
	}
	has := spelt.Kind.fields()
	if has.target {
		p.other = number(spelt.Target)
	}
	if has.anchor {
		p.anchor, p.side = number(spelt.Anchor.ID), min(spelt.Anchor.Side, After)
	}
	if has.end {
		p.other, p.endSide = number(spelt.End.ID), min(spelt.End.Side, After)
	}
	if has.set {
		for _, id := range spelt.Set {
			p.set = appendSpan(p.set, only(number(id)))
		}
	}
	p.key, p.value = value(spelt.Key), value(spelt.Value)
	if p.form == formUnknown {
		p.value = Value{string(append(binary.AppendUvarint(nil, uint64(spelt.Kind)), spelt.Body...))}
	}
	return p, refs
}
