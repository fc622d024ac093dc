package api

import (
	"context"
	"errors"
	"slices"
	"time"

	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/copse-p2p/copse/node"
)

// Among names a folder as [In] does, or an application's space by its label.
type Among struct {
	Dir   string `json:"dir"`
	Space string `json:"space,omitzero"`
}

// people is what a [node.Folder] and a [node.Space] have in common.
type people interface {
	Invite(context.Context, node.Role, time.Duration) (node.Ticket, error)
	Invitations(context.Context) ([]node.Invitation, error)
	CancelInvitation(ctx context.Context, prefix string) (node.Invitation, error)
	Members(context.Context) ([]node.Member, error)
	FindDevice(ctx context.Context, name string) (node.Member, error)
	SetRole(context.Context, node.Key, node.Role) error
	RevokeNamed(ctx context.Context, name string, opts node.RevokeOptions) (node.Revocation, error)
}

func (a Among) find(n *node.Node) (people, error) {
	if a.Space != "" {
		return n.Space(a.Space)
	}
	return In{a.Dir}.find(n)
}

// InviteRequest asks for [Invite].
type InviteRequest struct {
	Among
	Role     node.Role     `json:"role"`
	Lifetime time.Duration `json:"lifetime_ns"`
}

// Invited is a new ticket.
type Invited struct {
	Ticket string    `json:"ticket"`
	ID     node.Key  `json:"id"`
	Role   node.Role `json:"role"`
	// Private says that it has no address which every network can reach.
	Private bool `json:"private,omitzero"`
}

// Invite is [node.Folder.Invite].
var Invite = defineIn("invite", func(ctx context.Context, p people, r InviteRequest) (Invited, error) {
	ticket, err := p.Invite(ctx, r.Role, r.Lifetime)
	if err != nil {
		return Invited{}, err
	}
	public := func(card node.Card) bool { return slices.ContainsFunc(card.Multiaddrs(), manet.IsPublicAddr) }
	return Invited{ticket.String(), ticket.ID(), r.Role, !slices.ContainsFunc(ticket.Ingresses, public)}, nil
})

// Invitations is [node.Folder.Invitations].
var Invitations = defineIn("invitations", func(ctx context.Context, p people, _ Among) ([]node.Invitation, error) {
	return p.Invitations(ctx)
})

// CancelRequest asks for [CancelInvitation].
type CancelRequest struct {
	Among
	ID string `json:"id"`
}

// CancelInvitation is [node.Folder.CancelInvitation].
var CancelInvitation = defineIn("cancel-invitation", func(ctx context.Context, p people, r CancelRequest) (node.Invitation, error) {
	return p.CancelInvitation(ctx, r.ID)
})

// Membership lists a folder's or a space's members.
type Membership struct {
	Members []node.Member `json:"members"`
	// Stale says why the list is the remembered one, if it is.
	Stale string `json:"stale,omitzero"`
}

// Members is [node.Folder.Members].
var Members = defineIn("members", func(ctx context.Context, p people, _ Among) (Membership, error) {
	members, err := p.Members(ctx)
	if errors.Is(err, node.ErrNoQuorum) && len(members) > 0 {
		return Membership{members, err.Error()}, nil
	}
	return Membership{Members: members}, err
})

// RoleRequest asks for [SetRole]. Device is a name, or the start of an id.
type RoleRequest struct {
	Among
	Device string    `json:"device"`
	Role   node.Role `json:"role"`
}

// SetRole is [node.Folder.SetRole]. It returns the member with its new role.
var SetRole = defineIn("role", func(ctx context.Context, p people, r RoleRequest) (node.Member, error) {
	member, err := p.FindDevice(ctx, r.Device)
	if err != nil {
		return node.Member{}, err
	}
	member.Role = r.Role
	return member, p.SetRole(ctx, member.ID, r.Role)
})

// RevokeRequest asks for [Revoke], or [RevokeEverywhere], which ignores Among. Device is a name, or the start of an id.
type RevokeRequest struct {
	Among
	node.RevokeOptions
	Device string `json:"device"`
}

// Revoke is [node.Folder.RevokeNamed].
var Revoke = defineIn("revoke", func(ctx context.Context, p people, r RevokeRequest) (node.Revocation, error) {
	return p.RevokeNamed(ctx, r.Device, r.RevokeOptions)
})

// RevokeEverywhere is [node.Node.RevokeEverywhere]. It is a call of its own so that the page, which
// may change no grant, is not offered it.
var RevokeEverywhere = define("revoke-everywhere", func(ctx context.Context, n *node.Node, r RevokeRequest) (node.Revocation, error) {
	return n.RevokeEverywhere(ctx, r.Device, r.RevokeOptions)
})

// Block is [node.Node.Block].
var Block = define("block-device", func(_ context.Context, n *node.Node, name string) (node.BlockedDevice, error) {
	return n.Block(name)
})

// Unblock is [node.Node.Unblock].
var Unblock = define("unblock-device", func(_ context.Context, n *node.Node, name string) (node.BlockedDevice, error) {
	return n.Unblock(name)
})
