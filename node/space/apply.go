package space

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

// View runs read with the space's objects, which it must neither edit nor keep.
// It may use the space's blocks, but must not call View, Edit or Take.
func (s *Space) View(read func(*dag.Store)) {
	s.ops.Lock()
	defer s.ops.Unlock()
	read(s.objects)
}

// ErrEditInView says that a callback that was only to read made ops, which were dropped.
var ErrEditInView = errors.New("the objects were edited where they may only be read; use Edit")

// Read is View for a caller that is not trusted to keep its rules. It returns read's
// error, and [ErrRebuilding] in place of objects with a gap in their history.
func (s *Space) Read(ctx context.Context, read func(*dag.Store) error) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.ops.Unlock()
	if !s.whole() {
		return ErrRebuilding
	}
	return s.lend(read)
}

func (s *Space) whole() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.rebuilding()
}

// lend runs read, and drops any ops that it makes. The caller holds ops.
func (s *Space) lend(read func(*dag.Store) error) (err error) {
	defer func() {
		if s.abandon() && err == nil {
			err = ErrEditInView
		}
	}()
	return read(s.objects)
}

// abandon drops the ops that have not been taken, and reports whether there were any.
// The caller holds ops.
func (s *Space) abandon() bool {
	if !s.objects.HasLocal() {
		_, changes := s.objects.TakeLocal()
		s.report(changes) // An object that is merely opened may take its place.
		return false
	}
	if before, ok := s.objects.WithoutLocal(); ok {
		s.objects = before
	} else {
		s.rollBack()
	}
	return true
}

// rollBack takes the objects back to what is stored, so that later edits do not build
// on ops that nobody else will get. The caller holds ops.
func (s *Space) rollBack() {
	// Watchers were never told of those ops, so they hear nothing of the way back either.
	// It must then end just where they were.
	watchers, exact := s.watchers, len(s.overflowed) == 0
	s.mu.Lock()
	s.watchers, s.ceiling = nil, s.applied()
	s.mu.Unlock()
	s.replay()
	if s.watchers, s.ceiling = watchers, nil; !exact || len(s.overflowed) > 0 || !s.whole() {
		for w := range watchers {
			w.reset()
		}
	}
	s.applyStored()
}

// replay builds the objects afresh from the disk. The caller holds ops.
func (s *Space) replay() {
	var options []dag.Option
	if s.application {
		options = append(options, dag.WithLocalSplices())
	}
	s.objects, s.named, s.overflowed = dag.NewStore(options...), vector{}, map[Digest]struct{}{}
	s.mu.Lock()
	for _, f := range s.feeds {
		f.applied, f.blocked, f.later, f.unreadable = 0, nil, 0, false
	}
	unpublished := slices.Clone(s.drafts)
	s.mu.Unlock()

	s.applyStored()
	for _, d := range unpublished {
		if _, err := s.applyAgain(d.Body); errors.Is(err, ErrUpgrade) {
			s.mu.Lock()
			s.own.later = cmp.Or(s.own.later, s.own.head.Seq+1)
			s.mu.Unlock()
		}
	}
	s.overflow.Ring()
}

// applyStored applies every stored change whose causes have been applied. The
// caller holds ops, so subscribers see the whole run at once.
func (s *Space) applyStored() {
	s.mu.Lock()
	all := maps.Clone(s.feeds)
	s.mu.Unlock()

	moved := false
	for again := true; again; {
		again = false
		for author, f := range all {
			for s.applyNext(author, f) {
				again, moved = true, true
			}
		}
	}
	if moved && len(s.overflowed) > 0 {
		s.overflow.Ring()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range all {
		if f.owed > 0 && f.stored >= f.owed {
			f.owed, moved = 0, true
		}
	}
	if moved {
		if s.application {
			s.holding = s.version().applied
		}
		for w := range s.watchers {
			w.ready.Ring() // It may have been waiting for a rebuild to end.
		}
		s.notify()
		s.signal()
	}
}

// applyNext reports whether it took a feed one change further.
func (s *Space) applyNext(author wire.Key, f *feed) bool {
	s.mu.Lock()
	capped := s.ceiling != nil && f != s.own && f.applied >= s.ceiling[author]
	if f.applied >= f.stored || capped || f.unreadable || !s.reached(f.blocked) {
		s.mu.Unlock()
		return false
	}
	seq, digest := f.applied+1, f.bodies[f.applied]
	s.mu.Unlock()

	data, ok := s.disk.read(blocks, digest)
	b, err := decodeBody(data, author)

	s.mu.Lock()
	if !ok {
		s.log.Warn("a stored change is damaged, and will be fetched again", "author", author, "seq", seq)
		f.owed, f.stored = max(f.owed, f.stored), f.applied
		s.schedulePulls()
	}
	if f.blocked = b.after; !ok || !s.reached(b.after) {
		s.mu.Unlock()
		return false
	}
	for _, head := range b.after {
		if s.feeds[head.Author].headers[head.Seq-1] != head.Header {
			err = errFalseCause
		}
	}
	s.mu.Unlock()

	if err == nil {
		_, err = s.applyPack(digest, b.pack)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, ErrUpgrade):
		if f.later == 0 {
			s.log.Warn("a change waits for an upgrade", "author", author, "seq", seq)
			f.later = seq
		}
		if f.unreadable = !errors.Is(err, errUnknownOps); f.unreadable {
			f.blocked = nil
			s.notify()
			s.signal()
			return false
		}
	case err != nil:
		s.log.Warn("a change has no effect", "author", author, "seq", seq, "err", err)
	}
	f.applied, f.blocked = seq, nil
	return true
}

// reached reports whether each feed is applied as far as its head. The caller holds mu.
func (s *Space) reached(heads []wire.Head) bool {
	return !slices.ContainsFunc(heads, func(head wire.Head) bool {
		f := s.feeds[head.Author]
		return f == nil || f.applied < head.Seq
	})
}

// overflowLoop applies again the bodies whose ops the objects had no room to
// park. They must count as much as those that were parked, or devices would
// differ by the order in which changes reached them. Only a hostile writer
// makes such bodies, so they get a small share of the time and delay nothing.
func (s *Space) overflowLoop() {
	for bell.Wait(s.ctx, s.overflow) {
		s.ops.Lock()
		waiting := slices.Collect(maps.Keys(s.overflowed))
		s.ops.Unlock()
		for _, d := range waiting {
			s.ops.Lock()
			start := time.Now()
			delete(s.overflowed, d)
			if changed, _ := s.applyAgain(d); changed {
				s.overflow.Ring()
			}
			s.ops.Unlock()
			if !bell.Wait(s.ctx, time.After(overflowRest*time.Since(start))) {
				return
			}
		}
	}
}

// applyAgain applies a body that was found well formed before, and reports
// whether that changed anything.
func (s *Space) applyAgain(digest Digest) (changed bool, err error) {
	data, _ := s.disk.read(blocks, digest)
	b, err := decodeBody(data, wire.Key{})
	if err == nil {
		changed, err = s.applyPack(digest, b.pack)
	}
	if err != nil && !errors.Is(err, ErrUpgrade) {
		s.log.Warn("a stored body is damaged", "block", digest, "err", err)
	}
	return changed, err
}

func (s *Space) applyPack(digest Digest, pack []byte) (changed bool, err error) {
	changes, err := s.objects.Apply(pack)
	switch {
	case errors.Is(err, dag.ErrParkingFull):
		s.overflowed[digest], err = struct{}{}, nil
	case errors.Is(err, dag.ErrVersion):
		err = ErrUpgrade
	}
	if err == nil && s.took != nil {
		s.took(digest)
	}
	changed = s.report(changes)
	if changes.NeedsUpgrade {
		// The op may be another author's, which this pack woke. One of its own says so twice.
		if again, _ := s.objects.Apply(pack); again.NeedsUpgrade {
			err = errUnknownOps
		}
	}
	return changed, err
}

// report tells subscribers and watchers of changes, if there are any. The caller holds ops.
func (s *Space) report(changes dag.Changes) bool {
	if len(changes.Edited)+len(changes.Placed) == 0 {
		return false
	}
	for w := range s.watchers {
		w.add(changes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for sub := range s.subscribers {
		sub.add(changes)
	}
	s.notify()
	return true
}
