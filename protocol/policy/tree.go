package policy

import (
	"iter"
	"math"
	"math/bits"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A tree is a Merkle crit-bit tree of records; nil is the empty one. Its shape
// depends only on its keys, so equal states have equal digests whatever their
// histories, and no choice of keys makes it deeper than a key has bits. No key
// may be a prefix of another.
//
// A sealed tree never changes, and may be shared. An edit copies the sealed
// branches on its path and changes unsealed ones in place, so a batch of edits
// copies and hashes each branch once.
type tree struct {
	key         string // the least key below
	record      wire.Record
	left, right *tree
	hash        tlog.Hash
	count       uint64 // of records below
	bit         int32  // the first bit in which the two sides differ
	sealed      bool
}

// noBit is the critical bit of a leaf, and of two equal keys.
const noBit = math.MaxInt32

func newLeaf(key string, record wire.Record, encoded []byte) *tree {
	return &tree{key: key, record: record, hash: tlog.RecordHash(encoded), count: 1, bit: noBit, sealed: true}
}

func (t *tree) isLeaf() bool { return t.bit == noBit }

func criticalBit(a, b string) int32 {
	for i := range min(len(a), len(b)) {
		if x := a[i] ^ b[i]; x != 0 {
			return int32(8*i + bits.LeadingZeros8(x))
		}
	}
	return noBit
}

// side returns the child of a branch under which key belongs.
func (t *tree) side(key string) **tree {
	if i := int(t.bit / 8); i < len(key) && key[i]&(0x80>>(t.bit%8)) != 0 {
		return &t.right
	}
	return &t.left
}

func (t *tree) unsealed() *tree {
	if !t.sealed {
		return t
	}
	branch := *t
	branch.sealed = false
	return &branch
}

// under returns the subtree of the keys that start with prefix.
func (t *tree) under(prefix string) *tree {
	for t != nil && int(t.bit) < 8*len(prefix) {
		t = *t.side(prefix)
	}
	if t == nil || !strings.HasPrefix(t.key, prefix) {
		return nil
	}
	return t
}

func (t *tree) put(leaf *tree) *tree {
	if t == nil {
		return leaf
	}
	bit := criticalBit(t.key, leaf.key)
	switch {
	case bit < t.bit && leaf.key < t.key:
		return &tree{key: leaf.key, bit: bit, left: leaf, right: t, count: t.count + leaf.count}
	case bit < t.bit:
		return &tree{key: t.key, bit: bit, left: t, right: leaf, count: t.count + leaf.count}
	case t.isLeaf():
		return leaf
	}
	t = t.unsealed()
	side := t.side(leaf.key)
	*side = (*side).put(leaf)
	t.key, t.count = t.left.key, t.left.count+t.right.count
	return t
}

func (t *tree) remove(key string) *tree {
	switch {
	case t == nil || t.isLeaf() && t.key == key:
		return nil
	case t.isLeaf():
		return t
	}
	t = t.unsealed()
	side := t.side(key)
	*side = (*side).remove(key)
	switch {
	case t.left == nil:
		return t.right
	case t.right == nil:
		return t.left
	}
	t.key, t.count = t.left.key, t.left.count+t.right.count
	return t
}

func (t *tree) seal() {
	if t == nil || t.sealed {
		return
	}
	t.left.seal()
	t.right.seal()
	t.hash = tlog.NodeHash(t.left.hash, t.right.hash)
	t.sealed = true
}

// summary returns the size of a tree, and its digest if it is sealed.
func (t *tree) summary() (wire.Digest, uint64) {
	if t == nil {
		return wire.Digest{}, 0
	}
	return wire.Digest(t.hash), t.count
}

// at returns the leaf of a sealed tree that has index leaves before it.
func (t *tree) at(index uint64) *tree {
	for !t.isLeaf() {
		if index < t.left.count {
			t = t.left
		} else {
			t, index = t.right, index-t.left.count
		}
	}
	return t
}

// from yields, in order, the leaves whose keys are at least key.
func (t *tree) from(key string) iter.Seq[*tree] {
	return func(yield func(*tree) bool) {
		if t != nil {
			t.walk(key, yield)
		}
	}
}

func (t *tree) walk(from string, yield func(*tree) bool) bool {
	if t.isLeaf() {
		return t.key < from || yield(t)
	}
	return (t.right.key <= from || t.left.walk(from, yield)) && t.right.walk(from, yield)
}
