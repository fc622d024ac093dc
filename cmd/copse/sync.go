package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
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
			status, err := c.syncWithProgress(ctx, s, api.SyncRequest{In: in, Copies: int(copies), Timeout: time.Duration(timeout)}, nil)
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
