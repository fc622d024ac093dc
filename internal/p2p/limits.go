package p2p

import (
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/x/rate"
)

const (
	// Above connsHigh connections, unprotected ones are closed down to connsLow.
	connsLow  = 512
	connsHigh = 768
	maxConns  = 1024
	// maxHandshakes bounds the connections whose peer is not yet known.
	maxHandshakes   = 256
	maxConnsPerPeer = 8

	// One IPv4 address or IPv6 /56 may be a whole office behind a router.
	maxConnsPerAddress = 256
	// connRate is how many connections a second such an address may open.
	connRate = 32

	maxStreams        = 16384
	maxStreamsPerPeer = 512

	// Memory is reserved, not allocated: each stream reserves its window.
	maxMemory        = 1 << 30
	maxMemoryPerPeer = 192 << 20

	// maxStreamWindow is what a sender may put in a stream that is not being
	// read. It lets one stream carry 50 MB/s over an 80 ms round trip.
	maxStreamWindow = 4 << 20

	// keepAlive is how long a silent connection goes unprobed.
	keepAlive    = 15 * time.Second
	tcpHeadStart = 250 * time.Millisecond
)

// newResourceManager enforces the limits above. libp2p's defaults scale with
// the machine's memory and allow one address eight connections.
func newResourceManager() (network.ResourceManager, error) {
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: maxConns, Streams: maxStreams, Memory: maxMemory},
		Transient:   rcmgr.ResourceLimits{Conns: maxHandshakes, Streams: maxStreams / 4},
		PeerDefault: rcmgr.ResourceLimits{Conns: maxConnsPerPeer, Streams: maxStreamsPerPeer, Memory: maxMemoryPerPeer},
	}
	perAddress := rate.Limit{RPS: connRate, Burst: maxConnsPerAddress}
	return rcmgr.NewResourceManager(
		rcmgr.NewFixedLimiter(limits.Build(rcmgr.InfiniteLimits)),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxConnsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: maxConnsPerAddress}},
		),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{
				{Prefix: netip.MustParsePrefix("127.0.0.0/8")},
				{Prefix: netip.MustParsePrefix("::1/128")},
			},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perAddress}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perAddress}},
				GracePeriod:      time.Minute,
			},
		}),
	)
}
