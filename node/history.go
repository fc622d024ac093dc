package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/copse-p2p/copse/node/folder"
)

// An Event is one change to a file or directory. Device and Time are as its author gave them.
type Event struct {
	// Version names it to [Folder.Restore].
	Version string    `json:"version"`
	Device  string    `json:"device"`
	Time    time.Time `json:"time"`
	// Action is create, edit, move, delete, resolve or restore.
	Action string `json:"action"`
	// Path is relative to the folder, with forward slashes.
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Lost means that no reachable device has this version's content.
	Lost bool `json:"lost"`
}

// A Moment is a point in a path's history: a Version from its log, or else a Time.
type Moment struct {
	Version string
	Time    time.Time
}

// Log lists, newest first, what has happened at or below a path that is relative
// to the folder, through renames and deletions. With deleted, it lists only what is deleted now.
func (f *Folder) Log(ctx context.Context, path string, deleted bool) ([]Event, error) {
	files, err := f.running(ctx)
	if err != nil {
		return nil, err
	}
	events, err := files.Log(ctx, path, deleted)
	log := make([]Event, len(events))
	for i, e := range events {
		log[i] = Event(e)
	}
	return log, err
}

// Restore brings a file, or all that a directory held, back to how it was, as a
// new change. It returns how many files and directories that changed.
func (f *Folder) Restore(ctx context.Context, path string, when Moment) (int, error) {
	files, err := f.running(ctx)
	if err != nil {
		return 0, err
	}
	return files.Restore(ctx, path, folder.Moment(when))
}

// Locate finds the folder that holds a path, and that path relative to it. The
// path need not exist, and a link stands for itself unless it leads to a folder's root.
func (n *Node) Locate(path string) (f *Folder, relative string, err error) {
	if f, err = n.Folder(path); err == nil {
		if resolved, _ := realPath(path); resolved == f.path {
			return f, ".", nil
		}
	}
	dir, err := realPath(filepath.Dir(path))
	if err != nil {
		return nil, "", err
	}
	if f, err = n.Folder(dir); err != nil {
		return nil, "", err
	}
	relative, err = filepath.Rel(f.path, filepath.Join(dir, filepath.Base(path)))
	return f, filepath.ToSlash(relative), err
}
