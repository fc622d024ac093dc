package p2p

import (
	"crypto/ed25519"
	"fmt"
	"sync"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// guarded is a host's guard, asked as libp2p would ask it. No packet is sent.
type guarded struct {
	*Host
	t       *testing.T
	members sync.Map
}

func newGuarded(t *testing.T) *guarded {
	_, key, _ := ed25519.GenerateKey(nil)
	h, err := NewHost(key, Config{Listen: Loopback()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	g := &guarded{Host: h.(*Host), t: t}
	LimitStrangers(h, func(id peer.ID) bool { _, ok := g.members.Load(id); return ok })
	return g
}

func (g *guarded) knock(address int) (network.ConnManagementScope, error) {
	return g.guard.OpenConnection(network.DirInbound, true, ma.StringCast(fmt.Sprintf("/ip4/192.0.2.%d/tcp/1", address)))
}

func (g *guarded) connect(address int, id peer.ID) network.ConnManagementScope {
	g.t.Helper()
	conn, err := g.knock(address)
	if err == nil {
		err = conn.SetPeer(id)
	}
	if err != nil {
		g.t.Fatalf("%q from address %d: %v", string(id), address, err)
	}
	return conn
}

// streams opens as many as a peer may.
func (g *guarded) streams(id peer.ID) (n int) {
	for ; ; n++ {
		if _, err := g.guard.OpenStream(id, network.DirInbound); err != nil {
			return n
		}
	}
}

func TestAStrangerHasAMembersLimitsOnceItIsKnown(t *testing.T) {
	g := newGuarded(t)
	conn := g.connect(1, "joiner")
	reserve := func() error { return conn.ReserveMemory(maxMemoryPerStranger+1, network.ReservationPriorityAlways) }
	if n, err := g.streams("joiner"), reserve(); n != maxStreamsPerStranger || err == nil {
		t.Errorf("a stranger opened %d streams, and more than its memory gave %v", n, err)
	}
	g.members.Store(peer.ID("joiner"), true)
	if n, err := g.streams("joiner"), reserve(); n != maxStreamsPerPeer-maxStreamsPerStranger || err != nil {
		t.Errorf("a member opened %d more streams, and its memory gave %v", n, err)
	}
}

func TestTheCrowdedAddressLosesItsOldestStranger(t *testing.T) {
	g := newGuarded(t)
	g.connect(1, "joiner")
	for i := range 2 * maxStrangers {
		g.connect(2, peer.ID(fmt.Sprint(i)))
	}
	if evicted := ReadCounts(g.Host).Evicted; evicted != maxStrangers+1 {
		t.Errorf("%d were evicted", evicted)
	}
	for id, stays := range map[peer.ID]bool{"joiner": true, "0": false, peer.ID(fmt.Sprint(2*maxStrangers - 1)): true} {
		if stayed := g.streams(id) > 0; stayed != stays {
			t.Errorf("%q stayed: %v", string(id), stayed)
		}
	}
}

func TestAStrangerThatKeepsOpeningStreamsIsEvictedAndForgotten(t *testing.T) {
	g := newGuarded(t)
	conn := g.connect(1, "pest")
	g.Peerstore().AddAddrs("pest", Loopback(), keepAlive)
	for range strangerBudget + 1 {
		if s, err := g.guard.OpenStream("pest", network.DirInbound); err == nil {
			s.Done()
		}
	}
	conn.Done()
	if c := ReadCounts(g.Host); c.Evicted != 1 || c.RefusedStreams != 1 || c.Strangers != 0 || len(g.Peerstore().Addrs("pest")) > 0 {
		t.Errorf("%+v, and its addresses are %v", c, g.Peerstore().Addrs("pest"))
	}
}

func TestUnfinishedHandshakesKeepOutNoFamiliarAddress(t *testing.T) {
	g := newGuarded(t)
	g.members.Store(peer.ID("member"), true)
	g.connect(200, "member").Done()
	var held []network.ConnManagementScope
	for address := range 2 * maxHandshakes / maxHandshakesPerAddress {
		for range maxHandshakesPerAddress + 1 {
			if conn, err := g.knock(address); err == nil {
				held = append(held, conn)
			}
		}
		if want := min((address+1)*maxHandshakesPerAddress, maxHandshakes); len(held) != want {
			t.Fatalf("%d addresses hold %d handshakes, want %d", address+1, len(held), want)
		}
	}
	g.connect(200, "member")
	held[0].Done()
	g.connect(201, "newcomer")
}

func TestVotersHaveRoomOnAFullHost(t *testing.T) {
	g := newGuarded(t)
	g.ConnManager().Protect("voter", Voter)
	opened := 0
	for i := range maxStreams/maxStreamsPerPeer + 1 {
		opened += g.streams(peer.ID(fmt.Sprint(i)))
	}
	if n := g.streams("voter"); opened != maxStreams || n != maxStreamsPerPeer {
		t.Errorf("members opened %d streams, and then a voter %d", opened, n)
	}
}
