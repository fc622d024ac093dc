package space

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A draft is a change of this device's that has no certified header yet. Its
// number only orders it among the drafts.
type draft struct {
	Number uint64 `cbor:"1,keyasint"`
	Body   Digest `cbor:"2,keyasint"`
	// Carried marks a change from another network, which may be in this one already.
	Carried bool `cbor:"3,keyasint,omitempty"`
}

func (d draft) name() []byte { return binary.BigEndian.AppendUint64(nil, d.Number) }

// Edit runs edit with the space's objects, under the rules of View, and makes
// its ops one change. The change is durable when Edit returns, and is published
// as soon as there is a quorum. After an error the objects are as they were.
func (s *Space) Edit(edit func(*dag.Store)) error {
	return s.EditWith(func(objects *dag.Store) Records { edit(objects); return nil })
}

// Records are a caller's own writes to the space's datastore. A nil value deletes.
type Records map[ds.Key][]byte

func (r Records) entries() (entries []entry) {
	for key, value := range r {
		entries = append(entries, entry{key, value})
	}
	return entries
}

// PutRecords stores records durably, with no change.
func (s *Space) PutRecords(r Records) error { return s.disk.write(r.entries()...) }

// EditWith is Edit for a caller that must remember what it has edited. Its records
// follow the change in one write, which is atomic up to some thousands of them.
func (s *Space) EditWith(edit func(*dag.Store) Records) error {
	return s.Try(context.Background(), func(objects *dag.Store) (Records, error) { return edit(objects), nil })
}

// Try is EditWith for an edit that may fail or panic. Its ops are then dropped, which
// takes a copy of the objects if it had made any.
func (s *Space) Try(ctx context.Context, edit func(*dag.Store) (Records, error)) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.ops.Unlock()

	s.mu.Lock()
	err := s.unwritable()
	number, after := s.nextDraft, s.unnamed()
	s.mu.Unlock()
	if err != nil {
		return err
	}

	succeeded := false
	defer func() {
		if !succeeded {
			s.abandon()
		}
	}()
	written, err := edit(s.objects)
	if succeeded = err == nil; !succeeded {
		return err
	}
	records := written.entries()
	pack, changes := s.objects.TakeLocal()
	if pack == nil {
		s.report(changes)
		return s.disk.write(records...)
	}
	s.warm()
	data := body{after, pack}.encode()
	d := draft{Number: number, Body: Sum(data)}
	if len(data) > MaxBlock {
		err = fmt.Errorf("an edit of %d bytes is %w", len(data), ErrTooLarge)
	} else if err = s.disk.commit(slices.Insert(records, 0, s.disk.entry(blocks, d.Body[:], data), s.disk.record(drafts, d.name(), d))); err != nil {
		err = fmt.Errorf("save an edit: %w", err)
	}
	if err != nil {
		s.rollBack()
		return err
	}
	for _, head := range after {
		s.named[head.Author] = head.Seq
	}
	s.report(changes)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts, s.nextDraft = append(s.drafts, d), number+1
	if len(data) <= maxInline {
		s.latest = Block{d.Body, data}
	}
	s.signal()
	return nil
}

// unnamed returns the applied changes of others that no draft has named yet.
// The caller holds ops and mu.
func (s *Space) unnamed() (heads []wire.Head) {
	for author, f := range s.feeds {
		if f != s.own && f.applied > s.named[author] {
			heads = append(heads, wire.Head{Author: author, Seq: f.applied, Header: f.headers[f.applied-1]})
		}
	}
	slices.SortFunc(heads, func(a, b wire.Head) int { return a.Author.Compare(b.Author) })
	return heads
}

// Writable reports whether this device is known to be able to publish edits.
func (s *Space) Writable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roster.role(s.self) >= wire.Writer && s.unwritable() == nil
}

// unwritable returns why Edit must refuse. A device that has not yet heard its
// role gets the benefit of the doubt. The caller holds mu.
func (s *Space) unwritable() error {
	switch c := s.roster.contacts[s.self]; {
	case s.ctx.Err() != nil:
		return ErrClosed
	case c != nil && c.Role < wire.Writer:
		return ErrReadOnly
	case final(s.authority.err):
		return s.authority.err
	case s.rebuilding():
		return ErrRebuilding
	case s.own.later > 0:
		return fmt.Errorf("this device has made changes that %w", ErrUpgrade)
	}
	return nil
}

// draftHeaders returns the headers of the first n drafts. The caller holds mu.
func (s *Space) draftHeaders(n int) []wire.FeedHeader {
	chain := make([]wire.FeedHeader, min(n, len(s.drafts)))
	head := s.own.head
	for i := range chain {
		chain[i] = wire.FeedHeader{Space: s.id, Author: s.self, Seq: head.Seq + 1, Previous: head.Header, Body: wire.Digest(s.drafts[i].Body)}
		head = chain[i].Head()
	}
	return chain
}

// draftsIn returns the leading drafts that a certified chain has published.
// The caller holds mu.
func (s *Space) draftsIn(chain []wire.FeedHeader) []draft {
	n := 0
	for _, h := range chain {
		if n < len(s.drafts) && !s.carrying && s.drafts[n].Body == Digest(h.Body) {
			n++
		}
	}
	return s.drafts[:n]
}

// adopt turns drafts into changes, if they lead to a certified head. That is
// how every Publish ends, and how one whose answer was lost is found to have run.
func (s *Space) adopt(head wire.Head, certificate []byte) error {
	s.mu.Lock()
	base := s.own.head.Seq
	chain := s.draftHeaders(int(min(head.Seq-min(base, head.Seq), uint64(len(s.drafts)))))
	if len(chain) == 0 || s.carrying || chain[len(chain)-1].Head() != head {
		s.mu.Unlock()
		return nil
	}
	// The draft is durable and the committee has its head, so peers need not
	// wait for the next sync.
	if len(chain) == 1 && Digest(chain[0].Body) == s.latest.Digest {
		s.early = feedNews{s.self, marks{Headers: head.Seq, Bodies: head.Seq}, certificate, wire.MustEncode(chain[0]), s.latest.Data}
		s.proclaim()
	}
	s.mu.Unlock()
	if err := s.advance(s.own, progress{chain: chain, certificate: certificate, from: base, stored: head.Seq}); err != nil {
		return fmt.Errorf("save a published change: %w", err)
	}
	s.notices.announce(s.ctx, head.Header)
	s.settle(s.own)
	return nil
}

// publishLoop has drafts certified. It waits until this device has all of its
// own feed that the committee knows of, so it never offers a second history.
func (s *Space) publishLoop() {
	var chain []wire.FeedHeader
	var sifting bool
	due := func() bool {
		if len(s.drafts) == 0 || !s.authority.online || s.own.owed > 0 {
			return false
		}
		if sifting = s.carrying; sifting {
			return len(s.lacking(s.authority.goal)) == 0
		}
		if s.roster.role(s.self) < wire.Writer {
			return false
		}
		chain = s.draftHeaders(wire.MaxPublishHeaders)
		return true
	}
	var failing retry
	for s.await(s.ctx, due) == nil {
		var err error
		if sifting {
			err = s.sift()
		} else {
			err = s.publish(chain)
		}
		if err == nil {
			failing = retry{}
			continue
		}
		s.failed(s.ctx, err)
		if failing.failed(); !sleepUntil(s.ctx, failing.due) {
			return
		}
	}
}

func (s *Space) publish(chain []wire.FeedHeader) error {
	heads, err := s.client.Publish(s.ctx, chain...)
	if err != nil {
		return err
	}
	return s.learn(heads)
}

// Flush returns once every edit made before it is certified, or with the cause
// why that cannot be done now.
func (s *Space) Flush(ctx context.Context) error {
	s.mu.Lock()
	end, pending, online := s.nextDraft, len(s.drafts) > 0, s.authority.online
	s.mu.Unlock()
	if !pending {
		return nil
	}
	if !online {
		if err := s.refresh(ctx); err != nil {
			return err
		}
	}
	var cause error
	err := s.await(ctx, func() bool {
		switch {
		case len(s.drafts) == 0 || s.drafts[0].Number >= end:
		case s.authority.err != nil:
			cause = s.authority.err
		case s.carrying: // The network may have them all.
			return false
		case s.roster.role(s.self) < wire.Writer:
			cause = fmt.Errorf("%w: %w", client.ErrRefused, ErrReadOnly)
		default:
			return false
		}
		return true
	})
	if err == nil || ctx.Err() == nil {
		return cmp.Or(err, cause)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own.owed > 0 {
		return fmt.Errorf("%w: %w: %w", ErrUnavailable, ErrRebuilding, err)
	}
	return fmt.Errorf("%w: %w", client.ErrNoQuorum, err)
}
