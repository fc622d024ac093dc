package api

import (
	"context"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// RoleRequest asks for [SetRole]. Device is a name, or the start of an id.
type RoleRequest struct {
	In
	Device string `json:"device"`
	Role   string `json:"role"`
}

// SetRole is [node.Folder.SetRole]. It returns the member with its new role.
var SetRole = defineIn("role", func(ctx context.Context, f *node.Folder, r RoleRequest) (node.Member, error) {
	role, err := wire.ParseRole(r.Role)
	if err != nil {
		return node.Member{}, err
	}
	member, err := f.FindDevice(ctx, r.Device)
	if err != nil {
		return node.Member{}, err
	}
	member.Role = role.String()
	return member, f.SetRole(ctx, member.ID, role)
})

// RevokeRequest asks for [Revoke], or [RevokeEverywhere], which ignores In. Device is a name, or the start of an id.
type RevokeRequest struct {
	In
	node.RevokeOptions
	Device string `json:"device"`
}

// Revoke is [node.Folder.RevokeNamed].
var Revoke = defineIn("revoke", func(ctx context.Context, f *node.Folder, r RevokeRequest) (node.Revocation, error) {
	return f.RevokeNamed(ctx, r.Device, r.RevokeOptions)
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

// Pause is [node.Folder.Pause].
var Pause = defineIn("pause", func(ctx context.Context, f *node.Folder, _ In) (node.FolderStatus, error) {
	return statusOf(f, f.Pause(ctx))
})

// Resume is [node.Folder.Resume].
var Resume = defineIn("resume", func(ctx context.Context, f *node.Folder, _ In) (node.FolderStatus, error) {
	return statusOf(f, f.Resume(ctx))
})

// LeaveRequest asks for [Leave].
type LeaveRequest struct {
	In
	// Force is [node.Folder.Forget].
	Force bool `json:"force"`
}

// Leave is [node.Folder.Leave]. It returns the folder as it was.
var Leave = defineIn("leave", func(ctx context.Context, f *node.Folder, r LeaveRequest) (node.FolderStatus, error) {
	status := f.Status()
	if r.Force {
		return status, f.Forget(ctx)
	}
	return status, f.Leave(ctx)
})
