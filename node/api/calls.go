// Package api offers package node over HTTP and JSON: to other processes of the
// same user on a socket in the home, and to its own process with no socket.
//
// Each [Call] is defined once, for its server and its clients. It is a POST to
// /v1/NAME with one JSON value each way. An error keeps its text, and those of
// package node that callers tell apart still match with errors.Is.
package api

import (
	"context"
	"errors"
	"slices"
	"time"

	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Nothing is the request or the result of a call that has none.
type Nothing struct{}

// In names a folder by an absolute path inside it.
type In struct {
	Dir string `json:"dir"`
}

func (in In) find(n *node.Node) (*node.Folder, error) { return n.Folder(in.Dir) }

// Status describes the node.
var Status = define("status", func(_ context.Context, n *node.Node, _ Nothing) (node.Status, error) {
	return n.Status(), nil
})

// FolderStatus describes one folder.
var FolderStatus = defineIn("folder", func(_ context.Context, f *node.Folder, _ In) (node.FolderStatus, error) {
	return f.Status(), nil
})

// ShareRequest asks for [Share].
type ShareRequest struct {
	In
	node.ShareOptions
}

// Share is [node.Node.Share].
var Share = define("share", func(ctx context.Context, n *node.Node, r ShareRequest) (node.FolderStatus, error) {
	return statusOf(n.Share(ctx, r.Dir, r.ShareOptions))
})

// JoinRequest asks for [Join].
type JoinRequest struct {
	In
	node.JoinOptions
	Ticket string `json:"ticket"`
}

// Join is [node.Node.Join].
var Join = define("join", func(ctx context.Context, n *node.Node, r JoinRequest) (node.FolderStatus, error) {
	ticket, err := node.ParseTicket(r.Ticket)
	if err != nil {
		return node.FolderStatus{}, err
	}
	return statusOf(n.Join(ctx, ticket, r.Dir, r.JoinOptions))
})

func statusOf(f *node.Folder, err error) (node.FolderStatus, error) {
	if err != nil {
		return node.FolderStatus{}, err
	}
	return f.Status(), nil
}

// SyncRequest asks for [Sync].
type SyncRequest struct {
	In
	Copies int `json:"copies"`
	// Timeout is kept by the node, which can then say what it was waiting for. Zero is none.
	Timeout time.Duration `json:"timeout_ns"`
}

// Sync is [node.Folder.Sync].
var Sync = defineIn("sync", func(ctx context.Context, f *node.Folder, r SyncRequest) (node.FolderStatus, error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	return statusOf(f, f.Sync(ctx, r.Copies))
})

// InviteRequest asks for [Invite].
type InviteRequest struct {
	In
	Role     string        `json:"role"`
	Lifetime time.Duration `json:"lifetime_ns"`
}

// Invited is a new ticket.
type Invited struct {
	Ticket string   `json:"ticket"`
	ID     wire.Key `json:"id"`
	Role   string   `json:"role"`
	// Private says that it has no address which every network can reach.
	Private bool `json:"private,omitzero"`
}

// Invite is [node.Folder.Invite].
var Invite = defineIn("invite", func(ctx context.Context, f *node.Folder, r InviteRequest) (Invited, error) {
	role, err := wire.ParseRole(r.Role)
	if err != nil {
		return Invited{}, err
	}
	ticket, err := f.Invite(ctx, role, r.Lifetime)
	if err != nil {
		return Invited{}, err
	}
	public := func(card wire.Card) bool { return slices.ContainsFunc(card.Multiaddrs(), manet.IsPublicAddr) }
	return Invited{ticket.String(), ticket.ID(), role.String(), !slices.ContainsFunc(ticket.Ingresses, public)}, nil
})

// Invitations is [node.Folder.Invitations].
var Invitations = defineIn("invitations", func(ctx context.Context, f *node.Folder, _ In) ([]node.Invitation, error) {
	return f.Invitations(ctx)
})

// CancelRequest asks for [CancelInvitation].
type CancelRequest struct {
	In
	ID string `json:"id"`
}

// CancelInvitation is [node.Folder.CancelInvitation].
var CancelInvitation = defineIn("cancel-invitation", func(ctx context.Context, f *node.Folder, r CancelRequest) (node.Invitation, error) {
	return f.CancelInvitation(ctx, r.ID)
})

// Membership is a folder's members.
type Membership struct {
	Members []node.Member `json:"members"`
	// Stale says why the list is the remembered one, if it is.
	Stale string `json:"stale,omitzero"`
}

// Members is [node.Folder.Members].
var Members = defineIn("members", func(ctx context.Context, f *node.Folder, _ In) (Membership, error) {
	members, err := f.Members(ctx)
	if errors.Is(err, node.ErrNoQuorum) && len(members) > 0 {
		return Membership{members, err.Error()}, nil
	}
	return Membership{Members: members}, err
})

// Conflicts is [node.Folder.Conflicts].
var Conflicts = defineIn("conflicts", func(ctx context.Context, f *node.Folder, _ In) ([]node.Conflict, error) {
	return f.Conflicts(ctx)
})

// ResolveRequest asks for [Resolve]. Dir is the caller's working directory.
type ResolveRequest struct {
	In
	Name   string `json:"name"`
	Choice int    `json:"choice"`
}

// Resolve is [node.Node.FindConflict], then [node.Folder.Resolve]. It returns the conflict as it was.
var Resolve = define("resolve", func(ctx context.Context, n *node.Node, r ResolveRequest) (node.Conflict, error) {
	f, conflict, err := n.FindConflict(ctx, r.Dir, r.Name)
	if err != nil {
		return conflict, err
	}
	return conflict, f.Resolve(ctx, conflict.ID, r.Choice)
})
