package p2p

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"math"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/observedaddrs"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	quictransport "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/quic-go/quic-go"
)

// assemble puts libp2p's parts together, and notes each in h.parts for Close. libp2p.New would
// do it too, and link in WebRTC, WebTransport and an injection framework: a sixth of the program.
func (h *Host) assemble(key crypto.PrivKey, cfg Config) error {
	security, err := newTLS(key)
	if err != nil {
		return err
	}
	// The guard bounds the connections. This only records whom it must know.
	conns, err := connmgr.NewConnManager(math.MaxInt, math.MaxInt)
	if err != nil {
		return err
	}
	h.parts = append(h.parts, conns)
	if h.guard, err = newGuard(conns); err != nil {
		return err
	}
	h.parts = append(h.parts, h.guard)
	book, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	h.parts = append(h.parts, book)
	if err := errors.Join(book.AddPrivKey(security.self, key), book.AddPubKey(security.self, key.GetPublic())); err != nil {
		return err
	}
	if h.sockets, err = h.quicSockets(key); err != nil {
		return err
	}
	h.parts = append(h.parts, h.sockets)

	bus := eventbus.NewBus()
	net, err := swarm.NewSwarm(security.self, book, bus,
		swarm.WithResourceManager(h.guard), swarm.WithDialRanker(h.rankRoutes), swarm.WithConnectionGater(cfg.Gater),
		// The detectors take a few members that are switched off for a network that drops UDP or IPv6.
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return err
	}
	h.parts = append(h.parts, net)
	observed, err := observedaddrs.NewManager(bus, net)
	if err != nil {
		return err
	}
	observed.Start(net)
	h.parts = append(h.parts, observed)

	options := &basichost.HostOpts{
		EventBus: bus, ConnManager: conns, ObservedAddrsManager: observed, UserAgent: "copse",
		AddrsFactory: h.addresses,
	}
	if cfg.PortMap {
		options.NATManager = basichost.NewNATManager
	}
	if h.BasicHost, err = basichost.NewHost(net, options); err != nil {
		return err
	}
	h.Start()
	h.parts = []io.Closer{h.sockets, observed, h.BasicHost} // which closes the rest
	return h.addTransports(net, key, security, cfg)
}

// addTransports adds TCP and relayed circuits, both under TLS and yamux, and QUIC.
func (h *Host) addTransports(net *swarm.Swarm, key crypto.PrivKey, security sec.SecureTransport, cfg Config) error {
	muxer := *yamux.DefaultTransport
	muxer.MaxStreamWindowSize = maxStreamWindow
	muxer.KeepAliveInterval = keepAlive
	layers, err := upgrader.New([]sec.SecureTransport{security}, []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: countingMuxer{&muxer}}}, nil, h.guard, cfg.Gater)
	if err != nil {
		return err
	}
	// With SO_REUSEPORT a second daemon would share a port in silence.
	overTCP, err := tcp.NewTCPTransport(layers, h.guard, nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	overQUIC, err := quictransport.NewTransport(key, h.sockets, nil, cfg.Gater, h.guard, quictransport.WithTLSIdentityOption(timeless()))
	if err != nil {
		return err
	}
	return errors.Join(net.AddTransport(overTCP), net.AddTransport(overQUIC), circuit.AddTransport(h.BasicHost, layers))
}

// quicSockets has the guard count a QUIC connection from its first packet. Its two keys
// outlast a restart, after which the host can tell a peer at once that their connection is gone.
func (h *Host) quicSockets(key crypto.PrivKey) (*quicreuse.ConnManager, error) {
	secret, err := key.Raw()
	if err != nil {
		return nil, err
	}
	keys, err := hkdf.Key(sha256.New, secret, nil, "copse quic", 64)
	if err != nil {
		return nil, err
	}
	admit := func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
		from, _ := quicreuse.ToQuicMultiaddr(client.RemoteAddr, quic.Version1) // It fails for no UDP address.
		scope, err := h.guard.OpenConnection(network.DirInbound, false, from)
		if err != nil {
			return ctx, err
		}
		context.AfterFunc(ctx, scope.Done)
		return network.WithConnManagementScope(ctx, scope), nil
	}
	return quicreuse.NewConnManager(quic.StatelessResetKey(keys[:32]), quic.TokenGeneratorKey(keys[32:]),
		quicreuse.ConnContext(admit), quicreuse.VerifySourceAddress(h.guard.VerifySourceAddress))
}
