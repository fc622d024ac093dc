package p2p

import "time"

// Connections. An address is one IPv4 address or IPv6 /56, and may be a whole office behind a router.
const (
	maxConns           = 4096
	maxConnsPerPeer    = 8
	maxConnsPerAddress = 256

	// One address may open connRate connections a second, and all unfamiliar ones together
	// unfamiliarRate. Either may save up burstSeconds' worth.
	connRate       = 32
	unfamiliarRate = 128
	burstSeconds   = 8
	// Of the connections whose peer is not yet known, so many may come from one address,
	// and from all unfamiliar ones.
	maxHandshakesPerAddress = 64
	maxHandshakes           = 512
	// maxFamiliar bounds the addresses that are remembered for having had a known peer.
	maxFamiliar = 4096
)

// Streams. Memory is reserved, not allocated: each stream reserves its window, of 256 KiB at first.
const (
	maxStreams        = 16384
	maxStreamsPerPeer = 512
	maxMemory         = 4 << 30
	maxMemoryPerPeer  = 192 << 20
	// committeeRoom is for how many peers' limits there is room past those of the whole host.
	// Only a replica's fellow voters can use it.
	committeeRoom = 4

	// maxStreamWindow is what a sender may put in a stream that is not being
	// read. It lets one stream carry 50 MB/s over an 80 ms round trip.
	maxStreamWindow = 4 << 20
)

// Strangers. A device that joins is one for a few round trips.
const (
	maxStrangers          = 64
	maxStreamsPerStranger = 8 // that it has opened
	maxMemoryPerStranger  = 3 << 20
	// strangerBudget is how many streams a stranger may open before it is disconnected.
	strangerBudget = 256
)

const (
	// keepAlive is how long a silent connection goes unprobed.
	keepAlive = 15 * time.Second
	// probeTimeout is how long a connection that is in doubt has to show any sign of life.
	probeTimeout = 4 * time.Second

	// A dial turns to QUIC after quicDelay and to a relay after relayDelay, or once all else has failed.
	quicDelay  = 500 * time.Millisecond
	relayDelay = time.Second
	// crossingDial is how long a dial may go on once the peer's own has arrived.
	crossingDial = 4 * time.Second

	// The machine's addresses are read every watchEvery. If that comes overslept late, it has slept.
	watchEvery = 2 * time.Second
	overslept  = 3 * time.Second
	// maxFormerAddresses are remembered, to keep them out of libp2p's list, which lags by a minute.
	maxFormerAddresses = 64

	// The router is asked every remapEvery to forward the ports for mappingLifetime.
	remapEvery      = time.Minute
	mappingLifetime = 3 * time.Minute
	routerTimeout   = time.Second

	// One attempt to punch a hole takes punchTimeout. After a failure the pause doubles from
	// firstPunchPause to lastPunchPause.
	punchTimeout    = 2 * time.Second
	firstPunchPause = 10 * time.Second
	lastPunchPause  = 10 * time.Minute
	// A relay is asked what it sees of this host on up to maxScouts addresses, and the answer
	// holds for scoutLifetime, which is less than NATs keep an unused mapping.
	maxScouts     = 4
	scoutLifetime = 20 * time.Second
	maxIdentify   = 16 << 10
)
