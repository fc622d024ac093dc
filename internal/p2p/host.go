// Package p2p builds the libp2p hosts that devices and replicas run, and frames
// the messages on their streams.
//
// A host listens only where it is told to, dials only whom it is told to, and
// has the same resource limits on every machine. Its peer id is its Ed25519
// key, so a connection proves who is at its other end.
package p2p

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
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

// NewHost starts a host with the given identity. It fails if any address of
// cfg.Listen cannot be bound, except for the IPv6 wildcard on a machine
// without IPv6.
func NewHost(key ed25519.PrivateKey, cfg Config) (host.Host, error) {
	identity, err := crypto.UnmarshalEd25519PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	conns, err := connmgr.NewConnManager(connsLow, connsHigh)
	if err != nil {
		return nil, err
	}
	resources, err := newResourceManager()
	if err != nil {
		return nil, errors.Join(err, conns.Close())
	}
	muxer := *yamux.DefaultTransport
	muxer.MaxStreamWindowSize = maxStreamWindow
	muxer.KeepAliveInterval = keepAlive

	options := []libp2p.Option{
		libp2p.Identity(identity),
		libp2p.UserAgent("copse"),
		libp2p.NoListenAddrs,
		// With SO_REUSEPORT a second daemon would share a port in silence.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(quic.NewTransport, quic.WithTLSIdentityOption(timeless())),
		libp2p.QUICReuse(quicreuse.NewConnManager),
		libp2p.Security(tls.ID, newTLS),
		libp2p.Muxer(yamux.ID, &muxer),
		libp2p.SwarmOpts(swarm.WithDialRanker(preferTCP)),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(conns),
		// The detectors take a few members that are switched off for a
		// network that drops UDP or IPv6.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		libp2p.Ping(false),
		libp2p.DisableMetrics(),
		libp2p.AddrsFactory(func(own []ma.Multiaddr) []ma.Multiaddr {
			return slices.Concat(cfg.Announce, own)
		}),
	}
	if cfg.PortMap {
		options = append(options, libp2p.NATPortMap())
	}
	h, err := libp2p.New(options...)
	if err != nil {
		return nil, fmt.Errorf("start libp2p: %w", err)
	}
	for _, addr := range cfg.Listen {
		if err := listen(h, addr); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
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

// preferTCP gives TCP a head start, since it carries several times as much as
// QUIC for the same processor time.
func preferTCP(addrs []ma.Multiaddr) []network.AddrDelay {
	isTCP := func(a ma.Multiaddr) bool {
		_, err := a.ValueForProtocol(ma.P_TCP)
		return err == nil
	}
	ranked := swarm.NoDelayDialRanker(addrs)
	if slices.ContainsFunc(addrs, isTCP) {
		for i := range ranked {
			if !isTCP(ranked[i].Addr) {
				ranked[i].Delay += tcpHeadStart
			}
		}
	}
	return ranked
}

// Connect dials a peer now, even if the last attempt has just failed: the
// caller keeps its own schedule, and the swarm's would add at least five
// seconds to every reconnection.
func Connect(ctx context.Context, h host.Host, to peer.AddrInfo) error {
	if s, ok := h.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(to.ID)
	}
	return h.Connect(ctx, to)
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
