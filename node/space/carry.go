package space

import (
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Carry is [Discard] for a space whose objects are all that there is of it. It closes the
// space, and keeps every change, whoever made it, as a carried draft. In the next network
// the objects are at once as they were, and those changes that it lacks are published anew.
func (s *Space) Carry() error {
	if err := s.Close(); err != nil {
		return err
	}
	// A replay finds the changes that took effect, in an order in which none waits for another.
	var bodies []Digest
	s.ops.Lock()
	defer s.ops.Unlock()
	s.took = func(body Digest) { bodies = append(bodies, body) }
	s.replay()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.outdated(); err != nil {
		return err
	}
	// The drafts are among them, and are renumbered. A crash leaves some twice, which sift mends.
	var entries []entry
	for i, body := range bodies {
		d := draft{Number: s.nextDraft + uint64(i), Body: body, Carried: true}
		entries = append(entries, s.disk.record(drafts, d.name(), d))
	}
	for _, d := range s.drafts {
		entries = append(entries, s.disk.entry(drafts, d.name(), nil))
	}
	if err := s.disk.write(entries...); err != nil {
		return err
	}
	return s.disk.clear(feeds, headers, contacts, summary, binding)
}

// sift drops the carried drafts that some feed has, and makes plain drafts of the rest. Their
// new bodies name no other change, so all who carry one make the same, and few publish it.
func (s *Space) sift() error {
	s.ops.Lock() // No draft is added meanwhile.
	defer s.ops.Unlock()
	s.mu.Lock()
	all, known := slices.Clone(s.drafts), map[Digest]bool{}
	for _, f := range s.feeds {
		for _, body := range f.bodies[:f.applied] {
			known[body] = true
		}
	}
	s.mu.Unlock()

	var kept []draft
	var bodies, records []entry
	for _, d := range all {
		if !d.Carried {
			kept = append(kept, d)
			continue
		}
		if data := s.bare(d.Body, known); data != nil {
			d = draft{Number: d.Number, Body: Sum(data)}
			known[d.Body], kept = true, append(kept, d)
			bodies = append(bodies, s.disk.entry(blocks, d.Body[:], data))
			records = append(records, s.disk.record(drafts, d.name(), d))
		} else {
			records = append(records, s.disk.entry(drafts, d.name(), nil))
		}
	}
	if err := s.disk.write(append(bodies, records...)...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts, s.carrying = kept, false
	s.signal()
	return nil
}

// bare returns a stored body without the changes that it names, or nil if either form is known.
func (s *Space) bare(digest Digest, known map[Digest]bool) []byte {
	if known[digest] {
		return nil
	}
	data, _ := s.disk.read(blocks, digest)
	b, err := decodeBody(data, wire.Key{})
	if data = (body{pack: b.pack}).encode(); err != nil || known[Sum(data)] {
		return nil
	}
	return data
}
