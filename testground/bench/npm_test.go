package main

import (
	"os"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/trace"
)

// A small tree goes through every row, and with COPSE_PEERS through Loro too.
func TestTreeGroupMeasuresEveryRow(t *testing.T) {
	b := &bench{runs: 1, sampleFor: 10 * time.Millisecond, alone: os.Getenv("COPSE_PEERS") == ""}
	if err := planTree(50, 300).measure(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	report := b.report()
	for _, r := range report {
		if r.Copse <= 0 || (r.Peer > 0) == b.alone {
			t.Errorf("%+v lacks a sample", r)
		}
	}
	if len(report) != 3 {
		t.Errorf("%d rows, want 3", len(report))
	}
}

func TestWrongResultsAreNotRecorded(t *testing.T) {
	typed := &trace.Trace{Agents: 1, Text: "ash", Turns: []trace.Turn{{Patches: []trace.Patch{{Inserted: "oak"}}}}}
	plan := planTree(50, 300)
	plan.Parents[1] = 1
	var b bench
	if b.measure(textApply, func(watch *stopwatch) error { return replayText(watch, typed, false) }) == nil ||
		b.measure(treeMove, plan.move) == nil || len(b.series) > 0 {
		t.Fatal("a wrong text or tree was measured")
	}
}
