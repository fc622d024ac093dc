package history

import (
	"crypto/sha256"
	"errors"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

// plainRoot is the definition in section 2.1.1 of RFC 9162.
func plainRoot(leaves [][]byte) wire.Digest {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return sha256.Sum256(append([]byte{0}, leaves[0]...))
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := plainRoot(leaves[:split]), plainRoot(leaves[split:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

// grow returns a history of size nodes that differs from others of its kind from node fork on.
func grow(t *testing.T, size, fork int) (Archive, []wire.Prefix) {
	var hashes []wire.Digest
	var leaves [][]byte
	archive := func(index uint64) (wire.Digest, error) { return hashes[index], nil }
	prefixes := []wire.Prefix{{}}
	for i := range size {
		node := wire.Digest{byte(i)}
		if i >= fork {
			node[1] = 1
		}
		next, err := Append(archive, uint64(i), node)
		leaves = append(leaves, node[:])
		if err != nil || next.First != uint64(len(hashes)) || next.Root != plainRoot(leaves) {
			t.Fatalf("node %d appends as %+v, %v", i, next, err)
		}
		hashes = append(hashes, next.Hashes...)
		prefixes = append(prefixes, wire.Prefix{Size: uint64(i + 1), Root: next.Root})
	}
	return archive, prefixes
}

func TestAHistoryExtendsItsPrefixesAndNoFork(t *testing.T) {
	const size, fork = 40, 13
	archive, prefixes := grow(t, size, size)
	_, forked := grow(t, size, fork)
	for to := range uint64(size + 1) {
		for from := range to + 1 {
			proof, err := Prove(archive, from, to)
			if err != nil || Extends(prefixes[to], prefixes[from], proof) != nil {
				t.Fatalf("%d does not extend %d: %v", to, from, err)
			}
			if err := Extends(prefixes[to], forked[from], proof); errors.Is(err, ErrFork) != (from > fork) {
				t.Fatalf("%d against a floor of %d that forks after %d: %v", to, from, fork, err)
			}
			if from < to && Extends(prefixes[from], prefixes[to], wire.Consistency{From: to, To: from, Path: proof.Path}) == nil {
				t.Fatalf("%d extends %d", from, to)
			}
		}
	}
}

func TestAbsurdSizesAreRefused(t *testing.T) {
	for _, size := range []uint64{math.MaxInt64, math.MaxUint64} {
		proof := wire.Consistency{From: 1, To: size, Path: make([]wire.Digest, 3)}
		certificate := wire.Certificate{Statement: wire.ResultStatement{ResultCount: size}, Path: proof.Path}
		if _, err := Prove(nil, 1, size); err == nil || Extends(wire.Prefix{Size: size}, wire.Prefix{Size: 1}, proof) == nil || Includes(&certificate) == nil {
			t.Errorf("size %d is accepted", size)
		}
	}
}

func TestACertificateIncludesItsOwnResultOnly(t *testing.T) {
	var executed []wire.ExecutedResult
	var leaves [][]byte
	for count := range uint64(10) {
		results := NewResults(executed)
		if results.Root() != plainRoot(leaves) {
			t.Fatalf("the root of %d results is wrong", count)
		}
		for i := range executed {
			c := results.Certificate(i, wire.ResultStatement{ResultCount: count, ResultsRoot: results.Root()}, nil)
			for j, leaf := range leaves {
				if c.Result = leaf; (Includes(&c) == nil) != (i == j) {
					t.Fatalf("result %d at place %d of %d: %v", j, i, count, Includes(&c))
				}
			}
		}
		executed = append(executed, wire.ExecutedResult{Request: wire.Digest{byte(count)}, Result: wire.OperationResult{Outcome: wire.Permit}})
		leaves = append(leaves, wire.MustEncode(executed[count]))
	}
}
