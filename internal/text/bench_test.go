package text

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomLines makes lines of words, a few of which are common.
func randomLines(random *rand.Rand, bytes int) (lines []string) {
	for bytes > 0 {
		var line strings.Builder
		for range random.IntN(14) {
			fmt.Fprintf(&line, "w%x ", random.IntN(1<<random.IntN(16)))
		}
		lines, bytes = append(lines, line.String()+"\n"), bytes-line.Len()-1
	}
	return lines
}

// revise changes a word in so many lines.
func revise(random *rand.Rand, lines []string, count int) []string {
	lines = slices.Clone(lines)
	for range count {
		i := random.IntN(len(lines))
		_, rest, _ := strings.Cut(lines[i], " ")
		lines[i] = fmt.Sprintf("x%x %s", random.Uint32(), strings.TrimSuffix(rest, "\n")+"\n")
	}
	return lines
}

func joined(lines []string) string { return strings.Join(lines, "") }

// measure times each step that a folder takes with a text, and edits of it on two devices.
func measure(b *testing.B, random *rand.Rand, base string, edits [][]byte, now []string) {
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			replay(b, base, edits...)
		}
	})
	b.Run("save", func(b *testing.B) {
		doc, texts := replay(b, base, edits...), []string{joined(revise(random, now, 2)), joined(now)}
		for i := 0; b.Loop(); i++ {
			mustSave(b, doc, texts[i%2])
		}
	})
	for _, clash := range []bool{false, true} {
		b.Run(map[bool]string{false: "merge", true: "conflict"}[clash], func(b *testing.B) {
			var sides [2]*Doc
			for i := range sides {
				lines := slices.Clone(now)
				lines[i*5], lines[len(lines)-1-i*5] = fmt.Sprintln("first", i), fmt.Sprintln("last", i)
				if clash {
					lines[len(lines)/2] = fmt.Sprintln(i)
				}
				sides[i] = replay(b, base, edits...)
				mustSave(b, sides[i], joined(lines))
			}
			for b.Loop() {
				if _, clean := Merge(sides[0], sides[1]); clean == clash {
					b.Fatalf("the merge is clean: %v", clean)
				}
			}
		})
	}
}

func mustSave(b *testing.B, doc *Doc, text string) []byte {
	edit, err := doc.Save(text, nil)
	if err != nil {
		b.Fatal(err)
	}
	return edit
}

// A year is ten saves a day of a 20 kB text.
func BenchmarkHistory(b *testing.B) {
	for _, years := range []int{1, 10} {
		b.Run(fmt.Sprint(years, "y"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			lines := randomLines(random, 20_000)
			base := joined(lines)
			doc, edits := Open(base), make([][]byte, 3650*years)
			for i := range edits {
				lines = revise(random, lines, 1)
				edits[i] = mustSave(b, doc, joined(lines))
			}
			measure(b, random, base, edits, lines)
		})
	}
}

func BenchmarkLongText(b *testing.B) {
	for _, bytes := range []int{400_000, 4_000_000} {
		b.Run(fmt.Sprint(bytes/1000, "kB"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			lines := randomLines(random, bytes)
			measure(b, random, joined(lines), nil, lines)
		})
	}
}

func BenchmarkDiff(b *testing.B) {
	for _, bytes := range []int{400_000, 4_000_000} {
		random := rand.New(rand.NewPCG(1, 2))
		lines := randomLines(random, bytes)
		shuffled := slices.Clone(lines)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		old := joined(lines)
		for _, c := range [][3]string{
			{"a-tenth", old, joined(revise(random, lines, len(lines)/10))},
			{"every-line", old, strings.ReplaceAll(old, "\n", "\r\n")},
			{"shuffled", old, joined(shuffled)},
			{"one-line", strings.ReplaceAll(old, "\n", ","), strings.ReplaceAll(joined(revise(random, lines, len(lines)/10)), "\n", ",")},
		} {
			b.Run(fmt.Sprint(c[0], "/", bytes/1000, "kB"), func(b *testing.B) {
				var splices []splice
				for b.Loop() {
					splices = diff(c[1], c[2])
				}
				b.ReportMetric(float64(size(splices)), "changed-chars")
			})
		}
	}
}
