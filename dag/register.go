package dag

import "slices"

// A register is the supersession history of one object's Place ops, or of one
// element's Moves. It finds the heads and what they last agreed on, from the
// shape of the history alone: it never sees an id.
type register struct {
	entries []entry // by ascending slot, after the root
	edges   []entryNumber
	heads   []entryNumber // those that have been overwritten are swept on reading
	count   int32         // of heads
	contest *contest      // nil unless several heads have been walked from
}

type entryNumber = slot

// rootEntry is the implicit op that all others transitively overwrite.
const rootEntry entryNumber = 0

type entry struct {
	slot     slot
	edgesEnd int32 // its overwrites are the edges from the previous entry's end, descending
	// The first edges form a tree. With these skew-binary jumps, any ancestor in it
	// is a logarithmic number of steps away.
	depth       int32
	jump        entryNumber
	overwritten bool
	witness     bool // a head that the contest rests on
}

// A contest caches the first step of the freeze walk. Its witnesses are the heads
// that alone give common; while they stay heads, a new op can only lower it, so a
// writer who forks a register n times costs n small steps.
type contest struct {
	common []entryNumber // what every head overwrites, descending
	seen   entryNumber   // entries from here on are not folded in yet
	agreed entryNumber
}

// add records the op at s. Overwrites that are not ops of this register are ignored.
func (g *register) add(s slot, overwrites []span) {
	if len(g.entries) == 0 {
		g.entries = append(g.entries, entry{})
	}
	start := len(g.edges)
	for _, sp := range overwrites {
		for i := g.search(max(sp.first, 1)); int(i) < len(g.entries) && g.entries[i].slot < sp.end; i++ {
			g.edges = append(g.edges, i)
			if e := &g.entries[i]; !e.overwritten {
				e.overwritten = true
				g.count--
				if e.witness {
					g.contest = nil
				}
			}
		}
	}
	if len(g.edges) == start {
		g.edges = append(g.edges, rootEntry)
	}
	g.edges = g.edges[:start+len(g.prune(g.edges[start:]))]

	parent := g.edges[start]
	e := entry{slot: s, edgesEnd: int32(len(g.edges)), depth: g.entries[parent].depth + 1, jump: parent}
	if up := g.entries[g.entries[parent].jump]; g.entries[parent].depth-up.depth == up.depth-g.entries[up.jump].depth {
		e.jump = up.jump
	}
	if len(g.heads) > 2*int(g.count) {
		g.sweep()
	}
	g.heads = append(g.heads, entryNumber(len(g.entries)))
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
	if len(edges) == 1 {
		return edges
	}
	slices.SortFunc(edges, func(a, b entryNumber) int { return int(b - a) })
	edges = slices.Compact(edges)
	top := edges[0]
	return slices.DeleteFunc(edges, func(e entryNumber) bool { return e != top && g.descends(top, e) })
}

func (g *register) overwrites(e entryNumber) []entryNumber {
	end := g.entries[e].edgesEnd
	return g.edges[g.entries[e-1].edgesEnd:end:end]
}

// descends reports whether first edges lead from e to ancestor, or e is it.
func (g *register) descends(e, ancestor entryNumber) bool {
	for depth := g.entries[ancestor].depth; g.entries[e].depth > depth; {
		if jump := g.entries[e].jump; g.entries[jump].depth >= depth {
			e = jump
		} else {
			e = g.overwrites(e)[0]
		}
	}
	return e == ancestor
}

func (g *register) sweep() []entryNumber {
	if len(g.heads) > int(g.count) {
		g.heads = slices.DeleteFunc(g.heads, func(e entryNumber) bool { return g.entries[e].overwritten })
	}
	return g.heads
}

func (g *register) headSlots() []slot {
	slots := make([]slot, g.count)
	for i, e := range g.sweep() {
		slots[i] = g.entries[e].slot
	}
	return slots
}

// agreed returns the one head, or else the op at which several freeze.
func (g *register) agreed() entryNumber {
	if g.count == 1 {
		return entryNumber(len(g.entries) - 1)
	}
	c := g.contest
	var fresh []entryNumber
	if c == nil {
		c, fresh = new(contest), g.sweep()
	} else {
		for e := c.seen; int(e) < len(g.entries); e++ {
			fresh = append(fresh, e)
		}
	}
	lowered := false
	for _, head := range fresh {
		if e := &g.entries[head]; !e.overwritten {
			c.common, e.witness = g.fold(c.common, head)
			lowered = lowered || e.witness
		}
	}
	if lowered {
		c.agreed = g.narrow(c.common)
	}
	c.seen, g.contest = entryNumber(len(g.entries)), c
	return c.agreed
}

// below returns the entry that follows e in the fallback chain.
func (g *register) below(e entryNumber) entryNumber { return g.narrow(g.overwrites(e)) }

// narrow takes the maximal ops of set, then steps to the maximal ops that all of
// them transitively overwrite until one is left.
func (g *register) narrow(set []entryNumber) entryNumber {
	for {
		if len(set) > 1 {
			set = g.meet(set, set)
		}
		if len(set) == 1 {
			return set[0]
		}
		var common []entryNumber
		for _, e := range set {
			common, _ = g.fold(common, e)
		}
		set = common
	}
}

// fold keeps of the history at and below common, or of all if that is nil, what e
// transitively overwrites.
func (g *register) fold(common []entryNumber, e entryNumber) (_ []entryNumber, lowered bool) {
	overwrites := g.overwrites(e)
	if common == nil {
		return overwrites, true
	}
	if len(common) == 1 && g.descends(overwrites[0], common[0]) {
		return common, false
	}
	met := g.meet(common, overwrites)
	return met, !slices.Equal(met, common)
}

// meet returns, descending, the maximal entries that are at or below one of a and
// also at or below one of b. It paints down from both, newest first, and stops as
// soon as either colour has nothing left that is not under a result.
func (g *register) meet(a, b []entryNumber) (met []entryNumber) {
	const (
		fromA = 1 << iota
		fromB
		beaten
	)
	var queue heap[uint8]
	var open [2 * beaten]int // how many in the queue have each paint
	paint := func(entries []entryNumber, colour uint8) {
		for _, e := range entries {
			queue.push(e, colour)
		}
		open[colour] += len(entries)
	}
	paint(a, fromA)
	paint(b, fromB)
	for open[fromA] > 0 && open[fromB] > 0 {
		e, colours := queue[0].slot, uint8(0)
		for len(queue) > 0 && queue[0].slot == e {
			_, colour := queue.pop()
			open[colour]--
			colours |= colour
		}
		if colours == fromA|fromB {
			met = append(met, e)
		}
		if colours > fromB {
			colours = beaten
		}
		if e != rootEntry {
			paint(g.overwrites(e), colours)
		}
	}
	return met
}
