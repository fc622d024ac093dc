package main

import (
	"context"
	"errors"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/trace"
)

var (
	textApply    = metric{row: "text/apply", unit: "ms"}
	textApplyIDs = metric{row: "text/apply-ids", unit: "ms"}
	textMerge    = metric{row: "text/merge", unit: "ms"}
	textSize     = metric{row: "text/size", unit: "kB"}
	textLoad     = metric{row: "text/load", unit: "ms"}

	errWrongText = errors.New("the text is not the trace's final text")
)

// textGroup measures one trace. With several agents, applying it is text/merge.
func textGroup(ctx context.Context, b *bench) error {
	if b.trace == "" {
		return errors.New("the text group needs --trace FILE, one of github.com/josephg/editing-traces")
	}
	t, err := trace.Read(b.trace)
	if err != nil {
		return err
	}
	replays := []metric{textApply, textApplyIDs}
	if t.Agents > 1 {
		replays = []metric{textMerge}
	}
	metrics := append([]metric{textSize, textLoad}, replays...)
	job := struct {
		npmJob
		*trace.Trace
	}{b.npmJob("text", metrics), t}
	return b.besideNpm(ctx, job, metrics, []string{"diamond-types", "loro", "yjs"}, func() error {
		for _, m := range replays {
			if err := b.measure(m, func(watch *stopwatch) error { return replayText(watch, t, m == textApplyIDs) }); err != nil {
				return err
			}
		}
		stores, err := t.Replay()
		if err != nil {
			return err
		}
		history := stores[0].Pack()
		b.record(textSize, copse, float64(len(history))/1000)
		return b.measure(textLoad, func(watch *stopwatch) error { return loadText(watch, history, t.Text) })
	})
}

func replayText(watch *stopwatch, t *trace.Trace, withIDs bool) (err error) {
	watch.time(func() {
		var stores []*dag.Store
		stores, err = t.Replay()
		for _, store := range stores {
			seq := store.Seq(trace.Origin)
			if withIDs {
				seq.Tips() // the tip's id needs every other
			}
			if seq.Text() != t.Text {
				err = errWrongText
			}
		}
	})
	return err
}

func loadText(watch *stopwatch, history []byte, want string) (err error) {
	watch.time(func() {
		store := dag.NewStore()
		_, err = store.Apply(history)
		seq := store.Seq(trace.Origin)
		if err == nil && seq.Text() != want {
			err = errWrongText
		}
		seq.InsertText(0, "x")
	})
	return err
}
