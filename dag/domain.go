package dag

import (
	"sync"

	"github.com/zeebo/blake3"
	"lukechampine.com/blake3/guts"
)

// A domain hashes under one derive-key context.
type domain struct {
	key     [8]uint32
	hashers sync.Pool // each is 11 kB, and costs two hashes to key
}

var (
	opDomain     = newDomain("hashweb v1 node id")
	valueDomain  = newDomain("hashweb v1 value id")
	objectDomain = newDomain("hashweb v1 object id")
)

func newDomain(context string) *domain {
	root := guts.CompressChunk([]byte(context), &guts.IV, 0, guts.FlagDeriveKeyContext)
	root.Flags |= guts.FlagRoot
	return &domain{guts.ChainingValue(root), sync.Pool{New: func() any { return blake3.NewDeriveKey(context) }}}
}

// sum gives an input of one chunk, as nearly all are, to scalar code. Its blocks
// depend on each other, so vector instructions would only add their latency.
func (d *domain) sum(data []byte) (id ID) {
	if len(data) <= guts.ChunkSize {
		root := guts.CompressChunk(data, &d.key, 0, guts.FlagDeriveKeyMaterial)
		root.Flags |= guts.FlagRoot
		out := guts.WordsToBytes(guts.CompressNode(root))
		return ID(out[:])
	}
	h := d.hashers.Get().(*blake3.Hasher)
	defer d.hashers.Put(h)
	_, _ = h.Write(data) // never fails
	h.Sum(id[:0])
	h.Reset()
	return id
}
