package dag

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"slices"
	"testing"
)

var updateFlag = flag.Bool("update", false, "write the files in testdata")

const vectorsPath = "testdata/place-vectors.json"

type vectors struct {
	About     string            `json:"about"`
	Encodings []encodingVector  `json:"encodings"`
	Malformed map[string]string `json:"malformed"`
	Scenarios []*scenario       `json:"scenarios"`
}

type encodingVector struct {
	Name       string `json:"name"`
	Refs       []ID   `json:"refs"`
	PlacedAt   ID     `json:"placed_at"`
	Overwrites []ID   `json:"overwrites"`
	Bytes      string `json:"bytes"`
	ID         ID     `json:"id"`
}

// A scenario is ops for Seqs, and where one of them renders. The outcomes are
// stated here, from the rules; they are not recorded from the store.
type scenario struct {
	Name   string     `json:"name"`
	Ops    []vectorOp `json:"ops"`
	Seq    ID         `json:"seq"`
	State  string     `json:"state"`
	Atom   *ID        `json:"atom"`
	Chain  []ID       `json:"chain"`
	nonces int
}

type vectorOp struct {
	Seq   ID     `json:"seq"`
	Bytes string `json:"bytes"`
	ID    ID     `json:"id"`
}

func (s *scenario) op(seq ID, op Op) ID {
	s.Ops = append(s.Ops, vectorOp{seq, hex.EncodeToString(op.Bytes()), op.ID()})
	return op.ID()
}

func (s *scenario) insert(seq, value ID) ID {
	return s.op(seq, Op{Kind: OpInsert, Anchor: Anchor{seq, After}, Value: value})
}

// link inserts an atom for the scenario's Seq in a new container.
func (s *scenario) link() (container, atom ID) {
	s.nonces++
	return nonce(s.nonces), s.insert(nonce(s.nonces), s.Seq)
}

func (s *scenario) atom() ID {
	_, atom := s.link()
	return atom
}

func (s *scenario) remove(seq, atom ID) { s.op(seq, Op{Kind: OpRemove, Set: []ID{atom}}) }

func (s *scenario) place(atom ID, overwrites ...ID) ID {
	op := Op{Kind: OpPlace, Value: atom, Set: overwrites}
	if len(overwrites) == 0 {
		op.Refs = []ID{s.Seq}
	}
	return s.op(s.Seq, op)
}

func (s *scenario) fork(over ...ID) (a, b ID) {
	return s.place(s.atom(), over...), s.place(s.atom(), over...)
}

func (s *scenario) want(state State, atom ID, chain ...ID) {
	if s.State, s.Chain = state.String(), append([]ID{}, chain...); atom != (ID{}) {
		s.Atom = &atom
	}
}

func scenarios() (all []*scenario) {
	add := func(name string, born bool) *scenario {
		s := &scenario{Name: name, Seq: nonce(0)}
		if born {
			s.Seq = s.insert(rootOrigin, Bool(true).ID())
		}
		all = append(all, s)
		return s
	}
	s := add("with no Place, the birth atom beats a link", true)
	s.link()
	s.want(Placed, s.Seq)

	s = add("with no Place and no live birth, the link in the object with the lowest id holds", true)
	s.remove(rootOrigin, s.Seq)
	first, a := s.link()
	second, b := s.link()
	if seqAt(second).ID().Compare(seqAt(first).ID()) < 0 {
		a = b
	}
	s.want(Placed, a)

	s = add("one head decides", true)
	a, b = s.atom(), s.atom()
	s.place(b, s.place(a))
	s.want(Placed, b, b, a)

	s = add("one head whose atom is removed has no fall-back", true)
	container, a := s.link()
	s.place(a)
	s.remove(container, a)
	s.want(Unplaced, ID{}, a)

	s = add("one head that names another object's atom is inert", true)
	a = s.insert(rootOrigin, nonce(99))
	s.place(a)
	s.want(Unplaced, ID{}, a)

	s = add("a tombstone unplaces", true)
	s.place(tombstoneID)
	s.want(Unplaced, ID{}, tombstoneID)

	s = add("two first Places freeze at the birth atom", true)
	s.fork()
	s.want(Frozen, s.Seq)

	s = add("two heads freeze at the last agreed op", true)
	a = s.atom()
	s.fork(s.place(a))
	s.want(Frozen, a, a)

	s = add("two last agreed ops are stepped past", true)
	a = s.atom()
	s.fork(s.fork(s.place(a)))
	s.want(Frozen, a, a)

	s = add("the freeze walk skips a removed atom, a tombstone and an atom that is not here", true)
	a = s.atom()
	container, b = s.link()
	s.remove(container, b)
	s.fork(s.place(b, s.place(tombstoneID, s.place(nonce(99), s.place(a)))))
	s.want(Frozen, a, b, tombstoneID, nonce(99), a)

	s = add("the birth atom is history below a tombstone", true)
	s.fork(s.place(tombstoneID))
	s.want(Frozen, s.Seq, tombstoneID)

	s = add("a tombstone with no history below ends the freeze walk", false)
	s.fork(s.place(tombstoneID))
	s.want(Unplaced, ID{}, tombstoneID)

	s = add("a freeze with nothing that renders is detached", false)
	s.fork()
	s.want(Detached, ID{})

	s = add("a Place over both heads resolves", true)
	left, right := s.fork()
	a = s.atom()
	s.place(a, left, right)
	s.want(Placed, a, a)

	s = add("overwrites that are not Places are ignored", true)
	a = s.atom()
	s.place(a, s.insert(s.Seq, nonce(99)), s.op(s.Seq, Op{Kind: 6, Refs: []ID{s.Seq}}))
	s.want(Placed, a, a)

	s = add("an object placed under its own child is detached", true)
	a = s.insert(s.insert(s.Seq, Bool(true).ID()), s.Seq)
	s.place(a)
	s.want(Detached, a, a)
	return all
}

func makeVectors() vectors {
	v := vectors{
		About:     "Test vectors for the Place op, tag 5. Ids and bytes are hexadecimal. See docs/dag.md.",
		Scenarios: scenarios(),
	}
	// These bytes are put together here, from the grammar.
	low, high, atom := nonce(0).String(), nonce(1).String(), nonce(2).String()
	encoding := func(name string, refs []ID, placedAt ID, overwrites []ID, bytes string) {
		id := opDomain.sum(must(hex.DecodeString(bytes)))
		v.Encodings = append(v.Encodings, encodingVector{name, refs, placedAt, overwrites, bytes, id})
	}
	both := []ID{nonce(0), nonce(1)}
	encoding("a first Place", both[:1], nonce(2), []ID{}, "0501"+low+"21"+atom+"00")
	encoding("a tombstone over one head", both[:1], tombstoneID, both[:1], "0501"+low+"22"+tombstoneID.String()+"0100")
	encoding("one overwrite and one pin", both, nonce(2), both[1:], "0502"+low+high+"22"+atom+"0101")
	encoding("two overwrites", both, nonce(2), both, "0502"+low+high+"23"+atom+"020001")
	v.Malformed = map[string]string{
		"no refs":              "0500" + "21" + atom + "00",
		"padded kind":          "850001" + low + "21" + atom + "00",
		"padded count":         "0501" + low + "22" + atom + "8000",
		"unsorted refs":        "0502" + high + low + "21" + atom + "00",
		"repeated refs":        "0502" + low + low + "21" + atom + "00",
		"unsorted overwrites":  "0502" + low + high + "23" + atom + "020100",
		"repeated overwrites":  "0502" + low + high + "23" + atom + "020000",
		"index out of range":   "0501" + low + "22" + atom + "0101",
		"short body":           "0501" + low + "20" + atom,
		"wrong body length":    "0501" + low + "22" + atom + "00",
		"trailing in the body": "0501" + low + "22" + atom + "0000",
		"trailing byte":        "0501" + low + "21" + atom + "0000",
	}
	return v
}

func TestPlaceVectors(t *testing.T) {
	made := append(must(json.MarshalIndent(makeVectors(), "", "  ")), '\n')
	if *updateFlag {
		if err := os.WriteFile(vectorsPath, made, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	published := bytes.ReplaceAll(must(os.ReadFile(vectorsPath)), []byte("\r\n"), []byte("\n"))
	var v vectors
	if err := json.Unmarshal(published, &v); err != nil || !bytes.Equal(published, made) {
		t.Fatalf("%s is not what this file states (%v); -update rewrites it", vectorsPath, err)
	}
	for _, e := range v.Encodings {
		op := Op{Kind: OpPlace, Refs: e.Refs, Value: e.PlacedAt, Set: e.Overwrites}
		parsed, err := ParseOp(must(hex.DecodeString(e.Bytes)))
		if err != nil || hex.EncodeToString(op.Bytes()) != e.Bytes || parsed.ID() != e.ID {
			t.Errorf("%s: spelt %x, parsed %v, %v", e.Name, op.Bytes(), parsed, err)
		}
	}
	for name, data := range v.Malformed {
		if _, err := ParseOp(must(hex.DecodeString(data))); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, s := range v.Scenarios {
		for range 2 {
			store := NewStore()
			store.Seq(s.Seq)
			for _, op := range s.Ops {
				mustApply(t, store, must(must(ParseOp(must(hex.DecodeString(op.Bytes)))).Pack(seqAt(op.Seq))))
			}
			p, chain := store.Placement(seqAt(s.Seq)), store.Chain(seqAt(s.Seq))
			if s.Atom == nil {
				s.Atom = new(ID)
			}
			if p.State.String() != s.State || p.Atom != *s.Atom || !slices.Equal(chain, s.Chain) {
				t.Errorf("%s: %v (%v) at %v, chain %v", s.Name, p.State, p.Why, p.Atom, chain)
			}
			slices.Reverse(s.Ops)
		}
	}
}
