package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A decision is a verified reply.
type decision struct {
	*permit.Certified
	reply wire.Reply
}

// refusal returns nil for a permit.
func (d *decision) refusal() error {
	if d.Result.Outcome == wire.Permit {
		return nil
	}
	return &Refusal{d.Result.Code}
}

// A request is an intent of this device's, with its operation parsed.
type request struct {
	intent wire.Intent
	op     wire.Operation
	sent   bool // some attempt may have left this device
}

func newRequest(network wire.NetworkID, requester wire.Key, op wire.Operation) (*request, error) {
	encoded, err := wire.Encode(op)
	if err != nil {
		return nil, err
	}
	return &request{intent: wire.Intent{Network: network, Requester: requester, Operation: encoded}, op: op}, nil
}

// read has an operation that takes no slot decided, and returns its value.
func read[T wire.Record](ctx context.Context, c *Client, op wire.Operation) (value T, d *decision, err error) {
	if d, err = c.decideNew(ctx, op); err != nil {
		return value, nil, err
	}
	value, err = wire.Decode[T](d.Result.Value)
	return value, d, err
}

func (c *Client) decideNew(ctx context.Context, op wire.Operation) (*decision, error) {
	r, err := newRequest(c.Network(), c.Key(), op)
	if err == nil {
		err = c.runImports(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.decide(ctx, r)
}

// decide returns an accepted permit for a request whose recipient is this device. Each round puts
// the same intent under a fresh challenge.
func (c *Client) decide(ctx context.Context, r *request) (d *decision, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		challenge, err := c.challenge(ctx, r, nil)
		if err != nil {
			return err
		}
		d, err = c.submit(ctx, r, challenge.Record, challenge.Encoded, nil)
		if err == nil {
			_, err = c.accept(challenge, d)
		}
		if errors.Is(err, errStale) || errors.Is(err, permit.ErrExpired) || errors.Is(err, permit.ErrNotYetValid) {
			c.time.doubt()
			return againError{err}
		}
		if errors.Is(err, permit.ErrSuperseded) {
			return againError{err}
		}
		return err
	})
	return d, err
}

func (c *Client) challenge(ctx context.Context, r *request, consent *wire.Digest) (*permit.Challenge, error) {
	t := c.term.Load()
	now, err := c.freshNow(ctx, t)
	if err != nil {
		return nil, err
	}
	terms := wire.Challenge{Scope: t.committee.Scope, Recipient: c.Key(), Nonce: wire.Random(), Consent: consent}
	challenge := permit.NewChallenge(terms, r.intent, r.op, now)
	c.time.doubtBy(challenge.Deadline())
	return challenge, nil
}

// errStale is the same whether an ingress says it or the committee certifies it.
var errStale error = wire.Rejection{Code: wire.CodeStale}

// submit signs one attempt, and offers those bytes to each ingress until one returns a reply that
// verifies. Whatever its outcome, the reply's floor is durable when submit returns.
func (c *Client) submit(ctx context.Context, r *request, challenge wire.Challenge, encoded []byte, byRecipient *wire.Signature) (*decision, error) {
	// In this order the floor is never of a later epoch than the term, unless the client has moved on.
	floor, err := c.ledger.floor()
	t := c.term.Load()
	if err != nil {
		return nil, err
	}
	if challenge.Scope != t.committee.Scope {
		return nil, errStale
	}
	signed, err := wire.SignRequest(wire.OrderedRequest{
		Intent: wire.MustEncode(r.intent), Challenge: encoded, ByRecipient: byRecipient, Floor: floor, ExpiresAt: challenge.ExpiresAt,
	}, c.signer)
	if err != nil {
		return nil, err
	}
	live, cancel := context.WithTimeout(ctx, permit.Lifetime(r.op).Duration())
	defer cancel()
	var d *decision
	asked := time.Now()
	err = ask(live, t.ingresses, t.ingresses.hedge(), wire.SubmitCall{Network: c.Network(), Request: signed.Bytes}, func(reply wire.Reply) error {
		certified, err := permit.Verify(t.committee, nil, &reply.Certificate)
		if err != nil {
			return fmt.Errorf("an ingress sent a bad certificate: %w", err)
		}
		if certified.Request != signed.Digest {
			return permit.ErrOtherChallenge
		}
		d = &decision{certified, reply}
		return certified.Extends(floor, reply.Proofs)
	})
	r.sent = r.sent || !errors.Is(err, errUnreachable)
	if err == nil || live.Err() != nil && ctx.Err() == nil {
		t.ingresses.decidedIn.Store(int64(time.Since(asked)))
	}
	if err == nil {
		err = c.learn(ctx, t, d)
	}
	switch refusal, _ := errors.AsType[*Refusal](err); {
	// A committee from before this device joined gives it no result to find fault with.
	case errors.Is(err, ErrForked), refusal != nil && refusal.Code == wire.CodeStranger:
		c.showFloor(ctx, t)
		return nil, err
	case err != nil:
		return nil, err
	case d.Result.Code == wire.CodeStale:
		return nil, errStale
	case d.Result.Code == wire.CodeHandover:
		return nil, verdictOf(wire.Rejection{Code: wire.CodeHandover})
	}
	return d, nil
}

// showFloor gives a committee the proof that it has lost history, on which an embedded one halts.
func (c *Client) showFloor(ctx context.Context, t *term) {
	if w := c.ledger.read().Witness; w != nil {
		ctx, cancel := context.WithTimeout(ctx, followPatience)
		defer cancel()
		call := wire.FloorCall{Network: c.Network(), Witness: wire.Envelope{Payload: wire.MustEncode(w.Statement), Signatures: w.Signatures}}
		_ = ask(ctx, t.ingresses, 0, call, func(wire.Rejection) error { return nil }) // the caller has its error already
	}
}

// accept applies the acceptance rules to a decision that has been learnt, so after its disk write.
func (c *Client) accept(challenge *permit.Challenge, d *decision) (permit.Permit, error) {
	if err := d.refusal(); err != nil {
		return permit.Permit{}, err
	}
	now, err := c.now()
	if err != nil {
		return permit.Permit{}, err
	}
	p, err := challenge.Accept(d.Certified, now)
	if err == nil {
		c.time.trust()
	}
	return p, err
}

// learn durably raises the floor to a decision that extends the floor of its challenge, and in the
// same write settles the mutation that it answers. Requests run side by side, so the floor may have
// risen since: past the decision, which then stands by its challenge's floor, or only part of the
// way, and then the rest has to be proved.
func (c *Client) learn(ctx context.Context, t *term, d *decision) error {
	reached, proofs := d.Statement.Floor().History, d.reply.Proofs
	for {
		var gap *wire.Prefix
		err := c.ledger.update(func(e *entry) error {
			e.Floor.Generation = max(e.Floor.Generation, d.Statement.Generation)
			switch held := e.Floor.History; {
			case reached.Size == held.Size && reached != held, reached.Size > held.Size && d.Statement.Scope != e.Scope:
				return ErrForked
			case reached.Size > held.Size:
				if d.Extends(wire.Floor{History: held}, proofs) != nil {
					gap = &held
					return nil
				}
				e.Floor.History, e.Witness = reached, &witness{Statement: d.Statement, Signatures: d.Signatures}
			}
			e.settle(d.Certified)
			return nil
		})
		if err != nil || gap == nil {
			return err
		}
		call := wire.ProofCall{Network: c.Network(), From: gap.Size, To: reached.Size}
		err = ask(ctx, t.ingresses, hedgeAfter, call, func(proof wire.Consistency) error {
			proofs = []wire.Consistency{proof}
			return history.Extends(reached, *gap, proof)
		})
		if err != nil {
			return err
		}
	}
}
