package p2p_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/rig"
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
		began := time.Now()
		p2ptest.Connect(t, dialler, server)
		// Once TCP's head start is over, either may win.
		early := time.Since(began) < 500*time.Millisecond
		if got := dialler.Network().ConnsToPeer(server.ID())[0].ConnState().Transport; got != transport && early {
			t.Errorf("reached %v over %s, want %s", listen, got, transport)
		}
	}
}

func TestConnectRedialsAtOnce(t *testing.T) {
	server, dialler := start(t, ma.StringCast(rig.LoopbackOf(t.TempDir()))), p2ptest.Host(t, nil)
	info := *host.InfoFromHost(server)
	_ = server.Close()
	if p2p.Connect(t.Context(), dialler, info) == nil {
		t.Fatal("connected to a closed host")
	}
	p2ptest.Connect(t, dialler, start(t, info.Addrs...))
}

// holdDial has a host dial a peer at a listener that says nothing, and returns that one's end.
func holdDial(t *testing.T, from host.Host, to peer.ID) (held manet.Conn, _ <-chan error) {
	slow, err := manet.Listen(ma.StringCast(rig.LoopbackOf(t.TempDir())))
	if err != nil {
		t.Fatal(err)
	}
	defer slow.Close()
	connected := make(chan error, 1)
	go func() {
		connected <- p2p.Connect(t.Context(), from, peer.AddrInfo{ID: to, Addrs: []ma.Multiaddr{slow.Multiaddr()}})
	}()
	if held, err = slow.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Close() })
	return held, connected
}

func TestCloseEndsADial(t *testing.T) {
	h, nobody := p2ptest.Host(t, nil), p2p.PeerID([32]byte{1})
	_, connected := holdDial(t, h, nobody)
	_ = h.Close()
	if err := <-connected; !errors.Is(err, context.Canceled) {
		t.Errorf("the dial ended with %v", err)
	}
	if err := p2p.Connect(t.Context(), h, peer.AddrInfo{ID: nobody}); !errors.Is(err, swarm.ErrSwarmClosed) {
		t.Errorf("a closed host's dial ended with %v", err)
	}
}

// The peer may already be using the connection that a dial is making.
func TestADialOutlivesThePeersOwn(t *testing.T) {
	near, far, began := p2ptest.Host(t, nil), p2ptest.Host(t, nil), time.Now()
	held, connected := holdDial(t, near, far.ID())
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
		if time.Since(began) < 4*time.Second {
			t.Fatal("the dial was given up before its time")
		}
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
