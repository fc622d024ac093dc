package text

import "unicode/utf8"

// An aligner serves one comparison of two texts. Its results depend on those alone, and
// never on a clock, since devices must find the same hunks.
type aligner struct {
	spent int // by exact alignments: the sum of the squares of their differences
}

// A side is one of two token lists, and which of its tokens the other lacks.
type side struct {
	tokens  []string
	changed []bool // one longer, so that the end reads as unchanged
}

// align lists the gaps in a common subsequence of two token lists: a longest one, unless
// they are too long for that.
func (al *aligner) align(a, b []string) (gaps []gap) {
	x, y := side{a, make([]bool, len(a)+1)}, side{b, make([]bool, len(b)+1)}
	al.mark(x, y)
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

func (al *aligner) mark(x, y side) {
	start, end := sharedEnds(x.tokens, y.tokens)
	xEnd, yEnd := len(x.tokens)-end, len(y.tokens)-end
	letters := sharedLetters(x.tokens[start:xEnd], y.tokens[start:yEnd])
	al.match(x.spell(letters, start, xEnd), y.spell(letters, start, yEnd), anchorLengths)
}

// sharedEnds counts the items that both lists start with, and of the rest those that both end with.
func sharedEnds[T comparable](a, b []T) (start, end int) {
	most := min(len(a), len(b))
	for start < most && a[start] == b[start] {
		start++
	}
	for start+end < most && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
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

// spell marks a range as changed, and gives the letters of those of its tokens that have one.
func (s side) spell(letters map[string]rune, start, end int) spelling {
	text := spelling{changed: s.changed}
	for i := start; i < end; i++ {
		s.changed[i] = true
		if r := letters[s.tokens[i]]; r != 0 {
			text.letters, text.at = append(text.letters, r), append(text.at, i)
		}
	}
	return text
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
