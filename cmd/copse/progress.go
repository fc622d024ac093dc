package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
)

const (
	pollEvery = 100 * time.Millisecond
	lineEvery = 5 * time.Second
	// stallAfter is how long a sync may wait, with nothing arriving, before the cause is shown.
	stallAfter = 5 * time.Second
)

// syncWithProgress shows a sync as it goes. One that stalls in a way that giveUp accepts ends as [node.ErrUnavailable].
func (c *cli) syncWithProgress(ctx context.Context, s session, request api.SyncRequest, giveUp func(node.FolderStatus) bool) (node.FolderStatus, error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watcher.Go(func() {
		p := progress{cli: c}
		defer p.clear()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pollEvery):
			}
			f, err := api.FolderStatus.Do(ctx, s.Client, request.In)
			if err != nil {
				continue // The sync itself will say what is wrong.
			}
			if cause := p.stalled(f, time.Now()); cause != "" && giveUp != nil && giveUp(f) {
				stop(fmt.Errorf("%w: %s", node.ErrUnavailable, cause))
			} else if cause != "" {
				p.clear()
				c.note("Waiting: %s", line(cause))
			}
			p.show(f, time.Now())
		}
	})
	status, err := api.Sync.Do(ctx, s.Client, request)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, node.ErrUnavailable) {
		err = cause
	}
	return status, err
}

// waitsForOthers is false for a folder that has only problems of its own, and may still be scanning.
func waitsForOthers(f node.FolderStatus) bool {
	return f.Cause != "" || slices.ContainsFunc(f.Problems, func(p node.Problem) bool { return p.Cause == node.ErrIncomplete.Error() })
}

// A progress follows a transfer: with a bar on a terminal, and elsewhere with a
// line now and then, as suits a log.
type progress struct {
	*cli
	bar *progressbar.ProgressBar

	shownAt   time.Time // the last line
	shownDone int64

	cause    string // of the present wait
	received int64
	since    time.Time // zero once the wait has been reported
}

// stalled returns, once, the cause of a wait that has lasted.
func (p *progress) stalled(f node.FolderStatus, now time.Time) string {
	cause := f.Cause
	if cause == "" && len(f.Problems) > 0 {
		cause = f.Problems[0].Path + ": " + f.Problems[0].Cause
	}
	switch {
	case cause != p.cause || f.BytesReceived != p.received:
		p.cause, p.received, p.since = cause, f.BytesReceived, now
	case !p.since.IsZero() && now.Sub(p.since) >= stallAfter:
		p.since = time.Time{}
		return cause
	}
	return ""
}

func (p *progress) show(f node.FolderStatus, now time.Time) {
	done := f.BytesTotal - f.BytesRemaining
	switch {
	case f.BytesRemaining <= 0 || done < 0:
	case p.terminal != nil:
		if p.bar == nil {
			p.bar = progressbar.NewOptions64(f.BytesTotal,
				progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription("Receiving"),
				progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionFullWidth())
		}
		p.bar.ChangeMax64(f.BytesTotal)
		_ = p.bar.Set64(done) // Progress is a courtesy, and cannot fail a sync.
	case now.Sub(p.shownAt) >= lineEvery:
		text := fmt.Sprintf("Receiving %.0f%% (%s of %s)", 100*float64(done)/float64(f.BytesTotal), size(done), size(f.BytesTotal))
		if !p.shownAt.IsZero() && done > p.shownDone {
			rate := float64(done-p.shownDone) / now.Sub(p.shownAt).Seconds()
			left := min(float64(f.BytesRemaining)/rate, (365 * day).Seconds())
			text += fmt.Sprintf(" at %s/s, %v left", size(int64(rate)), time.Duration(left)*time.Second)
		}
		p.note("%s", text)
		p.shownAt, p.shownDone = now, done
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
