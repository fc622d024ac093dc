package space

import "time"

const (
	// MaxBlock bounds a block, and so the ops of one Edit.
	MaxBlock = 4 << 20
	// MaxChunk bounds a block that is served from outside the space's store.
	MaxChunk = 512 << 10

	// maxWrite bounds the values of one write, unless it is a single one. The
	// datastore copies a write into a buffer that it grows by doubling.
	maxWrite = 900 << 10

	// maxMessage bounds a frame on a link. A message is closed once it holds
	// half of that, which leaves room for the largest certificate.
	maxMessage = 1 << 20
	// maxInline bounds a body that is sent unasked, with the news of its change.
	maxInline = 8 << 10
	// maxHandshake bounds a frame from a peer that is not yet a proven member.
	maxHandshake = 64 << 10
	// maxFeeds bounds the feeds that a peer may tell of, and a body may name.
	maxFeeds = 1 << 16
	// maxHandshakes bounds the links that strangers are trying to make.
	maxHandshakes = 64
	// maxTopics bounds the subscriptions in one gossipsub message, and all of a stranger's.
	maxTopics = 1024
	// neighbours is how many members a device dials on its own account. Others
	// dial it, so a space of twice this size is fully linked.
	neighbours = 24

	// A watcher that has fallen behind by maxBacklog objects, keys and splices is told
	// to start afresh. Past maxSplices in one Seq, neighbours are joined.
	maxBacklog = 1 << 16
	maxSplices = 1 << 10

	// After a body that overflowed has been tried again, the next waits
	// overflowRest times as long as that took.
	overflowRest = 50

	// maxPulls feeds are fetched at once, each pullWindow bodies at a time,
	// of which pullBuffer bytes may wait in memory to be stored.
	maxPulls   = 8
	pullWindow = 256
	pullBuffer = 2 << 20

	// A device with more links than crowd spends neither a permit nor a message on every pair.
	crowd = 8
	// A device in a crowd has up to maxSources sources, each until it has gone unused for sourceLife.
	// With that many, it waits up to relayPatience before it turns to another member. Any device
	// turns to a cold link only while fewer than maxColdPulls feeds are being fetched.
	maxSources    = 3
	sourceLife    = 5 * time.Second
	relayPatience = 2 * time.Second
	maxColdPulls  = 2
	// In a crowd, up to fewBlocks are asked of the sources first, and then of their authors.
	fewBlocks = 32
	// In a crowd, a source rests for relayRest between messages. Any other link rests for restPerLink times
	// their number, which is 10 messages a second in all, but for news of the device's own changes.
	relayRest   = 200 * time.Millisecond
	restPerLink = 100 * time.Millisecond
)

const (
	// linkTimeout bounds a dial, a handshake and the sending of a message.
	linkTimeout = 10 * time.Second
	// strangerTurn is how long a stranger waits for the one before it, in a large space.
	strangerTurn = 4 * time.Second
	// crossing is how far apart two links can be made and still be taken for
	// two devices dialling each other at once.
	crossing = 2 * time.Second

	// permitWait is a challenge's lifetime, and so the longest that a request
	// for a block waits. It looks at the permit permitTries times at most.
	permitWait  = 5 * time.Second
	permitTries = 4
	// renewAfter is a little under half of the time that a permit is usable.
	renewAfter = 1500 * time.Millisecond
	// A peer gets its challenges answered permitRate times a second.
	permitRate, permitBurst = 4, 16
	// maxAuthorising bounds the permits that a device asks for at once, so that a committee
	// which falls behind is not asked for one by every link. A fetch has as many sources.
	maxAuthorising = 4

	// Hints from peers cause at most refreshRate certified reads a second.
	refreshRate, refreshBurst = 2, 8
	// In a large space the next, or the next question about addresses, waits refreshRest times
	// as long as the last took, up to maxRefreshRest.
	refreshRest    = 4
	maxRefreshRest = 5 * time.Second
	// noticeGrace is how long links have to bring a change that was noticed,
	// before the committee is asked about it.
	noticeGrace = time.Second
	// addressPause is the least time between two questions about addresses.
	addressPause = 500 * time.Millisecond
	// rememberAfter is how long the news of what peers hold may stay unsaved.
	rememberAfter = time.Second

	// A failed attempt is repeated after an eighth of the time that it has
	// been failing, within these bounds.
	minRetry = 100 * time.Millisecond
	maxRetry = 30 * time.Second
	// An ingress is dialled at least this often, since it cannot dial a device behind a NAT.
	maxIngressRetry = 5 * time.Second
)

// retry schedules the attempts at something that keeps failing. The zero value
// is due at once.
type retry struct{ since, due time.Time }

func (r *retry) failed() {
	now := time.Now()
	if r.since.IsZero() {
		r.since = now
	}
	r.due = now.Add(min(max(now.Sub(r.since)/8, minRetry), maxRetry))
}
