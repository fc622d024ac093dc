package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/copse-p2p/copse/node/folder"
)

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

// Forget is [Folder.Leave] without the authority. The device keeps its role and can no longer
// use it, so the last admin leaves a folder that can invite and revoke nobody.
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

// Leave gives up the device's role and closes the space. Edits that are not yet published stay
// so, unless the device joins again. The last admin cannot leave; see [Space.Forget].
func (s *Space) Leave(ctx context.Context) error { return s.leave(ctx, s.forget) }

// Forget is [Space.Leave] without the authority, as [Folder.Forget] is.
func (s *Space) Forget(ctx context.Context) error {
	return s.change(ctx, func(context.Context) error { return s.forget() })
}

func (s *Space) forget() error {
	if err := s.unrecord(); err != nil {
		return err
	}
	return s.close()
}
