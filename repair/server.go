package repair

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
)

// Query asks a Source for one object.
type Query struct {
	From   peer.ID
	Scope  []byte
	Digest Digest
	// Buffer is scratch space that the answer may be read into.
	Buffer []byte
}

// Source answers with the object that a peer asks for. ErrNotHeld is passed on to
// the peer; any other error refuses it and ends its stream. A Source is called
// concurrently, and may wait a few seconds.
type Source func(ctx context.Context, q Query) ([]byte, error)

// Server answers one Protocol on one host.
type Server struct {
	protocol Protocol
	host     host.Host
	source   Source
	ctx      context.Context
	cancel   context.CancelFunc
	handlers sync.WaitGroup

	mu      sync.Mutex
	streams map[peer.ID]int
	total   int
}

// Serve answers requests on h from source, until Close.
func (p Protocol) Serve(h host.Host, source Source) *Server {
	s := &Server{protocol: p, host: h, source: source, streams: map[peer.ID]int{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	h.SetStreamHandler(p.ID, s.handle)
	return s
}

// Close ends all transfers. The Source is not called once it returns.
func (s *Server) Close() {
	s.host.RemoveStreamHandler(s.protocol.ID)
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.handlers.Wait()
}

func (s *Server) reserve(from peer.ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.total == maxStreams || s.streams[from] == maxStreamsPerPeer {
		return false
	}
	s.streams[from]++
	s.total++
	s.handlers.Add(1)
	return true
}

func (s *Server) release(from peer.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.streams[from]--; s.streams[from] == 0 {
		delete(s.streams, from)
	}
	s.handlers.Done()
}

func (s *Server) handle(stream network.Stream) {
	from := stream.Conn().RemotePeer()
	if s.protocol.Admit != nil && !s.protocol.Admit(from) {
		_ = stream.SetWriteDeadline(deadline(1))
		_, _ = stream.Write([]byte{tagRefused})
		_ = stream.Close()
		return
	}
	if !s.reserve(from) {
		_ = stream.Reset()
		return
	}
	defer s.release(from)
	defer context.AfterFunc(s.ctx, func() { _ = stream.Reset() })()

	out := answers{server: s, stream: stream, pending: pool.Get(coalesce)[:0]}
	defer pool.Put(out.pending)
	wait := patience
	for {
		_ = stream.SetReadDeadline(time.Now().Add(wait))
		frame, err := p2p.ReadFrame(stream, maxRequest)
		if err == nil {
			err = s.answer(from, frame, &out)
		}
		switch {
		case err == nil:
			wait = idleTimeout
		case errors.Is(err, io.EOF), errors.Is(err, ErrRefused):
			_ = stream.Close()
			return
		default:
			_ = stream.Reset()
			return
		}
	}
}

func (s *Server) answer(from peer.ID, frame []byte, out *answers) error {
	r, err := decodeRequest(frame)
	if err != nil {
		return err
	}
	q := Query{From: from, Scope: r.scope, Buffer: pool.Get(s.protocol.BufferSize)}
	defer pool.Put(q.Buffer)
	for _, q.Digest = range r.digests {
		if err := s.answerChain(q, r.ancestors, out); err != nil {
			return err
		}
	}
	return out.flush()
}

func (s *Server) answerChain(q Query, ancestors int, out *answers) error {
	for ; ; ancestors-- {
		data, err := s.source(s.ctx, q)
		if errors.Is(err, ErrNotHeld) {
			return out.write(tagNotHeld, nil)
		} else if err != nil {
			return errors.Join(ErrRefused, out.write(tagRefused, nil), out.flush())
		}
		if err := out.write(tagObject+len(data), data); err != nil || ancestors == 0 {
			return err
		}
		var more bool
		if q.Digest, more = s.protocol.parent(q.Scope, data); !more {
			return nil
		}
	}
}

// answers gathers small answers into one write, and passes large ones through
// without a copy.
type answers struct {
	server  *Server
	stream  network.Stream
	pending []byte
}

func (a *answers) write(tag int, data []byte) error {
	a.pending = binary.AppendUvarint(a.pending, uint64(tag))
	if len(a.pending)+len(data)+binary.MaxVarintLen64 <= coalesce {
		a.pending = append(a.pending, data...)
		return nil
	}
	if err := a.flush(); err != nil {
		return err
	}
	return a.send(data)
}

func (a *answers) flush() error {
	err := a.send(a.pending)
	a.pending = a.pending[:0]
	return err
}

func (a *answers) send(b []byte) error {
	return a.server.protocol.Upload.pace(a.server.ctx, b, func(piece []byte) error {
		// The receiver may be busy with a window of earlier answers.
		_ = a.stream.SetWriteDeadline(deadline(len(piece)).Add(idleTimeout))
		_, err := a.stream.Write(piece)
		return err
	})
}
