package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func spliced(old string, splices []splice) string {
	var text strings.Builder
	runes, done := []rune(old), 0
	for _, s := range splices {
		text.WriteString(string(runes[done:s.start]) + s.text)
		done = s.end
	}
	return text.String() + string(runes[done:])
}

// These are too long to align exactly.
func TestLongTextsDifferByLittleMoreThanTheirEdits(t *testing.T) {
	const count, edits = 3 * exactTokens, 20
	random := rand.New(rand.NewPCG(1, 2))
	of := func(line func(i int) string) (lines []string) {
		for i := range count {
			lines = append(lines, line(i))
		}
		return lines
	}
	for name, c := range map[string]struct {
		lines []string
		most  int // characters, for each line that is edited
	}{
		"prose":     {randomLines(random, 30*count), 100},
		"two lines": {of(func(int) string { return []string{"0\n", "1\n"}[random.IntN(2)] }), 2},
		"a pattern": {of(func(i int) string { return []string{"a\n", "b\n", "c\n"}[i%3] }), 40},
	} {
		lines := slices.Clone(c.lines)
		for range edits / 2 {
			from, to := random.IntN(len(lines)), random.IntN(len(lines))
			line := lines[from]
			lines = slices.Insert(slices.Delete(lines, from, from+1), to, line)
		}
		old, text := joined(c.lines), joined(lines)
		if splices := diff(old, text); spliced(old, splices) != text || size(splices) > edits*c.most {
			t.Errorf("%s: %d characters changed, to the right text: %v", name, size(splices), spliced(old, splices) == text)
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		old, text = joined(c.lines[:count/4]), joined(lines[:count/4])
		if spliced(old, diff(old, text)) != text {
			t.Errorf("%s: the splices do not shuffle it", name)
		}
	}
}

func TestHunksGoByIdentity(t *testing.T) {
	of := func(text string) (c chars) {
		for _, r := range text {
			c = append(c, char{uint64(r), r})
		}
		return c
	}
	base := of("abcdefg")
	for side, want := range map[string]int{"abcdefg": 0, "": 1, "XaYcdZ": 3, "aXYZUVWbg": 2, "acbdefg": -1, "gabcdef": -1} {
		found, ordered := hunks(base, of(side), 0)
		if ordered != (want >= 0) || ordered && len(found) != want || (cluster{base, 0, len(base), found}).as(0).String() != side {
			t.Errorf("%q has hunks %v, in order: %v", side, found, ordered)
		}
	}
}
