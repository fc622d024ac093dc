package p2p

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
)

// Connect dials a peer now, even if the last attempt has just failed: the
// caller keeps its own schedule, and the swarm's would add at least five
// seconds to every reconnection. Any connection ends the wait, whoever makes it.
func Connect(ctx context.Context, h host.Host, to peer.AddrInfo) error {
	connected := func() bool { return h.Network().Connectedness(to.ID) == network.Connected }
	if connected() {
		return nil
	}
	if s, ok := h.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(to.ID)
	}
	arrived := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	arrivals := &network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if conn.RemotePeer() == to.ID {
			arrive()
		}
	}}
	h.Network().Notify(arrivals)
	defer h.Network().StopNotify(arrivals)

	// The dial outlives an arrival, since the peer may have taken this one's connection for its
	// own and be using it.
	dialled, abandon := startDial(ctx, h, to)
	var err error
	select {
	case err = <-dialled:
	case <-arrived:
		time.AfterFunc(crossingDial, abandon)
		return nil
	case <-ctx.Done():
		abandon()
		err = ctx.Err()
	}
	if connected() {
		return nil
	}
	return err
}

// startDial takes only the values of ctx. A host of NewHost's ends the dial when it closes, and waits for it.
func startDial(ctx context.Context, h host.Host, to peer.AddrInfo) (_ <-chan error, abandon func()) {
	ctx, abandon = context.WithCancel(context.WithoutCancel(ctx))
	dialled := make(chan error, 1)
	dial := func() {
		defer abandon()
		dialled <- h.Connect(ctx, to)
	}
	if own, ok := h.(*Host); !ok {
		go dial()
	} else if !own.spawn(func() { defer context.AfterFunc(own.life, abandon)(); dial() }) {
		abandon()
		dialled <- swarm.ErrSwarmClosed
	}
	return dialled, abandon
}

// rankRoutes gives TCP a head start, since it carries several times as much as
// QUIC for the same processor time, and leaves relays for last. It leaves out those
// that are not connected: libp2p tries one relay at a time, and would wait to dial it.
func (h *Host) rankRoutes(addrs []ma.Multiaddr) (ranked []network.AddrDelay) {
	for _, addr := range addrs {
		switch _, relay := splitCircuit(addr); {
		case IsCircuit(addr):
			if h.Network().Connectedness(relay) == network.Connected {
				ranked = append(ranked, network.AddrDelay{Addr: addr, Delay: relayDelay})
			}
		case isQUIC(addr):
			ranked = append(ranked, network.AddrDelay{Addr: addr, Delay: quicDelay})
		default:
			ranked = append(ranked, network.AddrDelay{Addr: addr})
		}
	}
	return ranked
}

// splitCircuit returns the first hop of an address, and the relay there if it is a circuit.
func splitCircuit(addr ma.Multiaddr) (first ma.Multiaddr, relay peer.ID) {
	first, rest := ma.SplitFunc(addr, func(c ma.Component) bool { return c.Code() == ma.P_CIRCUIT })
	if len(rest) == 0 {
		return first, ""
	}
	return peer.SplitAddr(first)
}

func has(addr ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == code })
}

func isQUIC(addr ma.Multiaddr) bool { return has(addr, ma.P_QUIC_V1) }

// IsCircuit reports whether an address leads through a relay.
func IsCircuit(addr ma.Multiaddr) bool { return has(addr, ma.P_CIRCUIT) }

// Circuit returns the address at which a relay that the host is connected to reaches its clients.
func Circuit(relay peer.ID) ma.Multiaddr {
	return ma.StringCast("/p2p/" + relay.String() + "/p2p-circuit")
}

// Reserve asks a relay that the host is connected to for circuits to this host.
func Reserve(ctx context.Context, h host.Host, relay peer.ID) error {
	ctx, cancel := context.WithCancel(network.WithNoDial(ctx, "reserve"))
	defer cancel()
	_, err := circuit.Reserve(ctx, impatient{h}, peer.AddrInfo{ID: relay})
	return err
}

// An impatient host's streams end with their context. Reserve would wait a minute for a silent relay.
type impatient struct{ host.Host }

func (h impatient) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	s, err := h.Host.NewStream(ctx, to, protocols...)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = s.Reset() })
	}
	return s, err
}

func relayed(conn network.Conn) bool { return IsCircuit(conn.RemoteMultiaddr()) }

// Dialled puts before addrs the address at which this host reached a peer, if it made the
// connection and not through a relay.
func Dialled(conn network.Conn, addrs []ma.Multiaddr) []ma.Multiaddr {
	if conn.Stat().Direction != network.DirOutbound || relayed(conn) {
		return addrs
	}
	worked := conn.RemoteMultiaddr()
	return append([]ma.Multiaddr{worked}, slices.DeleteFunc(addrs, worked.Equal)...)
}

// A Route is how a connection reaches its peer.
type Route struct {
	// Relay is whom it goes through, if anyone. The other fields then describe the way there.
	Relay     peer.ID
	Transport string // "tcp" or "quic"
	Address   ma.Multiaddr
}

// RouteOf describes a connection.
func RouteOf(conn network.Conn) Route {
	r := Route{Transport: "tcp"}
	if r.Address, r.Relay = splitCircuit(conn.RemoteMultiaddr()); isQUIC(r.Address) {
		r.Transport = "quic"
	}
	return r
}
