package folder

import (
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// The sides of a text conflict are shown with each other's edits, which no version
// says. Before anything builds on such a text it is pinned: put as a version, by
// ops that are the same on every device. The other sides become edits of the first,
// so that they go on differing from it only where they clash.

// pin returns the faces of some heads, each with the heads that now stand for it.
// It pins them all if the one that has these heads and bytes is shown blended.
func (m *mirror) pin(g *gestures, n *node, seen, heads []dag.ID, shown content) (before, after []face) {
	before, _ = m.faces(n, m.readHeads(n, seen)) // without its history, it was not shown blended
	if i := faceWith(before, heads); i < 0 || !before[i].borrows || !before[i].Content.equal(shown) {
		return before, before
	}
	after = slices.Clone(before)
	first := slices.IndexFunc(before, func(f face) bool { return f.blended })
	for i, f := range before {
		if !f.blended || i == first && !f.borrows {
			continue
		}
		s := save{version: version{Date: f.Date, Device: f.Device, Saved: f.Saved, Aside: f.Aside, Pin: pinRival}, over: f.heads}
		if i == first {
			s.Pin = pinFirst
		}
		data, _, _ := m.derive(n, f) // blending has read all that it needs
		after[i].heads = m.saveText(g, s, view{node: n, Heads: after[first].from}, data)
		after[i].from = after[i].heads
	}
	return before, after
}

// pinOnDisk pins the conflict that e is a side of, if any, and moves the index on.
func (m *mirror) pinOnDisk(g *gestures, e *entry, n *node) {
	before, after := m.pin(g, n, n.headsOnDisk(), e.view(n).Heads, e.Content)
	for _, side := range n.entries {
		v := *side.view(n)
		if i := faceWith(before, v.Heads); i >= 0 && before[i].Content.equal(side.Content) {
			v.Heads = after[i].heads
			m.index.show(side, v)
		}
	}
}

// pinShown prepares for a save of e.
func (m *mirror) pinShown(e *entry) error {
	contested := slices.DeleteFunc(e.nodes(), func(n *node) bool { return len(n.entries) < 2 || e.Form != formText })
	return editInBatches(m, contested, func(g *gestures, n *node) { m.pinOnDisk(g, e, n) })
}

// choose keeps one side of a conflict, as it was shown, and drops the others.
func (m *mirror) choose(g *gestures, n *node, seen, kept []dag.ID, shown content) {
	before, after := m.pin(g, n, seen, kept, shown)
	if i := faceWith(before, kept); i >= 0 {
		kept, seen = after[i].heads, nil
		for _, side := range after {
			seen = append(seen, side.heads...)
		}
	}
	g.keep(n, kept[0], slices.DeleteFunc(slices.Clone(seen), func(id dag.ID) bool { return slices.Contains(kept, id) }))
}
