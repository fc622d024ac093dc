package p2p_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
)

var (
	key          = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	loopbackQUIC = ma.StringCast("/ip4/127.0.0.1/udp/0/quic-v1")
)

func start(t *testing.T, listen ...ma.Multiaddr) host.Host {
	t.Helper()
	h, err := p2p.NewHost(key, p2p.Config{Listen: listen})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func TestPeerIDIsTheKey(t *testing.T) {
	public := [32]byte(key.Public().(ed25519.PublicKey))
	id := start(t).ID()
	if got, ok := p2p.KeyOf(id); !ok || got != public || p2p.PeerID(public) != id {
		t.Fatalf("host %s has key %x, want %x", id, got, public)
	}
	if _, ok := p2p.KeyOf("no peer id"); ok {
		t.Fatal("found a key in a malformed id")
	}
}

func TestOnePortInUseIsAnError(t *testing.T) {
	for _, taken := range start(t, p2p.Loopback()[0], loopbackQUIC).Addrs() {
		_, err := p2p.NewHost(key, p2p.Config{Listen: append(p2p.Loopback(), taken)})
		if err == nil || !strings.Contains(err.Error(), taken.String()) {
			t.Errorf("listening on %s twice: %v", taken, err)
		}
	}
}

func TestTCPIsPreferredAndQUICWorks(t *testing.T) {
	for transport, listen := range map[string][]ma.Multiaddr{
		"tcp":     {loopbackQUIC, p2p.Loopback()[0]},
		"quic-v1": {loopbackQUIC},
	} {
		server, dialler := start(t, listen...), p2ptest.Host(t, nil)
		p2ptest.Connect(t, dialler, server)
		if got := dialler.Network().ConnsToPeer(server.ID())[0].ConnState().Transport; got != transport {
			t.Errorf("reached %v over %s, want %s", listen, got, transport)
		}
	}
}

func TestConnectRedialsAtOnce(t *testing.T) {
	server, dialler := start(t, p2p.Loopback()...), p2ptest.Host(t, nil)
	info := *host.InfoFromHost(server)
	_ = server.Close()
	if p2p.Connect(t.Context(), dialler, info) == nil {
		t.Fatal("connected to a closed host")
	}
	p2ptest.Connect(t, dialler, start(t, info.Addrs...))
}

// The peer may already be using the connection that a dial is making.
func TestADialOutlivesThePeersOwn(t *testing.T) {
	near, far := p2ptest.Host(t, nil), p2ptest.Host(t, nil)
	slow, err := manet.Listen(p2p.Loopback()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer slow.Close()
	connected := make(chan error)
	go func() {
		connected <- p2p.Connect(t.Context(), near, peer.AddrInfo{ID: far.ID(), Addrs: []ma.Multiaddr{slow.Multiaddr()}})
	}()
	held, err := slow.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	p2ptest.Connect(t, far, near)
	if err := <-connected; err != nil {
		t.Fatal(err)
	}

	second := make(chan struct{})
	near.Network().Notify(&network.NotifyBundle{ConnectedF: func(_ network.Network, conn network.Conn) {
		if conn.Stat().Direction == network.DirOutbound {
			close(second)
		}
	}})
	onward, err := manet.Dial(far.Addrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer onward.Close()
	hungUp := make(chan struct{})
	go func() { _, _ = io.Copy(onward, held); close(hungUp) }()
	go func() { _, _ = io.Copy(held, onward) }()
	select {
	case <-second:
	case <-hungUp:
		t.Fatal("the dial was given up")
	}
}

func TestFrames(t *testing.T) {
	var stream bytes.Buffer
	if err := p2p.WriteFrame(&stream, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	frame := stream.Bytes()
	for name, c := range map[string]struct {
		input []byte
		limit int
		want  error
	}{
		"at the limit":     {frame, 5, nil},
		"past the limit":   {frame, 4, p2p.ErrFrameTooLarge},
		"between frames":   {nil, 5, io.EOF},
		"after the length": {frame[:4], 5, io.ErrUnexpectedEOF},
	} {
		got, err := p2p.ReadFrame(bytes.NewReader(c.input), c.limit)
		if !errors.Is(err, c.want) || err == nil && string(got) != "hello" {
			t.Errorf("%s: read %q, %v; want %v", name, got, err, c.want)
		}
	}
}
