// Package p2p builds the libp2p hosts that devices and replicas run, and frames
// the messages on their streams.
//
// A host listens only where it is told to, dials only whom it is told to, and
// has the same resource limits on every machine. Its peer id is its Ed25519
// key, so a connection proves who is at its other end. It holds strangers to
// small limits, finds out within seconds that a connection has lost its path,
// and replaces a relayed one with a direct one where it can.
//
// The functions that take a host work on any, such as an application's own.
package p2p

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Config says where a host can be reached.
type Config struct {
	// Listen holds the addresses to bind. A host with none can only dial.
	Listen []ma.Multiaddr
	// Announce holds addresses that lead to this host from elsewhere, such as
	// a forwarded port. They come first in what the host tells its peers.
	Announce []ma.Multiaddr
	// PortMap asks the local router to forward the listening ports.
	PortMap bool
	// Gater, if there is one, may refuse any connection.
	Gater connmgr.ConnectionGater
}

// Loopback returns a TCP listener on a free port that only this machine can reach.
func Loopback() []ma.Multiaddr {
	return []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0")}
}

// DefaultListen returns TCP and QUIC listeners on every IPv4 and IPv6
// interface. With port 0 each takes a free port.
func DefaultListen(port uint16) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, format := range []string{
		"/ip4/0.0.0.0/tcp/%d", "/ip4/0.0.0.0/udp/%d/quic-v1",
		"/ip6/::/tcp/%d", "/ip6/::/udp/%d/quic-v1",
	} {
		addrs = append(addrs, ma.StringCast(fmt.Sprintf(format, port)))
	}
	return addrs
}

// A Host is a libp2p host that also looks after its connections.
type Host struct {
	*basichost.BasicHost
	parts       []io.Closer // closed from last to first
	sockets     *quicreuse.ConnManager
	guard       *guard
	puncher     *puncher // nil on loopback
	whereabouts atomic.Pointer[whereabouts]
	mapped      atomic.Pointer[[]ma.Multiaddr] // by NAT-PMP
	announced   []ma.Multiaddr
	routed      atomic.Pointer[[]ma.Multiaddr] // bare IP addresses
	probing     sync.Map                       // of connections

	life    context.Context
	end     context.CancelFunc
	ending  sync.RWMutex // orders spawn and Close
	workers sync.WaitGroup
}

// NewHost starts a host with the given identity. It fails if any address of
// cfg.Listen cannot be bound, except for the IPv6 wildcard on a machine
// without IPv6.
func NewHost(key ed25519.PrivateKey, cfg Config) (host.Host, error) {
	identity, err := crypto.UnmarshalEd25519PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	h := &Host{announced: cfg.Announce}
	h.life, h.end = context.WithCancel(context.Background())
	if err := h.assemble(identity, cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("start libp2p: %w", err), h.Close())
	}
	if err := h.start(cfg.Listen); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	if cfg.PortMap {
		h.spawn(h.mapPorts)
	}
	return h, nil
}

func (h *Host) start(addrs []ma.Multiaddr) error {
	if len(addrs) == 0 || slices.ContainsFunc(addrs, func(a ma.Multiaddr) bool { return !manet.IsIPLoopback(a) }) {
		moved, err := h.EventBus().Emitter(new(Moved))
		if err != nil {
			return err
		}
		if h.puncher, err = newPuncher(h); err != nil {
			return fmt.Errorf("start hole punching: %w", err)
		}
		h.findRouted()
		h.spawn(func() { h.watch(moved) })
	}
	h.Network().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		h.spawn(func() { h.settle(conn) })
	}})
	for _, addr := range addrs {
		if err := listen(h, addr); err != nil {
			return err
		}
	}
	return nil
}

// spawn runs f as a worker that Close waits for, unless the host has closed.
func (h *Host) spawn(f func()) (started bool) {
	h.ending.RLock()
	defer h.ending.RUnlock()
	if started = h.life.Err() == nil; started {
		h.workers.Go(f)
	}
	return started
}

// Close closes the connections and the listeners.
func (h *Host) Close() error {
	h.ending.Lock()
	h.end()
	parts := h.parts
	h.parts = nil
	h.ending.Unlock()
	var err error
	for _, part := range slices.Backward(parts) {
		err = errors.Join(err, part.Close())
	}
	// Without connections, whatever DCUtR is waiting for fails at once.
	if h.puncher != nil {
		err = errors.Join(err, h.puncher.dcutr.Close())
	}
	h.workers.Wait()
	return err
}

// listen binds one address. The swarm's own Listen is content when any one of
// its addresses works, and flattens the causes into text.
func listen(h host.Host, addr ma.Multiaddr) error {
	err := h.Network().(*swarm.Swarm).AddListenAddr(addr)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("cannot listen on %s: %w; stop the program that has the port, or listen on another", addr, syscall.EADDRINUSE)
	case strings.HasPrefix(addr.String(), "/ip6/::/"):
		return nil
	default:
		return fmt.Errorf("cannot listen on %s: %w; give a TCP or QUIC address of this machine, such as /ip4/0.0.0.0/tcp/0", addr, err)
	}
}

// PeerID returns the peer id of an Ed25519 public key.
func PeerID(key [32]byte) peer.ID {
	// Both calls fail only for a key of another length.
	public, _ := crypto.UnmarshalEd25519PublicKey(key[:])
	id, _ := peer.IDFromPublicKey(public)
	return id
}

// KeyOf returns the Ed25519 public key that a peer id holds, if it holds one.
func KeyOf(id peer.ID) ([32]byte, bool) {
	public, err := id.ExtractPublicKey()
	if err != nil || public.Type() != crypto.Ed25519 {
		return [32]byte{}, false
	}
	raw, err := public.Raw()
	if err != nil {
		return [32]byte{}, false
	}
	return [32]byte(raw), true
}
