package p2p

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	manet "github.com/multiformats/go-multiaddr/net"
)

// DCUtR dials only a peer that claims a public address, so here loopback counts as one.
func init() { manet.Private4 = nil }

func TestHolePunchingDialsNoAddressOfAStrangers(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	h, err := NewHost(key, Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	member, stranger := newGuarded(t), newGuarded(t)
	LimitStrangers(h, func(id peer.ID) bool { return id == member.ID() })
	for _, other := range []*guarded{member, stranger} {
		h.Peerstore().AddAddrs(other.ID(), other.Addrs(), peerstore.PermanentAddrTTL)
		var dialled bool
		for late := true; late && !dialled; { // An attempt that runs out of time shows nothing.
			began := time.Now()
			err = h.(*Host).puncher.dcutr.DirectConnect(other.ID())
			dialled, late = h.Network().Connectedness(other.ID()) == network.Connected, time.Since(began) >= punchTimeout
		}
		if dialled != (other == member) {
			t.Errorf("a member: %v; dialled: %v; %v", other == member, dialled, err)
		}
	}
}
