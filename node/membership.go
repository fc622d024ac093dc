package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Role is what a device may do in a space. Each includes those before it.
type Role = wire.Role

// The roles.
const (
	Reader = wire.Reader
	Writer = wire.Writer
	Admin  = wire.Admin
)

// A Ticket lets one device join one space. Its text holds a secret.
type Ticket = wire.Ticket

// ParseTicket reads a ticket's text, in any case and across line breaks.
func ParseTicket(text string) (Ticket, error) { return wire.ParseTicket(text) }

// DefaultTicketLifetime is how long a ticket usually waits to be used.
const DefaultTicketLifetime = 7 * 24 * time.Hour

// A Space is the set of objects that its members share.
type Space struct {
	node    *Node
	network *Network
	id      wire.SpaceID
	space   *space.Space
}

// ID names the space on every device.
func (s *Space) ID() wire.SpaceID { return s.id }

// Invite issues a ticket, which works once. Only an admin may.
func (s *Space) Invite(ctx context.Context, role Role, lifetime time.Duration) (Ticket, error) {
	ticket, err := s.network.client.Invite(ctx, s.id, role, lifetime)
	if err != nil {
		return Ticket{}, fmt.Errorf("invite: %w", err)
	}
	return ticket, nil
}

// An Invitation is a ticket that can still be used, without its secret.
type Invitation struct {
	ID      wire.Key  `json:"id"`
	Role    string    `json:"role"`
	Expires time.Time `json:"expires"`
}

// Invitations lists the tickets that can still be used.
func (s *Space) Invitations(ctx context.Context) ([]Invitation, error) {
	open, err := s.network.client.Invites(ctx, s.id)
	if err != nil {
		return nil, fmt.Errorf("list the tickets: %w", err)
	}
	list := make([]Invitation, len(open))
	for i, t := range open {
		list[i] = Invitation{t.ID, t.Role.String(), time.UnixMilli(int64(t.ExpiresAt)).UTC()}
	}
	return list, nil
}

// CancelInvitation voids the one unused ticket whose id starts with prefix, and describes it.
func (s *Space) CancelInvitation(ctx context.Context, prefix string) (Invitation, error) {
	open, err := s.Invitations(ctx)
	if err != nil {
		return Invitation{}, err
	}
	var named []Invitation
	for _, t := range open {
		if hasPrefix(t.ID, prefix) {
			named = append(named, t)
		}
	}
	if len(named) != 1 {
		return Invitation{}, fmt.Errorf("%d unused tickets have an id that starts with %.64q; `copse invite --list` shows them", len(named), prefix)
	}
	return named[0], s.network.client.CancelInvite(ctx, s.id, named[0].ID)
}

// hasPrefix reports whether text is the start of an id, and too long to be so by chance.
func hasPrefix(id wire.Key, text string) bool {
	return len(text) >= minPrefix && strings.HasPrefix(id.String(), strings.ToLower(text))
}

// A Member is a device with a role in a space.
type Member struct {
	ID     wire.Key `json:"id"`
	Name   string   `json:"name"`
	Role   string   `json:"role"`
	Self   bool     `json:"self"`
	Online bool     `json:"online"`
	// LastSeen is nil if this device has never been in touch with that one.
	LastSeen *time.Time `json:"last_seen"`
	// Behind counts the changes that the member is not known to hold.
	Behind uint64 `json:"behind"`
}

// Members makes a certified read of the membership. If that fails, it returns
// the list that this device remembers along with the error.
func (s *Space) Members(ctx context.Context) ([]Member, error) {
	members, err := s.space.Members(ctx)
	list := []Member{}
	for _, m := range members {
		member := Member{ID: m.ID, Name: m.Name, Role: m.Role.String(), Self: m.Self, Online: m.Online, Behind: m.Behind}
		if !m.LastSeen.IsZero() {
			member.LastSeen = new(m.LastSeen.UTC().Truncate(time.Second))
		}
		list = append(list, member)
	}
	return list, err
}
