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
		case c.dialling && c.rerouted:
			// The dial may wait seconds for an address that leads nowhere. Any connection ends that.
			to := s.routes(c)
			s.spawn(func() { _ = s.connect(to) })
		case c.dialling:
		case !due.After(time.Now()):
			c.dialling = true
			to := s.routes(c)
			s.spawn(func() { s.dial(c, to) })
		case next.IsZero() || due.Before(next):
			next = due
		}
	}
	return next
}

// routes returns every way to a member, which the caller is to try. The caller holds mu.
func (s *Space) routes(c *contact) peer.AddrInfo {
	c.rerouted = false
	to := peer.AddrInfo{ID: p2p.PeerID(c.Device), Addrs: wire.Card{Addresses: c.Addresses}.Multiaddrs()}
	for _, relay := range s.relays {
		if relay != c.Device {
			to.Addrs = append(to.Addrs, p2p.Circuit(p2p.PeerID(relay)))
		}
	}
	return to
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
	s.redial.Ring()
}

func (s *Space) dial(c *contact, to peer.AddrInfo) {
	l, err := s.linkTo(c.Device, to)

	s.mu.Lock()
	c.dialling = false
	if err != nil {
		s.log.Debug("cannot link", "peer", c.Device, "err", err)
		if c.retry.since.IsZero() {
			s.notify() // CaughtUp may have waited for this member
		}
		if !c.rerouted {
			c.retry.failed()
		}
		s.astray.Ring()
	}
	s.redial.Ring()
	s.signal()
	s.mu.Unlock()

	if err == nil {
		l.run()
	}
}

func (s *Space) connect(to peer.AddrInfo) error {
	ctx, cancel := context.WithTimeout(s.ctx, linkTimeout)
	defer cancel()
	return p2p.Connect(ctx, s.exchange.host, to)
}

func (s *Space) linkTo(device wire.Key, to peer.AddrInfo) (*link, error) {
	if err := s.connect(to); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, linkTimeout)
	defer cancel()
	stream, err := s.exchange.host.NewStream(network.WithNoDial(ctx, "just connected"), to.ID, peerProtocol)
	if err != nil {
		return nil, err
	}
	l := s.newLink(stream, device)
	if err := l.knock(); err != nil {
		l.cancel()
		return nil, err
	}
	return l, nil
}

// connected notes that a device has a new connection to this host.
func (s *Space) connected(device wire.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.roster.contacts[device]; c != nil && !c.dialling {
		c.retry.due = time.Time{}
		s.redial.Ring()
	}
}

// moved notes that this host has woken, or its addresses have changed: peers and
// the committee must be told, and members that were out of reach may not be.
func (s *Space) moved() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurry()
	s.stranded.Ring()
	s.consult.Ring()
	s.signal()
}
