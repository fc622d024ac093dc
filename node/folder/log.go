package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/dag"
)

// ErrNoHistory means that the folder has never had such a path or version.
var ErrNoHistory = errors.New("the folder's history has no such thing")

// An Event is one change to a file or directory. Device and Time are as its
// author gave them. Device and Path may hold a peer's text.
type Event struct {
	Version string
	Device  string
	Time    time.Time
	Action  string // create, edit, move, delete, resolve or restore
	Path    string // its name then, in the directories' names now
	Size    int64
	Lost    bool // no reachable device has this version's content
}

const versionDigits = 12

func (e event) name() string { return e.id.String()[:versionDigits] }

// Log lists, newest first, what has happened to the files that are or were at a
// slash-separated path, or below it. With deleted, it lists only the deletions that stand.
func (f *Folder) Log(ctx context.Context, path string, deleted bool) (log []Event, err error) {
	err = f.withSupply(ctx, false, func(m *mirror, s *supply) (err error) {
		m.view(func(store *dag.Store) { log, err = m.log(store, s, path, deleted) })
		return err
	})
	return log, err
}

func (m *mirror) log(store *dag.Store, s *supply, at string, deleted bool) ([]Event, error) {
	nodes, err := m.model.lookup(store, at)
	if err != nil {
		return nil, err
	}
	log := []Event{}
	for _, n := range below(nodes) {
		if deleted && (n.shown || len(n.heads) == 0) {
			continue
		}
		events := m.describe(store, s, n)
		if deleted {
			events = slices.DeleteFunc(events, func(e Event) bool { return e.Action != "delete" })
			events = events[max(len(events)-1, 0):]
		}
		log = append(log, events...)
	}
	slices.Reverse(log)
	slices.SortStableFunc(log, func(a, b Event) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Path, b.Path)) })
	return log[:min(len(log), maxLog)], nil
}

// describe tells n's past, oldest first. A move or a deletion has the size and the fate of the version before it.
func (m *mirror) describe(store *dag.Store, s *supply, n *node) (log []Event) {
	var last Event
	var at spot
	held := map[dag.ID]bool{}
	for i, e := range m.model.past(store, n) {
		if i == 0 {
			at = m.model.spot(store, store.Kv(n.origin), n.origin)
		}
		last.Action = "edit"
		switch v := e.version; {
		case e.to != nil:
			at, last.Action = *e.to, "move"
		case e.deleted():
			last.Action = "delete"
		case len(e.over) == 0:
			last.Action = "create"
		case v == nil || v.Restored:
			last.Action = "restore"
		case len(store.Kv(n.origin).Get(noteKey(e.id))) > 0:
			last.Action = "resolve"
		}
		if v := e.version; v != nil {
			held[e.id] = s.has(m, v) && !slices.ContainsFunc(v.From, func(id dag.ID) bool { return !held[id] })
			last.Size, last.Lost = v.Content.Size, !held[e.id]
		}
		if e.Device == "" || e.version != nil && e.version.Carried {
			continue // no person made it
		}
		dir, _ := m.model.path(at.parent)
		last.Version, last.Device, last.Time = e.name(), clip(e.Device, maxName), claimedTime(e.Time)
		last.Path = path.Join(dir, clip(at.name, maxName))
		log = append(log, last)
	}
	return log
}

// lookup finds the nodes at a path, deleted or not, or else those that were there.
func (m *model) lookup(store *dag.Store, at string) ([]*node, error) {
	nodes := []*node{m.root}
	var former map[formerName][]*node
	for name := range strings.SplitSeq(path.Clean(at), "/") {
		if name == "." {
			continue
		}
		var now, once []*node
		for _, dir := range nodes {
			if dir.dir != nil {
				now = append(now, dir.dir.children[name]...)
			}
		}
		if now == nil && former == nil {
			former = m.formerNames(store)
		}
		for _, dir := range nodes {
			for _, n := range former[formerName{dir, name}] {
				if !slices.Contains(once, n) {
					once = append(once, n)
				}
			}
		}
		if nodes = now; now == nil {
			nodes = once
		}
	}
	if nodes == nil {
		return nil, fmt.Errorf("%q: %w", at, ErrNoHistory)
	}
	return nodes, nil
}
