// Package history keeps and checks the two RFC 9162 Merkle trees that a result
// statement names: the tree over the digests of all committed nodes, which
// lets a client prove that a result extends its floor, and the tree over one
// node's executed results, which lets one signature certify them all.
//
// The package does no I/O. The first tree is stored as an append-only array of
// hashes, which the caller writes and lends back as an [Archive].
package history

import (
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/copse-p2p/copse/protocol/wire"
)

// maxSize keeps tlog's signed arithmetic on sizes and indexes from overflowing.
const maxSize = 1 << 60

// ErrFork means that a proof does not show one history to extend another.
var ErrFork = errors.New("the history does not extend the floor")

// An Archive returns the hash that [Append] assigned to an index.
type Archive func(index uint64) (wire.Digest, error)

// ReadHashes makes an Archive a [tlog.HashReader].
func (a Archive) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hash, err := a(uint64(index))
		if err != nil {
			return nil, fmt.Errorf("read hash %d of the history: %w", index, err)
		}
		hashes[i] = tlog.Hash(hash)
	}
	return hashes, nil
}

// Remembering returns an Archive that reads each hash of a once. It is for one goroutine.
func (a Archive) Remembering() Archive {
	read := map[uint64]wire.Digest{}
	return func(index uint64) (hash wire.Digest, err error) {
		hash, known := read[index]
		if !known {
			if hash, err = a(index); err == nil {
				read[index] = hash
			}
		}
		return hash, err
	}
}

// Appended is what one more node adds to a history.
type Appended struct {
	First  uint64        // the index of Hashes[0]
	Hashes []wire.Digest // to store at consecutive indexes
	Root   wire.Digest   // of the longer history
}

// Append extends a history of size nodes by one.
func Append(a Archive, size uint64, node wire.Digest) (Appended, error) {
	if size >= maxSize {
		return Appended{}, errors.New("the history is full")
	}
	hashes, err := tlog.StoredHashes(int64(size), node[:], a)
	if err != nil {
		return Appended{}, err
	}
	next := Appended{First: uint64(tlog.StoredHashCount(int64(size))), Hashes: convert[wire.Digest](hashes)}
	next.Root, err = Root(func(index uint64) (wire.Digest, error) {
		if index >= next.First {
			return next.Hashes[index-next.First], nil
		}
		return a(index)
	}, size+1)
	return next, err
}

// Root returns the root of the first size nodes.
func Root(a Archive, size uint64) (wire.Digest, error) {
	if size > maxSize {
		return wire.Digest{}, fmt.Errorf("no history has %d nodes", size)
	}
	root, err := tlog.TreeHash(int64(size), a)
	return wire.Digest(root), err
}

// Prove shows that the first from nodes are a prefix of the first to. The
// caller checks that the archive holds that many.
func Prove(a Archive, from, to uint64) (wire.Consistency, error) {
	proof := wire.Consistency{From: from, To: to}
	if from > to || to > maxSize {
		return proof, fmt.Errorf("a history of %d nodes does not extend one of %d", to, from)
	}
	if from == 0 {
		return proof, nil
	}
	path, err := tlog.ProveTree(int64(to), int64(from), a)
	proof.Path = convert[wire.Digest](path)
	return proof, err
}

// Extends returns [ErrFork] unless proof shows that floor is a prefix of next.
// Every history extends the empty one.
func Extends(next, floor wire.Prefix, proof wire.Consistency) error {
	if proof.From != floor.Size || proof.To != next.Size || next.Size > maxSize || floor.Size > next.Size {
		return ErrFork
	}
	if floor.Size == 0 {
		return nil
	}
	path := convert[tlog.Hash](proof.Path)
	if tlog.CheckTree(path, int64(next.Size), tlog.Hash(next.Root), int64(floor.Size), tlog.Hash(floor.Root)) != nil {
		return ErrFork
	}
	return nil
}

func convert[To, From ~[32]byte](hashes []From) []To {
	converted := make([]To, len(hashes))
	for i, hash := range hashes {
		converted[i] = To(hash)
	}
	return converted
}

// Reply joins a request's certificate to the proofs from its floors. A floor that the statement
// does not reach gets none: the result is Pending, and its recipient will refuse it.
func Reply(a Archive, r *wire.Request, c wire.Certificate) (wire.Reply, error) {
	reply := wire.Reply{Certificate: c}
	for _, from := range r.Floors() {
		if from > c.Statement.HistorySize {
			continue
		}
		proof, err := Prove(a, from, c.Statement.HistorySize)
		if err != nil {
			return wire.Reply{}, err
		}
		reply.Proofs = append(reply.Proofs, proof)
	}
	return reply, nil
}

// ProveLast shows which node is the last of the first size.
func ProveLast(a Archive, size uint64) ([]wire.Digest, error) {
	path, err := tlog.ProveRecord(int64(size), int64(size)-1, a)
	return convert[wire.Digest](path), err
}

// EndsWith checks the path that ProveLast returned.
func EndsWith(p wire.Prefix, node wire.Digest, path []wire.Digest) bool {
	return p.Size <= maxSize &&
		tlog.CheckRecord(convert[tlog.Hash](path), int64(p.Size), tlog.Hash(p.Root), int64(p.Size)-1, tlog.RecordHash(node[:])) == nil
}
