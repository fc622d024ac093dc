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
		r := f.node.home.read().space(f.id)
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

// Leave gives up the device's role, and makes the folder a plain directory with the
// files that it has. The last admin cannot leave; see [Folder.Forget].
func (f *Folder) Leave(ctx context.Context) error { return f.leave(ctx, f.forget) }

func (s *membership) leave(ctx context.Context, forget func() error) error {
	return s.change(ctx, func(ctx context.Context) error {
		if err := s.network.client.Leave(ctx, s.id); err != nil {
			return fmt.Errorf("leave %s: %w", s.title, err)
		}
		s.reread(ctx)
		return forget()
	})
}

// Forget is [Folder.Leave] without the authority: the device keeps its role.
func (f *Folder) Forget(ctx context.Context) error {
	return f.change(ctx, func(context.Context) error { return f.forget() })
}

// unrecord keeps the space's changes in the datastore. Without its own feed, a device
// that joined again would look like one restored from a backup.
func (s *membership) unrecord() error {
	return s.node.home.update(func(r *record) {
		r.Spaces = slices.DeleteFunc(r.Spaces, func(r spaceRecord) bool { return r.Space == s.id })
	})
}

func (f *Folder) forget() error {
	err := f.unrecord()
	if err != nil {
		return err
	}
	err = f.close()
	if readOwner(f.path) == (owner{f.node.home.dir, f.id}) {
		err = errors.Join(err, os.Remove(ownerPath(f.path)), folder.Release(f.path))
	}
	return err
}
