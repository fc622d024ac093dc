package text

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"github.com/sergi/go-diff/diffmatchpatch"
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
	line, at := 0, 0
	for _, block := range align(a, b) {
		at, line = at+length(a[line:block.a0]), block.a0
		was, now := split(a[block.a0:block.a1]), split(b[block.b0:block.b1])
		word, pos := 0, at
		for _, g := range align(was, now) {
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

// align lists the gaps between a common subsequence of two token lists.
func align(a, b []string) []gap {
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	a, b = a[start:], b[start:]
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	whole := gap{start, start + len(a), start, start + len(b)}
	if len(a)+len(b) == 0 {
		return nil
	}
	if len(a) == 0 || len(b) == 0 {
		return []gap{whole}
	}
	letters := alphabet{}
	x, y := letters.spell(a), letters.spell(b)
	if len(letters) > maxTokens {
		return []gap{whole}
	}
	var gaps []gap
	open := gap{start, start, start, start}
	flush := func() {
		if open.a0 < open.a1 || open.b0 < open.b1 {
			gaps = append(gaps, open)
		}
	}
	// The library gives up refining after a second: the result is then coarse, and still exact.
	for _, step := range diffmatchpatch.New().DiffMainRunes(x, y, false) {
		n := utf8.RuneCountInString(step.Text)
		switch {
		case step.Type == diffmatchpatch.DiffDelete:
			open.a1 += n
		case step.Type == diffmatchpatch.DiffInsert:
			open.b1 += n
		case n > 0:
			flush()
			open = gap{open.a1 + n, open.a1 + n, open.b1 + n, open.b1 + n}
		}
	}
	flush()
	return gaps
}

// alphabet gives each distinct token a rune, since the library compares runes.
// They all lie above the surrogates, which would not survive in a string.
type alphabet map[string]rune

const (
	firstLetter = 0xE000
	maxTokens   = utf8.MaxRune - firstLetter
)

func (letters alphabet) spell(tokens []string) []rune {
	runes := make([]rune, len(tokens))
	for i, token := range tokens {
		r, ok := letters[token]
		if !ok {
			r = firstLetter + rune(len(letters))
			letters[token] = r
		}
		runes[i] = r
	}
	return runes
}
