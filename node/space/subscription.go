package space

import (
	"maps"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
)

// Version is a state of a space: so many changes of each other device.
type Version struct{ applied vector }

// Subscription gathers the objects that have changed, locally or not.
type Subscription struct {
	space *Space
	ready bell.Bell
	// changed is nil until the first Take, which lists every object. The
	// space's mu guards it.
	changed map[dag.Object]struct{}
}

// Subscribe starts a subscription, which is ready at once.
func (s *Space) Subscribe() *Subscription {
	sub := &Subscription{space: s, ready: bell.New()}
	sub.ready.Ring()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[sub] = struct{}{}
	return sub
}

// Ready fires when there is something to Take. It also fires when a failed
// Fetch is worth repeating, and when Writable or CaughtUp may have changed.
func (sub *Subscription) Ready() <-chan struct{} { return sub.ready }

// Take returns the objects whose ops or placement changed since the last Take,
// and the version that they now have. While the space is rebuilding it returns
// nothing, since a gap in the history would look like a deletion.
func (sub *Subscription) Take() ([]dag.Object, Version) {
	s := sub.space
	s.ops.Lock()
	defer s.ops.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rebuilding() {
		return nil, Version{}
	}
	changed := maps.Keys(sub.changed)
	if sub.changed == nil {
		changed = s.objects.Objects()
	}
	sub.changed = map[dag.Object]struct{}{}
	return slices.Collect(changed), s.version()
}

// version is what has been applied. The caller holds mu.
func (s *Space) version() Version {
	v := Version{s.applied()}
	delete(v.applied, s.self) // nobody needs telling that an author holds its own
	for author, seq := range v.applied {
		if later := s.feeds[author].later; later > 0 {
			v.applied[author] = min(seq, later-1)
		}
	}
	return v
}

// Close ends the subscription.
func (sub *Subscription) Close() {
	sub.space.mu.Lock()
	defer sub.space.mu.Unlock()
	delete(sub.space.subscribers, sub)
}

// add gathers changes for the next Take. The caller holds mu.
func (sub *Subscription) add(changes dag.Changes) {
	if sub.changed == nil {
		return
	}
	for _, edit := range changes.Edited {
		sub.changed[edit.Object] = struct{}{}
	}
	for _, object := range changes.Placed {
		sub.changed[object] = struct{}{}
	}
}

// notify wakes the subscribers. The caller holds mu.
func (s *Space) notify() {
	for sub := range s.subscribers {
		sub.ready.Ring()
	}
}

// Holding declares that this device has all of v, with the content that it
// refers to. Only this counts as a copy to other members.
func (s *Space) Holding(v Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.applied != nil && !maps.Equal(s.holding, v.applied) {
		s.holding = v.applied
		s.signal()
	}
}
