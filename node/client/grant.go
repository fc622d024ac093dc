package client

import (
	"context"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Register names an application, or adds to its actions and to the keys that may serve it.
func (c *Client) Register(ctx context.Context, application string, actions []string, deployments []wire.Key) error {
	_, err := c.mutate(ctx, wire.Register{Application: application, Actions: actions, Deployments: deployments})
	return err
}

// Withdraw takes a deployment from an application. With nil, it ends the application and all its
// grants, which registering it again does not revive.
func (c *Client) Withdraw(ctx context.Context, application string, deployment *wire.Key) error {
	_, err := c.mutate(ctx, wire.Withdraw{Application: application, Deployment: deployment})
	return err
}

// Grant gives a device an access to the network or to an application. Unless this device is a
// network admin, the grant is delegated from its own, and dies with that.
func (c *Client) Grant(ctx context.Context, terms wire.Terms) error {
	_, err := c.mutate(ctx, wire.IssueGrant{Terms: terms})
	return err
}

// RevokeGrant ends a grant and all that were delegated from it. A network admin, the device that
// delegated it and its subject may each do so.
func (c *Client) RevokeGrant(ctx context.Context, subject wire.Key, access wire.Access) error {
	_, err := c.mutate(ctx, wire.RevokeGrant{Subject: subject, Access: access})
	return err
}

// CheckAccess asks whether this device has an access. The answer permits no other device anything.
func (c *Client) CheckAccess(ctx context.Context, access wire.Access) error {
	_, err := c.decideNew(ctx, wire.Authorise{Access: access})
	return err
}
