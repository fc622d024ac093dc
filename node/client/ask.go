package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ingresses are all the ways to one committee.
type ingresses struct {
	caller    wire.Key
	all       []Ingress
	preferred atomic.Uint32 // the last that gave a good answer
	decidedIn atomic.Int64  // how long the last decision took
}

// hedge is how long a decision is waited for before another ingress is asked. Asking all four would
// only add to the work of a committee that is slow.
func (in *ingresses) hedge() time.Duration {
	return min(max(2*time.Duration(in.decidedIn.Load()), hedgeAfter), longestHedge)
}

func newIngresses(caller wire.Key, all []Ingress) *ingresses {
	in := &ingresses{caller: caller, all: all}
	in.preferred.Store(rand.Uint32N(1 << 16)) // spreads devices over the replicas
	return in
}

func (in *ingresses) close() {
	for _, ingress := range in.all {
		if r, ok := ingress.(*remote); ok {
			r.close()
		}
	}
}

// An againError is a failure that another round may not have.
type againError struct{ error }

func (e againError) Unwrap() error { return e.error }

// An unservedError is that of a round in which no ingress would serve, as happens when the committee
// has been replaced.
type unservedError struct{ error }

func (e unservedError) Unwrap() error { return e.error }

// ask makes one round: it sends call to the preferred ingress, and to each next one when the last
// has failed or been silent for hedge, until accept takes an answer. Calls of accept do not overlap.
//
// No one ingress of several can end the round with a verdict: that takes most of them, so neither a
// liar nor a replica that lags can, nor the two together.
func ask[A wire.Answer](ctx context.Context, in *ingresses, hedge time.Duration, call wire.Call, accept func(A) error) error {
	if len(in.all) == 0 {
		return unservedError{fmt.Errorf("%w: %w the committee: no other host is known to serve it", ErrNoQuorum, errUnreachable)}
	}
	type attempt struct {
		index  int
		answer A
		err    error
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	attempts := make(chan attempt, len(in.all))
	first, started := int(in.preferred.Load()), 0
	timer := time.NewTimer(hedge)
	defer timer.Stop()
	startNext := func() {
		if started == len(in.all) {
			return
		}
		a := attempt{index: (first + started) % len(in.all)}
		started++
		timer.Reset(hedge)
		running.Go(func() {
			a.answer, a.err = wire.Expect[A](in.all[a.index].Answer(ctx, in.caller, call))
			attempts <- a
		})
	}

	failed := failures{of: len(in.all)}
	for startNext(); ; startNext() {
		select {
		case <-timer.C:
		case a := <-attempts:
			if a.err == nil {
				a.err = accept(a.answer)
			}
			if a.err == nil {
				in.preferred.Store(uint32(a.index))
				return nil
			}
			if err := failed.add(a.err); err != nil {
				return err
			}
		}
	}
}

// errMore keeps a round going after a good answer.
var errMore = errors.New("more answers are wanted")

// tellAll is a round in which every ingress is asked. After one answer, the rest get hedgeAfter.
func tellAll[A wire.Answer](ctx context.Context, in *ingresses, call wire.Call, take func(A)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var grace *time.Timer
	err := ask(ctx, in, 0, call, func(answer A) error {
		take(answer)
		if grace == nil {
			grace = time.AfterFunc(hedgeAfter, cancel)
		}
		return errMore
	})
	if grace == nil {
		return err
	}
	grace.Stop()
	return nil
}

// failures tallies those of one round.
type failures struct {
	of, count, unreachable int
	verdicts               map[string]int
	cause                  error
}

// add returns the round's error, once it has one.
func (f *failures) add(err error) error {
	if verdict := verdictOf(err); verdict != nil {
		if f.verdicts == nil {
			f.verdicts = map[string]int{}
		}
		if f.verdicts[verdict.Error()]++; f.verdicts[verdict.Error()] > f.of/2 {
			return verdict
		}
	}
	f.count++
	if errors.Is(err, errUnreachable) {
		f.unreachable++
	} else {
		f.cause = err
	}
	switch {
	case f.unreachable == f.of:
		return unservedError{fmt.Errorf("%w: %w; check that the committee's hosts are on and reachable", ErrNoQuorum, err)}
	case f.count == f.of && f.unreachable > 0:
		return againError{unservedError{fmt.Errorf("%d of %d replicas are unreachable; %w", f.unreachable, f.of, f.cause)}}
	case f.count == f.of:
		return againError{unservedError{f.cause}}
	}
	return nil
}

// verdictOf returns what a failure would mean if it were true, or nil if asking again may help.
func verdictOf(err error) error {
	if errors.Is(err, history.ErrFork) || errors.Is(err, permit.ErrBelowFloor) {
		return ErrForked
	}
	rejection, _ := errors.AsType[wire.Rejection](err)
	switch rejection.Code {
	case wire.CodeStranger, wire.CodeTicketUnknown, wire.CodeReplicaKey, wire.CodeMalformed:
		return &Refusal{rejection.Code}
	case wire.CodeNotMember: // about addresses, and not to be taken for a certified revocation
		return rejection
	case wire.CodeHandover:
		return againError{unservedError{rejection}}
	case wire.CodeScope:
		return unservedError{fmt.Errorf("%w: %w", ErrNoQuorum, rejection)}
	}
	return nil
}

// persist repeats round until it returns anything but an againError, or patience runs out.
func persist(ctx context.Context, round func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := round(ctx)
		again, ok := errors.AsType[againError](err)
		if !ok {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return fmt.Errorf("%w: %w", ErrNoQuorum, context.Cause(ctx))
		} else if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ErrNoQuorum, again.error)
		}
	}
}
