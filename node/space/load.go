package space

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// summaryRecord is written with the contacts.
type summaryRecord struct {
	Format     uint64 `cbor:"1,keyasint"`
	Generation uint64 `cbor:"2,keyasint"` // of the roster
}

// load reads the space's records and replays its changes, before any worker runs.
func (s *Space) load() error {
	if err := s.disk.bind(s.client.Network()); err != nil {
		return err
	}
	s.roster.epoch = s.client.Status().Epoch
	summaries, _, err := load[summaryRecord](s.disk, summary)
	if err != nil {
		return err
	}
	for _, r := range summaries {
		if r.Format > format {
			return fmt.Errorf("it is stored in format %d and this program reads format %d: upgrade copse", r.Format, format)
		}
		s.roster.generation = r.Generation
	}
	for _, part := range []func() (int, error){s.loadContacts, s.loadFeeds, s.loadDrafts} {
		damaged, err := part()
		if err != nil {
			return err
		}
		if damaged > 0 {
			s.log.Warn("stored records are damaged", "count", damaged)
		}
	}
	s.replay()
	return nil
}

func (s *Space) loadContacts() (int, error) {
	records, damaged, err := load[contactRecord](s.disk, contacts)
	for _, r := range records {
		s.roster.contacts[r.Device] = &contact{contactRecord: r}
	}
	s.roster.survey(s.self)
	return damaged, err
}

func (s *Space) loadFeeds() (int, error) {
	records, damaged, err := load[feedRecord](s.disk, feeds)
	for _, r := range records {
		f := s.feed(r.Head.Author)
		f.certified = r.Head.Seq
		chain := s.walk(f.head, r.Head, nil)
		if uint64(len(chain)) != r.Head.Seq {
			f.owed = r.Stored
			damaged++
			continue
		}
		slices.Reverse(chain)
		f.extend(chain, r.Certificate)
		f.stored = min(r.Stored, f.head.Seq)
		if f.stored < r.Stored {
			f.owed = r.Stored
		}
	}
	return damaged, err
}

func (s *Space) loadDrafts() (int, error) {
	records, damaged, err := load[draft](s.disk, drafts)
	slices.SortFunc(records, func(a, b draft) int { return cmp.Compare(a.Number, b.Number) })
	for _, d := range records {
		s.nextDraft = d.Number + 1
		// Nobody else has a draft's body, so a header for a lost one would
		// block the feed for good.
		if _, ok := s.disk.read(blocks, d.Body); ok {
			s.drafts, s.carrying = append(s.drafts, d), s.carrying || d.Carried
		} else {
			damaged++
		}
	}
	return damaged, err
}

// walk follows stored headers back from head towards base, and returns those
// that it finds, newest first. A header in hand need not be stored.
func (s *Space) walk(base, head wire.Head, inHand []byte) (chain []wire.FeedHeader) {
	for head.Seq > base.Seq {
		data, ok := headers.open(head.Header, inHand, nil)
		if inHand = nil; !ok {
			if data, ok = s.disk.read(headers, head.Header); !ok {
				break
			}
		}
		header, err := wire.Decode[wire.FeedHeader](data)
		if err != nil {
			break
		}
		chain, head = append(chain, header), before(header)
	}
	return chain
}

// before returns the head that a header follows.
func before(h wire.FeedHeader) wire.Head {
	return wire.Head{Author: h.Author, Seq: h.Seq - 1, Header: h.Previous}
}
