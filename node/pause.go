package node

import "context"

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
