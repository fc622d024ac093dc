package p2p

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// A connection whose path has gone says nothing, and libp2p would go on choosing it for half a
// minute. So it is probed whenever there is reason to doubt it.

// probeProtocol is one that nobody speaks. The refusal is the sign of life.
const probeProtocol protocol.ID = "/copse/probe"

// Doubt has a host of NewHost's close a connection unless it soon shows a sign of life. If it
// shows none the machine may be on another network, so the others are probed too. Loopback
// cannot lose its path, and is silent only on a machine that is overloaded.
func Doubt(h host.Host, conn network.Conn) {
	if own, ok := h.(*Host); ok && !IP(conn.RemoteMultiaddr()).IsLoopback() {
		own.spawn(func() {
			if own.probe(conn) {
				own.probeAll(own.Network().Conns())
			}
		})
	}
}

func (h *Host) probeAll(conns []network.Conn) {
	var probes sync.WaitGroup
	for _, conn := range conns {
		probes.Go(func() { h.probe(conn) })
	}
	probes.Wait()
}

// probe closes a connection that is dead, and reports whether it did.
func (h *Host) probe(conn network.Conn) (closed bool) {
	if _, already := h.probing.LoadOrStore(conn, true); already {
		return false
	}
	defer h.probing.Delete(conn)
	// On a slow link the answer may wait behind a transfer, and then the transfer is the answer.
	reads := new(atomic.Uint64)
	conn.As(&reads)
	before := reads.Load()

	ctx, cancel := context.WithTimeout(h.life, probeTimeout)
	defer cancel()
	if s, err := conn.NewStream(ctx); err == nil {
		defer s.Reset()
		defer context.AfterFunc(ctx, func() { _ = s.SetDeadline(time.Unix(1, 0)) })()
		_ = multistream.SelectProtoOrFail(probeProtocol, s)
	}
	if ctx.Err() == nil || h.life.Err() != nil || reads.Load() != before {
		return false
	}
	_ = conn.Close()
	return true
}

// settle follows a new connection. The peer had reason to make it, so its older ones are in
// doubt; and once a direct one is known to live, those through a relay are of no more use.
func (h *Host) settle(fresh network.Conn) {
	var older []network.Conn
	for _, conn := range h.Network().ConnsToPeer(fresh.RemotePeer()) {
		switch {
		case conn == fresh:
		case relayed(conn) && !relayed(fresh):
			_ = conn.Close()
		case fresh.Stat().Opened.Sub(conn.Stat().Opened) > probeTimeout:
			older = append(older, conn)
		}
	}
	h.probeAll(older)
	if relayed(fresh) {
		h.upgrade(fresh)
	}
}

// A countingMuxer lets a probe see whether anything at all arrives on a connection.
type countingMuxer struct{ network.Multiplexer }

func (m countingMuxer) NewConn(raw net.Conn, isServer bool, scope network.PeerScope) (network.MuxedConn, error) {
	counted := &countedConn{Conn: raw}
	muxed, err := m.Multiplexer.NewConn(counted, isServer, scope)
	if err != nil {
		return nil, err
	}
	return countedMuxedConn{muxed, &counted.reads}, nil
}

type countedConn struct {
	net.Conn
	reads atomic.Uint64
}

func (c *countedConn) Read(b []byte) (int, error) {
	defer c.reads.Add(1)
	return c.Conn.Read(b)
}

type countedMuxedConn struct {
	network.MuxedConn
	reads *atomic.Uint64
}

func (c countedMuxedConn) As(target any) bool {
	if reads, ok := target.(**atomic.Uint64); ok {
		*reads = c.reads
		return true
	}
	return c.MuxedConn.As(target)
}
