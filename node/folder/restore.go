package folder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// A Moment is a point in a path's history: a Version from its log, or else a Time.
// The Version of a deletion stands for the moment before it.
type Moment struct {
	Version string
	Time    time.Time
}

// A restoration brings one node back to how it was.
type restoration struct {
	event        // that gave it that content
	target *node // which is another, if a new file has taken a deleted one's name
	place  *spot // if it has been moved since
}

// Restore brings a file, or all that a directory held, back to how it was, as a
// new change, and returns how many things that changed. What was made since stays.
// Files whose content nobody has are left, and reported as ErrIncomplete.
func (f *Folder) Restore(ctx context.Context, path string, when Moment) (restored int, err error) {
	var lost error
	err = f.withSupply(ctx, true, func(m *mirror, s *supply) (err error) {
		if !m.writable {
			return space.ErrReadOnly
		}
		var plan []restoration
		m.view(func(store *dag.Store) { plan, err = m.planRestore(store, path, when) })
		lost = nil
		plan = slices.DeleteFunc(plan, func(r restoration) bool {
			held := m.supplied(s, r.event)
			if !held {
				lost = fmt.Errorf("that version of %q: %w", m.shownPath(r.node), ErrIncomplete)
			}
			return !held
		})
		if err != nil || s.pending() {
			return err
		}
		restored = len(plan)
		m.failed = editInBatches(m, plan, m.restore)
		return m.failed
	})
	if err == nil {
		err = f.awaitWriter(ctx)
	}
	return restored, errors.Join(err, lost)
}

func (m *mirror) supplied(s *supply, e event) bool {
	if e.version == nil || e.version.Form != formText {
		return e.version == nil || s.has(m, e.version)
	}
	steps, _, err := m.lineage(e.node, []dag.ID{e.id}, nil)
	held := err == nil
	for _, step := range steps {
		held = s.has(m, step.version) && held
	}
	return held
}

func (m *mirror) planRestore(store *dag.Store, path string, when Moment) ([]restoration, error) {
	nodes, err := m.model.lookup(store, path)
	if err != nil {
		return nil, err
	}
	until := when.Time.UnixMicro()
	if when.Version != "" {
		past, err := m.model.pastThrough(store, below(nodes), when.Version)
		if err != nil {
			return nil, err
		}
		e := past[len(past)-1]
		if e.node.dir == nil && slices.Contains(nodes, e.node) {
			return planFile(nodes, stateAfter(slices.DeleteFunc(past, func(e event) bool { return e.deleted() })))
		}
		if until = e.Time; e.deleted() {
			until--
		}
	}
	stateOf := func(n *node) restoration {
		return stateAfter(slices.DeleteFunc(m.model.past(store, n), func(e event) bool { return e.Time > until }))
	}
	if slices.ContainsFunc(nodes, func(n *node) bool { return n.dir != nil }) {
		return m.planDirectory(store, nodes, stateOf), nil
	}
	var latest restoration
	for _, n := range nodes {
		if r := stateOf(n); r.version != nil && r.Time >= latest.Time {
			latest = r
		}
	}
	return planFile(nodes, latest)
}

// pastThrough finds the event with a version's name, and returns its node's past up to and with it.
func (m *model) pastThrough(store *dag.Store, nodes []*node, version string) ([]event, error) {
	version = strings.ToLower(strings.TrimSpace(version))
	for _, n := range nodes {
		past := m.past(store, n)
		if i := slices.IndexFunc(past, func(e event) bool { return e.name() == version }); i >= 0 {
			return past[:i+1], nil
		}
	}
	return nil, fmt.Errorf("version %.64q of that path: %w", version, ErrNoHistory)
}

func stateAfter(past []event) (r restoration) {
	for _, e := range past {
		if e.to != nil {
			r.place = e.to
		} else {
			r.event, r.target = e, e.node
		}
	}
	return r
}

// planFile restores a file's content. It stays where it is now.
func planFile(nodes []*node, r restoration) ([]restoration, error) {
	if r.version == nil {
		return nil, fmt.Errorf("the file was not there then: %w", ErrNoHistory)
	}
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.shown && n.dir == nil }); i >= 0 && !r.node.shown {
		r.target = nodes[i]
	}
	if r.place = nil; r.current() {
		return nil, nil
	}
	return []restoration{r}, nil
}

// current reports whether the target's content is as it was.
func (r restoration) current() bool {
	if r.version == nil {
		return !r.target.deleted()
	}
	if len(r.target.heads) != 1 {
		return false
	}
	now := r.target.heads[0].parse()
	return now != nil && face{version: *now}.equal(face{version: *r.version})
}

// planDirectory restores all that was in the directories, wherever it is now.
func (m *mirror) planDirectory(store *dag.Store, dirs []*node, stateOf func(*node) restoration) (plan []restoration) {
	then := map[*node][]restoration{}
	for _, n := range m.model.nodes {
		r := stateOf(n)
		if r.node == nil {
			continue
		}
		if r.place == nil {
			r.place = new(m.model.spot(store, store.Kv(n.origin), n.origin))
		}
		if slices.Contains(dirs, n) {
			r.place = nil
			plan = append(plan, r)
		} else {
			then[r.place.parent] = append(then[r.place.parent], r)
		}
	}
	if slices.Contains(dirs, m.model.root) {
		plan = append(plan, then[m.model.root]...)
	}
	for i := 0; i < len(plan); i++ { // each node has one parent, so this ends
		r := &plan[i]
		if r.place != nil && r.place.parent == r.node.parent && r.place.name == r.node.name {
			r.place = nil
		}
		plan = append(plan, then[r.node]...)
	}
	return slices.DeleteFunc(plan, func(r restoration) bool {
		return r.deleted() || r.version == nil && r.node.dir == nil || r.place == nil && r.current()
	})
}

func (m *mirror) restore(g *gestures, r restoration) {
	n := r.target
	if r.place != nil {
		g.move(n, r.place.parent, r.place.name, n.places)
	} else {
		g.revive(n)
	}
	if r.current() {
		return
	}
	if r.version == nil {
		g.revive(n)
		return
	}
	s := save{version: version{Form: r.version.Form, Content: r.version.Content, Date: time.Now().UnixNano(), Restored: true}, over: n.headIDs()}
	if !n.shown {
		// A deleted text goes on from that version, with no edit to work out.
		if s.Date = r.version.Date; r.version.From != nil {
			s.From = []dag.ID{r.id}
		}
	}
	if s.Form != formText || !n.shown {
		s.put(g, n)
		return
	}
	data, _, err := m.derive(r.node, face{version: *r.version, from: []dag.ID{r.id}})
	if err != nil {
		g.err = errors.Join(g.err, err)
		return
	}
	m.saveText(g, s, m.basisOf(view{node: n, Heads: n.headIDs()}), data)
}
