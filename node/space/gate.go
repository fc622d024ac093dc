package space

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

var errNoPermit = errors.New("the peer showed no valid permit")

// gate holds the permit under which one peer is served.
//
// The server drives renewal, since the challenge is its own: a permit that has
// been used is renewed halfway through its life, and any other lapses. So a
// transfer never waits for one, and an idle link asks for none.
type gate struct {
	link    *link
	demand  bell.Bell
	answers chan answer
	due     time.Time // when the handshake's permit is to be renewed; set before run

	mu     sync.Mutex
	permit *client.Permit
	used   bool
	aging  bool          // past half of its life
	tried  chan struct{} // closed and replaced after each attempt to get one
	// A transfer has stalled if a request finds no permit soon after the last was served. It is only logged.
	served  time.Time
	stalled bool
}

func newGate(l *link) *gate {
	return &gate{link: l, demand: bell.New(), answers: make(chan answer, 1), tried: make(chan struct{})}
}

// await returns nil only at a moment when the permit is live, and of the
// highest generation that this device knows.
func (g *gate) await(ctx context.Context) error {
	var timeout <-chan time.Time
	for range permitTries {
		if g.link.ctx.Err() != nil {
			return errNoLink
		}
		live, tried := g.use()
		if live {
			return nil
		}
		if timeout == nil {
			timeout = time.After(permitWait)
		}
		select {
		case <-tried:
		case <-timeout:
			return errNoPermit
		case <-g.link.ctx.Done():
			return errNoLink
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errNoPermit
}

// use checks the permit, and asks for the next one if it is time.
func (g *gate) use() (live bool, tried <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if live = g.live(); live {
		g.served = time.Now()
	} else if time.Since(g.served) < renewAfter {
		g.stalled = true
	}
	if g.used = true; !live || g.aging {
		g.demand.Ring()
	}
	return live, g.tried
}

// open checks the permit, and asks for nothing if it has lapsed. In a crowd that
// is no use of it, or every author would keep one for every reader. The caller holds the space's mu.
func (g *gate) open() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	live := g.live()
	g.used = g.used || live && !g.link.space.crowded()
	return live
}

// drawnOn reports whether the peer has fetched from this device lately, or is about to.
func (g *gate) drawnOn() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.served) < sourceLife || g.live()
}

func (g *gate) live() bool { return g.permit != nil && g.permit.Check() == nil }

// admitted takes the permit of a handshake, which may yet go on for a decision or two.
// It counts as used, since a device that has just joined is about to fetch.
func (g *gate) admitted(permit *client.Permit, asked time.Time) {
	g.permit, g.used, g.due = permit, true, asked.Add(renewAfter)
}

// run challenges the peer whenever a permit is wanted.
func (g *gate) run() {
	var halfway <-chan time.Time
	if !g.due.IsZero() {
		halfway = time.After(time.Until(g.due))
	}
	for {
		var wanted bool
		select {
		case <-g.demand:
			g.mu.Lock()
			wanted = g.aging || !g.live()
			g.mu.Unlock()
		case <-halfway:
			g.link.space.mu.Lock()
			crowded := g.link.space.crowded()
			g.link.space.mu.Unlock()
			// In a crowd many permits are for one request, so it takes a further use to renew one.
			g.mu.Lock()
			g.aging, wanted = true, g.used && !crowded
			g.mu.Unlock()
		case <-g.link.ctx.Done():
			return
		}
		if !wanted {
			continue
		}

		// A permit's life runs from its evaluation, which on a long path is well before it is here.
		asked := time.Now()
		permit, err := g.link.challenge(g.ask)
		g.mu.Lock()
		if log := g.link.space.log; err == nil {
			log.Debug("a peer showed a permit", "peer", g.link.device, "took", time.Since(asked), "stalled", g.stalled)
			// After a slow renewal little is left of the first half, so use of the last permit counts too.
			g.permit, g.used, g.aging, g.stalled = permit, g.served.After(asked), false, false
			halfway = time.After(renewAfter - time.Since(asked))
			g.link.urgent.Ring()
		} else {
			log.Debug("no permit", "peer", g.link.device, "err", err)
		}
		close(g.tried)
		g.tried = make(chan struct{})
		g.mu.Unlock()
	}
}

// ask sends a challenge on a live link, and waits for its answer.
func (g *gate) ask(ctx context.Context, challenge []byte) ([]byte, error) {
	if err := g.link.send(message{Challenge: challenge}); err != nil {
		return nil, err
	}
	for {
		select {
		case a := <-g.answers:
			if a.To == Sum(challenge) {
				return a.Permit, nil
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// challenge has the peer prove, through the committee, that it may read now.
func (l *link) challenge(ask func(ctx context.Context, challenge []byte) ([]byte, error)) (*client.Permit, error) {
	ctx, cancel := context.WithTimeout(l.ctx, permitWait)
	defer cancel()
	s := l.space
	challenge, err := s.client.Challenge(ctx, l.device, wire.ReadAccess(s.id))
	if err != nil {
		return nil, err
	}
	answer, err := ask(ctx, challenge.Bytes)
	if err != nil {
		return nil, err
	}
	return s.client.Accept(ctx, challenge, answer)
}

// authorise answers the peer's challenge, with a permit if the committee gives one.
func (l *link) authorise(challenge []byte) error {
	ctx, cancel := context.WithTimeout(l.ctx, permitWait)
	defer cancel()
	s := l.space
	select {
	case s.authorising <- struct{}{}:
	case <-time.After(permitWait / 2): // Too little of the challenge's life would be left.
		return l.send(message{Answer: &answer{To: Sum(challenge)}})
	case <-ctx.Done():
		return ctx.Err()
	}
	authorisation, err := s.client.Authorise(ctx, challenge, l.device, wire.ReadAccess(s.id))
	<-s.authorising
	if err != nil {
		// The fault may be the challenge's, so only a call of our own can tell.
		s.log.Debug("cannot get a permit", "peer", l.device, "err", err)
		s.consult.Ring()
	} else {
		s.mu.Lock()
		l.permitted = time.Now().Add(2 * authorisation.RenewIn)
		s.mu.Unlock()
	}
	return l.send(message{Answer: &answer{Sum(challenge), authorisation.Bytes}})
}

// authoriseLoop answers challenges, at a pace that a peer cannot turn against
// this device's standing with the committee.
func (l *link) authoriseLoop() {
	pace := rate.NewLimiter(permitRate, permitBurst)
	for {
		select {
		case challenge := <-l.challenges:
			if pace.Wait(l.ctx) != nil || l.authorise(challenge) != nil {
				return
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// warm has the peers get their permits while this device publishes, and not
// after: the two decisions then take the time of one.
func (s *Space) warm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.authority.online && !s.crowded() {
		for _, l := range s.links {
			l.gate.demand.Ring()
		}
	}
}
