package node

import (
	"context"
	"fmt"
	"time"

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
func (net *Network) Register(ctx context.Context, application string, actions []string, services []Key) error {
	if application == TheNetwork {
		return fmt.Errorf("the name %q stands for the network itself; choose another", application)
	}
	return net.client.Register(ctx, application, actions, services)
}

// Withdraw takes one key from those that serve an application. With nil it ends the
// application and all its grants, which registering it again does not revive.
func (net *Network) Withdraw(ctx context.Context, application string, service *Key) error {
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
func (net *Network) Grant(ctx context.Context, device Key, access Access, opts GrantOptions) error {
	if opts.Lifetime < 0 {
		return fmt.Errorf("a grant cannot last %v", opts.Lifetime)
	}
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
func (net *Network) RevokeGrant(ctx context.Context, device Key, access Access) error {
	return net.client.RevokeGrant(ctx, device, net.access(access))
}

// CheckAccess asks whether this device has an access. The answer convinces no other.
func (net *Network) CheckAccess(ctx context.Context, access Access) error {
	return net.client.CheckAccess(ctx, net.access(access))
}
