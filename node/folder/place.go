package folder

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// Place settles a move or cycle conflict by putting its file or directory in any
// directory of the folder. It replaces nothing there.
func (f *Folder) Place(ctx context.Context, id, dir string) error {
	return f.decide(ctx, id, func(m *mirror, c conflict) (take func(*gestures), err error) {
		if c.kind != "move" && c.kind != "cycle" {
			return nil, fmt.Errorf("%q is a %s conflict, which no move settles", c.at.path(), c.kind)
		}
		var into *node
		m.view(func(store *dag.Store) { into, err = m.destination(store, c.node, path.Clean(dir)) })
		return moveTo("", c.node, into).take, err
	})
}

// destination finds the directory at a path, if n can go there.
func (m *mirror) destination(store *dag.Store, n *node, dir string) (*node, error) {
	dirs := slices.DeleteFunc(m.model.shownAt(store, dir), func(d *node) bool { return d.dir == nil || d == m.model.detached })
	to := path.Join(dir, n.name)
	switch {
	case len(dirs) == 0:
		return nil, fmt.Errorf("%q is not a directory that the devices share; choose another", dir)
	case slices.ContainsFunc(dirs, func(d *node) bool { return m.model.encloses(store, n, d) }):
		return nil, fmt.Errorf("%q is inside %q, which cannot hold itself; choose another directory", dir, n.name)
	case slices.ContainsFunc(m.model.shownAt(store, to), func(other *node) bool { return other != n }):
		return nil, fmt.Errorf("%q is taken; rename that first, or choose another directory", to)
	case m.ignores.has(to, n.dir != nil):
		return nil, fmt.Errorf("%q is ignored, so it would leave this disk; choose another directory", to)
	}
	return dirs[0], nil
}

// shownAt lists the nodes that are at a path now.
func (m *model) shownAt(store *dag.Store, at string) []*node {
	nodes, _ := m.lookup(store, at)
	return slices.DeleteFunc(nodes, func(n *node) bool {
		now, _ := m.path(n)
		return !n.shown || now != at
	})
}

// encloses reports whether dir is n or lies in it. It goes by where the ops put a
// detached directory, since that is where it returns once its cycle is broken.
func (m *model) encloses(store *dag.Store, n, dir *node) bool {
	for seen := map[*node]bool{}; dir != nil && dir != n && !seen[dir]; {
		if seen[dir] = true; dir.parent == m.detached {
			kv := store.Kv(dir.origin)
			dir = m.spot(store, kv, store.Placement(kv.Object()).Atom).parent
		} else {
			dir = dir.parent
		}
	}
	return dir == n
}
