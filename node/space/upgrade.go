package space

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A later release's change is stored and relayed like any other, and every Open replays
// it, so an upgrade finds nothing lost.
//
// One in a later format holds up its feed and the changes that name it. One that only has
// ops that build on an unknown kind does not: whether such an op is met or parked depends on
// the order of arrival, and devices must agree on which changes are applied.

// ErrUpgrade says that a space has changes that only a later release can read.
var ErrUpgrade = errors.New("need a later release: upgrade copse, and they will be applied")

var errUnknownOps = fmt.Errorf("some ops %w", ErrUpgrade)

// outdated returns [ErrUpgrade] if a member's changes wait for one. A former member's
// own do not count, or one bad byte would outlast its revocation. The caller holds mu.
func (s *Space) outdated() error {
	var names []string
	for author := range s.heldUp() {
		if c := s.roster.contacts[author]; c == nil || c.Role != wire.NoRole {
			names = append(names, s.roster.name(author))
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("changes by %q %w", names, ErrUpgrade)
}

// heldUp returns the authors whose changes wait for an upgrade, and how far each one's
// feed can be applied without it. The caller holds mu.
func (s *Space) heldUp() (held vector) {
	for author, f := range s.feeds {
		if f.later == 0 {
			continue
		}
		if held == nil {
			held = vector{}
		}
		if held[author] = f.certified; f.unreadable {
			held[author] = f.applied
		}
	}
	beyond := func(head wire.Head) bool { limit, ok := held[head.Author]; return ok && head.Seq > limit }
	for again := held != nil; again; {
		again = false
		for author, f := range s.feeds {
			if limit, ok := held[author]; (!ok || limit > f.applied) && slices.ContainsFunc(f.blocked, beyond) {
				held[author], again = f.applied, true
			}
		}
	}
	return held
}

// readable returns the part of goal that this release can reach. The caller holds mu.
func (s *Space) readable(goal vector) vector {
	goal = maps.Clone(goal)
	for author, limit := range s.heldUp() {
		goal[author] = min(goal[author], limit)
	}
	return goal
}
