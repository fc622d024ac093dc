package api

import (
	"context"
	"time"

	"github.com/copse-p2p/copse/node"
)

// LogRequest names a file or directory by its absolute path.
type LogRequest struct {
	Path    string `json:"path"`
	Deleted bool   `json:"deleted"`
	// Limit, unless it is zero, keeps only so many of the newest.
	Limit uint `json:"limit,omitzero"`
}

// Log lists a path's history, newest first.
var Log = define("log", func(ctx context.Context, n *node.Node, r LogRequest) ([]node.Event, error) {
	f, path, err := n.Locate(r.Path)
	if err != nil {
		return nil, err
	}
	log, err := f.Log(ctx, path, r.Deleted)
	if r.Limit > 0 && uint(len(log)) > r.Limit {
		log = log[:r.Limit]
	}
	return log, err
})

// RestoreRequest names an absolute path, and a version of it or else a time.
type RestoreRequest struct {
	Path    string    `json:"path"`
	Version string    `json:"version"`
	At      time.Time `json:"at"`
}

// Restored counts the files and directories that a restore changed.
type Restored struct {
	Restored int `json:"restored"`
}

// Restore brings a past state back as a new change.
var Restore = define("restore", func(ctx context.Context, n *node.Node, r RestoreRequest) (Restored, error) {
	f, path, err := n.Locate(r.Path)
	if err != nil {
		return Restored{}, err
	}
	count, err := f.Restore(ctx, path, node.Moment{Version: r.Version, Time: r.At})
	return Restored{count}, err
})
