package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// TheNetwork stands for the network itself where an application is named. Its actions
// are admin, create-space and inspect-audit.
const TheNetwork = "network"

// An Access is one action on one registered application, or on [TheNetwork].
type Access struct {
	Application string `json:"application"`
	Action      string `json:"action"`
}

func (net *Network) access(a Access) wire.Access {
	if a.Application == TheNetwork {
		return wire.NetworkAccess(net.client.Network(), a.Action)
	}
	return wire.ApplicationAccess(a.Application, a.Action)
}

// Register names another service's resource, or adds to its actions and to the keys
// that serve it. Only a network admin may.
func (net *Network) Register(ctx context.Context, application string, actions []string, services []wire.Key) error {
	if application == TheNetwork {
		return fmt.Errorf("the name %q stands for the network itself; choose another", application)
	}
	return net.client.Register(ctx, application, actions, services)
}

// Withdraw takes one key from those that serve an application. With nil it ends the
// application and all its grants, which registering it again does not revive.
func (net *Network) Withdraw(ctx context.Context, application string, service *wire.Key) error {
	return net.client.Withdraw(ctx, application, service)
}

// GrantOptions narrow or widen a grant.
type GrantOptions struct {
	// Lifetime is counted on the committee's clock. Zero is for ever.
	Lifetime time.Duration `json:"lifetime_ns"`
	// Delegable lets the device pass the grant on.
	Delegable bool `json:"delegable"`
}

// Grant gives a device an access. Unless this device is a network admin, the grant is
// delegated from its own, may not outlast that, and dies with it.
func (net *Network) Grant(ctx context.Context, device wire.Key, access Access, opts GrantOptions) error {
	terms := wire.Terms{Subject: device, Access: net.access(access), NotAfter: wire.Never, Delegable: opts.Delegable}
	if opts.Lifetime != 0 {
		now, err := net.client.Time(ctx)
		if err != nil {
			return err
		}
		terms.NotAfter = wire.Millis(now.Add(opts.Lifetime).UnixMilli())
	}
	return net.client.Grant(ctx, terms)
}

// RevokeGrant ends a device's grant, and all that were delegated from it.
func (net *Network) RevokeGrant(ctx context.Context, device wire.Key, access Access) error {
	return net.client.RevokeGrant(ctx, device, net.access(access))
}

// CheckAccess asks whether this device has an access. The answer convinces no other.
func (net *Network) CheckAccess(ctx context.Context, access Access) error {
	return net.client.CheckAccess(ctx, net.access(access))
}

// Challenge is a service's demand that holder prove an access, by [Network.Authorise].
// It takes one answer, within five seconds and before this node is closed.
func (net *Network) Challenge(ctx context.Context, holder wire.Key, access Access) ([]byte, error) {
	challenge, err := net.client.Challenge(ctx, holder, net.access(access))
	if err != nil {
		return nil, err
	}
	return challenge.Bytes, net.challenges.add(challenge)
}

// Authorise has the committee certify that this device has the access for which a
// service challenged it. The answer is for that service's [Network.Permit].
func (net *Network) Authorise(ctx context.Context, service wire.Key, access Access, challenge []byte) ([]byte, error) {
	authorisation, err := net.client.Authorise(ctx, challenge, service, net.access(access))
	return authorisation.Bytes, err
}

// A Permit lets a service act for a holder, for a few seconds.
type Permit = client.Permit

// Permit checks the answer to one of this node's challenges. An answer that proves
// nothing is [ErrRefused].
func (net *Network) Permit(ctx context.Context, challenge, answer []byte) (*Permit, error) {
	issued := net.challenges.find(challenge)
	if issued == nil {
		return nil, fmt.Errorf("%w: the challenge has expired, or is not from this daemon", ErrRefused)
	}
	p, err := net.client.Accept(ctx, issued, answer)
	if err != nil && !errors.Is(err, ErrNoQuorum) {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return p, err
}

// challenges finds what was issued by its bytes. The client, and not this, decides when one has expired.
type challenges struct {
	mu      sync.Mutex
	byBytes map[string]issuedChallenge
}

type issuedChallenge struct {
	*client.Challenge
	at time.Time
}

func (c *challenges) add(challenge *client.Challenge) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byBytes) >= maxChallenges {
		lifetime := permit.Lifetime(wire.Authorise{}).Duration()
		maps.DeleteFunc(c.byBytes, func(_ string, old issuedChallenge) bool { return time.Since(old.at) > lifetime })
	}
	switch {
	case len(c.byBytes) >= maxChallenges:
		return fmt.Errorf("%d challenges are live already; try again in a few seconds", maxChallenges)
	case c.byBytes == nil:
		c.byBytes = map[string]issuedChallenge{}
	}
	c.byBytes[string(challenge.Bytes)] = issuedChallenge{challenge, time.Now()}
	return nil
}

func (c *challenges) find(bytes []byte) *client.Challenge {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byBytes[string(bytes)].Challenge
}
