package folder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/dag"
)

// A restoration brings one node back to how it was.
type restoration struct {
	event           // the last of those that gave it that content
	heads  []dag.ID // all of them: a merge, or a conflict, has several
	face   face     // what they showed under the plain name, once recalled
	target *node    // which is another, if a new file has taken a deleted one's name
	place  *spot    // if it has been moved since
}

// planRestore reads from the ops how things were. It does not ask whether their content can be had.
func (m *mirror) planRestore(store *dag.Store, path string, when Moment) ([]restoration, error) {
	nodes, err := m.model.lookup(store, path)
	if err != nil {
		return nil, err
	}
	later := func(e event) bool { return e.Time > when.Time.UnixMicro() }
	if when.Version != "" {
		past, err := m.model.pastThrough(store, below(nodes), when.Version)
		if err != nil {
			return nil, err
		}
		named := past[len(past)-1]
		switch {
		case named.node.dir == nil && slices.Contains(nodes, named.node):
			return planFile(nodes, stateNamed(past))
		case named.deleted():
			parts := m.model.partsOf(store, named)
			later = func(e event) bool { return e.Time >= named.Time || parts[e.id] }
		default:
			later = func(e event) bool { return e.Time > named.Time }
		}
	}
	stateOf := func(n *node) restoration { return stateAfter(slices.DeleteFunc(m.model.past(store, n), later)) }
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

// partsOf finds the deletions that led up to a directory's, since a large one goes in several scans.
// That of a file whose name another has taken since is not among them.
func (m *model) partsOf(store *dag.Store, deletion event) map[dag.ID]bool {
	var lasts []event
	for _, n := range below([]*node{deletion.node}) {
		if past := slices.DeleteFunc(m.past(store, n), func(e event) bool { return e.Time > deletion.Time }); len(past) > 0 {
			lasts = append(lasts, past[len(past)-1])
		}
	}
	slices.SortFunc(lasts, func(a, b event) int { return cmp.Compare(b.Time, a.Time) })
	taken := map[formerName]bool{}
	for _, e := range lasts {
		if !e.deleted() {
			taken[formerName{e.node.parent, e.node.name}] = true
		}
	}
	parts, began := map[dag.ID]bool{}, deletion.Time
	for _, e := range lasts {
		name := formerName{e.node.parent, e.node.name}
		if e.deleted() && e.Device == deletion.Device && began-e.Time <= oneDeletion.Microseconds() && !taken[name] {
			parts[e.id], began, taken[name] = true, e.Time, true
		}
	}
	return parts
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

// stateAfter is a node as some events leave it. An edit outlives a deletion that did not see it.
func stateAfter(past []event) (r restoration) {
	replaced := map[dag.ID]bool{}
	for _, e := range slices.Backward(past) {
		for _, id := range e.over {
			replaced[id] = true
		}
		switch {
		case e.to != nil:
			r.place = cmp.Or(r.place, e.to)
		case !replaced[e.id]:
			if r.heads = append(r.heads, e.id); r.node == nil || r.deleted() && !e.deleted() {
				r.event, r.target = e, e.node
			}
		}
	}
	return r
}

// stateNamed is the content for which the last of a file's events stands: a save's own, or else what was there.
func stateNamed(past []event) restoration {
	if e := past[len(past)-1]; e.version != nil {
		return restoration{event: e, heads: []dag.ID{e.id}, target: e.node}
	}
	for ; len(past) > 0; past = past[:len(past)-1] {
		if r := stateAfter(past); r.version != nil {
			return r
		}
	}
	return restoration{}
}

// planFile restores a file's content. It stays where it is now.
func planFile(nodes []*node, r restoration) (plan []restoration, err error) {
	if r.version == nil {
		return nil, fmt.Errorf("the file was not there then: %w", ErrNoHistory)
	}
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.shown && n.dir == nil }); i >= 0 && !r.node.shown {
		r.target = nodes[i]
	}
	targets := []*node{r.target}
	if r.target.shown && len(r.target.entries) == 1 { // Files that are folded into one would otherwise part.
		targets = slices.DeleteFunc(r.target.entries[0].nodes(), (*node).deleted)
	}
	r.place = nil
	for _, r.target = range targets {
		if !r.current() {
			plan = append(plan, r)
		}
	}
	return plan, nil
}

// unchanged reports whether the very same versions stand now.
func (r restoration) unchanged() bool {
	return r.target == r.node && len(r.heads) == len(r.node.heads) &&
		!slices.ContainsFunc(r.node.heads, func(h head) bool { return !slices.Contains(r.heads, h.id) })
}

// current reports whether the target's content is as it was. Until it is recalled, that of several versions is not known.
func (r restoration) current() bool {
	switch {
	case r.version == nil:
		return !r.target.deleted()
	case r.unchanged():
		return true
	case len(r.target.heads) != 1 || len(r.heads) > 1 && r.face.heads == nil:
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
