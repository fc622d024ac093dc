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
