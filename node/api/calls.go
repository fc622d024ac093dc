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
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/copse-p2p/copse/node"
)

// Nothing is the request or the result of a call that has none.
type Nothing struct{}

// In names a folder by an absolute path inside it.
type In struct {
	Dir string `json:"dir"`
}

// find refuses a path that is not there, since it may be a slip for another folder than the one
// around it. A folder whose root is missing can still be named.
func (in In) find(n *node.Node) (*node.Folder, error) {
	absent := func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	f, err := n.Folder(in.Dir)
	if err == nil && absent(in.Dir) && !absent(f.Path()) {
		return nil, fmt.Errorf("%s does not exist, so it is %w; name a folder that `copse status` lists", in.Dir, node.ErrNotShared)
	}
	return f, err
}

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
