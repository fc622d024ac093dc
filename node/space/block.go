package space

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"
	"github.com/zeebo/blake3"

	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// Digest names a block by the BLAKE3 hash of its bytes.
type Digest [32]byte

// Sum returns the digest of a block.
func Sum(data []byte) Digest { return blake3.Sum256(data) }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// CID returns the block's CIDv1, with the raw codec.
func (d Digest) CID() cid.Cid {
	hash, _ := multihash.Encode(d[:], multihash.BLAKE3) // its error is always nil
	return cid.NewCidV1(cid.Raw, hash)
}

// Block is a piece of content and its digest.
type Block struct {
	Digest Digest
	Data   []byte
}

// PutBlocks stores blocks durably, with about one sync a MiB. Every member may
// then fetch them.
func (s *Space) PutBlocks(list []Block) error {
	size, largest := 0, 0
	for _, b := range list {
		size, largest = size+1+len(b.Data), max(largest, len(b.Data))
		if len(b.Data) > MaxBlock {
			return fmt.Errorf("block %v of %d bytes is %w", b.Digest, len(b.Data), ErrTooLarge)
		}
	}
	buf := writeBuffers.Get().(*[]byte)
	defer writeBuffers.Put(buf)
	*buf = slices.Grow((*buf)[:0], min(size, maxWrite+largest)) // in one step, and not in twenty
	for len(list) > 0 {
		var entries []entry
		for *buf = (*buf)[:0]; len(list) > 0 && len(*buf) < maxWrite; list = list[1:] {
			start := len(*buf)
			*buf = compress(*buf, list[0].Data)
			entries = append(entries, entry{s.disk.key(blocks, list[0].Digest[:]), (*buf)[start:]})
		}
		if err := s.disk.commit(entries); err != nil {
			return fmt.Errorf("store blocks: %w", err)
		}
	}
	return nil
}

// writeBuffers spare a tree from leaving its whole size behind as garbage. The
// datastore has copied a write by the time that it returns.
var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Space) blockEntries(list []Block) []entry {
	entries := make([]entry, len(list))
	for i, b := range list {
		if b.Data == nil {
			b.Data = []byte{} // nil would delete
		}
		entries[i] = s.disk.entry(blocks, b.Digest[:], b.Data)
	}
	return entries
}

// DropBlocks deletes stored blocks. It leaves the bodies of changes, which a
// writer could have named as content.
func (s *Space) DropBlocks(list []Digest) error {
	bodies := map[Digest]bool{}
	s.mu.Lock()
	for _, f := range s.feeds {
		for _, body := range f.bodies {
			bodies[body] = true
		}
	}
	for _, d := range s.drafts {
		bodies[d.Body] = true
	}
	s.mu.Unlock()
	var entries []entry
	for _, d := range list {
		if !bodies[d] {
			entries = append(entries, s.disk.entry(blocks, d[:], nil))
		}
	}
	return s.disk.write(entries...)
}

// Block returns a stored block, or ErrNoBlock if it is absent or damaged.
func (s *Space) Block(d Digest) ([]byte, error) {
	data, ok := s.disk.read(blocks, d)
	if !ok {
		return nil, fmt.Errorf("block %v: %w", d, ErrNoBlock)
	}
	return data, nil
}

// HasBlock reports whether a block is stored, without reading it.
func (s *Space) HasBlock(d Digest) bool {
	has, err := s.disk.data.Has(context.Background(), s.disk.key(blocks, d[:]))
	return has && err == nil
}

// ChunkSource finds a block outside the space's store. It may read it into buf,
// which has room for MaxChunk bytes, and is called concurrently.
type ChunkSource func(d Digest, buf []byte) ([]byte, bool)

// ServeFrom serves members from source as well as from the store. The space
// hashes what source returns, so a file that has changed does no harm.
func (s *Space) ServeFrom(source ChunkSource) { s.chunks.Store(&source) }

// Fetch gets blocks from the linked members, roughly in order, and hands each
// to got without storing it. got may run concurrently, and must not keep data.
// Fetch returns the wants that no linked member supplied, and does not wait
// for others to come online. The error is ctx's or got's. The names of the
// blocks' authors, if given, are a hint of whom to ask.
func (s *Space) Fetch(ctx context.Context, wants []Digest, got func(d Digest, data []byte) error, authors ...string) (missing []Digest, err error) {
	s.mu.Lock()
	links := slices.Collect(maps.Values(s.links))
	behind, now := make(map[*link]uint64, len(links)), time.Now()
	for _, l := range links {
		behind[l] = s.behind(l.contact)
	}
	slices.SortFunc(links, func(a, b *link) int { return cmp.Or(cmp.Compare(behind[a], behind[b]), a.cold(now)-b.cold(now)) })
	if s.crowded() && len(wants) <= fewBlocks {
		// Each further member that is asked costs a permit, and few have a new block.
		rank := func(l *link) int {
			if slices.Contains(authors, l.contact.Name) {
				return l.cold(now)
			}
			return 2 * l.cold(now)
		}
		slices.SortStableFunc(links, func(a, b *link) int { return rank(a) - rank(b) })
	}
	s.mu.Unlock()
	return s.fetch(ctx, links, wants, got)
}

func (s *Space) fetch(ctx context.Context, from []*link, wants []Digest, got func(Digest, []byte) error) ([]Digest, error) {
	peers := make([]peer.ID, len(from))
	for i, l := range from {
		peers[i] = l.peer
	}
	missing, err := s.exchange.blocks.Fetch(ctx, s.exchange.host, peers, scope(s.id, blocks), convert[repair.Digest](wants),
		func(d repair.Digest, data []byte) error {
			s.received.Add(int64(len(data)))
			return got(d, data)
		})
	return convert[Digest](missing), err
}

func convert[To, From ~[32]byte](from []From) (to []To) {
	to = slices.Grow(to, len(from))
	for _, d := range from {
		to = append(to, To(d))
	}
	return to
}

// blockProtocol carries headers and blocks, encoded as they are stored. A request's
// scope is the space's id and the name of the table.
var blockProtocol = repair.Protocol{
	ID:         "/copse/blocks/1",
	MaxSize:    1 + MaxBlock,
	BufferSize: MaxChunk,
	Open: func(scope []byte, d repair.Digest, answer, buf []byte) ([]byte, bool) {
		_, t, _ := parseScope(scope)
		return t.open(d, answer, buf)
	},
	Parent: func(scope, data []byte) (repair.Digest, bool) {
		_, t, _ := parseScope(scope)
		header, err := wire.Decode[wire.FeedHeader](data)
		return header.Previous, t == headers && err == nil && header.Seq > 1
	},
}

func scope(id wire.SpaceID, t table) []byte { return append(id[:], t...) }

func parseScope(scope []byte) (id wire.SpaceID, t table, ok bool) {
	t = table(scope[copy(id[:], scope):])
	return id, t, t == blocks || t == headers
}

var errNoLink = errors.New("not a proven member of such a space")

// serve answers a member's request for a header or a block.
func (s *Space) serve(ctx context.Context, from wire.Key, t table, q repair.Query) ([]byte, error) {
	// Whether a block is held is itself not for strangers.
	if err := s.awaitPermit(ctx, from); err != nil {
		return nil, err
	}
	answer, size := s.find(t, q)
	// Reading took time, and may have found something newer than the permit.
	if err := s.awaitPermit(ctx, from); err != nil {
		return nil, err
	}
	if answer == nil {
		return nil, repair.ErrNotHeld
	}
	s.sent.Add(int64(size))
	return answer, nil
}

// awaitPermit is [gate.await] on the link to a member. When two links cross, a request that
// came under one goes on under the other: the asker would take a refusal for "nobody has it".
func (s *Space) awaitPermit(ctx context.Context, from wire.Key) error {
	for range 2 {
		var l *link
		err := s.await(ctx, func() bool {
			if l = s.links[from]; l != nil && l.ctx.Err() != nil {
				l = nil
			}
			// The member drops the old link before this device hears that its own dial has won.
			return l != nil || !s.fellow(from) || !s.roster.contacts[from].dialling
		})
		if err != nil || l == nil {
			return cmp.Or(err, errNoLink)
		}
		if err := l.gate.await(ctx); !errors.Is(err, errNoLink) {
			return err
		}
	}
	return errNoLink
}

// find returns an object's encoding, or nil, and its plain size. It tries the chunk source
// before the store, since most of a transfer comes from there.
func (s *Space) find(t table, q repair.Query) (answer []byte, size int) {
	if source := s.chunks.Load(); t == blocks && source != nil && *source != nil {
		buf := pool.Get(MaxChunk)
		defer pool.Put(buf)
		if data, ok := (*source)(q.Digest, buf); ok && Sum(data) == q.Digest {
			return compress(q.Buffer[:0], data), len(data)
		}
	}
	answer = s.disk.stored(t, q.Digest)
	if data, ok := t.open(q.Digest, answer, q.Buffer); ok {
		return answer, len(data)
	}
	return nil, 0
}
