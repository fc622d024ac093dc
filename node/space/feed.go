package space

import (
	"errors"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// feed is what this device has of one author's changes. A change passes its
// marks in turn: applied ≤ stored ≤ head.Seq ≤ certified.
type feed struct {
	certified   uint64        // the highest head that a certificate has shown
	head        wire.Head     // every header up to here is stored
	header      []byte        // of head
	certificate []byte        // for head, to pass on
	bodies      []Digest      // of the changes up to head
	headers     []wire.Digest // likewise
	stored      uint64        // every body up to here is stored
	applied     uint64

	// checked is the first epoch in which certificate has yet to be looked at.
	checked wire.Epoch
	// proven is the last offer whose certificate was checked. Every member
	// relays the same one.
	proven offer
	// owed is how far the bodies reached before some went missing, or zero.
	owed uint64
	// later is the first change that only a later release can apply in full, or zero.
	later uint64
	// unreadable says that the next change is in a later format, so that the feed waits.
	unreadable bool
	// blocked is what the next change names, if that had not all been applied.
	blocked []wire.Head
	pulling bool
	retry   retry
}

type feedRecord struct {
	Head        wire.Head `cbor:"1,keyasint"`
	Certificate []byte    `cbor:"2,keyasint"`
	Stored      uint64    `cbor:"3,keyasint"`
}

var errFork = errors.New("the committee certified two histories of one feed")

// feed returns an author's feed, which starts empty. The caller holds mu.
func (s *Space) feed(author wire.Key) *feed {
	f := s.feeds[author]
	if f == nil {
		f = &feed{head: wire.Head{Author: author}}
		s.feeds[author] = f
	}
	return f
}

// certify notes a certified head, and reports whether it is news. The caller holds mu.
func (s *Space) certify(head wire.Head) bool {
	f := s.feed(head.Author)
	if head.Seq <= f.certified {
		return false
	}
	f.certified = head.Seq
	if f == s.own { // it was on this disk once
		f.owed = head.Seq
		s.notify()
	}
	return true
}

func (f *feed) extend(chain []wire.FeedHeader, certificate []byte) {
	if len(chain) == 0 {
		return
	}
	for i, h := range chain {
		f.bodies = append(f.bodies, Digest(h.Body))
		if i > 0 {
			f.headers = append(f.headers, h.Previous)
		}
	}
	last := chain[len(chain)-1]
	f.head, f.header, f.certificate = last.Head(), wire.MustEncode(last), certificate
	f.headers = append(f.headers, f.head.Header)
	f.certified, f.checked = max(f.certified, last.Seq), 0
}

// progress is a step in one feed, which is saved in one write.
type progress struct {
	// chain is consecutive, and certificate covers its last header.
	chain       []wire.FeedHeader
	certificate []byte
	// With blocks, the bodies after from and up to stored are all on disk.
	blocks       []Block
	from, stored uint64
}

// advance saves progress, and only then lets peers and subscribers see it.
func (s *Space) advance(f *feed, p progress) error {
	s.saving.Lock()
	defer s.saving.Unlock()

	s.mu.Lock()
	record := feedRecord{f.head, f.certificate, f.stored}
	owed := f.owed
	p.chain = slices.DeleteFunc(slices.Clone(p.chain), func(h wire.FeedHeader) bool { return h.Seq <= f.head.Seq })
	var published []draft
	if f == s.own {
		published = s.draftsIn(p.chain)
	}
	s.mu.Unlock()
	if len(p.chain)+len(p.blocks) == 0 && p.stored <= record.Stored {
		return nil // A Publish and a read of the heads have brought the same one.
	}

	entries := s.blockEntries(p.blocks)
	for _, h := range p.chain {
		if h.Space != s.id || !h.Follows(record.Head) {
			return errFork
		}
		record.Head, record.Certificate = h.Head(), p.certificate
		entries = append(entries, s.disk.entry(headers, record.Head.Header[:], wire.MustEncode(h)))
	}
	if p.from <= record.Stored {
		record.Stored = max(record.Stored, p.stored)
	}
	stored := record.Stored
	record.Stored = max(stored, owed) // a restart must find the gap again
	entries = append(entries, s.disk.record(feeds, record.Head.Author[:], record))
	for _, d := range published {
		entries = append(entries, s.disk.entry(drafts, d.name(), nil))
	}
	if err := s.disk.write(entries...); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(published) == len(p.chain) && f.applied == f.head.Seq && stored == record.Head.Seq {
		f.applied += uint64(len(published)) // as drafts
	}
	f.extend(p.chain, p.certificate)
	f.stored = stored
	if s.drafts = s.drafts[len(published):]; len(published) > 0 {
		s.proclaim()
	}
	s.signal()
	return nil
}

// applied returns how much of each feed has been applied. The caller holds mu.
func (s *Space) applied() vector {
	v := make(vector, len(s.feeds))
	for author, f := range s.feeds {
		if f.applied > 0 {
			v[author] = f.applied
		}
	}
	return v
}

// rebuilding reports whether stored changes are missing. The caller holds mu.
func (s *Space) rebuilding() bool {
	for _, f := range s.feeds {
		if f.owed > 0 {
			return true
		}
	}
	return false
}
