package space

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// authority is what the space last heard from the committee.
type authority struct {
	// online is true from a successful refresh until a call fails.
	online bool
	err    error // of that call
	// goal is the first certified read of the heads since Open.
	goal     vector
	caughtUp bool
}

// consultLoop refreshes whenever something hints at news, and until it succeeds.
func (s *Space) consultLoop() {
	pace := rate.NewLimiter(refreshRate, refreshBurst)
	var failing retry
	var again <-chan time.Time
	for left := s.client.EpochLeft(); ; {
		select {
		case <-left:
			left = s.client.EpochLeft()
		case <-s.consult:
			if pace.Wait(s.ctx) != nil {
				return
			}
		case <-again:
		case <-s.ctx.Done():
			return
		}
		began := time.Now()
		if err := s.refresh(s.ctx); err == nil || final(err) {
			failing, again = retry{}, nil
		} else {
			failing.failed()
			again = time.After(time.Until(failing.due))
		}
		s.spareCommittee(began)
	}
}

// final reports whether an error will last until someone acts.
func final(err error) bool {
	return errors.Is(err, client.ErrRevoked) || errors.Is(err, client.ErrRestored)
}

// refresh reads the members, the heads and the members' addresses.
func (s *Space) refresh(ctx context.Context) error {
	return s.refreshUnless(ctx, func() bool { return false })
}

// refreshUnless is refresh, unless one that was under way has made it needless.
func (s *Space) refreshUnless(ctx context.Context, needless func() bool) error {
	select {
	case s.refreshing <- struct{}{}:
		defer func() { <-s.refreshing }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", client.ErrNoQuorum, ctx.Err())
	}
	if needless() {
		return nil
	}

	// The read is ordered after everything that this device knows now.
	generation, began := s.client.Generation(), time.Now()
	var members []wire.Member
	var cards []wire.Card
	var calls errgroup.Group
	calls.Go(func() (err error) { members, err = s.client.Members(ctx, s.id); return err })
	calls.Go(func() error { _, err := s.readHeads(ctx); return err })
	calls.Go(func() error { cards, _ = s.client.Addresses(ctx, s.id); return nil })
	err := calls.Wait()
	if err == nil && s.client.Status().Restored {
		err = client.ErrRestored
	}
	if err != nil {
		s.failed(ctx, err)
		return err
	}

	s.mu.Lock()
	s.install(members, generation)
	s.hearAddresses(cards, began)
	if !s.authority.online {
		s.notify()
	}
	s.authority.online, s.authority.err = true, nil
	s.rosterCurrent()
	s.schedulePulls()
	s.signal()
	s.mu.Unlock()
	return s.remember()
}

// failed records why a call to the committee did not succeed, unless its caller gave up.
func (s *Space) failed(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.authority.online {
		s.log.Info("the space is offline", "err", err)
		s.consult.Ring()
	}
	s.authority.online, s.authority.err = false, err
	if errors.Is(err, client.ErrRevoked) {
		s.revoked()
	}
	if final(err) {
		s.notify()
	}
	s.signal()
}

// readHeads makes a certified read of every feed's head.
func (s *Space) readHeads(ctx context.Context) (vector, error) {
	pages, err := s.client.Heads(ctx, s.id)
	if err != nil {
		return nil, err
	}
	s.recertify(pages)
	goal := vector{}
	for _, page := range pages {
		if err := s.learn(page); err != nil {
			return nil, err
		}
		for _, head := range page.Feeds {
			goal[head.Author] = head.Seq
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.authority.goal == nil {
		s.authority.goal = goal
		s.notify()
	}
	return goal, nil
}

// learn takes in heads that the committee has certified to this device.
func (s *Space) learn(heads *client.Heads) error {
	for _, head := range heads.Feeds {
		if head.Author == s.self {
			if err := s.adopt(head, heads.Bytes); err != nil {
				return err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, head := range heads.Feeds {
		if s.certify(head) {
			s.redial.Ring()
		}
	}
	return nil
}

// Pull makes a certified read of the heads, and returns once all that they
// cover has been applied.
func (s *Space) Pull(ctx context.Context) error {
	goal, err := s.readHeads(ctx)
	if err != nil {
		s.failed(ctx, err)
		return err
	}
	s.mu.Lock()
	if !s.rosterCurrent() || !s.authority.online {
		s.consult.Ring()
	}
	s.hurry()
	s.schedulePulls()
	s.mu.Unlock()

	var lacking []string
	var cause error
	err = s.await(ctx, func() bool {
		if final(s.authority.err) {
			cause = s.authority.err
		}
		if lacking = s.lacking(goal); cause == nil && len(s.lacking(s.readable(goal))) == 0 {
			cause = s.outdated()
		}
		return len(lacking) == 0 || cause != nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: nobody online has the changes of %s: %w", ErrUnavailable, strings.Join(lacking, ", "), err)
	}
	return errors.Join(err, cause)
}

// CaughtUp reports whether all that was certified at some time since Open has
// been applied.
func (s *Space) CaughtUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.authority
	a.caughtUp = a.caughtUp || a.goal != nil && len(s.lacking(a.goal)) == 0
	return a.caughtUp && !s.rebuilding()
}

// lacking names the authors whose part of goal has not been applied. It leaves
// out a former member if nobody in reach can supply more, since that may be so
// for ever. The caller holds mu.
func (s *Space) lacking(goal vector) (names []string) {
	for author, seq := range goal {
		f := s.feed(author)
		if f.applied >= seq {
			continue
		}
		c := s.roster.contacts[author]
		if c != nil && c.Role == wire.NoRole && f.owed == 0 && !f.pulling && len(s.suppliers(f)) == 0 && s.heardAll() {
			continue
		}
		names = append(names, s.roster.name(author))
	}
	slices.Sort(names)
	return names
}

// sleepUntil reports whether t came before ctx ended.
func sleepUntil(ctx context.Context, t time.Time) bool {
	return bell.Wait(ctx, time.After(time.Until(t)))
}
