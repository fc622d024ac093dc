package space

import (
	"context"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A device stays connected to its committee's ingresses even while it asks nothing of them: they
// tell members where it is, and behind a NAT they are the way to it.

// ingressLoop dials the ingresses whenever one is not connected.
func (s *Space) ingressLoop() {
	var failing retry
	var again <-chan time.Time
	for {
		select {
		case <-s.stranded:
		case <-again:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		stopped := final(s.authority.err)
		s.mu.Unlock()
		ctx, cancel := context.WithTimeout(s.ctx, maxIngressRetry)
		if stopped || s.client.Reach(ctx) == nil {
			failing, again = retry{}, nil
		} else {
			failing.failed()
			again = time.After(min(time.Until(failing.due), maxIngressRetry))
			s.astray.Ring() // The others may know where it has gone.
		}
		cancel()
		sleepUntil(s.ctx, time.Now().Add(minRetry))
	}
}

// addressLoop exchanges addresses with the ingresses when one connects, and when a dial fails,
// though then ever more rarely while the answer stays the same. That costs the committee no decision.
func (s *Space) addressLoop() {
	var fruitless retry
	for {
		astray, rested := s.astray, time.After(time.Until(fruitless.due))
		for due := false; !due; {
			select {
			case <-astray:
				astray = nil
				due = rested == nil
			case <-rested:
				rested = nil
				due = astray == nil
			case <-s.greeted:
				due = true
			case <-s.ctx.Done():
				return
			}
		}
		began := time.Now()
		cards, _ := s.client.Addresses(s.ctx, s.id)
		s.mu.Lock()
		if s.hearAddresses(cards, began) {
			fruitless = retry{}
		}
		s.mu.Unlock()
		fruitless.failed()
		s.spareCommittee(began)
		sleepUntil(s.ctx, time.Now().Add(addressPause))
	}
}

func (s *Space) isIngress(key wire.Key) bool {
	return slices.ContainsFunc(s.client.Ways(), func(w client.Way) bool { return w.Key == key })
}

// identified notes that a peer has a new connection, or new addresses. An ingress that has
// restarted no longer knows where this device is.
func (s *Space) identified(key wire.Key) {
	if !s.isIngress(key) {
		return
	}
	s.greeted.Ring()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.authority.err != nil && !final(s.authority.err) {
		s.consult.Ring()
	}
}

func (s *Space) disconnected(key wire.Key) {
	if s.isIngress(key) {
		s.stranded.Ring()
	}
}

// findRelays follows an exchange of addresses. A new relay is a new way to every member.
// The caller holds mu.
func (s *Space) findRelays() {
	var relays []wire.Key
	for _, way := range s.client.Ways() {
		if way.Relays {
			relays = append(relays, way.Key)
		}
	}
	if slices.ContainsFunc(relays, func(key wire.Key) bool { return !slices.Contains(s.relays, key) }) {
		for _, c := range s.unlinked() {
			c.rerouted = true
		}
		s.hurry()
	}
	s.relays = relays
}

// vouch tells the host that the members and the ingresses are no strangers, until the space
// closes. The caller holds mu.
func (s *Space) vouch() {
	known := map[wire.Key]bool{}
	if s.ctx.Err() == nil {
		for device := range s.roster.contacts {
			known[device] = s.fellow(device)
		}
		for _, way := range s.client.Ways() {
			known[way.Key] = true
		}
	}
	conns, tag := s.exchange.host.ConnManager(), "copse/"+s.id.String()
	for key, is := range known {
		if is && !s.vouched[key] {
			conns.Protect(p2p.PeerID(key), tag)
		}
	}
	for key, was := range s.vouched {
		if was && !known[key] {
			conns.Unprotect(p2p.PeerID(key), tag)
		}
	}
	s.vouched = known
}
