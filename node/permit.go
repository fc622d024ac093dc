package node

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Challenge is a service's demand that holder prove an access, by [Network.Authorise]. It takes
// one answer, within five seconds and before this node is closed.
//
// Replicas see the answer, so it does not prove who brings it. The service must know that it is
// talking to holder, as a libp2p stream or [Node.ListenTLS] tells it.
func (net *Network) Challenge(ctx context.Context, holder Key, access Access) ([]byte, error) {
	challenge, err := net.client.Challenge(ctx, holder, net.access(access))
	if err != nil {
		return nil, err
	}
	net.challenges.add(issuedChallenge{challenge, holder, access})
	return challenge.Bytes, nil
}

// Authorise has the committee certify that this device has the access for which a
// service challenged it. The answer is for that service's [Network.Permit].
func (net *Network) Authorise(ctx context.Context, service Key, access Access, challenge []byte) ([]byte, error) {
	authorisation, err := net.client.Authorise(ctx, challenge, service, net.access(access))
	return authorisation.Bytes, err
}

// Permit checks the answer to one of this node's challenges. An answer that proves
// nothing is [ErrRefused], and also [ErrLapsed] if it only came too late, so that a new challenge
// may succeed. The caller checks that the permit's Holder and Access are those at hand.
func (net *Network) Permit(ctx context.Context, challenge, answer []byte) (*Permit, error) {
	issued, ok := net.challenges.find(challenge)
	if !ok {
		return nil, fmt.Errorf("%w: the challenge has expired, or is not from this daemon: %w", ErrRefused, ErrLapsed)
	}
	p, err := net.client.Accept(ctx, issued.Challenge, answer)
	switch {
	case errors.Is(err, ErrNoQuorum), errors.Is(err, ErrClosed), err != nil && ctx.Err() != nil:
		return nil, err
	case errors.Is(err, permit.ErrExpired), errors.Is(err, permit.ErrSuperseded):
		return nil, fmt.Errorf("%w: %w: %w", ErrRefused, ErrLapsed, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return &Permit{issued.holder, issued.access, net, p}, nil
}

// A Permit is the committee's word that a device has an access. It holds for at most 3.5
// seconds, and ends sooner if this node learns of any revocation in the network.
type Permit struct {
	Holder  Key
	Access  Access
	network *Network
	permit  *client.Permit
}

// Check returns [ErrLapsed] unless the permit still holds. It does no I/O, so a long
// response can call it before each part.
func (p *Permit) Check() error {
	if err := p.permit.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrLapsed, err)
	}
	return nil
}

// Perform spends the permit on one effect that cannot be undone. It writes the claim to disk,
// checks the permit, runs effect, and releases the claim if that returns nil.
//
// If effect fails or panics, or the process dies, the claim stays. Perform of that claim is then
// [ErrMayHaveApplied], under any permit and after any restart or recovery, until [Network.ReleaseClaim].
// So it is while effect runs. A success is for effect to record: a released claim can be made again.
func (p *Permit) Perform(claim Claim, effect func() error) error {
	if err := p.Check(); err != nil {
		return err
	}
	if slices.Contains(p.network.Claims(), claim) { // The client knows those of its own network only.
		return ErrMayHaveApplied
	}
	ran := false
	err := p.permit.Perform(wire.Digest(claim), func() error { ran = true; return effect() })
	switch {
	case err == nil, errors.Is(err, ErrMayHaveApplied), !ran && errors.Is(err, ErrUsed):
		return err
	case ran: // The claim could not be released.
		return fmt.Errorf("%w: %w", ErrMayHaveApplied, err)
	}
	return errors.Join(p.Check(), err)
}

// A Claim names one effect that cannot be undone.
type Claim [32]byte

// ClaimOf returns the claim for the service's own name of an effect, such as "refund order 17".
func ClaimOf(name string) Claim { return sha256.Sum256([]byte(name)) }

func (c Claim) String() string { return hex.EncodeToString(c[:]) }

// Claims lists the effects that are under way, or were interrupted, in this network or in
// one that it recovers.
func (net *Network) Claims() (claims []Claim) {
	for _, in := range net.lineage() {
		for _, id := range in.client.Status().Claims {
			claims = append(claims, Claim(id))
		}
	}
	return claims
}

// ReleaseClaim forgets a claim, once the service has found out what became of its effect.
func (net *Network) ReleaseClaim(claim Claim) (err error) {
	for _, in := range net.lineage() {
		err = errors.Join(err, in.client.ReleaseClaim(wire.Digest(claim)))
	}
	return err
}

// lineage lists the network, and then each lost one of the home's that the one before recovers.
func (net *Network) lineage() (line []*Network) {
	for in := net; in != nil && !slices.Contains(line, in); in = in.lost() {
		line = append(line, in)
	}
	return line
}

// challenges finds the last maxChallenges by their bytes. The client, and not this, decides when
// one has expired. Anyone can ask for one, so a full table must not refuse the next.
type challenges struct {
	mu      sync.Mutex
	byBytes map[string]issuedChallenge
	order   []string // oldest first
}

type issuedChallenge struct {
	*client.Challenge
	holder Key
	access Access
}

func (c *challenges) add(issued issuedChallenge) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch len(c.order) {
	case 0:
		c.byBytes = map[string]issuedChallenge{}
	case maxChallenges:
		delete(c.byBytes, c.order[0])
		c.order = c.order[1:]
	}
	key := string(issued.Bytes)
	c.byBytes[key], c.order = issued, append(c.order, key)
}

func (c *challenges) find(bytes []byte) (issuedChallenge, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	issued, ok := c.byBytes[string(bytes)]
	return issued, ok
}
