package dag_test

import (
	"bytes"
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
