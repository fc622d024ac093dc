package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ErrUsed means that a challenge has been answered before, or a permit has had its one effect.
var ErrUsed = errors.New("it works once, and has been used")

// A Challenge is this device's demand that a holder prove an access. It takes one answer, lives
// five seconds, and dies with the client.
type Challenge struct {
	Bytes []byte // for the holder's Authorise

	issued *permit.Challenge
	used   atomic.Bool
}

// Challenge starts a permit for holder. The caller makes sure that it is talking to that key.
func (c *Client) Challenge(ctx context.Context, holder wire.Key, access wire.Access) (*Challenge, error) {
	return c.challengeWithConsent(ctx, holder, access, nil)
}

// challengeWithConsent is Challenge, with the digest of the recipient's own terms bound into the result.
func (c *Client) challengeWithConsent(ctx context.Context, holder wire.Key, access wire.Access, consent *wire.Digest) (*Challenge, error) {
	r, err := newRequest(c.Network(), holder, wire.Authorise{Access: access})
	if err != nil {
		return nil, err
	}
	var issued *permit.Challenge
	err = c.persist(ctx, func(ctx context.Context) (err error) {
		issued, err = c.challenge(ctx, r, consent)
		return err
	})
	if err != nil {
		return nil, err
	}
	signed := wire.Envelope{Payload: issued.Encoded, Signatures: []wire.Pair{c.signer.Pair(issued.Encoded)}}
	return &Challenge{Bytes: wire.MustEncode(signed), issued: issued}, nil
}

// An Authorisation is the holder's answer to a challenge.
type Authorisation struct {
	Bytes   []byte        // for the recipient's Accept
	RenewIn time.Duration // half of what is left of the permit
}

// Authorise has the committee certify that this device has the access for which recipient
// challenged it.
func (c *Client) Authorise(ctx context.Context, challenge []byte, recipient wire.Key, access wire.Access) (Authorisation, error) {
	r, err := newRequest(c.Network(), c.Key(), wire.Authorise{Access: access})
	if err != nil {
		return Authorisation{}, err
	}
	signed, err := wire.Decode[wire.Envelope](challenge)
	if err != nil {
		return Authorisation{}, fmt.Errorf("challenge: %w", err)
	}
	if len(signed.Signatures) != 1 || signed.Signatures[0].Key != recipient {
		return Authorisation{}, errors.New("the challenge is not signed by its recipient")
	}
	terms, err := wire.Open[wire.Challenge](nil, signed)
	if err != nil {
		return Authorisation{}, fmt.Errorf("challenge: %w", err)
	}
	if terms.Recipient != recipient || terms.Intent != wire.ID(r.intent) {
		return Authorisation{}, errors.New("the challenge is for another device, access or network")
	}
	byRecipient := &signed.Signatures[0].Signature
	if recipient == c.Key() {
		byRecipient = nil
	}

	ctx, cancel := context.WithTimeout(ctx, permit.Lifetime(r.op).Duration())
	defer cancel()
	var d *decision
	var asked time.Duration
	err = c.persist(ctx, func(ctx context.Context) (err error) {
		if asked = c.boot(); terms.Scope.Epoch > c.term.Load().committee.Scope.Epoch {
			return unservedError{fmt.Errorf("challenge: %w", wire.ErrScope)}
		}
		if d, err = c.submit(ctx, r, terms, signed.Payload, byRecipient); errors.Is(err, errStale) {
			return fmt.Errorf("%w: the challenge was no longer live; ask for another", ErrNoQuorum)
		}
		return err
	})
	if err == nil {
		err = d.refusal()
	}
	if err != nil {
		return Authorisation{}, err
	}
	left := (d.ExpiresAt - d.Statement.EvaluatedAt - permit.Delta).Duration() - (c.boot() - asked)
	return Authorisation{Bytes: wire.MustEncode(d.reply), RenewIn: max(left/2, 0)}, nil
}

// A Permit lets this device serve one holder one access, for a few seconds.
type Permit struct {
	client   *Client
	accepted permit.Permit
	used     atomic.Bool
}

// Accept checks the holder's answer to a challenge. It needs the committee only if this device's
// floor has risen since the challenge, but not as far as the answer.
func (c *Client) Accept(ctx context.Context, challenge *Challenge, authorisation []byte) (*Permit, error) {
	if challenge.issued.Record.Session != c.session {
		return nil, permit.ErrOtherSession
	}
	reply, err := wire.Decode[wire.Reply](authorisation)
	if err != nil {
		return nil, fmt.Errorf("permit: %w", err)
	}
	t := c.term.Load()
	certified, err := permit.Verify(t.committee, nil, &reply.Certificate)
	if err != nil {
		return nil, fmt.Errorf("permit: %w", err)
	}
	if err := challenge.issued.AnsweredBy(certified); err != nil {
		return nil, err
	}
	if err := certified.Extends(challenge.issued.Record.Floor, reply.Proofs); err != nil {
		return nil, err
	}
	if challenge.used.Swap(true) {
		return nil, fmt.Errorf("challenge: %w", ErrUsed)
	}
	d := &decision{certified, reply}
	if err := c.persistWithin(ctx, func(ctx context.Context) error { return c.learn(ctx, t, d) }); err != nil {
		return nil, err
	}
	if err := d.refusal(); err != nil {
		// It is the holder's refusal, and must not read as this device's own.
		return nil, fmt.Errorf("%w: the holder was %s", permit.ErrNotPermitted, err.Error())
	}
	accepted, err := c.accept(challenge.issued, d)
	if err != nil {
		return nil, err
	}
	return &Permit{client: c, accepted: accepted}, nil
}

// Check says whether the permit still holds. It takes no lock and does no I/O: call it immediately
// before each protected effect, such as the release of a block.
func (p *Permit) Check() error {
	now, err := p.client.now()
	if err != nil {
		return err
	}
	return p.accepted.Check(now)
}

// ErrMayHaveApplied means that an effect was begun, and is not known to have ended.
var ErrMayHaveApplied = errors.New("the effect may have been applied; find out, then release its claim")

// Perform spends the permit on an effect that cannot be undone, and that id names. It durably
// claims id first. If effect fails or the process dies, the claim stays, and every later Perform
// of that id returns [ErrMayHaveApplied] until [Client.ReleaseClaim].
func (p *Permit) Perform(id wire.Digest, effect func() error) error {
	if p.used.Swap(true) {
		return fmt.Errorf("permit: %w", ErrUsed)
	}
	err := p.client.ledger.update(func(e *entry) error {
		switch {
		case slices.Contains(e.Claims, id):
			return ErrMayHaveApplied
		case len(e.Claims) == maxClaims:
			return fmt.Errorf("%d effects are unfinished already; release their claims", maxClaims)
		}
		e.Claims = append(slices.Clip(e.Claims), id)
		return nil
	})
	if err != nil {
		return err
	}
	if err := p.Check(); err != nil {
		return errors.Join(err, p.client.ReleaseClaim(id))
	}
	if err := effect(); err != nil {
		return fmt.Errorf("%w: %w", ErrMayHaveApplied, err)
	}
	return p.client.ReleaseClaim(id)
}

// ReleaseClaim forgets the claim of an effect whose outcome is known. [Status] lists the claims.
func (c *Client) ReleaseClaim(id wire.Digest) error {
	return c.ledger.update(func(e *entry) error {
		e.Claims = slices.DeleteFunc(slices.Clone(e.Claims), func(claim wire.Digest) bool { return claim == id })
		return nil
	})
}
