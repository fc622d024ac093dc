package replica

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuitpb "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
)

// An ingress is also a circuit relay, between two members of one space and for nobody else. It
// carries their own encrypted connection, and limits neither its bytes nor its time: it may be
// the only way between them.

// startRelay follows the first Add, so that a device that serves no network offers nothing.
func (in *Ingress) startRelay() {
	if slices.Contains(in.host.Mux().Protocols(), circuit.ProtoIDv2Hop) {
		return // The host is an application's, and has a relay of its own.
	}
	r, err := relay.New(in.host, relay.WithACL(membersOnly{in}), relay.WithMetricsTracer(&in.relayed), relay.WithResources(relay.Resources{
		MaxCircuits: maxCircuits, BufferSize: circuitBuffer,
		// A reservation ends with its connection, and the host bounds those.
		ReservationTTL: reservationLifetime, MaxReservations: math.MaxInt, MaxReservationsPerIP: math.MaxInt, MaxReservationsPerASN: math.MaxInt,
	}))
	if err != nil {
		return // Only a host that has closed refuses it.
	}
	in.work.Go(func() {
		defer r.Close()
		for wait(in.ctx, reviewEvery) {
			in.reviewCircuits()
		}
		in.cutCircuits(func(peer.ID) bool { return true })
	})
}

type pair struct{ from, to peer.ID }

// reviewCircuits parts the pairs that share a space no more. libp2p does not say which circuit is
// whose, so one of the two loses all of its own, and dials again those that it may.
func (in *Ingress) reviewCircuits() {
	cut := map[peer.ID]bool{}
	absent := func(id peer.ID) bool { return in.host.Network().Connectedness(id) == network.NotConnected }
	for key := range in.paired.Range {
		p := key.(pair)
		// AllowConnect may store it again at any moment, so it is out before it is judged.
		if in.paired.Delete(p); absent(p.from) || absent(p.to) {
			continue
		}
		switch {
		case in.fellows(p.from, p.to):
			in.paired.Store(p, nil)
		case in.fellows(p.to, p.to):
			cut[p.from] = true
		default:
			cut[p.to] = true
		}
	}
	if len(cut) > 0 {
		in.cutCircuits(func(id peer.ID) bool { return cut[id] })
	}
}

// cutCircuits ends the circuits of some peers.
func (in *Ingress) cutCircuits(of func(peer.ID) bool) {
	for _, conn := range in.host.Network().Conns() {
		for _, s := range conn.GetStreams() {
			inbound := s.Stat().Direction == network.DirInbound
			if (inbound && s.Protocol() == circuit.ProtoIDv2Hop || !inbound && s.Protocol() == circuit.ProtoIDv2Stop) && of(conn.RemotePeer()) {
				_ = s.Reset()
			}
		}
	}
}

// fellows reports whether two peers share a space in any network that is served here.
func (in *Ingress) fellows(a, b peer.ID) bool {
	first, ok := p2p.KeyOf(a)
	second, ok2 := p2p.KeyOf(b)
	return ok && ok2 && in.anyNetwork(func(n *served) bool { return n.fellows(first, second) })
}

type membersOnly struct{ *Ingress }

func (m membersOnly) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return m.fellows(id, id) }

func (m membersOnly) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	allowed := m.fellows(from, to)
	if allowed {
		m.paired.Store(pair{from, to}, nil)
	}
	return allowed
}

// Relayed is what an ingress carries between members.
type Relayed struct {
	Circuits int64  // now
	Bytes    uint64 // since the start, both ways
}

// Relayed does no I/O.
func (in *Ingress) Relayed() Relayed {
	return Relayed{in.relayed.circuits.Load(), in.relayed.bytes.Load()}
}

// Relayed is that of the operator's ingress.
func (o *Operator) Relayed() Relayed { return o.ingress.Relayed() }

// A relayMeter is a relay.MetricsTracer.
type relayMeter struct {
	circuits atomic.Int64
	bytes    atomic.Uint64
}

func (m *relayMeter) ConnectionOpened()              { m.circuits.Add(1) }
func (m *relayMeter) ConnectionClosed(time.Duration) { m.circuits.Add(-1) }
func (m *relayMeter) BytesTransferred(n int)         { m.bytes.Add(uint64(n)) }

func (*relayMeter) RelayStatus(bool)                           {}
func (*relayMeter) ConnectionRequestHandled(circuitpb.Status)  {}
func (*relayMeter) ReservationAllowed(bool)                    {}
func (*relayMeter) ReservationClosed(int)                      {}
func (*relayMeter) ReservationRequestHandled(circuitpb.Status) {}
