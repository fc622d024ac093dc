package space

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/protocol/wire"
)

// View runs read with the space's objects, which it must neither edit nor keep.
// It may use the space's blocks, but must not call View, Edit or Take.
func (s *Space) View(read func(*dag.Store)) {
	s.ops.Lock()
	defer s.ops.Unlock()
	read(s.objects)
}

// replay builds the objects afresh from the disk. The caller holds ops.
func (s *Space) replay() {
	s.objects, s.named, s.overflowed = dag.NewStore(), vector{}, map[Digest]struct{}{}
	s.mu.Lock()
	for _, f := range s.feeds {
		f.applied, f.blocked = 0, nil
	}
	unpublished := slices.Clone(s.drafts)
	s.mu.Unlock()

	s.applyStored()
	for _, d := range unpublished {
		s.applyAgain(d.Body)
	}
	s.overflow.ring()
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
		s.overflow.ring()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range all {
		if f.owed > 0 && f.stored >= f.owed {
			f.owed, moved = 0, true
		}
	}
	if moved {
		s.notify(nil)
		s.signal()
	}
}

// applyNext reports whether it took a feed one change further.
func (s *Space) applyNext(author wire.Key, f *feed) bool {
	s.mu.Lock()
	if f.applied >= f.stored || !s.reached(f.blocked) {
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
	if err != nil {
		s.log.Warn("a change has no effect", "author", author, "seq", seq, "err", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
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
	for s.overflow.wait(s.ctx) {
		s.ops.Lock()
		waiting := slices.Collect(maps.Keys(s.overflowed))
		s.ops.Unlock()
		for _, d := range waiting {
			s.ops.Lock()
			start := time.Now()
			delete(s.overflowed, d)
			if s.applyAgain(d) {
				s.overflow.ring()
			}
			s.ops.Unlock()
			if !receive(s.ctx, time.After(overflowRest*time.Since(start))) {
				return
			}
		}
	}
}

// applyAgain applies a body that was found well formed before, and reports
// whether that changed anything.
func (s *Space) applyAgain(digest Digest) bool {
	data, _ := s.disk.read(blocks, digest)
	b, err := decodeBody(data, wire.Key{})
	changed := false
	if err == nil {
		changed, err = s.applyPack(digest, b.pack)
	}
	if err != nil {
		s.log.Warn("a stored body is damaged", "block", digest, "err", err)
	}
	return changed
}

func (s *Space) applyPack(digest Digest, pack []byte) (changed bool, err error) {
	changes, err := s.objects.Apply(pack)
	if errors.Is(err, dag.ErrParkingFull) {
		s.overflowed[digest], err = struct{}{}, nil
	}
	objects := changes.Objects()
	if len(objects) > 0 {
		s.mu.Lock()
		s.notify(objects)
		s.mu.Unlock()
	}
	return len(objects) > 0, err
}
