package main

import "testing"

func TestRatioIsAgainstTheBestPeersMedian(t *testing.T) {
	for _, tc := range []struct {
		metric metric
		peer   string
		ratio  float64
	}{
		{metric{row: "g/time", unit: "ms"}, "low", 2},
		{metric{row: "g/rate", unit: "1/s", higherIsBetter: true}, "high", 0.25},
	} {
		var b bench
		b.record(tc.metric, copse, 1000, 10, 1)
		b.record(tc.metric, "high", 40)
		b.record(tc.metric, "low", 15)
		b.record(tc.metric, "low", 25)
		if r := b.report()[0]; r.Copse != 10 || r.PeerName != tc.peer || r.Ratio != tc.ratio {
			t.Errorf("got %+v, want a ratio of %v against %s", r, tc.ratio, tc.peer)
		}
	}
}

func TestOnlyTheChosenRowsAreReported(t *testing.T) {
	b := bench{rows: []string{"g/b"}}
	b.record(metric{row: "g/a"}, copse, 1)
	b.record(metric{row: "g/b"}, copse, 2)
	if report := b.report(); len(report) != 1 || report[0].Row != "g/b" {
		t.Errorf("got %+v, want g/b alone", report)
	}
}
