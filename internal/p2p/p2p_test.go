package p2p_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"
	ma "github.com/multiformats/go-multiaddr"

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
