// Package p2ptest gives tests real hosts on loopback.
package p2ptest

import (
	"crypto/ed25519"
	"testing"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p"
)

// Host starts a host on a free loopback port and closes it when the test ends.
// A nil key stands for a fresh one.
func Host(t testing.TB, key ed25519.PrivateKey) host.Host {
	t.Helper()
	if key == nil {
		_, key, _ = ed25519.GenerateKey(nil)
	}
	h, err := p2p.NewHost(key, p2p.Config{Listen: p2p.Loopback()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// Connect dials to from from.
func Connect(t testing.TB, from, to host.Host) {
	t.Helper()
	if err := p2p.Connect(t.Context(), from, *host.InfoFromHost(to)); err != nil {
		t.Fatal(err)
	}
}
