package history

import (
	"errors"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/copse-p2p/copse/protocol/wire"
)

var errNotIncluded = errors.New("the result is not one that its statement certifies")

// Results is the tree over one node's executed results.
type Results struct {
	encoded [][]byte
	hashes  hashList
}

type hashList []tlog.Hash

func (l hashList) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = l[index]
	}
	return hashes, nil
}

// NewResults builds the tree over results that execution returned.
func NewResults(results []wire.ExecutedResult) *Results {
	r := &Results{encoded: make([][]byte, len(results)), hashes: make(hashList, 0, 2*len(results))}
	for i, result := range results {
		r.encoded[i] = wire.MustEncode(result)
		r.hashes = append(r.hashes, must(tlog.StoredHashes(int64(i), r.encoded[i], &r.hashes))...)
	}
	return r
}

// Root returns the root that the node's statement names.
func (r *Results) Root() wire.Digest {
	return wire.Digest(must(tlog.TreeHash(int64(len(r.encoded)), r.hashes)))
}

// Certificate joins result i to its node's statement and a quorum's signatures.
func (r *Results) Certificate(i int, statement wire.ResultStatement, signatures []wire.Pair) wire.Certificate {
	path := must(tlog.ProveRecord(int64(len(r.encoded)), int64(i), r.hashes))
	return wire.Certificate{
		Statement:  statement,
		Signatures: signatures,
		Result:     r.encoded[i],
		Index:      uint64(i),
		Path:       convert[wire.Digest](path),
	}
}

// Includes fails unless the certificate's statement names its result.
func Includes(c *wire.Certificate) error {
	count, root := c.Statement.ResultCount, tlog.Hash(c.Statement.ResultsRoot)
	if count > maxSize || c.Index >= count ||
		tlog.CheckRecord(convert[tlog.Hash](c.Path), int64(count), root, int64(c.Index), tlog.RecordHash(c.Result)) != nil {
		return errNotIncluded
	}
	return nil
}

// must unwraps a tlog call on a hashList, which fails only for an index out of range.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
