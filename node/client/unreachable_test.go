package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestAFailedDialIsWordedForAPerson(t *testing.T) {
	t.Parallel()
	own, other := p2ptest.Host(t, wire.GenerateSigner().PrivateKey()), p2ptest.Host(t, wire.GenerateSigner().PrivateKey())
	dial := func(addrs ...ma.Multiaddr) error {
		return unreachable(addrs, p2p.Connect(t.Context(), own, peer.AddrInfo{ID: p2p.PeerID(wire.GenerateSigner().Key()), Addrs: addrs}))
	}
	named := []ma.Multiaddr{ma.StringCast("/dns/a\x1b.example.org/tcp/4100"), ma.StringCast("/ip6/::1/udp/4100/quic-v1")}
	for want, err := range map[string]error{
		"(another device answers there)":                   dial(other.Addrs()...),
		"the committee's host (no address can be dialled":  dial(),
		"a .example.org:4100 or [::1]:4100 (no answer)":    unreachable(named, fmt.Errorf("dial: %w", context.DeadlineExceeded)),
		"a .example.org:4100 or [::1]:4100 (one and more)": unreachable(named, errors.New("one\nand more")),
	} {
		if !errors.Is(err, errUnreachable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
