package repair

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
)

// Receiver takes one verified object. It must not keep data, whose memory is
// used again. Its error ends the transfer and is returned to the caller.
type Receiver func(d Digest, data []byte) error

// Chain asks one peer for head and up to ancestors objects before it, and hands
// them to got, newest first, after one round trip. It returns ErrNotHeld if the
// peer's part of the chain ends sooner.
func (p Protocol) Chain(ctx context.Context, h host.Host, from peer.ID, scope []byte, head Digest, ancestors int, got Receiver) error {
	c, err := p.dial(ctx, h, from, scope)
	if err != nil {
		return err
	}
	defer c.close()
	ancestors = min(max(ancestors, 0), MaxAncestors)
	if err := c.ask([]Digest{head}, ancestors); err != nil {
		return err
	}
	for more := true; more && ancestors >= 0; ancestors-- {
		data, err := c.receive(head)
		if err != nil {
			return err
		}
		d := head
		head, more = p.parent(scope, data)
		if err := got(d, data); err != nil {
			return err
		}
	}
	return nil
}

// call is the asking side of one stream.
type call struct {
	ctx      context.Context
	protocol *Protocol
	scope    []byte
	stream   network.Stream
	in       *bufio.Reader
	answer   []byte // the last
	scratch  []byte // for Open
	detach   func() bool
	received int // bytes of answers, for this caller
}

func (p *Protocol) dial(ctx context.Context, h host.Host, to peer.ID, scope []byte) (*call, error) {
	if len(scope) > MaxScope {
		return nil, fmt.Errorf("scope of %d bytes, and the limit is %d", len(scope), MaxScope)
	}
	opening, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stream, err := h.NewStream(opening, to, p.ID)
	if err != nil {
		return nil, err
	}
	c := &call{protocol: p, stream: stream, in: bufio.NewReaderSize(stream, binary.MaxVarintLen64)}
	return c.attach(ctx, scope), nil
}

// attach gives the call to a caller, whose context ends it.
func (c *call) attach(ctx context.Context, scope []byte) *call {
	c.ctx, c.scope, c.received = ctx, scope, 0
	c.detach = context.AfterFunc(ctx, func() { _ = c.stream.Reset() })
	return c
}

func (c *call) release() {
	pool.Put(c.answer)
	pool.Put(c.scratch)
	c.answer, c.scratch = nil, nil
}

func (c *call) close() {
	c.detach()
	_ = c.stream.Reset() // unlike Close, this stops answers that are still on their way
	c.release()
}

func (c *call) ask(digests []Digest, ancestors int) error {
	_ = c.stream.SetWriteDeadline(deadline(maxRequest))
	return p2p.WriteFrame(c.stream, request{c.scope, ancestors, digests}.encode())
}

// receive reads the next answer, which must be the object d or ErrNotHeld. The
// bytes are good until the next call.
func (c *call) receive(d Digest) ([]byte, error) {
	c.release() // a stream mostly waits, and needs no memory for that
	_ = c.stream.SetReadDeadline(deadline(coalesce))
	tag, err := binary.ReadUvarint(c.in)
	switch {
	case err != nil:
		return nil, err
	case tag == tagNotHeld:
		return nil, ErrNotHeld
	case tag == tagRefused:
		return nil, ErrRefused
	case tag-tagObject > uint64(c.protocol.MaxSize):
		return nil, errBadAnswer
	}
	c.answer = pool.Get(int(tag - tagObject))
	c.received += len(c.answer)
	if err := c.protocol.Download.pace(c.ctx, c.answer, c.read); err != nil {
		return nil, err
	}
	c.scratch = pool.Get(c.protocol.BufferSize)
	data, ok := c.protocol.Open(c.scope, d, c.answer, c.scratch)
	if !ok {
		return nil, errBadAnswer
	}
	return data, nil
}

// read gives each piece its own time, since the peer may share a slow link among many streams.
func (c *call) read(b []byte) error {
	for piece := range slices.Chunk(b, throttlePiece) {
		_ = c.stream.SetReadDeadline(deadline(len(piece)))
		if _, err := io.ReadFull(c.in, piece); err != nil {
			return err
		}
	}
	return nil
}
