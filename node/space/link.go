package space

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

const peerProtocol = "/copse/peer/1"

// link is the stream between this device and another member of one space.
//
// The dialler, who has the other on its roster, sends the space's id. The other
// welcomes it if it is on its own roster, or shows a permit; a stranger learns
// nothing more. From then on the two ends are alike.
type link struct {
	space  *Space
	stream network.Stream
	peer   peer.ID
	device wire.Key
	ctx    context.Context
	cancel context.CancelFunc

	gate       *gate
	challenges chan []byte
	urgent     bell.Bell
	sending    sync.Mutex

	// The space's mu guards the rest.
	contact   *contact
	since     time.Time
	permitted time.Time // when the last permit that this device showed runs out
	relied    time.Time // when a feed was last asked of it; zero once it is no source
	offers    map[wire.Key]offer
	told      told
	heard     bool // all that the peer had when the link was made
}

func (s *Space) newLink(stream network.Stream, device wire.Key) *link {
	l := &link{
		space: s, stream: stream, peer: stream.Conn().RemotePeer(), device: device,
		challenges: make(chan []byte, 1),
		urgent:     bell.New(),
		offers:     map[wire.Key]offer{},
		told:       told{feeds: map[wire.Key]marks{}},
	}
	l.gate = newGate(l)
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	context.AfterFunc(l.ctx, func() { _ = stream.Reset() })
	_ = stream.SetDeadline(time.Now().Add(linkTimeout))
	return l
}

func (l *link) send(m message) error {
	frame := marshal(m)
	l.sending.Lock()
	defer l.sending.Unlock()
	l.space.sent.Add(int64(len(frame)))
	_ = l.stream.SetWriteDeadline(time.Now().Add(linkTimeout))
	err := p2p.WriteFrame(l.stream, frame)
	if err != nil {
		l.cancel()
	}
	return err
}

func (l *link) receive(limit int) (m message, err error) {
	frame, err := p2p.ReadFrame(l.stream, limit)
	if err != nil {
		return m, err
	}
	l.space.received.Add(int64(len(frame)))
	err = cbor.Unmarshal(frame, &m)
	return m, err
}

// knock is the dialler's half of the handshake.
func (l *link) knock() error {
	if err := p2p.WriteFrame(l.stream, l.space.id[:]); err != nil {
		return err
	}
	m, err := l.receive(maxHandshake)
	if err == nil && m.Challenge != nil {
		if err = l.authorise(m.Challenge); err == nil {
			m, err = l.receive(maxHandshake)
		}
	}
	if err != nil {
		return err
	}
	if !m.Welcome {
		return errNoLink
	}
	return l.register()
}

// admit is the other half.
func (l *link) admit() error {
	s := l.space
	proven := func() bool { return s.proven(l.peer) }
	if !proven() {
		defer s.queueStranger(l.ctx)()
	}
	if !proven() {
		// The stranger pays for the first decision, so it cannot make this
		// device read the roster again and again.
		asked := time.Now()
		permit, err := l.challenge(func(_ context.Context, challenge []byte) ([]byte, error) {
			if err := l.send(message{Challenge: challenge}); err != nil {
				return nil, err
			}
			m, err := l.receive(maxHandshake)
			if err != nil || m.Answer == nil {
				return nil, errors.Join(errNoPermit, err)
			}
			return m.Answer.Permit, nil
		})
		if err != nil {
			return err
		}
		l.gate.admitted(permit, asked)
		if err := s.refreshUnless(l.ctx, proven); err != nil {
			return err
		}
	}
	// Nothing else is sent before run, so a failure here only ends the link.
	if err := l.register(); err != nil {
		return err
	}
	_ = l.send(message{Welcome: true})
	return nil
}

var errCrossed = errors.New("the two devices dialled each other, and the other link stays")

// register makes l the link to its peer. It must then be run.
func (l *link) register() error {
	s := l.space
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fellow(l.device) {
		return errNoLink
	}
	if old := s.links[l.device]; old != nil {
		// Of two links that cross, both ends keep the one that the lower key
		// dialled. Otherwise the peer has lost the old one, as by a restart.
		recent := time.Since(old.since) < crossing
		if recent && old.lowerDialled() && !l.lowerDialled() {
			return errCrossed
		}
		old.cancel()
		if conn := old.stream.Conn(); !recent && conn != l.stream.Conn() {
			s.spawn(func() { _ = conn.Close() }) // or new streams might be opened on it
		}
	}
	l.contact, l.since = s.roster.contacts[l.device], time.Now()
	s.links[l.device] = l
	l.contact.LastSeen = l.since.Unix()
	s.touch(l.contact)
	if !s.authority.online && s.authority.err != nil {
		s.consult.Ring() // the peer may be the way to the committee
	}
	return nil
}

func (l *link) lowerDialled() bool {
	return (l.stream.Stat().Direction == network.DirOutbound) == (l.space.self.Compare(l.device) < 0)
}

// run keeps a registered link until it breaks.
func (l *link) run() {
	s := l.space
	_ = l.stream.SetReadDeadline(time.Time{})
	var loops sync.WaitGroup
	for _, loop := range []func(){l.tellLoop, l.gate.run, l.authoriseLoop} {
		loops.Go(loop)
	}
	var err error
	for err == nil {
		var m message
		if m, err = l.receive(maxMessage); err == nil {
			err = l.hear(m)
		}
	}
	l.cancel()
	loops.Wait()
	s.log.Debug("a link ended", "peer", l.device, "err", err)

	s.mu.Lock()
	defer s.mu.Unlock()
	if l.heard {
		l.contact.heardUntil = time.Now()
	}
	if s.links[l.device] != l {
		return
	}
	delete(s.links, l.device)
	l.contact.LastSeen = time.Now().Unix()
	if time.Since(l.since) > crossing {
		l.contact.retry = retry{}
	} else {
		l.contact.retry.failed()
	}
	s.touch(l.contact)
	s.redial.Ring()
	s.consult.Ring() // this is how an idle device finds that it is revoked, or offline
	s.signal()
}

// tellLoop keeps the peer up to date. In a crowd it rests after each look, so that
// what all devices have to say of each change does not take a message for every pair.
func (l *link) tellLoop() {
	s := l.space
	for l.ctx.Err() == nil {
		s.mu.Lock()
		m, due := l.news()
		changed, rest := s.changed, l.rest()
		s.mu.Unlock()
		if due && l.send(m) != nil {
			return
		}
		if rest > 0 {
			select {
			case <-time.After(rest):
			case <-l.urgent:
			case <-l.ctx.Done():
			}
		}
		if !due {
			bell.Wait(l.ctx, changed)
		}
	}
}

// proclaim has the links tell of this device's own change at once. The caller holds mu.
func (s *Space) proclaim() {
	for _, l := range s.links {
		l.urgent.Ring()
	}
	s.signal()
}

// evict ends the links to devices that are no members, or are blocked.
// Gossipsub keeps a subscriber until it disconnects, so their connections go
// too; whatever else those carried is dialled again. The caller holds mu.
func (s *Space) evict() {
	s.vouch()
	for device, l := range s.links {
		if !s.fellow(device) {
			l.cancel()
			delete(s.links, device)
			if s.roster.role(s.self) > wire.NoRole {
				s.spawn(func() { _ = s.exchange.host.Network().ClosePeer(l.peer) })
			}
		}
	}
}
