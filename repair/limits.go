package repair

import "time"

const (
	// MaxScope bounds a request's scope.
	MaxScope = 255
	// MaxAncestors bounds the ancestors that one Chain returns.
	MaxAncestors = 4096
	// maxDigests bounds one request. Small requests interleave finely between
	// streams, which keeps a Fetch close to its order.
	maxDigests = 32
	maxRequest = requestHeader + MaxScope + maxDigests*len(Digest{})

	// A server takes this many streams at once, from one peer and from all.
	maxStreamsPerPeer = 64
	maxStreams        = 256

	// A Fetch spreads its work over maxSources peers, and asks the others only
	// for what those lack. It opens up to lanesPerPeer streams to each, so that
	// reading, hashing and the caller's work overlap.
	maxSources   = 4
	lanesPerPeer = 2

	// A stream is asked for as many objects ahead as it answered in the last
	// horizon, within these bounds. The requests of a full window fit in a
	// stream's flow-control window, so sending them never blocks.
	minWindow = 2 * maxDigests
	maxWindow = 2048
	horizon   = 500 * time.Millisecond

	// A stream that has carried minKept bytes is kept for the next Fetch, for keptFor.
	minKept = 128 << 10
	keptFor = 2 * time.Second

	// A peer has patience for a message or a piece of an answer, and a second
	// more for each minRate bytes of it.
	patience = 10 * time.Second
	minRate  = 8 << 10
	// idleTimeout is how long a server waits for a stream's next request.
	idleTimeout = time.Minute

	// MinThrottle is the lowest limit on a rate. Forty streams that share it
	// still get each piece in time.
	MinThrottle = 8 * minRate
	// throttlePiece is how many bytes a throttled stream moves in one turn.
	throttlePiece = 16 << 10

	// coalesce is how many bytes of small answers go out in one write.
	coalesce = 32 << 10
)

// deadline returns the time by which size bytes must have crossed a stream.
func deadline(size int) time.Time {
	return time.Now().Add(patience + time.Duration(size)*time.Second/minRate)
}
