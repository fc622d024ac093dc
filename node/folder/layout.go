package folder

import (
	"slices"

	"github.com/copse-p2p/copse/internal/disk"
)

// A want is one name that the disk should hold for the nodes of a slot.
type want struct {
	face
	name  string
	kind  disk.Kind
	exec  bool
	views []view

	entry *entry // that will stand for it
	job   *job   // that brings its bytes, unless the entry has them
}

func (w *want) node() *node { return w.views[0].node }

func (w *want) heldBy(e *entry) bool {
	return e.Stat.Kind == w.kind && (w.kind == disk.Directory || e.Content.equal(w.Content))
}

func (w *want) has(n *node) bool {
	return slices.ContainsFunc(w.views, func(v view) bool { return v.node == n })
}

// layout folds the nodes of one slot into as few names as lose nothing. The first
// has the plain name: the directory, if there is one.
func (m *mirror) layout(at slot, nodes []*node) ([]*want, error) {
	if len(nodes) > maxSides {
		return nil, errCrowded
	}
	var dirs []view
	var wants []*want
	for _, n := range nodes {
		if n.dir != nil {
			dirs = append(dirs, view{node: n, Heads: n.headIDs(), Places: n.places})
			continue
		}
		faces, err := m.faces(n, n.heads)
		if err != nil {
			return nil, err
		}
		for _, f := range faces {
			wants = append(wants, &want{face: f, kind: f.Form.kind(), exec: n.exec, views: []view{f.view(n, n.headIDs())}})
		}
	}
	if len(wants) > maxSides {
		return nil, errCrowded
	}
	slices.SortFunc(wants, func(a, b *want) int { return a.order(b.face) })
	var folded []*want
	if dirs != nil {
		folded = append(folded, &want{kind: disk.Directory, views: dirs})
	}
	for _, w := range wants {
		i := slices.IndexFunc(folded, func(twin *want) bool { return twin.kind != disk.Directory && twin.equal(w.face) })
		switch {
		case i < 0:
			folded = append(folded, w)
		case folded[i].has(w.node()): // two merges came to the same bytes
			v := &folded[i].views[slices.IndexFunc(folded[i].views, func(v view) bool { return v.node == w.node() })]
			v.Heads = slices.Concat(v.Heads, w.heads)
		default:
			folded[i].views, folded[i].exec = append(folded[i].views, w.views...), folded[i].exec || w.exec
		}
	}
	folded[0].name = at.name
	taken, attempts := map[string]bool{}, map[string]int{}
	for _, w := range folded[1:] {
		for w.name == "" || taken[w.name] || nameInUse(slot{at.dir, w.name}, nodes) {
			attempts[w.Device]++
			w.name = conflictName(at.name, w.Device, attempts[w.Device])
		}
		taken[w.name] = true
	}
	return folded, nil
}

// nameInUse reports whether a name belongs to a file other than these.
func nameInUse(at slot, ours []*node) bool {
	if len(at.dir.shownAs(at.name)) > 0 {
		return true
	}
	// Two long names can be clipped to one conflict name.
	e := at.dir.children[at.name]
	return e != nil && e.Aside && !slices.ContainsFunc(e.nodes(), func(n *node) bool {
		return !n.shown || slices.Contains(ours, n) || len(n.name) < maxName/2
	})
}

// claim gives each want the entry that is nearest to it, and returns the entries of the nodes that are left over.
func claim(at slot, nodes []*node, wants []*want) (surplus []*entry) {
	for _, n := range nodes {
		for _, e := range n.entries {
			if !slices.Contains(surplus, e) {
				surplus = append(surplus, e)
			}
		}
	}
	inPlace := func(w *want, e *entry) bool { return e.isAt(slot{at.dir, w.name}) }
	// Bytes come first, so that no entry is overwritten while a want has use for them.
	for _, fits := range []func(*want, *entry) bool{
		func(w *want, e *entry) bool { return w.heldBy(e) && inPlace(w, e) },
		(*want).heldBy,
		inPlace,
		func(w *want, e *entry) bool { return slices.ContainsFunc(e.nodes(), w.has) },
	} {
		for _, w := range wants {
			i := slices.IndexFunc(surplus, func(e *entry) bool {
				// An entry that also shows a node of another slot is left to that one.
				ours := inPlace(w, e) || !slices.ContainsFunc(e.nodes(), func(n *node) bool { return n.shown && !slices.Contains(nodes, n) })
				return w.entry == nil && ours && e.Stat.Kind == w.kind && fits(w, e)
			})
			if i >= 0 {
				w.entry = surplus[i]
				surplus = slices.Delete(surplus, i, i+1)
			}
		}
	}
	return surplus
}
