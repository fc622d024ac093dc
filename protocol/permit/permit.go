// Package permit holds the rules by which a recipient trusts an executed result: the time profile,
// challenges, the expiry cap, floors, and the five conditions of acceptance.
//
// A result passes through three steps. [Verify] shows that a committee certified it, which is true
// for ever. [Certified.Extends] shows that it continues the recipient's history. [Challenge.Accept]
// shows that it answers one live challenge, and gives a [Permit] to check before each effect.
// Between the second and the third, the caller makes its new floor durable.
//
// The package reads no clock: every time is an argument.
package permit

import (
	"errors"
	"fmt"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Why a certified result permits nothing, or nothing any more.
var (
	ErrOtherChallenge = errors.New("the result answers another challenge")
	ErrNotPermitted   = errors.New("the result is no permit")
	ErrOverCap        = errors.New("the result outlasts its challenge's cap")
	ErrOtherSession   = errors.New("the challenge is from before a restart")
	ErrExpired        = errors.New("the permit has expired")
	ErrNotYetValid    = errors.New("the permit is not yet valid")
	ErrSuperseded     = errors.New("a right has been taken away since the permit was issued")
)

// Now is what a recipient knows at one instant.
type Now struct {
	Session [16]byte      // new at each start
	Boot    time.Duration // on a clock that counts suspension
	Time    Interval
	Floor   wire.Floor
}

// A Challenge is a recipient's own record of a challenge that it issued. It is never stored, and
// never taken from another party.
type Challenge struct {
	Record    wire.Challenge
	Encoded   []byte
	requester wire.Key
	operation wire.Operation
	issued    time.Duration // on the boot clock
}

// NewChallenge issues a challenge for an intent, whose operation is op. terms gives its scope,
// recipient, unpredictable nonce and consent; the rest follows from now.
func NewChallenge(terms wire.Challenge, intent wire.Intent, op wire.Operation, now Now) *Challenge {
	terms.Intent, terms.Session, terms.Floor = wire.ID(intent), now.Session, now.Floor
	// This date is at most Delta ahead of the truth, however wide the interval is.
	terms.CreatedAt = now.Time.Earliest + Delta
	terms.ExpiresAt = terms.CreatedAt + Lifetime(op)
	return &Challenge{Record: terms, Encoded: wire.MustEncode(terms), requester: intent.Requester, operation: op, issued: now.Boot}
}

// Deadline returns the time on the boot clock from which nothing is permitted under c.
func (c *Challenge) Deadline() time.Duration {
	return c.issued + (c.Record.ExpiresAt - c.Record.CreatedAt).Duration()
}

// AnsweredBy checks that a result, of any outcome, is about this challenge and its request.
func (c *Challenge) AnsweredBy(r *Certified) error {
	if r.Statement.Scope != c.Record.Scope || r.Challenge != wire.DigestOf(c.Encoded) ||
		r.Intent != c.Record.Intent || r.Requester != c.requester || r.Recipient != c.Record.Recipient {
		return ErrOtherChallenge
	}
	return nil
}

// Accept turns a result that extends the challenge's floor into a permit that is live now.
func (c *Challenge) Accept(r *Certified, now Now) (Permit, error) {
	if err := c.AnsweredBy(r); err != nil {
		return Permit{}, err
	}
	if r.Result.Outcome != wire.Permit {
		return Permit{}, fmt.Errorf("%w: %v", ErrNotPermitted, r.Result.Code)
	}
	if limit, ok := Expiry(c.operation, c.Record, r.ExpiresAt, r.Statement.EvaluatedAt); !ok || r.ExpiresAt > limit {
		return Permit{}, ErrOverCap
	}
	p := Permit{
		session: c.Record.Session, issued: c.issued, deadline: c.Deadline(),
		notBefore: r.NotBefore, expiresAt: r.ExpiresAt, generation: r.Statement.Generation,
	}
	if err := p.Check(now); err != nil {
		return Permit{}, err
	}
	return p, nil
}

// A Permit is an accepted result. The zero one has expired.
type Permit struct {
	session              [16]byte
	issued, deadline     time.Duration
	notBefore, expiresAt wire.Millis
	generation           uint64
}

// Check says whether the permit still holds. It belongs immediately before each protected effect.
// At every boundary, equality is expired.
func (p Permit) Check(now Now) error {
	switch {
	case now.Session != p.session || now.Boot < p.issued:
		return ErrOtherSession
	case now.Floor.Generation > p.generation:
		return ErrSuperseded
	case now.Boot >= p.deadline || now.Time.Latest >= p.expiresAt:
		return ErrExpired
	case now.Time.Earliest < p.notBefore:
		return ErrNotYetValid
	}
	return nil
}
