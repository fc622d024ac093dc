package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"
)

// copse is the contender that every other is a peer of.
const copse = "copse"

// A metric is one row of the report.
type metric struct {
	row, unit      string
	higherIsBetter bool
}

// A series holds a metric's samples, by contender.
type series struct {
	metric
	samples map[string][]float64
}

// record adds samples that a contender, copse or a named peer, has produced.
func (b *bench) record(m metric, contender string, values ...float64) {
	if !b.wants(m) {
		return
	}
	i := slices.IndexFunc(b.series, func(s *series) bool { return s.metric == m })
	if i < 0 {
		i = len(b.series)
		b.series = append(b.series, &series{m, map[string][]float64{}})
	}
	b.series[i].samples[contender] = append(b.series[i].samples[contender], values...)
	fmt.Fprintf(os.Stderr, "%s: %s %s %s\n", m.row, contender, figure(median(values)), m.unit)
}

// A result is one row as it is printed. Peer and Ratio are zero if no peer ran.
type result struct {
	Row      string             `json:"row"`
	Unit     string             `json:"unit"`
	Copse    float64            `json:"copse"`
	Peer     float64            `json:"peer"`
	PeerName string             `json:"peer_name"`
	Ratio    float64            `json:"ratio"`
	Medians  map[string]float64 `json:"medians"`
}

func (b *bench) report() []result {
	report := make([]result, len(b.series))
	for i, s := range b.series {
		report[i] = s.result()
	}
	return report
}

func (s *series) result() result {
	r := result{Row: s.row, Unit: s.unit, Medians: map[string]float64{}}
	for contender, samples := range s.samples {
		r.Medians[contender] = median(samples)
	}
	r.Copse = r.Medians[copse]
	for _, peer := range slices.Sorted(maps.Keys(r.Medians)) {
		if peer == copse {
			continue
		}
		ratio := r.Medians[peer] / r.Copse
		if s.higherIsBetter {
			ratio = 1 / ratio
		}
		if r.PeerName == "" || ratio < r.Ratio {
			r.Peer, r.PeerName, r.Ratio = r.Medians[peer], peer, ratio
		}
	}
	return r
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// figure rounds to three significant digits, and never drops a whole one.
func figure(v float64) string {
	if v <= 0 {
		return "-"
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)))), 64)
}

func printJSON(w io.Writer, report []result) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(report)
}

func printTable(w io.Writer, report []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "row\tunit\tcopse\tpeer\tratio\tbest peer")
	for _, r := range report {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			r.Row, r.Unit, figure(r.Copse), figure(r.Peer), figure(r.Ratio), r.PeerName)
	}
	return table.Flush()
}
