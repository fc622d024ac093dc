package folder

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// ErrNoConflict means that no conflict has that id.
var ErrNoConflict = errors.New("no such conflict: it is settled, or its choices have changed; list the conflicts again")

// A Conflict is something that two devices did which only a person can decide.
// Nothing is lost while it stands. Path and Choices may hold a peer's text.
type Conflict struct {
	ID      string // the same on every device, for as long as the choices are
	Kind    string // text, content, name, move, cycle or delete
	Path    string
	Choices []string
}

type conflict struct {
	id, kind string
	node     *node
	at       slot
	choices  []choice
}

// A choice overwrites the heads that its conflict was listed with, and no later ones.
type choice struct {
	text string
	take func(*gestures)
}

// Conflicts lists them by path.
func (f *Folder) Conflicts() []Conflict {
	list := []Conflict{}
	if m, _ := f.current(); m != nil {
		m.eachConflict(func(c conflict, path string) {
			listed := Conflict{ID: c.id, Kind: c.kind, Path: path}
			for _, choice := range c.choices {
				listed.Choices = append(listed.Choices, choice.text)
			}
			list = append(list, listed)
		})
	}
	slices.SortFunc(list, func(a, b Conflict) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return list
}

func (m *mirror) eachConflict(visit func(c conflict, path string)) {
	m.report.mu.Lock()
	defer m.report.mu.Unlock()
	m.index.mu.RLock()
	defer m.index.mu.RUnlock()
	for _, conflicts := range m.report.conflicts {
		for _, c := range conflicts {
			visit(c, c.at.path())
		}
	}
}

// Ready waits until the folder has been read, so that Conflicts is complete.
func (f *Folder) Ready(ctx context.Context) error {
	return f.await(ctx, func(*mirror) (bool, error) { return true, nil })
}

// Resolve takes a choice, counted from 1, and returns once the disk shows it as far as it can.
func (f *Folder) Resolve(ctx context.Context, id string, choice int) error {
	return f.decide(ctx, id, func(_ *mirror, c conflict) (func(*gestures), error) {
		if choice < 1 || choice > len(c.choices) {
			return nil, fmt.Errorf("%q has choices 1 to %d", id, len(c.choices))
		}
		return c.choices[choice-1].take, nil
	})
}

// decide settles a conflict by the gesture that pick gives for it.
func (f *Folder) decide(ctx context.Context, id string, pick func(*mirror, conflict) (func(*gestures), error)) error {
	err := f.await(ctx, func(m *mirror) (bool, error) {
		c, err := m.findConflict(id)
		if err != nil {
			return true, err
		}
		take, err := pick(m, c)
		switch {
		case err != nil:
			return true, err
		case !m.writable:
			return true, space.ErrReadOnly
		}
		m.failed = m.edit(take)
		return true, m.failed
	})
	if err != nil {
		return err
	}
	return f.awaitWriter(ctx)
}

func (m *mirror) findConflict(id string) (found conflict, err error) {
	err = fmt.Errorf("%q: %w", id, ErrNoConflict)
	m.eachConflict(func(c conflict, _ string) {
		if c.id == id {
			found, err = c, nil
		}
	})
	return found, err
}

// conflicts lists what is undecided in a slot.
func (m *mirror) conflicts(at slot, nodes []*node, wants []*want) (found []conflict) {
	add := func(kind string, about []*node, choices []choice) {
		if len(choices) == 0 {
			return
		}
		id := []byte(kind)
		about = slices.SortedFunc(slices.Values(about), byOrigin)
		for _, n := range about {
			heads := n.headIDs()
			if kind == "move" || kind == "cycle" {
				heads = n.places
			}
			for _, head := range append([]dag.ID{n.origin}, heads...) {
				id = append(id, head[:]...)
			}
		}
		sum := space.Sum(id)
		found = append(found, conflict{hex.EncodeToString(sum[:6]), kind, about[0], at, choices})
	}
	for _, n := range nodes {
		one := []*node{n}
		if n.trouble != nil && n.trouble.cycle {
			add("cycle", one, m.cycleChoices(n))
		} else if n.trouble != nil {
			add("move", one, m.moveChoices(n))
		}
		sides := slices.DeleteFunc(slices.Clone(wants), func(w *want) bool { return !w.has(n) })
		kind := "text"
		if slices.ContainsFunc(sides, func(w *want) bool { return w.Form != formText }) {
			kind = "content"
		}
		add(kind, one, m.versionChoices(n, sides))
		add("delete", one, m.deleteChoices(n, sides))
	}
	if !slices.ContainsFunc(nodes, func(n *node) bool {
		return !slices.ContainsFunc(wants, func(w *want) bool { return !w.has(n) })
	}) {
		add("name", nodes, nameChoices(wants))
	}
	return found
}

// destinations lists the distinct paths to which a misplaced node could go.
func (m *mirror) destinations(n *node) map[string]spot {
	paths := map[string]spot{}
	for _, to := range n.trouble.spots {
		if dir, ok := m.model.path(to.parent); ok {
			paths[path.Join(dir, clip(to.name, maxName))] = to
		}
	}
	return paths
}

func (m *mirror) placeChoices(n *node, verb string) (choices []choice) {
	places := n.places
	for to, at := range m.destinations(n) {
		choices = append(choices, choice{verb + to, func(g *gestures) { g.place(n, at.atom, places) }})
	}
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(a.text, b.text) })
	return choices
}

func moveTo(text string, n, dir *node) choice {
	name, places := n.name, n.places
	return choice{text, func(g *gestures) { g.move(n, dir, name, places) }}
}

func (m *mirror) moveChoices(n *node) []choice {
	return append(m.placeChoices(n, "move it to "), moveTo("leave it where it is", n, n.parent))
}

func (m *mirror) cycleChoices(n *node) []choice {
	return append(m.placeChoices(n, "move it back to "), moveTo("move it to the top of the folder", n, m.model.root))
}

func (m *mirror) versionChoices(n *node, sides []*want) (choices []choice) {
	if len(sides) < 2 {
		return nil
	}
	all := n.headIDs()
	for _, side := range sides {
		kept := side.views[slices.IndexFunc(side.views, func(v view) bool { return v.node == n })]
		choices = append(choices, choice{
			fmt.Sprintf("keep the version from %s, now in %s", clip(side.Device, maxName), side.name),
			func(g *gestures) { m.choose(g, kept, all) },
		})
	}
	return choices
}

// deleteChoices is about a file that was deleted and also edited, or the topmost
// directory that is there only because something in it was not deleted with it.
func (m *mirror) deleteChoices(n *node, sides []*want) []choice {
	var deletions []dag.ID
	for _, h := range n.heads {
		if h.deleted() {
			deletions = append(deletions, h.id)
		}
	}
	alive := func(v view) bool { return !v.node.deleted() }
	switch {
	case len(deletions) == 0,
		n.dir != nil && (slices.ContainsFunc(sides[0].views, alive) || len(n.parent.heads) > 0 && n.parent.deleted()):
		return nil
	case n.dir != nil:
		return []choice{
			{"keep the directory, with what was added or changed in it", func(g *gestures) { g.revive(n) }},
			{"delete it, with all that is in it", func(g *gestures) { g.deleteAll(n) }},
		}
	}
	heads := n.heads
	kept := heads[slices.IndexFunc(heads, func(h head) bool { return h.parse() != nil })]
	all := n.headIDs()
	return []choice{
		{"keep the file, as changed by " + clip(kept.parse().Device, maxName), func(g *gestures) {
			g.keep(n, kept.id, deletions)
			g.revive(n)
		}},
		{"delete it", func(g *gestures) { g.delete(n, all) }},
	}
}

// nameChoices is about different things that were given one name.
func nameChoices(wants []*want) (choices []choice) {
	for _, kept := range wants {
		if kept.kind != disk.Directory && wants[0].kind == disk.Directory {
			break // no choice deletes a directory
		}
		text := fmt.Sprintf("keep only the file from %s, now %s", clip(kept.Device, maxName), kept.name)
		if kept.kind == disk.Directory {
			text = "keep only the directory"
		}
		choices = append(choices, choice{text, func(g *gestures) {
			for _, other := range wants {
				for _, v := range other.views {
					if !kept.has(v.node) {
						g.delete(v.node, v.Heads)
					}
				}
			}
		}})
	}
	return append(choices, choice{"keep them all, under the names that they have now", func(g *gestures) {
		moved := map[*node]bool{}
		for _, w := range wants[1:] {
			for _, v := range w.views {
				if !wants[0].has(v.node) && !moved[v.node] {
					moved[v.node] = true
					g.move(v.node, v.node.parent, w.name, v.Places)
				}
			}
		}
	}})
}
