package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A term is one epoch as a client deals with it. A call that began in one ends in it.
type term struct {
	token     wire.Token
	committee *wire.Committee
	ingresses *ingresses
	left      chan struct{} // closed when the client has entered a later one
}

func (c *Client) newTerm(token wire.Token) *term {
	t := &term{token: token, committee: token.Descriptor.Committee(), left: make(chan struct{})}
	switch {
	case c.embedded != nil && token.Descriptor.Epoch == 0:
		t.ingresses = newIngresses(c.Key(), []Ingress{c.embedded})
	default:
		t.ingresses = c.dial(token.Ingresses)
	}
	return t
}

func (c *Client) dial(cards []wire.Card) *ingresses {
	if c.host == nil {
		return newIngresses(c.Key(), nil)
	}
	return newIngresses(c.Key(), remotes(c.host, cards))
}

// Handover returns the complete handover that ended an epoch, if this device has followed it.
func (c *Client) Handover(ending wire.Epoch) (wire.Handover, bool) {
	return c.epochs.Chain().Handover(ending)
}

// EpochLeft returns a channel that is closed when the client moves on from its present epoch.
func (c *Client) EpochLeft() <-chan struct{} { return c.term.Load().left }

// Knows reports whether anchor is the digest of the descriptor of an epoch that this device knows.
func (c *Client) Knows(anchor wire.Digest) bool {
	_, found := c.epochs.Chain().Find(func(d wire.Descriptor) bool { return wire.ID(d) == anchor })
	return found
}

// Follow moves the client to the latest epoch that the ingresses of cards can prove. A client
// follows by itself when its committee or a member tells it of a handover; this is for a device
// that can reach neither, and has been given a newer token or ticket.
func (c *Client) Follow(ctx context.Context, cards []wire.Card) error {
	hinted := c.dial(cards)
	defer hinted.close()
	return c.persistWithin(ctx, func(ctx context.Context) error {
		from := c.term.Load()
		// These ingresses are yet to be dialled, and there is no later round, so they get all the patience.
		if _, known := c.Handover(from.committee.Scope.Epoch); !known {
			_ = c.fetchHandover(ctx, hinted, from.committee.Scope.Epoch, patience) // Finding none is no error.
		}
		_, err := c.follow(ctx, from, hinted)
		return err
	})
}

// following makes a round look for a handover when the committee does not serve it.
func (c *Client) following(round func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		from := c.term.Load()
		var err error = unservedError{wire.Rejection{Code: wire.CodeHandover}}
		// A committee that still serves after its handover was restored from a backup.
		if _, ended := c.Handover(from.committee.Scope.Epoch); !ended {
			err = round(ctx)
		}
		_, unserved := errors.AsType[unservedError](err)
		if !unserved || ctx.Err() != nil {
			return err
		}
		sources := c.neighbours(from)
		defer sources.close()
		if !errors.Is(err, errUnreachable) {
			sources = newIngresses(c.Key(), slices.Concat(from.ingresses.all, sources.all))
		}
		switch moved, cause := c.follow(ctx, from, sources); {
		case moved:
			return againError{err}
		case cause != nil:
			return cause
		}
		return err
	}
}

// neighbours returns some of the peers that the host is connected to, which are fellow members.
func (c *Client) neighbours(of *term) *ingresses {
	var cards []wire.Card
	if c.host != nil {
		for _, id := range c.host.Network().Peers() {
			key, ok := p2p.KeyOf(id)
			if ok && len(cards) < maxNeighbours && !slices.ContainsFunc(of.token.Ingresses, func(card wire.Card) bool { return card.Key == key }) {
				cards = append(cards, wire.Card{Key: key})
			}
		}
	}
	return c.dial(cards)
}

// follow extends the chain from sources and from each new committee in turn, and enters the last
// epoch once that is shown to extend the floor. Finding no handover is no error.
func (c *Client) follow(ctx context.Context, from *term, sources *ingresses) (moved bool, err error) {
	if c.term.Load() != from {
		return true, nil
	}
	all := sources.all
	latest := c.epochs.Chain().Latest()
	for {
		if latest.Descriptor != from.token.Descriptor {
			next := c.dial(latest.Ingresses)
			defer next.close()
			all = slices.Concat(next.all, sources.all)
		}
		if c.fetchHandover(ctx, newIngresses(c.Key(), all), latest.Descriptor.Epoch, followPatience) != nil {
			break
		}
		latest = c.epochs.Chain().Latest()
	}
	if latest.Descriptor == from.token.Descriptor {
		return false, nil
	}
	if h, _ := c.Handover(from.committee.Scope.Epoch); c.embedded != nil && h.From.Epoch == 0 {
		// It may be a restored copy that does not know, and must serve nobody else either.
		_, _ = c.embedded.Answer(ctx, c.Key(), wire.HandoverCall{Handover: h})
	}
	err = c.enter(ctx, from, latest, newIngresses(c.Key(), all))
	return err == nil, err
}

func (c *Client) fetchHandover(ctx context.Context, in *ingresses, ending wire.Epoch, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	return ask(ctx, in, 0, wire.EpochCall{Network: c.Network(), Epoch: ending}, func(h wire.Handover) error {
		if h.From.Epoch != ending || !h.Complete() {
			return errors.New("an ingress answered with another handover")
		}
		_, err := c.epochs.Add(h)
		return err
	})
}

// enter keeps the generation, the request tracker and the claims, and raises the floor to the handoff.
func (c *Client) enter(ctx context.Context, from *term, latest wire.Token, in *ingresses) error {
	chain := c.epochs.Chain()
	out, _ := chain.Handover(from.token.Descriptor.Epoch)
	into, _ := chain.Into(latest.Descriptor.Epoch)
	next := c.newTerm(latest)
	for entered := false; !entered; {
		e := c.ledger.read()
		if e.Scope != from.committee.Scope {
			break // another call has entered it, or a later one
		}
		floor := e.Floor.History
		if floor.Size > out.History().Size {
			return ErrForked
		}
		if floor.Size > 0 && floor != into.History() {
			call := wire.ProofCall{Network: c.Network(), From: floor.Size, To: into.History().Size}
			err := ask(ctx, in, hedgeAfter, call, func(proof wire.Consistency) error { return history.Extends(into.History(), floor, proof) })
			if err != nil {
				return err
			}
		}
		err := c.ledger.update(func(e *entry) error {
			if entered = e.Scope == from.committee.Scope && e.Floor.History == floor; entered {
				e.Scope, e.Floor.History, e.Witness = next.committee.Scope, into.History(), nil
				c.time.doubt()
				close(c.term.Swap(next).left)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	from.ingresses.close()
	return nil
}

// CheckCandidates returns nil if all four cards are those of waiting replicas of this network whose
// clocks would admit its time. A handover cannot be undone, so it begins with this.
func (c *Client) CheckCandidates(ctx context.Context, cards [wire.Voters]wire.Card) error {
	next, err := wire.NewSuccession(1, cards)
	if err != nil {
		return fmt.Errorf("the cards must be those of four different replicas: %w", err)
	}
	if voters := next.Voters(); slices.Contains(voters[:], c.term.Load().token.Recovery.Key) {
		return errors.New("the recovery key cannot be a replica's")
	}
	c.time.doubt()
	if _, err := c.Time(ctx); err != nil {
		return err
	}
	var errs [wire.Voters]error
	var checks sync.WaitGroup
	for i, card := range cards {
		checks.Go(func() {
			if err := c.checkCandidate(ctx, card); err != nil {
				errs[i] = fmt.Errorf("replica %.8s cannot take over: %w", card.Key, err)
			}
		})
	}
	checks.Wait()
	return errors.Join(errs[:]...)
}

func (c *Client) checkCandidate(ctx context.Context, card wire.Card) error {
	in := c.dial([]wire.Card{card})
	defer in.close()
	before, err := c.now()
	if err != nil || len(in.all) == 0 {
		return errors.Join(err, errors.New("this device cannot dial it"))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	call := wire.TimeCall{Network: c.Network(), Nonce: wire.Random()}
	answer, err := wire.Expect[wire.TimeAnswer](in.all[0].Answer(ctx, c.Key(), call))
	after, _ := c.now()
	switch rejection, _ := errors.AsType[wire.Rejection](err); {
	case rejection.Code == wire.CodeScope:
		return errors.New("it runs with another network's token; start it with the one from `copse network token`")
	case rejection.Code == wire.CodeUnavailable:
		return errors.New("it has no bound on its clock, or has halted; see its `copse replica status`")
	case rejection.Code == wire.CodeHandover:
		return &Refusal{wire.CodeKeyNotFresh}
	case err != nil:
		return fmt.Errorf("%w: %w; start it with `copse replica run`", ErrNoQuorum, err)
	case len(answer.Readings) != 1 || len(answer.Readings[0].Signatures) != 1 || answer.Readings[0].Signatures[0].Key != card.Key:
		return &Refusal{wire.CodeKeyNotFresh}
	}
	reading, err := wire.Open[wire.ClockReading](nil, answer.Readings[0])
	const slack = permit.Allowance - 2*permit.Delta
	switch {
	case err != nil || reading.Nonce != call.Nonce || reading.Scope != wire.Scope{Network: c.Network()}:
		return &Refusal{wire.CodeKeyNotFresh}
	case reading.Now < before.Time.Earliest-slack || reading.Now > after.Time.Latest+slack:
		return errors.New("its clock disagrees with the committee's; set whichever is wrong")
	}
	return nil
}

// ReplaceCommittee hands the network over to four new replicas, and returns once they have certified
// a request. After any failure it can be called again with the same cards.
func (c *Client) ReplaceCommittee(ctx context.Context, cards [wire.Voters]wire.Card) error {
	next, err := wire.NewSuccession(1, cards)
	if err != nil {
		return c.CheckCandidates(ctx, cards)
	}
	// This completes an interrupted attempt, and shows which epoch it is.
	if err := c.CheckStream(ctx); err != nil {
		return err
	}
	now := c.term.Load().committee
	if now.Voters == next.Voters() && now.Scope.Epoch > 0 {
		return nil
	}
	if err := c.CheckCandidates(ctx, cards); err != nil {
		return err
	}
	next.Epoch = now.Scope.Epoch + 1
	for _, op := range []wire.Operation{wire.Nominate{Voters: next.Voters()}, wire.Reconfigure{Next: next}} {
		if _, err := c.mutate(ctx, op); err != nil {
			return err
		}
	}
	_, err = c.StreamStatus(ctx)
	return err
}
