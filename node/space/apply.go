package space

import (
	"errors"
	"maps"
	"slices"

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
	s.objects, s.named, s.overflowed = dag.NewStore(), vector{}, nil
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
	// Ops that could not be parked count as much as those that could, or
	// devices would differ by the order in which changes reached them.
	for again := moved; again; {
		waiting := s.overflowed
		s.overflowed, again = nil, false
		for _, d := range waiting {
			again = s.applyAgain(d) || again
		}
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

// reached reports whether all of v has been applied. The caller holds mu.
func (s *Space) reached(v vector) bool {
	for author, seq := range v {
		if f := s.feeds[author]; seq > 0 && (f == nil || f.applied < seq) {
			return false
		}
	}
	return true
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
		s.overflowed, err = append(s.overflowed, digest), nil
	}
	objects := changes.Objects()
	if len(objects) > 0 {
		s.mu.Lock()
		s.notify(objects)
		s.mu.Unlock()
	}
	return len(objects) > 0, err
}
