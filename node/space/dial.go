package space

import (
	"context"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// dialLoop keeps this device linked to the members that it wants.
func (s *Space) dialLoop() {
	for {
		var again <-chan time.Time
		if next := s.dialDue(); !next.IsZero() {
			again = time.After(time.Until(next))
		}
		select {
		case <-s.redial:
		case <-again:
		case <-s.ctx.Done():
			return
		}
	}
}

// dialDue starts the dials that are due, and returns when the next one is.
func (s *Space) dialDue() (next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.unlinked() {
		switch due := c.retry.due; {
		case c.dialling:
		case !due.After(time.Now()):
			c.dialling = true
			card := wire.Card{Key: c.Device, Addresses: c.Addresses}
			s.spawn(func() { s.dial(c, card) })
		case next.IsZero() || due.Before(next):
			next = due
		}
	}
	return next
}

// unlinked returns the members that this device wants a link to and has none:
// its neighbours, those it is connected to anyway, and some of those whose
// changes it lacks. The caller holds mu.
func (s *Space) unlinked() (wanted []*contact) {
	devices := slices.Clone(s.roster.neighbours)
	for author, f := range s.feeds {
		if f.stored < f.certified && len(devices) < 2*neighbours {
			devices = append(devices, author)
		}
	}
	for _, id := range s.exchange.host.Network().Peers() {
		if device, ok := p2p.KeyOf(id); ok {
			devices = append(devices, device)
		}
	}
	for _, device := range devices {
		if s.fellow(device) && s.links[device] == nil {
			wanted = append(wanted, s.roster.contacts[device])
		}
	}
	return wanted
}

// heardAll reports whether every member that may be in reach has said what it
// has. The caller holds mu.
func (s *Space) heardAll() bool {
	for _, l := range s.links {
		if !l.heard {
			return false
		}
	}
	return !slices.ContainsFunc(s.unlinked(), func(c *contact) bool { return c.retry.since.IsZero() })
}

// hurry makes the dials that are waiting due, for a user who is. The caller holds mu.
func (s *Space) hurry() {
	for _, c := range s.unlinked() {
		c.retry.due = time.Time{}
	}
	s.redial.ring()
}

func (s *Space) dial(c *contact, card wire.Card) {
	l, err := s.connect(card)

	s.mu.Lock()
	c.dialling = false
	if err != nil {
		s.log.Debug("cannot link", "peer", card.Key, "err", err)
		if c.retry.since.IsZero() {
			s.notify(nil) // CaughtUp may have waited for this member
		}
		c.retry.failed()
		s.astray.ring()
	}
	s.redial.ring()
	s.signal()
	s.mu.Unlock()

	if err == nil {
		l.run()
	}
}

func (s *Space) connect(card wire.Card) (*link, error) {
	ctx, cancel := context.WithTimeout(s.ctx, linkTimeout)
	defer cancel()
	h, id := s.exchange.host, p2p.PeerID(card.Key)
	if err := p2p.Connect(ctx, h, peer.AddrInfo{ID: id, Addrs: card.Multiaddrs()}); err != nil {
		return nil, err
	}
	stream, err := h.NewStream(network.WithNoDial(ctx, "just connected"), id, peerProtocol)
	if err != nil {
		return nil, err
	}
	l := s.newLink(stream, card.Key)
	if err := l.knock(); err != nil {
		l.cancel()
		return nil, err
	}
	return l, nil
}

// addressLoop asks where the members are when a dial fails or an ingress
// connects, ever more rarely while the answer stays the same.
// That costs the committee no decision.
func (s *Space) addressLoop() {
	var fruitless retry
	for s.astray.wait(s.ctx) {
		cards, _ := s.client.Addresses(s.ctx, s.id)
		s.mu.Lock()
		if s.hearAddresses(cards) {
			fruitless = retry{}
		}
		s.mu.Unlock()
		if fruitless.failed(); !sleepUntil(s.ctx, fruitless.due.Add(addressPause)) {
			return
		}
	}
}

// connected notes that a device has a new connection to this host.
func (s *Space) connected(device wire.Key) {
	// An ingress that has restarted no longer knows where this device is.
	if slices.ContainsFunc(s.client.Token().Ingresses, func(card wire.Card) bool { return card.Key == device }) {
		s.astray.ring()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.roster.contacts[device]; c != nil && !c.dialling {
		c.retry.due = time.Time{}
		s.redial.ring()
	}
}

// moved notes that this host's addresses have changed: peers and the committee
// must be told, and members that were out of reach may not be.
func (s *Space) moved() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurry()
	s.consult.ring()
	s.signal()
}
