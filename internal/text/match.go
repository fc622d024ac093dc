package text

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// A spelling is some tokens of a side, each as a letter.
type spelling struct {
	letters []rune
	at      []int  // each one's place in the side
	changed []bool // the side's
}

func (s spelling) cut(from, to int) spelling {
	return spelling{s.letters[from:to], s.at[from:to], s.changed}
}

// keep marks the first n as unchanged, and returns the rest.
func (s spelling) keep(n int) spelling {
	for _, i := range s.at[:n] {
		s.changed[i] = false
	}
	return s.cut(n, len(s.at))
}

// anchorLengths are the lengths of the passages at which long lists are cut, in the order
// tried. The first is good evidence, the second finds what is left where much has changed,
// and the third serves a text of few distinct tokens.
var anchorLengths = []int{8, 1, 64}

// match marks a common subsequence as unchanged.
func (al *aligner) match(x, y spelling, lengths []int) {
	size := len(x.at) + len(y.at)
	if size <= quickTokens || size <= exactTokens && al.spent < exactBudget {
		al.matchExactly(x, y)
		return
	}
	start, end := sharedEnds(x.letters, y.letters)
	x, y = x.keep(start), y.keep(start)
	n, m := len(x.at)-end, len(y.at)-end
	x.cut(n, n+end).keep(end)
	y.cut(m, m+end).keep(end)
	if len(lengths) == 0 {
		// Nothing says what belongs to what, so each part of one faces that part of the other.
		for i, parts := 0, (n+m)/(quickTokens-2)+1; i < parts; i++ {
			al.matchExactly(x.cut(n*i/parts, n*(i+1)/parts), y.cut(m*i/parts, m*(i+1)/parts))
		}
		return
	}
	var done anchor
	for _, next := range append(anchors(x.letters[:n], y.letters[:m], lengths[0]), anchor{n, m}) {
		al.match(x.cut(done.x, next.x), y.cut(done.y, next.y), lengths[1:])
		if done = (anchor{next.x + 1, next.y + 1}); next.x < n {
			x.changed[x.at[next.x]], y.changed[y.at[next.y]] = false, false
		}
	}
}

func (al *aligner) matchExactly(x, y spelling) {
	if len(x.at) == 0 || len(y.at) == 0 {
		return
	}
	differ, differences := diffmatchpatch.New(), len(x.at)+len(y.at)
	differ.DiffTimeout = 0
	for _, step := range differ.DiffMainRunes(slices.Clip(x.letters), slices.Clip(y.letters), false) {
		switch n := utf8.RuneCountInString(step.Text); step.Type {
		case diffmatchpatch.DiffEqual:
			x, y, differences = x.keep(n), y.keep(n), differences-2*n
		case diffmatchpatch.DiffDelete:
			x = x.cut(n, len(x.at))
		case diffmatchpatch.DiffInsert:
			y = y.cut(n, len(y.at))
		}
	}
	al.spent += differences * differences
}

// An anchor is a place in each of two lists, where they have the same letter.
type anchor struct{ x, y int }

// anchors finds the passages of a length that each list has just once, and returns the
// starts of as many of them as come in one order in both.
func anchors(x, y []rune, length int) []anchor {
	const absent, repeated = -1, -2
	places, xHashes := make(map[uint64][2]int32), passageHashes(x, length)
	note := func(side int, hashes []uint64) {
		for i, hash := range hashes {
			at, known := places[hash]
			switch {
			case !known && side == 0:
				at = [2]int32{int32(i), absent}
			case !known:
				continue
			case at[side] == absent:
				at[side] = int32(i)
			default:
				at[side] = repeated
			}
			places[hash] = at
		}
	}
	note(0, xHashes)
	note(1, passageHashes(y, length))
	var all []anchor
	for i, hash := range xHashes {
		if at := places[hash]; at[0] >= 0 && at[1] >= 0 && x[i] == y[at[1]] {
			all = append(all, anchor{i, int(at[1])})
		}
	}
	return longestAscent(all)
}

// passageHashes gives a rolling hash for each passage of a length. One that is forged to
// collide makes a poor anchor, and no wrong one.
func passageHashes(letters []rune, length int) (hashes []uint64) {
	const base = 0x9e3779b97f4a7c15
	hashes = make([]uint64, 0, len(letters))
	hash, oldest := uint64(0), uint64(1)
	for i, r := range letters {
		if hash = hash*base + uint64(r); i < length {
			oldest *= base
		} else {
			hash -= oldest * uint64(letters[i-length])
		}
		if i+1 >= length {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// longestAscent keeps as many of the anchors, which ascend in x, as ascend in y too.
func longestAscent(all []anchor) []anchor {
	// tails[n] ends the ascent of n+1 anchors that ends lowest.
	tails, before := []int{}, make([]int, len(all))
	for i, a := range all {
		n := sort.Search(len(tails), func(n int) bool { return all[tails[n]].y > a.y })
		if n > 0 {
			before[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	kept := make([]anchor, len(tails))
	for n := len(tails) - 1; n >= 0; n-- {
		if kept[n] = all[tails[n]]; n > 0 {
			tails[n-1] = before[tails[n]]
		}
	}
	return kept
}
