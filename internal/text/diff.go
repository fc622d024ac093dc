package text

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
)

// splice replaces the characters [start, end) of the old text.
type splice struct {
	start, end int
	text       string
}

// diff finds the changed lines, and within them the changed words.
func diff(old, text string) []splice {
	var splices []splice
	a, b := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(text))
	var al aligner
	line, at := 0, 0
	for _, block := range al.align(a, b) {
		at, line = at+length(a[line:block.a0]), block.a0
		was, now := split(a[block.a0:block.a1]), split(b[block.b0:block.b1])
		word, pos := 0, at
		for _, g := range al.align(was, now) {
			g = g.wholeLines(was, now)
			pos, word = pos+length(was[word:g.a0]), g.a0
			splices = append(splices, splice{pos, pos + length(was[g.a0:g.a1]), strings.Join(now[g.b0:g.b1], "")})
		}
	}
	return splices
}

func split(lines []string) []string {
	var tokens []string
	for it := words.FromString(strings.Join(lines, "")); it.Next(); {
		tokens = append(tokens, it.Value())
	}
	return tokens
}

func length(tokens []string) (n int) {
	for _, token := range tokens {
		n += utf8.RuneCountInString(token)
	}
	return n
}

// gap says that tokens a[a0:a1] became b[b0:b1].
type gap struct{ a0, a1, b0, b1 int }

// wholeLines reads "\nnew" before a line end as "new\n" after it: the same text,
// but one that does not touch the line's last word.
func (g gap) wholeLines(a, b []string) gap {
	if g.a0 == g.a1 && g.a0 < len(a) && a[g.a0] == b[g.b0] && strings.HasSuffix(a[g.a0], "\n") {
		return gap{g.a0 + 1, g.a1 + 1, g.b0 + 1, g.b1 + 1}
	}
	return g
}
