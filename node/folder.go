package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/namespace"

	"github.com/copse-p2p/copse/node/folder"
)

// A Folder is a space whose objects are the files of a directory.
type Folder struct {
	membership
	path  string
	files atomic.Pointer[folder.Folder] // nil while it is paused
}

func (n *Node) openFolder(net *Network, r spaceRecord) (*Folder, error) {
	m, err := n.openMembership(net, r)
	if err != nil {
		return nil, err
	}
	f := &Folder{membership: m, path: r.Path}
	if !r.Paused {
		if err := f.start(); err != nil {
			return nil, errors.Join(err, f.space.Close())
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.folders = append(n.folders, f)
	return f, nil
}

func (f *Folder) start() error {
	settings := f.node.home.read()
	files, err := folder.Open(folder.Config{
		Path:   f.path,
		Space:  f.space,
		Index:  namespace.Wrap(f.node.data, ds.NewKey("folder").ChildString(f.id.String())),
		Device: settings.deviceName(),
		Keep:   folder.Retention{Age: settings.KeepFor, Size: settings.KeepBytes},
		Log:    f.node.log,
	})
	f.files.Store(files)
	return err
}

func (f *Folder) stop() error {
	if files := f.files.Swap(nil); files != nil {
		return files.Close()
	}
	return nil
}

// running returns the folder's files once they have been read, unless it is paused.
func (f *Folder) running(ctx context.Context) (*folder.Folder, error) {
	files, err := f.started()
	if err != nil {
		return nil, err
	}
	if err := files.Ready(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return files, nil
}

// started is running for a call that does its own waiting.
func (f *Folder) started() (*folder.Folder, error) {
	files, err := f.files.Load(), ErrPaused
	if files != nil {
		return files, nil
	}
	if !slices.Contains(f.node.Folders(), f) {
		err = ErrClosed
	}
	return nil, fmt.Errorf("%s: %w", f.path, err)
}

func (f *Folder) close() error {
	f.node.mu.Lock()
	f.node.folders = slices.DeleteFunc(f.node.folders, func(other *Folder) bool { return other == f })
	f.node.mu.Unlock()
	return errors.Join(f.stop(), f.space.Close())
}

// Folders lists the node's folders, oldest first.
func (n *Node) Folders() []*Folder {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.folders)
}

func (n *Node) findFolder(matches func(*Folder) bool) *Folder {
	folders := n.Folders()
	if i := slices.IndexFunc(folders, matches); i >= 0 {
		return folders[i]
	}
	return nil
}

// Folder returns the folder that holds path, or [ErrNotShared].
func (n *Node) Folder(path string) (*Folder, error) {
	path, err := realPath(path)
	if err != nil {
		return nil, err
	}
	if f := n.findFolder(func(f *Folder) bool { return within(path, f.path) }); f != nil {
		return f, nil
	}
	var paths []string
	for _, f := range n.Folders() {
		paths = append(paths, f.path)
	}
	if paths == nil {
		return nil, fmt.Errorf("%s is %w, and the home %s has none; start with `copse share` or `copse join`", path, ErrNotShared, n.home.dir)
	}
	return nil, fmt.Errorf("%s is %w; name one of %s", path, ErrNotShared, strings.Join(paths, ", "))
}

// Path is the folder's root, absolute and without links.
func (f *Folder) Path() string { return f.path }

// Sync scans now, publishes, fetches and writes. It returns nil only when the
// directory holds all that was certified when it began, and that many other
// devices hold this one's changes.
func (f *Folder) Sync(ctx context.Context, copies int) error {
	files, err := f.started()
	if err != nil {
		return err
	}
	err = files.Sync(ctx)
	if err == nil && copies > 0 {
		err = f.space.AwaitCopies(ctx, copies)
	}
	if err != nil {
		return fmt.Errorf("sync %s: %w", f.path, err)
	}
	return nil
}

// A Conflict is something that devices did apart, and that a person must settle.
type Conflict struct {
	// ID changes whenever Choices do.
	ID string `json:"id"`
	// Kind is text, content, name, move, cycle or delete.
	Kind string `json:"kind"`
	// Path is relative to the folder, with forward slashes.
	Path    string   `json:"path"`
	Choices []string `json:"choices"`
}

// Conflicts lists the folder's conflicts.
func (f *Folder) Conflicts(ctx context.Context) ([]Conflict, error) {
	files, err := f.running(ctx)
	if err != nil {
		return nil, err
	}
	conflicts := files.Conflicts()
	list := make([]Conflict, len(conflicts))
	for i, c := range conflicts {
		list[i] = Conflict{c.ID, c.Kind, c.Path, c.Choices}
	}
	return list, nil
}

// Resolve settles a conflict on every device, by one of its choices, counted from 1.
func (f *Folder) Resolve(ctx context.Context, id string, choice int) error {
	files, err := f.running(ctx)
	if err != nil {
		return err
	}
	return files.Resolve(ctx, id, choice)
}

// FindConflict returns the conflict that a person means by name: its id, a path
// from the directory wd, or the path under which just one folder lists it.
func (n *Node) FindConflict(ctx context.Context, wd, name string) (*Folder, Conflict, error) {
	typed := name
	if !filepath.IsAbs(name) {
		typed = filepath.Join(wd, name)
	}
	// The conflict may be about a link, so only its directory is resolved.
	if dir, err := realPath(filepath.Dir(typed)); err == nil {
		typed = filepath.Join(dir, filepath.Base(typed))
	}
	var in []*Folder
	var listed Conflict
	for _, f := range n.Folders() {
		conflicts, err := f.Conflicts(ctx)
		if err != nil && within(typed, f.path) {
			return nil, Conflict{}, err
		}
		for _, c := range conflicts {
			if c.ID == name || filepath.Join(f.path, c.Path) == typed {
				return f, c, nil
			}
			if c.Path == filepath.ToSlash(filepath.Clean(name)) && !slices.Contains(in, f) {
				in, listed = append(in, f), c
			}
		}
	}
	switch len(in) {
	case 0:
		return nil, Conflict{}, fmt.Errorf("%q: %w with `copse conflicts`", name, ErrNoConflict)
	case 1:
		return in[0], listed, nil
	}
	return nil, Conflict{}, fmt.Errorf("%q names conflicts in %d folders; give an id that `copse conflicts` lists", name, len(in))
}
