package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) syncCommand() *cobra.Command {
	timeout := duration(10 * time.Minute)
	var copies uint16
	cmd := &cobra.Command{
		Use:   "sync [DIR]",
		Short: "Sync a folder now, and exit once that is proved",
		Long: `Scans the folder, publishes its changes, and fetches and writes the others'. It exits
with 0 only when DIR holds all that was certified when it began, and with 4 if there is no
quorum or no reachable device has the data. It needs no daemon.`,
		Example: `  copse sync ~/notes
  copse sync --copies 1 && poweroff`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.inFolder(func(ctx context.Context, s session, in api.In) error {
			status, err := c.syncWithProgress(ctx, s, api.SyncRequest{In: in, Copies: int(copies), Timeout: time.Duration(timeout)})
			if err != nil {
				return err
			}
			return c.print(status, func(w io.Writer) { fmt.Fprintln(w, upToDate(status)) })
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "give up after this long")
	cmd.Flags().Uint16Var(&copies, "copies", 0, "also wait until `N` other devices hold this one's changes")
	return cmd
}

func upToDate(f node.FolderStatus) string {
	text := line(f.Path) + " is up to date"
	if f.Conflicts > 0 {
		text += fmt.Sprintf(", with %s (see `copse conflicts`)", english.Plural(f.Conflicts, "conflict", ""))
	}
	if len(f.Problems) > 0 {
		text += fmt.Sprintf(", except for %s (see `copse status`)", english.Plural(len(f.Problems), "path", ""))
	}
	return text + "."
}

func (c *cli) syncWithProgress(ctx context.Context, s session, request api.SyncRequest) (node.FolderStatus, error) {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { c.showProgress(watching, s, request.In) })
	defer watcher.Wait()
	defer stop()
	return api.Sync.Do(ctx, s.Client, request)
}

// showProgress follows a folder's transfer until ctx ends: with a bar on a
// terminal, and elsewhere with a line now and then, as suits a log.
func (c *cli) showProgress(ctx context.Context, s session, in api.In) {
	const poll, lineEvery = 100 * time.Millisecond, 5 * time.Second
	var bar *progressbar.ProgressBar
	var lastLine time.Time
	var lastDone int64
	for {
		select {
		case <-ctx.Done():
			if bar != nil {
				_ = bar.Clear() // Progress is a courtesy, and cannot fail a sync.
			}
			return
		case <-time.After(poll):
		}
		f, err := api.FolderStatus.Do(ctx, s.Client, in)
		if err != nil || f.BytesRemaining <= 0 || f.BytesTotal < f.BytesRemaining {
			continue
		}
		done := f.BytesTotal - f.BytesRemaining
		switch {
		case c.terminal != nil:
			if bar == nil {
				bar = progressbar.NewOptions64(f.BytesTotal,
					progressbar.OptionSetWriter(c.terminal), progressbar.OptionSetDescription("Receiving"),
					progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionFullWidth())
			}
			bar.ChangeMax64(f.BytesTotal)
			_ = bar.Set64(done)
		case time.Since(lastLine) >= lineEvery:
			var elapsed time.Duration
			if !lastLine.IsZero() {
				elapsed = time.Since(lastLine)
			}
			lastLine = time.Now()
			c.note("%s", progressLine(done, f.BytesTotal, done-lastDone, elapsed))
			lastDone = done
		}
	}
}

// progressLine gives a rate and the time left if some bytes have been gained in the time elapsed.
func progressLine(done, total, gained int64, elapsed time.Duration) string {
	text := fmt.Sprintf("Receiving %.0f%% (%s of %s)", 100*float64(done)/float64(total), size(done), size(total))
	if gained <= 0 || elapsed <= 0 {
		return text
	}
	rate := float64(gained) / elapsed.Seconds()
	left := min(float64(total-done)/rate, (365 * day).Seconds())
	return fmt.Sprintf("%s at %s/s, %v left", text, size(int64(rate)), time.Duration(left)*time.Second)
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
