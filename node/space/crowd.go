package space

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/bell"
)

// A permit costs a decision, and holds between two devices only. If every device in a crowd
// fetched from every author, the committee's work would grow with the pairs. So each fetches
// from a few sources, which tell it their news promptly, and changes spread from source to source.

// crowded reports whether there are too many links to treat each as the only one. The caller holds mu.
func (s *Space) crowded() bool { return len(s.links) > crowd }

// cold is 0 if fetching from the peer adds nothing to the committee's work, and else 1, for sorting.
// In a crowd that is so of the sources alone, whatever permits are live: the use of one has it
// renewed, and a slow committee leaves none live for long. The caller holds mu.
func (l *link) cold(now time.Time) int {
	until := l.permitted
	if l.space.crowded() {
		until = l.relied.Add(sourceLife)
	}
	if now.Before(until) {
		return 0
	}
	return 1
}

// warmLinks returns the links that are not cold. The caller holds mu.
func (s *Space) warmLinks(now time.Time) (warm []*link) {
	for _, l := range s.links {
		if l.cold(now) == 0 {
			warm = append(warm, l)
		}
	}
	return warm
}

// rely makes a peer a source, in place of the one that has been of no use for longest. The caller holds mu.
func (s *Space) rely(on *link) {
	on.relied = time.Now()
	if sources := s.warmLinks(on.relied); s.crowded() && len(sources) > maxSources {
		slices.SortFunc(sources, func(a, b *link) int { return b.relied.Compare(a.relied) })
		for _, l := range sources[maxSources:] {
			l.relied = time.Time{}
		}
	}
}

// frugal reports whether a feed is to come from the sources, if any has it.
// After a failure it is not, so that they cannot keep it back. The caller holds mu.
func (s *Space) frugal(f *feed) bool { return s.crowded() && f.retry.since.IsZero() }

// awaitRelay gives the sources a moment to get a feed's news, if there are enough of them.
// Devices wait for different times, so that few turn to the author, and the rest have it from those.
func (s *Space) awaitRelay(f *feed) {
	ctx, cancel := context.WithTimeout(s.ctx, relayPatience/2+rand.N(relayPatience/2))
	defer cancel()
	_ = s.await(ctx, func() bool {
		sources := s.warmLinks(time.Now())
		return !s.frugal(f) || len(sources) < maxSources || slices.ContainsFunc(sources, func(l *link) bool { return l.supplies(f) })
	})
}

// rest is how long a link pauses between messages. The caller holds mu.
func (l *link) rest() time.Duration {
	switch {
	case !l.space.crowded():
		return 0
	case l.gate.drawnOn():
		return relayRest
	}
	return time.Duration(len(l.space.links)) * restPerLink
}

// large reports whether the members would be a crowd once linked.
func (s *Space) large() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.roster.contacts)-1 > crowd
}

// spareCommittee pauses after a call that a hint caused. A slow committee is itself
// the cause of many hints, at every device of a large space at once.
func (s *Space) spareCommittee(began time.Time) {
	if s.large() {
		bell.Wait(s.ctx, time.After(min(refreshRest*time.Since(began), maxRefreshRest)))
	}
}

// queueStranger has the strangers to a large space take turns. When many join at once, the roster that
// is read for the first has the others, who then need no permit. The wait is short, since the first may stall.
func (s *Space) queueStranger(ctx context.Context) (done func()) {
	if s.large() {
		select {
		case s.admitting <- struct{}{}:
			return func() { <-s.admitting }
		case <-time.After(strangerTurn):
		case <-ctx.Done():
		}
	}
	return func() {}
}
