package dag_test

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/copse-p2p/copse/dag"
)

func TestPublishedIDs(t *testing.T) {
	seq := dag.NewStore().Seq(dag.ID{})
	insert := seq.Insert(0, dag.Char('a'))
	seq.Remove(0, 1)
	for _, c := range []struct {
		what string
		got  dag.ID
		want string
	}{
		{"tombstone", dag.Tombstone().ID(), "37e7b9a9496baa6bc45fc76168e02a70e2b640a7ae2ca826fb5990f48f772f8a"},
		{"char", dag.Char('a').ID(), "555c4ad3f1f89bacc6d46a3d7c6cf897f83e8c0500da8f2dc9a46fc85a740638"},
		{"object", dag.Object{Kind: dag.KindSeq, Origin: dag.ID(bytes.Repeat([]byte{0x11}, 32))}.ID(), "dec2ca1db8abc0150e54eac174fdbf56a0ffeb833d83ba0d53eb91e4b063b58b"},
		{"insert", insert, "796e3d6b9739303167ce099a5e801545aee245227e1d0c483592fc839a3e66d2"},
		{"remove", seq.Tips()[0], "d4758f38bc31acaafd5412c51024fb487b71fe85ac212775337cc32b033054c3"},
	} {
		if want, err := dag.ParseID(c.want); err != nil || c.got != want {
			t.Errorf("%s: id %v, want %s", c.what, c.got, c.want)
		}
	}
}

// The bytes here are put together from the grammar, not by the package.
func TestBytesOfEachKind(t *testing.T) {
	a, b, c, key, value := dag.ID{1}, dag.ID{2}, dag.ID{3}, dag.ID{4}, dag.ID{5}
	refs := "03" + a.String() + b.String() + c.String()
	for want, op := range map[string]dag.Op{
		"00" + refs + "21" + "04" + value.String():                  {Kind: dag.OpInsert, Anchor: dag.Anchor{ID: c, Side: dag.Before}, Value: value},
		"01" + refs + "03" + "020002":                               {Kind: dag.OpRemove, Set: []dag.ID{c, a}},
		"02" + refs + "04" + "02" + "01" + "0101":                   {Kind: dag.OpMove, Target: c, Anchor: dag.Anchor{ID: a, Side: dag.After}, Set: []dag.ID{b}},
		"03" + refs + "42" + key.String() + value.String() + "0102": {Kind: dag.OpPut, Key: key, Value: value, Set: []dag.ID{c}},
		"04" + refs + "44" + "0205" + key.String() + value.String() + "0100": {
			Kind: dag.OpMark, Anchor: dag.Anchor{ID: b, Side: dag.Before}, End: dag.Anchor{ID: c, Side: dag.After}, Key: key, Value: value, Set: []dag.ID{a},
		},
		"ac02" + refs + "02" + "beef": {Kind: 300, Body: []byte{0xbe, 0xef}},
	} {
		op.Refs = []dag.ID{c, a, b}
		if got := hex.EncodeToString(op.Bytes()); got != want {
			t.Errorf("%v:\n got %s\nwant %s", op.Kind, got, want)
		}
	}
}
