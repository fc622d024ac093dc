// Package viewsync decides when a replica changes view. It is the SMR synchroniser in Figure 3 of
// Bravo, Chockler and Gotsman (DISC 2022) for four replicas, and the timer that drives it.
//
// A replica enters a view only when three wish for it, and joins a wish only when two hold it, so
// no single peer moves anyone. Views and wishes only rise. Nothing here touches a vote or a lock:
// a wrong decision costs time and never safety.
//
// The package has no clock and does no I/O. Its caller verifies WISHes, and durably records and
// then sends whatever View and Wish have become.
package viewsync

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Timeout is F(v): how long a view may take before a replica asks for the next.
func Timeout(v wire.View) time.Duration {
	if v == 0 {
		return 0
	}
	return time.Second + 250*time.Millisecond*time.Duration(bits.Len64(uint64(v))-1)
}

// A Synchroniser is one replica's view of all four replicas' wishes.
type Synchroniser struct {
	self    int
	wishes  [wire.Voters]wire.View
	entered wire.View
}

// New resumes from a replica's durable view and its own highest wish.
func New(self int, entered, wish wire.View) *Synchroniser {
	s := &Synchroniser{self: self, entered: entered}
	s.wishes[self] = max(entered, wish)
	return s
}

// View returns the view that this replica is to be in.
func (s *Synchroniser) View() wire.View { return s.entered }

// Wish returns the WISH that this replica is to have broadcast, and to repeat while there is work.
func (s *Synchroniser) Wish() wire.View { return s.wishes[s.self] }

// Heard returns the highest wish known from a voter.
func (s *Synchroniser) Heard(voter int) wire.View { return s.wishes[voter] }

// Behind reports whether two other replicas wish for a later view than this one is in. Its own wish
// does not count: with a liar's that nobody else has seen, it would wait for ever.
func (s *Synchroniser) Behind() bool {
	others := *s
	others.wishes[s.self] = 0
	_, plus := others.ranks()
	return plus > s.entered
}

// Receive takes a voter's verified WISH.
func (s *Synchroniser) Receive(voter int, v wire.View) {
	s.wishes[voter] = max(s.wishes[voter], v)
	_, plus := s.ranks()
	s.wishes[s.self] = max(s.wishes[s.self], plus)
	if view, plus := s.ranks(); view == plus {
		s.entered = max(s.entered, view)
	}
}

// Advance asks for the next view. The last view has none.
func (s *Synchroniser) Advance() {
	if s.entered < math.MaxUint64 {
		s.Receive(s.self, s.entered+1)
	}
}

// ranks returns view, the highest that a quorum wishes for, and view+, the highest that some
// correct replica must.
func (s *Synchroniser) ranks() (view, plus wire.View) {
	sorted := s.wishes
	slices.Sort(sorted[:])
	return sorted[wire.Voters-wire.Quorum], sorted[wire.Quorum-1]
}
