package folder

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkSuccessiveEdits saves one file 10,000 times, and reports the median
// time until the other disk has a save, over the first hundred and the last.
func BenchmarkSuccessiveEdits(b *testing.B) {
	for b.Loop() {
		ana, ben := pair(b)
		lines := slices.Repeat([]string{"a line of some twenty bytes\n"}, 200)
		var took []time.Duration
		for i := range 10_000 {
			lines[i*37%len(lines)] = fmt.Sprintf("line %d, of some twenty bytes\n", i)
			text, began := strings.Join(lines, ""), time.Now()
			ana.write("f", text)
			ben.receives("f", text)
			took = append(took, time.Since(began))
		}
		for unit, hundred := range map[string][]time.Duration{"first-ms": took[:100], "last-ms": took[len(took)-100:]} {
			slices.Sort(hundred)
			b.ReportMetric(hundred[50].Seconds()*1000, unit)
		}
	}
}

// BenchmarkSaveInAConflict saves a file with a long history whose first line is in conflict.
func BenchmarkSaveInAConflict(b *testing.B) {
	ana, ben := pair(b)
	text := ""
	for i := range 100 {
		for range 100 {
			text += fmt.Sprintf("sentence %d of save %d, and some words\n", len(text), i)
		}
		ana.write("f", "x = 1\n"+text)
		ben.receives("f", "x = 1\n"+text)
	}
	first := clash(ana, ben, text)
	for b.Loop() {
		text += "one more\n"
		ana.write("f", first+text)
		ben.receives("f", first+text)
	}
}
