package dag

import (
	"encoding/binary"
	"slices"
)

// A contest caches the first step of the freeze walk. Its witnesses are two or more
// heads that alone give common; while they stay heads, a new op can only lower it, so a
// writer who forks a register n times costs n small steps.
type contest struct {
	common []entryNumber // what every head overwrites, descending
	seen   entryNumber   // entries from here on are not folded in yet
	agreed entryNumber
	covers map[entryNumber]bool // entries known to overwrite all of common
}

// agreed returns the one head, or else the op at which several freeze.
func (g *register) agreed() entryNumber {
	if g.count == 1 {
		return entryNumber(len(g.entries) - 1)
	}
	c, lowered := g.forks.contest, false
	if c == nil {
		c, lowered = &contest{seen: entryNumber(len(g.entries)), covers: make(map[entryNumber]bool)}, true
		for i, head := range slices.Collect(g.heads) {
			g.entries[head].witness = g.take(c, head) || i < 2
		}
	}
	for ; int(c.seen) < len(g.entries); c.seen++ {
		if e := &g.entries[c.seen]; !e.overwritten && g.take(c, c.seen) {
			e.witness, lowered = true, true
		}
	}
	if lowered {
		c.agreed = g.narrow(c.common)
	}
	g.forks.contest = c
	return c.agreed
}

// take folds a head into a contest. It first looks down the head's line for an
// entry that an earlier head has been past, so that no line is painted twice.
func (g *register) take(c *contest, head entryNumber) (lowered bool) {
	if g.plainlyCovers(head, c.common) {
		return false
	}
	line, known := []entryNumber{head}, false
	for e := head; c.common != nil; line = append(line, e) {
		known = slices.ContainsFunc(g.overwrites(e), func(old entryNumber) bool { return c.covers[old] })
		if known || g.entries[e].merges || g.entries[e].parent[0] <= c.common[0] {
			break
		}
		e = g.entries[e].parent[0]
	}
	if !known {
		c.common, lowered = g.fold(c.common, head)
	}
	for _, e := range line {
		c.covers[e] = true
	}
	return lowered
}

func (g *register) plainlyCovers(e entryNumber, common []entryNumber) bool {
	return len(common) == 1 && g.descends(g.entries[e].parent[0], common[0])
}

// below returns the entry that follows e in the fallback chain.
func (g *register) below(e entryNumber) entryNumber { return g.narrow(g.overwrites(e)) }

// narrow takes the maximal ops of set, then steps to the maximal ops that all of
// them transitively overwrite until one is left.
func (g *register) narrow(set []entryNumber) entryNumber {
	var steps []string
	for len(set) > 1 {
		if set = g.meet(set, set); len(set) == 1 {
			break
		}
		key, _ := binary.Append(nil, binary.LittleEndian, set) // fails only on types of no fixed size
		if e, ok := g.forks.narrowed[string(key)]; ok {
			set = []entryNumber{e}
			break
		}
		var common []entryNumber
		for _, e := range set {
			common, _ = g.fold(common, e)
		}
		set, steps = common, append(steps, string(key))
	}
	for _, key := range steps {
		g.forks.remember(key, set[0], len(g.entries))
	}
	return set[0]
}

// remember notes where a set narrows to, in memory proportional to the entries.
func (f *forks) remember(set string, to entryNumber, entries int) {
	if f.remembered += len(set); f.narrowed == nil || f.remembered > smallObject*entries {
		f.narrowed, f.remembered = make(map[string]entryNumber), len(set)
	}
	f.narrowed[set] = to
}

// fold keeps of the history at and below common, or of all if that is nil, what e
// transitively overwrites.
func (g *register) fold(common []entryNumber, e entryNumber) (_ []entryNumber, lowered bool) {
	overwrites := g.overwrites(e)
	if common == nil {
		return overwrites, true
	}
	if g.plainlyCovers(e, common) {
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
	var queue heap[struct{}]
	paints := make(map[entryNumber]uint8)
	var open [2 * beaten]int // how many in the queue have each mix of paints
	paint := func(entries []entryNumber, colours uint8) {
		for _, e := range entries {
			if paints[e] == 0 {
				queue.push(e, struct{}{})
			}
			open[paints[e]]--
			paints[e] |= colours
			open[paints[e]]++
		}
	}
	paint(a, fromA)
	paint(b, fromB)
	for open[fromA|fromB] > 0 || open[fromA] > 0 && open[fromB] > 0 {
		e, _ := queue.pop()
		colours := paints[e]
		open[colours]--
		delete(paints, e)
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
