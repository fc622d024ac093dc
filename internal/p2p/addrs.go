package p2p

import (
	"net"
	"slices"

	"github.com/libp2p/go-netroute"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// These stand for the Internet in a look at the routing table. Nothing is sent to them.
var anywhere, anywhere6 = net.IPv4(192, 0, 2, 1), net.ParseIP("2001:db8::1")

// Addrs lists the announced addresses, then those on the machine's default route, then the rest.
// A ticket has room for only the first few, and libp2p's order puts a container's bridge before the LAN.
func (h *Host) Addrs() []ma.Multiaddr {
	routed := h.routed.Load()
	rank := func(addr ma.Multiaddr) int {
		switch {
		case ma.Contains(h.announced, addr):
			return 0
		case routed != nil && len(addr) > 0 && ma.Contains(*routed, addr[:1]):
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(h.BasicHost.Addrs()), func(a, b ma.Multiaddr) int { return rank(a) - rank(b) })
}

// findRouted notes the IP addresses from which the machine would reach the Internet.
func (h *Host) findRouted() {
	routes, err := netroute.New()
	if err != nil {
		return // Only the order of addresses depends on it.
	}
	var routed []ma.Multiaddr
	for _, to := range []net.IP{anywhere, anywhere6} {
		if _, _, source, err := routes.Route(to); err == nil {
			if ip, err := manet.FromIP(source); err == nil {
				routed = append(routed, ip)
			}
		}
	}
	h.routed.Store(&routed)
}
