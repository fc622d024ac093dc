package space

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

var errNotSupplied = errors.New("no member sent what it had offered")

// supplies reports whether a peer offers more of a feed than this device has.
// The caller holds mu.
func (l *link) supplies(f *feed) bool {
	o := l.offers[f.head.Author]
	return o.extends(f) || min(o.stored, f.head.Seq) > f.stored
}

// extends reports whether an offer's head is one to move a feed to. A retired
// committee's word counts only below a head that the present one has certified:
// it is for a feed whose last header nobody has. The caller holds mu.
func (o offer) extends(f *feed) bool {
	return o.head.Seq > f.head.Seq && (!o.earlier || o.head.Seq < f.certified)
}

// suppliers returns the links that supply a feed: the fullest first, and of
// those the ones that need no new permit. The caller holds mu.
func (s *Space) suppliers(f *feed) (links []*link) {
	author := f.head.Author
	for _, l := range s.links {
		if l.supplies(f) {
			links = append(links, l)
		}
	}
	now := time.Now()
	if warm := slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return l.cold(now) > 0 }); len(warm) > 0 && s.frugal(f) {
		links = warm
	}
	slices.SortFunc(links, func(a, b *link) int {
		return cmp.Or(cmp.Compare(b.offers[author].stored, a.offers[author].stored), a.cold(now)-b.cold(now))
	})
	return links
}

// schedulePulls starts to fetch the feeds that someone offers more of. The
// caller holds mu.
func (s *Space) schedulePulls() {
	now := time.Now()
	warm := s.warmLinks(now)
	for _, f := range s.feeds {
		if s.pulls == maxPulls {
			return
		}
		if f.pulling || f.stored >= f.certified || now.Before(f.retry.due) {
			continue
		}
		supplies := func(l *link) bool { return l.supplies(f) }
		if slices.ContainsFunc(warm, supplies) || s.pulls < maxColdPulls && len(s.suppliers(f)) > 0 {
			f.pulling = true
			s.pulls++
			s.spawn(func() { s.pull(f) })
		}
	}
}

// pull takes one feed a step further, and has the next step scheduled.
func (s *Space) pull(f *feed) {
	s.awaitRelay(f)
	err := s.pullStep(f)
	s.settle(f)

	s.mu.Lock()
	f.pulling = false
	s.pulls--
	if err == nil {
		f.retry = retry{}
	} else {
		s.log.Debug("cannot fetch a feed", "author", f.head.Author, "err", err)
		f.retry.failed()
	}
	due := f.retry.due
	s.schedulePulls()
	s.signal()
	s.mu.Unlock()

	if err != nil && sleepUntil(s.ctx, due) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.schedulePulls()
	}
}

// settle applies what a step in a feed has made ready.
func (s *Space) settle(f *feed) {
	s.mu.Lock()
	// Drafts are applied already, but others' changes may have waited for them.
	idle := f.applied == f.stored && f.owed == 0
	for _, other := range s.feeds {
		idle = idle && other.blocked == nil
	}
	s.mu.Unlock()
	if !idle {
		s.ops.Lock()
		defer s.ops.Unlock()
		s.applyStored()
	}
}

// pullStep fetches the headers up to the highest head on offer, and one window
// of bodies, and saves them together.
func (s *Space) pullStep(f *feed) error {
	s.mu.Lock()
	base, links := f.head, s.suppliers(f)
	if len(links) > 0 {
		s.rely(links[0])
	}
	offers := make([]offer, len(links))
	for i, l := range links {
		if offers[i] = l.offers[base.Author]; !offers[i].extends(f) {
			offers[i].head = base
		}
	}
	p := progress{from: f.stored}
	bodies := slices.Clone(f.bodies[f.stored:min(f.stored+pullWindow, base.Seq)])
	s.mu.Unlock()

	failure := errNotSupplied
	for i, o := range offers {
		if o.head.Seq > base.Seq {
			if p.chain, failure = s.fetchChain(links[i], base, o); failure == nil {
				p.certificate = o.certificate
				break
			}
		}
	}
	for _, h := range p.chain[:min(len(p.chain), pullWindow-len(bodies))] {
		bodies = append(bodies, Digest(h.Body))
	}

	var holders []*link
	var inHand []Block
	offered := p.from
	for i, o := range offers {
		if o.stored > p.from {
			holders, offered = append(holders, links[i]), max(offered, o.stored)
		}
		if d := Sum(o.body); len(bodies) > 0 && d == bodies[len(bodies)-1] {
			inHand = []Block{{d, o.body}}
		}
	}
	bodies = bodies[:min(uint64(len(bodies)), offered-p.from)]
	have, unsaved, err := s.fetchBodies(holders, bodies, inHand)
	if err != nil {
		return err
	}
	if have == 0 && len(p.chain) == 0 {
		return cmp.Or(failure, errNotSupplied)
	}
	p.blocks, p.stored = unsaved, p.from+uint64(have)
	return s.advance(f, p)
}

// fetchChain returns the headers after base up to an offered head, oldest
// first. Each is verified by the digest in the one after it.
func (s *Space) fetchChain(from *link, base wire.Head, o offer) ([]wire.FeedHeader, error) {
	chain := s.walk(base, o.head, o.header)
	for {
		next := o.head
		if len(chain) > 0 {
			next = before(chain[len(chain)-1])
		}
		if next.Seq <= base.Seq {
			slices.Reverse(chain)
			return chain, nil
		}
		ancestors := int(min(next.Seq-base.Seq-1, repair.MaxAncestors))
		err := s.exchange.blocks.Chain(s.ctx, s.exchange.host, from.peer, scope(s.id, headers), next.Header, ancestors,
			func(_ repair.Digest, data []byte) error {
				s.received.Add(int64(len(data)))
				header, err := wire.Decode[wire.FeedHeader](data)
				chain = append(chain, header)
				return err
			})
		if err != nil {
			return nil, err
		}
	}
}

// fetchBodies returns how many of bodies, from the first on, this device now
// has. The caller must store unsaved, which are among them.
func (s *Space) fetchBodies(from []*link, bodies []Digest, inHand []Block) (have int, unsaved []Block, err error) {
	unsaved = inHand
	wants := slices.DeleteFunc(slices.Clone(bodies), func(d Digest) bool {
		if len(inHand) > 0 && inHand[0].Digest == d {
			return true
		}
		_, ok := s.disk.read(blocks, d)
		return ok
	})
	var mu sync.Mutex
	size := 0
	missing, err := s.fetch(s.ctx, from, wants, func(d Digest, data []byte) error {
		mu.Lock()
		defer mu.Unlock()
		unsaved = append(unsaved, Block{d, bytes.Clone(data)})
		if size += len(data); size < pullBuffer {
			return nil
		}
		full := unsaved
		unsaved, size = nil, 0
		return s.PutBlocks(full)
	})
	if len(missing) > 0 {
		return slices.Index(bodies, missing[0]), unsaved, err
	}
	return len(bodies), unsaved, err
}
