package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Role is what a device may do in a space. Each includes those before it.
type Role = wire.Role

// The roles. A device that has left or been revoked has NoRole.
const (
	NoRole = wire.NoRole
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

// A Key is a device's or a replica's public key, and its identity.
type Key = wire.Key

// A SpaceID names a space on every device.
type SpaceID = wire.SpaceID

// A NetworkID names a network through all its committees.
type NetworkID = wire.NetworkID

// A membership is this device's part in one space, whatever the space holds.
type membership struct {
	node    *Node
	network *Network
	id      SpaceID
	space   *space.Space
	title   string // what errors call it
	label   string // empty in a folder
}

// A tenant is a [Folder] or a [Space]: what lives in a membership.
type tenant interface {
	member() *membership
	// close stops it, and takes it off the node's lists.
	close() error
	// detach follows close when the stored history can no longer be trusted to be all that
	// this device had: it was restored from a backup.
	detach() error
	// startOver closes it and drops its history, for a network that may have less. What it
	// holds now is merged with that network's.
	startOver() error
}

func (s *membership) member() *membership { return s }

func (n *Node) openMembership(net *Network, r spaceRecord) (membership, error) {
	s, err := n.exchange.Open(space.Config{ID: r.Space, Client: net.client, Data: n.data, Application: r.Path == ""})
	return membership{node: n, network: net, id: r.Space, space: s, title: r.String(), label: r.Label}, err
}

// change is the function of that name, for a folder or a space that the node must still have.
func (s *membership) change(ctx context.Context, step func(context.Context) error) error {
	_, err := change(ctx, s.node, func(ctx context.Context) (*membership, error) {
		switch {
		case slices.Contains(memberships(s.node.tenants()), s):
			return s, step(ctx)
		case s.label == "":
			return nil, fmt.Errorf("%s is %w any more", s.title, ErrNotShared)
		}
		return nil, fmt.Errorf("%s: %w", s.title, ErrClosed)
	})
	return err
}

// openTenant starts a folder or a space in the network that the home records for it.
func (n *Node) openTenant(id SpaceID) (err error) {
	r := n.home.read().space(id)
	switch net := n.networkByID(r.Network); {
	case net == nil:
		return fmt.Errorf("%s is damaged: it lacks the network of %v", n.home.path(recordFile), r)
	case r.Path == "":
		_, err = n.openSpace(net, r)
	default:
		_, err = n.openFolder(net, r)
	}
	if err != nil {
		return fmt.Errorf("open %v: %w", r, err)
	}
	return nil
}

func (n *Node) tenants() (all []tenant) {
	for _, f := range n.Folders() {
		all = append(all, f)
	}
	for _, s := range n.Spaces() {
		all = append(all, s)
	}
	return all
}

func (n *Node) findTenant(id SpaceID) tenant {
	for _, t := range n.tenants() {
		if t.member().id == id {
			return t
		}
	}
	return nil
}

func (net *Network) tenants() []tenant {
	return slices.DeleteFunc(net.node.tenants(), func(t tenant) bool { return t.member().network != net })
}

// online reports whether the committee answered the last call of any of the network's spaces.
func (net *Network) online() bool {
	return slices.ContainsFunc(net.tenants(), func(t tenant) bool {
		s := t.member().space.Status()
		return s.Offline == nil && s.Role != NoRole
	})
}

// Network is the network whose committee governs the space.
func (s *membership) Network() *Network { return s.network }

// ID names the space on every device.
func (s *membership) ID() SpaceID { return s.id }

// Invite issues a ticket, which works once. Only an admin may.
func (s *membership) Invite(ctx context.Context, role Role, lifetime time.Duration) (Ticket, error) {
	if s.node.life.Err() != nil { // Its host has no address left, which is not the cause to give.
		return Ticket{}, ErrClosed
	}
	ticket, err := s.network.client.Invite(ctx, s.id, role, lifetime)
	if err != nil {
		return Ticket{}, fmt.Errorf("invite: %w", err)
	}
	ticket.Application = s.label != ""
	return ticket, nil
}

// An Invitation is a ticket that can still be used, without its secret.
type Invitation struct {
	ID      Key       `json:"id"`
	Role    Role      `json:"role"`
	Expires time.Time `json:"expires"`
}

// Invitations lists the tickets that can still be used.
func (s *membership) Invitations(ctx context.Context) ([]Invitation, error) {
	open, err := s.network.client.Invites(ctx, s.id)
	if err != nil {
		return nil, fmt.Errorf("list the tickets: %w", err)
	}
	list := make([]Invitation, len(open))
	for i, t := range open {
		list[i] = Invitation{t.ID, t.Role, time.UnixMilli(int64(t.ExpiresAt)).UTC()}
	}
	return list, nil
}

// CancelInvitation voids the one unused ticket whose id starts with prefix, and describes it.
func (s *membership) CancelInvitation(ctx context.Context, prefix string) (Invitation, error) {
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
func hasPrefix(id Key, text string) bool {
	return len(text) >= minPrefix && strings.HasPrefix(id.String(), strings.ToLower(text))
}

// A Member is a device with a role in a space.
type Member struct {
	ID     Key    `json:"id"`
	Name   string `json:"name"`
	Role   Role   `json:"role"`
	Self   bool   `json:"self"`
	Online bool   `json:"online"`
	// LastSeen is nil if this device has never been in touch with that one.
	LastSeen *time.Time `json:"last_seen"`
	// Behind counts the changes that the member is not known to hold.
	Behind uint64 `json:"behind"`
}

// Members makes a certified read of the membership. If that fails, it returns
// the list that this device remembers along with the error.
func (s *membership) Members(ctx context.Context) ([]Member, error) {
	members, err := s.space.Members(ctx)
	list := []Member{}
	for _, m := range members {
		member := Member{ID: m.ID, Name: m.Name, Role: m.Role, Self: m.Self, Online: m.Online, Behind: m.Behind}
		if !m.LastSeen.IsZero() {
			member.LastSeen = new(m.LastSeen.UTC().Truncate(time.Second))
		}
		list = append(list, member)
	}
	return list, err
}
