package viewsync

import (
	"math"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Never is the deadline of a replica that waits for nothing.
const Never time.Duration = math.MaxInt64

const (
	// shortcutViews bounds how far past its last commit, and past the arrival of its oldest
	// request, a replica skips leaders early. It is one round of the rotation: beyond it every
	// leader gets F(v), so a liar cannot have the honest ones skipped for ever.
	shortcutViews = wire.Voters
	// A leader that has had no node committed lately gets twice as long to propose as the last
	// decided view took, within these bounds.
	minGrace = 20 * time.Millisecond
	maxGrace = 500 * time.Millisecond
)

// A Situation is what the timer needs to know of a replica.
type Situation struct {
	View      wire.View
	Committed wire.View // of the highest committed node
	Work      bool      // a request is pending, a branch unfinished, or others are ahead
	Oldest    wire.View // in which the oldest pending request arrived; View if there is none

	LeaderUnreachable bool
	LeaderLedLately   bool // it led one of the last four committed nodes
	Proposed          bool // its proposal for this view has arrived
}

// A Pacer is the view timer. It runs only while there is work, so an idle committee is silent.
// The zero Pacer is ready.
type Pacer struct {
	view    wire.View
	running bool
	since   time.Duration
	took    time.Duration // by the last view that decided under this timer
}

// Deadline returns when the replica is to call Advance, if the situation stays as it is.
func (p *Pacer) Deadline(now time.Duration, s Situation) time.Duration {
	if p.running && s.Committed >= p.view {
		p.took = max(now-p.since, 1)
	}
	decided := s.Committed >= s.View
	if !p.running || p.view != s.View {
		p.view, p.since = s.View, now
	}
	p.running = s.Work && !decided

	shortcut := s.View-s.Committed <= shortcutViews && s.View-s.Oldest < shortcutViews
	switch {
	case decided, shortcut && s.LeaderUnreachable:
		return now
	case !s.Work:
		return Never
	case shortcut && !s.LeaderLedLately && !s.Proposed:
		return p.since + p.grace()
	}
	return p.since + Timeout(s.View)
}

func (p *Pacer) grace() time.Duration {
	if p.took == 0 {
		return maxGrace
	}
	return min(max(2*p.took, minGrace), maxGrace)
}
