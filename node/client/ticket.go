package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Invite makes a ticket that gives role in a space to the first device that uses it within lifetime.
func (c *Client) Invite(ctx context.Context, space wire.SpaceID, role wire.Role, lifetime time.Duration) (wire.Ticket, error) {
	if lifetime <= 0 {
		return wire.Ticket{}, fmt.Errorf("a ticket cannot last %v", lifetime)
	}
	ticket := wire.Ticket{Space: space, Role: role}
	if len(shortCards(c.Token().Ingresses)) == 0 {
		return wire.Ticket{}, errors.New("no address of the committee is known to put in a ticket: let its host listen on one")
	}
	_, _ = rand.Read(ticket.Secret[:]) // documented never to fail
	now, err := c.Time(ctx)
	if err != nil {
		return wire.Ticket{}, err
	}
	// The committee ends a ticket as soon as it may have expired, which can be this much early.
	expiresAt := wire.Millis(now.Add(lifetime).UnixMilli()) + permit.Uncertainty
	if _, err := c.mutate(ctx, wire.Invite{Space: space, Ticket: ticket.ID(), Role: role, ExpiresAt: expiresAt}); err != nil {
		return wire.Ticket{}, err
	}
	token := c.Token() // the committee may have changed meanwhile
	ticket.Anchor, ticket.Ingresses = wire.ID(token.Descriptor), shortCards(token.Ingresses)
	return ticket, nil
}

// CancelInvite voids the unused ticket with that id.
func (c *Client) CancelInvite(ctx context.Context, space wire.SpaceID, id wire.Key) error {
	_, err := c.mutate(ctx, wire.CancelInvite{Space: space, Ticket: id})
	return err
}

// Invites lists the tickets to a space that can still be used.
func (c *Client) Invites(ctx context.Context, space wire.SpaceID) ([]wire.Invitation, error) {
	var all []wire.Invitation
	err := pages(ctx, c, func(from wire.Key) wire.Operation { return wire.ReadInvitations{Space: space, From: from} },
		func(page wire.InvitationsPage, _ *decision) *wire.Key {
			all = append(all, page.Invitations...)
			return page.Next
		})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Join redeems a ticket. This device may do so again, and then learns its present role.
func (c *Client) Join(ctx context.Context, ticket wire.Ticket, deviceName string) (wire.Member, error) {
	if err := wire.CheckName(deviceName); err != nil {
		return wire.Member{}, err
	}
	member, _, err := read[wire.Member](ctx, c, ticket.Redeem(c.Network(), c.Key(), deviceName))
	return member, err
}

// Resolve fetches the token that a ticket's anchor pins.
func Resolve(ctx context.Context, h host.Host, ticket wire.Ticket) (token wire.Token, err error) {
	caller, _ := p2p.KeyOf(h.ID())
	in := newIngresses(caller, remotes(h, ticket.Ingresses))
	defer in.close()
	err = persist(ctx, func(ctx context.Context) error {
		return ask(ctx, in, hedgeAfter, wire.TokenCall{Anchor: ticket.Anchor}, func(answer wire.Token) error {
			if wire.ID(answer.Descriptor) != ticket.Anchor {
				return errors.New("the ticket's address answered for another network")
			}
			token = answer
			return nil
		})
	})
	if err != nil {
		return wire.Token{}, err
	}
	// The anchor does not cover the cards. Ingresses count towards a verdict, so only the ticket's
	// and the voters may be among them.
	hints := token.Ingresses
	token.Ingresses = slices.Clone(ticket.Ingresses)
	for _, hint := range hints {
		i := slices.IndexFunc(token.Ingresses, func(card wire.Card) bool { return card.Key == hint.Key })
		if i >= 0 {
			token.Ingresses[i] = merge(token.Ingresses[i], hint.Multiaddrs())
		} else if slices.Contains(token.Descriptor.Voters[:], hint.Key) && len(token.Ingresses) < wire.MaxIngresses {
			token.Ingresses = append(token.Ingresses, hint)
		}
	}
	return token, nil
}
