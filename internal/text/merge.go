package text

import (
	"cmp"
	"slices"
	"strings"
)

// merge joins two texts that grew apart from base, as Merge says. union holds the
// edits of both, and orders the lines that both added at one place.
func merge(base, ours, theirs, union chars) (merged chars, clean bool) {
	a, ok := hunks(base, ours, 0)
	b, ok2 := hunks(base, theirs, 1)
	if !ok || !ok2 {
		return ours, false
	}
	all := slices.Concat(a, b)
	rank := ranks(all, union)
	slices.SortFunc(all, byPosition(rank))

	merged, clean = make(chars, 0, len(union)), true
	done := 0
	for len(all) > 0 {
		n, end := 1, all[0].end
		for ; n < len(all) && all[n].start <= end; n++ {
			end = max(end, all[n].end)
		}
		c := cluster{base, all[0].start, end, all[:n]}
		passage, ok := c.merge()
		if !ok {
			passage, clean = c.as(0), false
		} else if n > 1 {
			passage = inOrder(passage, rank)
		}
		merged = append(append(merged, base[done:all[0].start]...), passage...)
		all, done = all[n:], end
	}
	merged = append(merged, base[done:]...)
	if !keepsSyntax(ours.String(), theirs.String(), merged.String()) {
		return ours, false
	}
	return merged, clean
}

// hunk says that one side has added in place of base[start:end].
type hunk struct {
	side       int
	start, end int
	added      chars
}

// hunks compares by identity, not by text. It fails if the two orders disagree.
func hunks(base, side chars, number int) (found []hunk, ordered bool) {
	for i, j := 0, 0; i < len(base) || j < len(side); i, j = i+1, j+1 {
		if i < len(base) && j < len(side) && base[i] == side[j] {
			continue
		}
		removed, added := untilShared(base[i:], side[j:])
		found = append(found, hunk{number, i, i + removed, side[j : j+added]})
		i, j = i+removed, j+added
	}
	// A character that has moved would seem both removed and added.
	added := addedBy(found)
	return found, !slices.ContainsFunc(found, func(h hunk) bool {
		return slices.ContainsFunc(base[h.start:h.end], func(one char) bool { _, moved := added[one]; return moved })
	})
}

// untilShared counts the characters of each text before the first that both have. It
// reads no further than that, so a small hunk of a long text costs little.
func untilShared(a, b chars) (inA, inB int) {
	// Each text has its own, since labels can be ground to repeat within one.
	seenA, seenB := map[char]int{}, map[char]int{}
	for k := 0; k < max(len(a), len(b)) && min(len(a), len(b)) > 0; k++ {
		if k < len(a) {
			if at, shared := seenB[a[k]]; shared {
				return k, at
			}
			seenA[a[k]] = k
		}
		if k < len(b) {
			if at, shared := seenA[b[k]]; shared {
				return at, k
			}
			seenB[b[k]] = k
		}
	}
	return len(a), len(b)
}

// addedBy gives 0 for each character that the hunks add.
func addedBy(all []hunk) map[char]int {
	added := map[char]int{}
	for _, h := range all {
		for _, one := range h.added {
			added[one] = 0
		}
	}
	return added
}

// ranks says where in the union each added character stands.
func ranks(all []hunk, union chars) map[char]int {
	rank := addedBy(all)
	for at, one := range union {
		if _, added := rank[one]; added {
			rank[one] = at
		}
	}
	return rank
}

// inOrder puts the lines that were added at one place in the union's order, where a
// side's own lines may lie either side of the other's. The next save would otherwise
// move them, and two saves that both did would double them.
func inOrder(passage chars, rank map[char]int) chars {
	if slices.ContainsFunc(passage, func(c char) bool { _, added := rank[c]; return !added }) {
		return passage
	}
	sorted := slices.Clone(passage)
	slices.SortStableFunc(sorted, func(a, b char) int { return rank[a] - rank[b] })
	lines := func(c chars) []string { return slices.Sorted(strings.Lines(c.String())) }
	if !slices.Equal(lines(sorted), lines(passage)) {
		return passage
	}
	return sorted
}

func byPosition(rank map[char]int) func(a, b hunk) int {
	order := func(h hunk) int {
		if len(h.added) == 0 {
			return -1
		}
		return rank[h.added[0]]
	}
	return func(a, b hunk) int {
		return cmp.Or(a.start-b.start, a.end-b.end, order(a)-order(b), a.side-b.side)
	}
}

// cluster is a passage, base[start:end], whose hunks touch or overlap.
type cluster struct {
	base       chars
	start, end int
	hunks      []hunk
}

func (c cluster) merge() (chars, bool) {
	if len(c.hunks) == 1 {
		return c.hunks[0].added, true
	}
	ours, theirs := c.as(0), c.as(1)
	switch was, a, b := c.base[c.start:c.end].String(), ours.String(), theirs.String(); {
	case a == b, b == was:
		return ours, true
	case a == was:
		return theirs, true
	}
	var passage chars
	last := [2]*hunk{}
	for i, h := range c.hunks {
		other := last[1-h.side]
		last[h.side] = &c.hunks[i]
		if other != nil && other.end >= h.start {
			if longer, ok := extension(*other, h); ok {
				passage = append(passage[:len(passage)-len(other.added)], longer...)
				continue
			}
			if !c.fit(*other, h) {
				return nil, false
			}
		}
		passage = append(passage, h.added...)
	}
	return passage, true
}

// as is the passage as one side has it.
func (c cluster) as(side int) (passage chars) {
	at := c.start
	for _, h := range c.hunks {
		if h.side == side {
			passage = append(append(passage, c.base[at:h.start]...), h.added...)
			at = h.end
		}
	}
	return append(passage, c.base[at:c.end]...)
}

// extension recognises that both sides made one edit, and one of them typed on.
func extension(a, b hunk) (chars, bool) {
	if len(a.added) > len(b.added) {
		a, b = b, a
	}
	if a.start != b.start || a.end != b.end || len(a.added) == 0 {
		return nil, false
	}
	at := slices.Index(b.added, a.added[0])
	return b.added, at >= 0 && slices.Equal(a.added, b.added[at:min(len(b.added), at+len(a.added))])
}

// fit reports whether two sides' hunks, which touch or overlap, can both stand.
// They are in order of position.
func (c cluster) fit(a, b hunk) bool {
	switch {
	case len(a.added)+len(b.added) == 0:
		return true
	case a.end > b.start:
		return false
	case b.start == b.end && b.start == len(c.base) && opensLine(b.added):
		// Lines added to a file that has no last newline.
		return a.start < a.end || opensLine(a.added)
	}
	// They meet at a line end, and neither leaves half a line there.
	if !c.startsLine(b.start) || b.start == b.end && !endsLine(b.added) && b.end < len(c.base) {
		return false
	}
	return endsLine(a.added) || len(a.added) == 0 && c.startsLine(a.start)
}

func (c cluster) startsLine(at int) bool { return at == 0 || c.base[at-1].r == '\n' }

func endsLine(c chars) bool { return len(c) > 0 && c[len(c)-1].r == '\n' }

func opensLine(c chars) bool {
	return strings.HasPrefix(strings.TrimPrefix(c[:min(2, len(c))].String(), "\r"), "\n")
}
