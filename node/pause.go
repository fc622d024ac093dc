package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/copse-p2p/copse/node/folder"
)

// Pause leaves the folder's files alone until [Folder.Resume], also across restarts.
// The device stays a member, and goes on learning of the others' changes.
func (f *Folder) Pause(ctx context.Context) error { return f.setPaused(ctx, true) }

// Resume merges all that happened during a pause.
func (f *Folder) Resume(ctx context.Context) error { return f.setPaused(ctx, false) }

func (f *Folder) setPaused(ctx context.Context, paused bool) error {
	return f.change(ctx, func(context.Context) error {
		r := f.node.home.read().folder(f.id)
		r.Paused = paused
		if err := f.node.remember(f.network, r, f.node.home.read().Name); err != nil {
			return err
		}
		switch {
		case paused:
			return f.stop()
		case f.files.Load() == nil:
			return f.start()
		}
		return nil
	})
}

// change is the function of that name, for a folder that the node must still have.
func (f *Folder) change(ctx context.Context, step func(context.Context) error) error {
	_, err := change(ctx, f.node, func(ctx context.Context) (*Folder, error) {
		if !slices.Contains(f.node.Folders(), f) {
			return nil, fmt.Errorf("%s is %w any more", f.path, ErrNotShared)
		}
		return f, step(ctx)
	})
	return err
}

// Leave gives up the device's role, and makes the folder a plain directory with the
// files that it has. The last admin cannot leave; see [Folder.Forget].
func (f *Folder) Leave(ctx context.Context) error {
	return f.change(ctx, func(ctx context.Context) error {
		if err := f.network.client.Leave(ctx, f.id); err != nil {
			return fmt.Errorf("leave %s: %w", f.path, err)
		}
		f.reread(ctx)
		return f.forget()
	})
}

// Forget is [Folder.Leave] without the authority: the device keeps its role.
func (f *Folder) Forget(ctx context.Context) error {
	return f.change(ctx, func(context.Context) error { return f.forget() })
}

// forget keeps the space's changes in the datastore. Without its own feed, a device
// that joined again would look like one restored from a backup.
func (f *Folder) forget() error {
	err := f.node.home.update(func(r *record) {
		r.Folders = slices.DeleteFunc(r.Folders, func(r folderRecord) bool { return r.Space == f.id })
	})
	if err != nil {
		return err
	}
	err = f.close()
	if readOwner(f.path) == (owner{f.node.home.dir, f.id}) {
		err = errors.Join(err, os.Remove(ownerPath(f.path)), folder.Release(f.path))
	}
	return err
}
