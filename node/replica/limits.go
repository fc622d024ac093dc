package replica

import (
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Requests. Each quota holds for the replica's own clients and for each peer apart, so that a
// faulty peer crowds out nobody but itself. Its second half is for those who have a right to what they ask.
const (
	maxPending            = 2048
	maxPendingBytes       = 4 << 20
	maxPendingPerKey      = 256
	maxPendingBytesPerKey = 256 << 10
	// maxWaiters bounds the calls that wait for one request; a further one displaces the oldest,
	// and one of the requester's own only if all are.
	maxWaiters = 4

	maxCallBytes = wire.MaxRequestBytes + 1024
	// callTimeout is twice the life of a challenge; idleStream is how long a stream may wait for a call.
	callTimeout = 10 * time.Second
	idleStream  = 5 * time.Minute
	// maxAnswerCardBytes bounds the members' addresses in one answer.
	maxAnswerCardBytes = 128 << 10
)

// Callers, in calls a second. Each rate may be saved up for callBurst seconds.
const (
	strangerCalls    = 64 // from one address
	allStrangerCalls = 512
	memberCalls      = 512 // that are not ordered
	callBurst        = 8
	// maxPaced bounds one key's calls that wait their turn. It is more than its streams can hold.
	maxPaced = 1024
	// strangerPatience is how long a stranger's stream may wait for a call, and strangerPause
	// how long one that is past its rate waits to be told so.
	strangerPatience = 10 * time.Second
	strangerPause    = 250 * time.Millisecond
)

// The relay.
const (
	// maxCircuits bounds those of one member, which links to some 50 in each space.
	maxCircuits         = 128
	circuitBuffer       = 32 << 10
	reservationLifetime = 10 * 365 * 24 * time.Hour
	// reviewEvery is how long a revoked device may keep a circuit.
	reviewEvery = 2 * time.Second
)

// Results.
const (
	// recentResults is for how many nodes a replica still gives out its share.
	recentResults = 64
	// maxEarlyShares bounds one peer's shares for nodes that are not yet applied here.
	maxEarlyShares = 8
	// sharePatience is how long a result may lack its quorum before its request is ordered again.
	sharePatience = time.Second
)

// Peers.
const (
	// remindEvery is how often a replica with work repeats itself. It answers a peer's Reminders
	// at most twice as often.
	remindEvery = 250 * time.Millisecond
	// gatherFor bounds how long a leader can have requests held back from the others.
	gatherFor = 50 * time.Millisecond
	// resultsFirst bounds how long an idle replica puts off its WISH after a decision.
	resultsFirst = 4 * time.Millisecond
	// witnessPatience is how long after a start a replica signs nothing, for want of a reachable peer's Witness.
	witnessPatience = 2 * time.Second

	// A peer may have maxUnhandled messages waiting here, and maxUnsent bytes in linkQueue messages
	// waiting for it. What does not fit is dropped, and repeated if it mattered.
	maxUnhandled = 8
	maxUnsent    = 4 << 20
	linkQueue    = 256
	// maxTurnEvents bounds the events that share one write of the journal.
	maxTurnEvents = 512

	// inquireEvery is how often a replica that misses a voter asks the others where it is.
	inquireEvery = 3 * time.Second

	dialTimeout  = 5 * time.Second
	writeTimeout = 10 * time.Second
	minRedial    = 25 * time.Millisecond
	maxRedial    = 2 * time.Second
	// maxRetell is for a retired replica whose successors are ready, and may be long gone.
	maxRetell = 10 * time.Minute
)

// Repair.
const (
	fetchTimeout = 5 * time.Second
	// fetchPause separates attempts once every peer has failed.
	fetchPause = 100 * time.Millisecond
	// maxAncestors bounds the ancestors that come with one repaired block.
	maxAncestors = 31
	// retainedBytes is where the nodes that are retained end sooner, if they are large.
	retainedBytes = 2 << 20
	// servedBytesPerSecond bounds what one peer can draw; each answer counts for minServedBytes at least.
	servedBytesPerSecond = 64 << 20
	minServedBytes       = 16 << 10
	// minStateBudget is how much state a transfer takes on trust at first; see transfer.
	minStateBudget = 32 << 20
	// minTransferTime is how long it may take at first.
	minTransferTime = 10 * time.Second
	// installPatience is how long one source has to serve a candidate at first. It doubles with the budget.
	installPatience = 10 * time.Second
	// maxOffers bounds the unknown callers that wait for a candidate to try their handoff.
	maxOffers = 16
)

// Each message is logged logBurst times, and then once in logEvery.
const (
	logBurst = 5
	logEvery = 10 * time.Second
)

// sizes are the bounds that the simulator shrinks, so as to reach them in a short run.
type sizes struct {
	// checkpointEvery is the distance between checkpoints. Replicas must agree on it.
	checkpointEvery wire.Height
	// retained is how many committed nodes stay in memory below the checkpoint, for peers that lag.
	retained wire.Height
	// journalRoom is the least that a new journal can take before it is compacted.
	journalRoom int
	// A page holds historyPage leaves, or the records that first fill statePage bytes.
	historyPage uint64
	statePage   int
}

var productSizes = sizes{checkpointEvery: 64, retained: 64, journalRoom: 1 << 20, historyPage: 4096, statePage: 64 << 10}
