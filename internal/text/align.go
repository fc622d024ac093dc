package text

import (
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// exactTokens is how many tokens are aligned exactly, whatever time that takes.
// With more, the library takes shortcuts: the result is then coarser, and still right.
const exactTokens = 4000

// A side is one of two token lists, and which of its tokens the other lacks.
type side struct {
	tokens  []string
	changed []bool // one longer, so that the end reads as unchanged
}

// align lists the gaps between a longest common subsequence of two token lists.
func align(a, b []string) (gaps []gap) {
	x, y := side{a, make([]bool, len(a)+1)}, side{b, make([]bool, len(b)+1)}
	mark(x, y)
	x.slide(y)
	y.slide(x)
	for i, j := 0, 0; i <= len(a); i, j = i+1, j+1 {
		g := gap{i, x.runEnd(i), j, y.runEnd(j)}
		if i, j = g.a1, g.b1; g.a0 < i || g.b0 < j {
			gaps = append(gaps, g)
		}
	}
	return gaps
}

func mark(x, y side) {
	start, xEnd, yEnd := 0, len(x.tokens), len(y.tokens)
	for start < min(xEnd, yEnd) && x.tokens[start] == y.tokens[start] {
		start++
	}
	for start < min(xEnd, yEnd) && x.tokens[xEnd-1] == y.tokens[yEnd-1] {
		xEnd, yEnd = xEnd-1, yEnd-1
	}
	letters := sharedLetters(x.tokens[start:xEnd], y.tokens[start:yEnd])
	xText, xAt := x.spell(letters, start, xEnd)
	yText, yAt := y.spell(letters, start, yEnd)
	differ := diffmatchpatch.New()
	if len(xText)+len(yText) <= exactTokens {
		differ.DiffTimeout = 0
	}
	for _, step := range differ.DiffMainRunes(xText, yText, false) {
		for range utf8.RuneCountInString(step.Text) {
			if step.Type != diffmatchpatch.DiffInsert {
				x.changed[xAt[0]], xAt = step.Type != diffmatchpatch.DiffEqual, xAt[1:]
			}
			if step.Type != diffmatchpatch.DiffDelete {
				y.changed[yAt[0]], yAt = step.Type != diffmatchpatch.DiffEqual, yAt[1:]
			}
		}
	}
}

// sharedLetters gives a rune to each token that both lists have, since the library
// compares runes. All lie above the surrogates, which would not survive in a string.
func sharedLetters(a, b []string) map[string]rune {
	inA := make(map[string]bool, len(a))
	for _, token := range a {
		inA[token] = true
	}
	letters, next := map[string]rune{}, rune(0xE000)
	for _, token := range b {
		if inA[token] && letters[token] == 0 && next <= utf8.MaxRune {
			letters[token], next = next, next+1
		}
	}
	return letters
}

// spell gives the letters of a range and their places. A token without one is changed.
func (s side) spell(letters map[string]rune, start, end int) (text []rune, at []int) {
	for i := start; i < end; i++ {
		if r := letters[s.tokens[i]]; r == 0 {
			s.changed[i] = true
		} else {
			text, at = append(text, r), append(at, i)
		}
	}
	return text, at
}

func (s side) runEnd(i int) int {
	for s.changed[i] {
		i++
	}
	return i
}

func (s side) runStart(i int) int {
	for i > 0 && s.changed[i-1] {
		i--
	}
	return i
}

// slide settles where a changed run lies among repeated tokens, so that equal
// edits are equal hunks: it joins the runs that it can reach, and then goes as far
// down as it can, or to the last place where it faces a change on the other side.
// Git's rule is the same, so the two put an edit in the same place.
func (s side) slide(other side) {
	// The run is [start, end), and it faces the other side's run that ends at facing.
	for start, facing := 0, other.runEnd(0); ; start, facing = start+1, other.runEnd(facing+1) {
		end := s.runEnd(start)
		up := func() {
			start, end = start-1, end-1
			s.changed[start], s.changed[end] = true, false
			start, facing = s.runStart(start), other.runStart(facing)-1
		}
		for size := 0; size < end-start; {
			size = end - start
			for start > 0 && s.tokens[start-1] == s.tokens[end-1] {
				up()
			}
			paired := -1
			for {
				if other.runStart(facing) < facing {
					paired = end
				}
				if end == len(s.tokens) || s.tokens[start] != s.tokens[end] {
					break
				}
				s.changed[start], s.changed[end] = false, true
				start, end, facing = start+1, s.runEnd(end), other.runEnd(facing+1)
			}
			for size == end-start && paired >= 0 && end > paired {
				up()
			}
		}
		if start = end; end == len(s.tokens) {
			return
		}
	}
}
