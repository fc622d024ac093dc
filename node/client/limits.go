package client

import "time"

const (
	// patience is how long a call looks for a quorum, unless its context ends sooner.
	patience = 10 * time.Second
	// hedgeAfter is how long one ingress is waited for before the next is asked as well.
	// After a slow decision the next is waited for twice as long, up to longestHedge, which leaves
	// the second ingress half of the time in which a request can be permitted.
	hedgeAfter   = 750 * time.Millisecond
	longestHedge = 1800 * time.Millisecond
	// doubtAfter is how long a call goes unanswered before its connection is probed.
	doubtAfter = 700 * time.Millisecond
	// The pause between rounds of asking doubles from firstPause to longestPause.
	firstPause   = 5 * time.Millisecond
	longestPause = 500 * time.Millisecond

	// A fix of the committee's time serves new challenges for fixLifetime, by when drift has
	// widened it by 150 ms each way, or only briefly if it took over slowFix to get.
	fixLifetime = 5 * time.Minute
	slowFix     = 500 * time.Millisecond
	briefFix    = 5 * time.Second

	// A committee that does not serve is asked for its handover, and so are up to maxNeighbours
	// connected peers, for up to followPatience.
	maxNeighbours  = 8
	followPatience = 2 * time.Second

	// maxIdleStreams are kept open to one ingress.
	maxIdleStreams = 4

	// A ticket names up to ticketIngresses, so that one may be down, with up to ticketAddresses each.
	ticketIngresses = 2
	ticketAddresses = 4

	// journalRoom holds about 250 entries, after which the journal starts again from the last.
	journalRoom = 256 << 10
	// maxUnresolved is how many mutations of unknown outcome are remembered after fences.
	maxUnresolved = 16
	// maxClaims bounds the irreversible effects that are under way or were interrupted.
	maxClaims = 256

	// An audit holds up to maxAuditRecords, and starts over up to auditAttempts times as they change.
	maxAuditRecords = 1 << 20
	auditAttempts   = 3
)
