package dag

import "slices"

// A register is the supersession history of one object's Place ops, or of one
// element's Moves. It finds the heads and what they last agreed on, from the
// shape of the history alone: it never sees an id.
type register struct {
	entries []entry // by ascending slot, after the root; the last is a head
	count   int32   // of heads
	forks   *forks  // nil while the history is a line
}

type forks struct {
	heads   []entryNumber                 // but for the last entry; overwritten ones are swept on reading
	merges  map[entryNumber][]entryNumber // the overwrites of entries that have several, descending
	contest *contest                      // nil unless several heads have been walked from
	// History never changes, so a set narrows today to where it did before.
	narrowed   map[string]entryNumber
	remembered int // bytes of its keys
}

type entryNumber = slot

// rootEntry is the implicit op that all others transitively overwrite.
const rootEntry entryNumber = 0

type entry struct {
	slot slot
	// The highest entry that it overwrites. These edges form a tree, in which the
	// skew-binary jumps reach any ancestor in a logarithmic number of steps.
	parent      [1]entryNumber
	depth       int32
	jump        entryNumber
	merges      bool
	overwritten bool
	witness     bool // a head that the contest rests on
}

// add records the op at s. Overwrites that are not ops of this register are ignored.
func (g *register) add(s slot, overwrites []span) {
	if len(g.entries) == 0 {
		g.entries = append(g.entries, entry{overwritten: true})
	}
	edges, witnesses := make([]entryNumber, 0, 4), 0
	for _, sp := range overwrites {
		for i := g.search(max(sp.first, 1)); int(i) < len(g.entries) && g.entries[i].slot < sp.end; i++ {
			edges = append(edges, i)
			if e := &g.entries[i]; !e.overwritten {
				e.overwritten = true
				g.count--
				if e.witness {
					witnesses++
				}
			}
		}
	}
	e, last := entry{slot: s}, entryNumber(len(g.entries)-1)
	if edges = g.prune(edges); len(edges) > 0 {
		e.parent[0], e.merges = edges[0], len(edges) > 1
	}
	// An op that only goes on from a witness adds nothing that the other witnesses have.
	if e.witness = witnesses == 1 && !e.merges; witnesses > 0 && !e.witness {
		g.forks.contest = nil
	}
	if g.forks == nil && (e.merges || g.count > 0) {
		g.forks = &forks{merges: make(map[entryNumber][]entryNumber)}
	}
	if e.merges {
		g.forks.merges[last+1] = slices.Clone(edges)
	}
	if !g.entries[last].overwritten {
		g.forks.heads = append(g.forks.heads, last)
	}
	parent := &g.entries[e.parent[0]]
	e.depth, e.jump = parent.depth+1, e.parent[0]
	if up := &g.entries[parent.jump]; parent.depth-up.depth == up.depth-g.entries[up.jump].depth {
		e.jump = up.jump
	}
	g.entries = append(g.entries, e)
	g.count++
}

// search returns the first entry at or above slot s.
func (g *register) search(s slot) entryNumber {
	if last := len(g.entries) - 1; g.entries[last].slot == s {
		return entryNumber(last)
	}
	i, _ := slices.BinarySearchFunc(g.entries, s, func(e entry, s slot) int { return int(e.slot - s) })
	return entryNumber(i)
}

// prune sorts edges descending, and drops those that the first plainly implies.
func (g *register) prune(edges []entryNumber) []entryNumber {
	if len(edges) < 2 {
		return edges
	}
	slices.SortFunc(edges, func(a, b entryNumber) int { return int(b - a) })
	edges = slices.Compact(edges)
	top := edges[0]
	return slices.DeleteFunc(edges, func(e entryNumber) bool { return e != top && g.descends(top, e) })
}

func (g *register) overwrites(e entryNumber) []entryNumber {
	if g.entries[e].merges {
		return g.forks.merges[e]
	}
	return g.entries[e].parent[:]
}

// descends reports whether parents lead from e to ancestor, or e is it.
func (g *register) descends(e, ancestor entryNumber) bool {
	for depth := g.entries[ancestor].depth; g.entries[e].depth > depth; {
		if jump := g.entries[e].jump; g.entries[jump].depth >= depth {
			e = jump
		} else {
			e = g.entries[e].parent[0]
		}
	}
	return e == ancestor
}

// heads yields the heads, ascending.
func (g *register) heads(yield func(entryNumber) bool) {
	if g.count > 1 {
		g.forks.heads = slices.DeleteFunc(g.forks.heads, func(e entryNumber) bool { return g.entries[e].overwritten })
		for _, e := range g.forks.heads {
			if !yield(e) {
				return
			}
		}
	}
	yield(entryNumber(len(g.entries) - 1))
}

func (g *register) appendHeads(slots []span) []span {
	for e := range g.heads {
		slots = append(slots, only(g.entries[e].slot))
	}
	return slots
}
