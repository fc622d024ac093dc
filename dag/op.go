package dag

import (
	"cmp"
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
	var s speller
	for _, id := range op.Refs {
		s.refs = append(s.refs, ref{id: id})
	}
	if op.Kind.fields().set {
		for _, id := range op.Set {
			s.refs = append(s.refs, ref{id, true})
		}
	}
	return s.spell(&op)
}

// ID returns the hash of the op's bytes.
func (op Op) ID() ID { return opDomain.sum(op.Bytes()) }

// A speller writes ops' bytes, reusing its buffers.
type speller struct {
	refs      []ref // the pins and the set of the next op, in any order
	body, out []byte
}

type ref struct {
	id    ID
	inSet bool
}

// spell returns the bytes of op, taking its pins and set from s.refs. They are
// valid until the next call.
func (s *speller) spell(op *Op) []byte {
	has := op.Kind.fields()
	if has.target {
		s.refs = append(s.refs, ref{id: op.Target})
	}
	if has.anchor {
		s.refs = append(s.refs, ref{id: op.Anchor.ID})
	}
	if has.end {
		s.refs = append(s.refs, ref{id: op.End.ID})
	}
	members := s.sortRefs()

	body := append(s.body[:0], op.Body...)
	if has.target {
		body = binary.AppendUvarint(body, s.index(&op.Target))
	}
	if has.anchor {
		body = binary.AppendUvarint(body, s.index(&op.Anchor.ID)<<1|uint64(op.Anchor.Side))
	}
	if has.end {
		body = binary.AppendUvarint(body, s.index(&op.End.ID)<<1|uint64(op.End.Side))
	}
	if has.key {
		body = append(body, op.Key[:]...)
	}
	if has.value {
		body = append(body, op.Value[:]...)
	}
	if has.set {
		body = binary.AppendUvarint(body, members)
	}
	out := binary.AppendUvarint(s.out[:0], uint64(op.Kind))
	out = binary.AppendUvarint(out, uint64(len(s.refs)))
	for i := range s.refs {
		out = append(out, s.refs[i].id[:]...)
		if s.refs[i].inSet {
			body = binary.AppendUvarint(body, uint64(i))
		}
	}
	out = append(binary.AppendUvarint(out, uint64(len(body))), body...)
	s.refs, s.body, s.out = s.refs[:0], body, out
	return out
}

// sortRefs makes the refs ascending and distinct, and counts those in the set.
func (s *speller) sortRefs() (members uint64) {
	slices.SortFunc(s.refs, func(a, b ref) int {
		if c := cmp.Compare(binary.BigEndian.Uint64(a.id[:]), binary.BigEndian.Uint64(b.id[:])); c != 0 {
			return c
		}
		return compareIDs(&a.id, &b.id)
	})
	kept := s.refs[:0]
	for _, r := range s.refs {
		if len(kept) == 0 || kept[len(kept)-1].id != r.id {
			kept = append(kept, ref{id: r.id})
		}
		if last := &kept[len(kept)-1]; r.inSet && !last.inSet {
			last.inSet = true
			members++
		}
	}
	s.refs = kept
	return members
}

func (s *speller) index(id *ID) uint64 {
	i := 0
	for s.refs[i].id != *id {
		i++
	}
	return uint64(i)
}
