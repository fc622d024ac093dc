package p2p

import (
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Voter is the tag under which a replica protects its fellow voters in the connection manager.
// They alone may use the room that is kept past the host's limits.
const Voter = "copse/voter"

var errCrowded = errors.New("the host has no room for this")

// A guard is libp2p's resource manager, with limits that depend on who asks.
//
// Until its handshake ends a connection is known only by its address. An address is familiar
// once a known peer has been there, and the others share one allowance, so a flood from
// elsewhere keeps out no member that has been here before. After the handshake see strangers.
type guard struct {
	network.ResourceManager
	protected  connmgr.ConnManager
	strangers  strangers
	perAddress *rate.Limiter
	unfamiliar *rate.Limiter

	refusedConns, refusedStreams atomic.Uint64

	mu         sync.Mutex
	familiar   map[netip.Prefix]bool
	handshakes map[netip.Prefix]int
	shared     int // of those, from unfamiliar addresses
}

// newGuard sets fixed limits. libp2p's defaults scale with the machine's memory and allow one
// address eight connections.
func newGuard(protected connmgr.ConnManager) (*guard, error) {
	g := &guard{
		protected:  protected,
		perAddress: AddressLimiter(rate.Limit{RPS: connRate, Burst: burstSeconds * connRate}, rate.Limit{}),
		unfamiliar: &rate.Limiter{GlobalLimit: rate.Limit{RPS: unfamiliarRate, Burst: burstSeconds * unfamiliarRate}},
		familiar:   map[netip.Prefix]bool{}, handshakes: map[netip.Prefix]int{},
	}
	g.strangers = strangers{guard: g, present: map[peer.ID]*stranger{}}
	limits := rcmgr.PartialLimitConfig{
		System: rcmgr.ResourceLimits{
			Streams: maxStreams + committeeRoom*maxStreamsPerPeer,
			Memory:  maxMemory + committeeRoom*maxMemoryPerPeer,
		},
		PeerDefault: rcmgr.ResourceLimits{Conns: maxConnsPerPeer, Streams: maxStreamsPerPeer, Memory: maxMemoryPerPeer},
	}
	var err error
	g.ResourceManager, err = rcmgr.NewResourceManager(
		peerLimiter{rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)), &g.strangers},
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: addressBits4, ConnCount: maxConnsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: addressBits6, ConnCount: maxConnsPerAddress}},
		),
		rcmgr.WithConnRateLimiters(new(rate.Limiter)), // Its own would count this host's dials too.
	)
	return g, err
}

func (g *guard) OpenConnection(dir network.Direction, usefd bool, endpoint ma.Multiaddr) (network.ConnManagementScope, error) {
	c := &guardedConn{guard: g, address: addressOf(endpoint), inbound: dir == network.DirInbound, shaken: func() {}, leave: func() {}}
	if c.inbound && !c.address.Addr().IsLoopback() {
		if c.shaken = g.beginHandshake(c.address); c.shaken == nil {
			g.refusedConns.Add(1)
			return nil, errCrowded
		}
	}
	var err error
	if c.ConnManagementScope, err = g.ResourceManager.OpenConnection(dir, usefd, endpoint); err != nil {
		c.shaken()
		g.refusedConns.Add(1)
		return nil, err
	}
	return c, nil
}

// beginHandshake returns what ends it, or nil if there is no room for it.
func (g *guard) beginHandshake(from netip.Prefix) (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	shares := 1
	if g.familiar[from] {
		shares = 0
	}
	if g.handshakes[from] == maxHandshakesPerAddress || g.shared+shares > maxHandshakes ||
		!g.perAddress.Allow(from.Addr()) || shares > 0 && !g.unfamiliar.Allow(from.Addr()) {
		return nil
	}
	g.handshakes[from]++
	g.shared += shares
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.shared -= shares
		if g.handshakes[from]--; g.handshakes[from] == 0 {
			delete(g.handshakes, from)
		}
	})
}

func (g *guard) makeFamiliar(address netip.Prefix) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.familiar[address] = true
	for other := range g.familiar {
		if len(g.familiar) <= maxFamiliar {
			break
		}
		delete(g.familiar, other)
	}
}

func (g *guard) OpenStream(id peer.ID, dir network.Direction) (scope network.StreamManagementScope, err error) {
	used := g.used()
	full := used.NumStreamsInbound+used.NumStreamsOutbound >= maxStreams || used.Memory >= maxMemory
	if full && !g.protected.IsProtected(id, Voter) || dir == network.DirInbound && !g.strangers.spend(id) {
		err = errCrowded
	} else {
		scope, err = g.ResourceManager.OpenStream(id, dir)
	}
	if err != nil {
		g.refusedStreams.Add(1)
	}
	return scope, err
}

func (g *guard) used() (used network.ScopeStat) {
	_ = g.ViewSystem(func(s network.ResourceScope) error { used = s.Stat(); return nil })
	return used
}

// A guardedConn tells the guard when its handshake ends, and when it does.
type guardedConn struct {
	network.ConnManagementScope
	guard   *guard
	address netip.Prefix
	inbound bool
	shaken  func()

	mu    sync.Mutex // QUIC may call Done at any time, and twice
	leave func()     // nil once it is done
}

func (c *guardedConn) SetPeer(id peer.ID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shaken()
	g, used := c.guard, c.guard.used()
	err := errCrowded
	if c.leave != nil && (used.NumConnsInbound+used.NumConnsOutbound <= maxConns || g.protected.IsProtected(id, Voter)) {
		err = c.ConnManagementScope.SetPeer(id)
	}
	switch {
	case err != nil:
		g.refusedConns.Add(1)
	case g.strangers.known(id):
		g.makeFamiliar(c.address)
	case c.inbound:
		c.leave = g.strangers.arrive(id, c.address)
	}
	return err
}

func (c *guardedConn) Done() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ConnManagementScope.Done()
	if c.leave != nil {
		c.shaken()
		c.leave()
		c.leave = nil
	}
}

const addressBits4, addressBits6 = 32, 56

// IP returns the IP address that a multiaddr starts with, or the zero one.
func IP(addr ma.Multiaddr) netip.Addr {
	raw, _ := manet.ToIP(addr)
	ip, _ := netip.AddrFromSlice(raw)
	return ip.Unmap()
}

func addressOf(addr ma.Multiaddr) netip.Prefix {
	ip := IP(addr)
	if ip.Is4() || ip.IsLoopback() {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	return netip.PrefixFrom(ip, addressBits6).Masked()
}

// AddressLimiter limits the rate of each address, and of all together. A zero limit is none.
func AddressLimiter(each, all rate.Limit) *rate.Limiter {
	return &rate.Limiter{GlobalLimit: all, SubnetRateLimiter: rate.SubnetLimiter{
		IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: addressBits4, Limit: each}},
		IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: addressBits6, Limit: each}},
	}}
}

// Counts say how hard a host is pressed.
type Counts struct {
	Connections, Handshakes, Strangers int
	// These count from the host's start. Evicted counts the strangers that were disconnected.
	RefusedConnections, RefusedStreams, Evicted uint64
}

// ReadCounts has only Connections to tell of a host that NewHost did not make.
func ReadCounts(h host.Host) Counts {
	counts := Counts{Connections: len(h.Network().Conns())}
	g, ok := h.Network().ResourceManager().(*guard)
	if !ok {
		return counts
	}
	counts.RefusedConnections, counts.RefusedStreams = g.refusedConns.Load(), g.refusedStreams.Load()
	counts.Strangers, counts.Evicted = g.strangers.count()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.handshakes {
		counts.Handshakes += n
	}
	return counts
}
