package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) logCommand() *cobra.Command {
	var deleted bool
	cmd := &cobra.Command{
		Use:   "log [PATH]",
		Short: "List what has happened to a file or directory",
		Long: `Lists each change at or below PATH, newest first, through renames and deletions.
A version is marked as lost when no reachable device has its content any more.`,
		Example: `  copse log drafts/plan.md
  copse log --deleted`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.inFolder(func(ctx context.Context, s session, in api.In) error {
			log, err := api.Log.Do(ctx, s.Client, api.LogRequest{Path: in.Dir, Deleted: deleted})
			if err != nil {
				return err
			}
			return c.print(log, func(w io.Writer) {
				fmt.Fprintln(w, "VERSION\tTIME\tDEVICE\tACTION\tSIZE\tPATH")
				for _, e := range log {
					held := size(e.Size)
					if e.Lost {
						held = "lost"
					}
					fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Version, e.Time.Local().Format(time.DateTime), line(e.Device), e.Action, held, line(e.Path))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&deleted, "deleted", false, "list only what is deleted now")
	return cmd
}

func (c *cli) restoreCommand() *cobra.Command {
	var request api.RestoreRequest
	cmd := &cobra.Command{
		Use:   "restore PATH (--version ID | --at TIME)",
		Short: "Bring back a past version of a file or directory",
		Long: `Makes PATH as it was, as a new change that every device gets and that can be undone
the same way. In a directory, deleted files come back and moved ones return, while
files made since stay. The version of a deletion stands for the moment before it.`,
		Example: `  copse restore drafts/plan.md --version 5d41402abc4b
  copse restore drafts --at "2027-01-31 17:00"
  copse restore drafts --at 2h`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if (request.Version == "") == request.At.IsZero() {
				return errors.New("give either --version, from `copse log`, or --at")
			}
			return nil
		},
		RunE: c.inFolder(func(ctx context.Context, s session, in api.In) error {
			request.Path = in.Dir
			result, err := api.Restore.Do(ctx, s.Client, request)
			if err != nil {
				return err
			}
			return c.print(result, func(w io.Writer) {
				if result.Restored == 0 {
					fmt.Fprintln(w, "It is as it was then already.")
				} else {
					fmt.Fprintf(w, "Restored %s.\n", english.Plural(result.Restored, "path", ""))
				}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Version, "version", "", "the `ID` of a line of the log")
	cmd.Flags().Func("at", "a local date or date and `TIME`, or how long ago", func(text string) (err error) {
		request.At, err = parseMoment(strings.TrimSpace(text))
		return err
	})
	return cmd
}

// parseMoment takes the end of a time's last unit, so that a time from the log includes its own line.
func parseMoment(text string) (time.Time, error) {
	var ago duration
	if ago.Set(text) == nil {
		return time.Now().Add(-time.Duration(ago)), nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	for layout, unit := range map[string]time.Duration{time.DateTime: time.Second, "2006-01-02 15:04": time.Minute, time.DateOnly: day} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), time.Local); err == nil {
			return t.Add(unit - time.Microsecond), nil
		}
	}
	return time.Time{}, errors.New(`give a time such as "2027-01-31 17:00", 2027-01-31, 2027-01-31T17:00:00Z, or 2h for two hours ago`)
}
