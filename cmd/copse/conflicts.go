package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) conflictsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "conflicts [DIR]",
		Short: "List what devices did apart that needs a decision",
		Long: `Lists each conflict with its choices. Nothing is lost while one waits. Settle it with
` + "`copse resolve`" + `, or by moving, editing or deleting the files.`,
		Example: `  copse conflicts ~/notes
  copse conflicts --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.inFolder(func(ctx context.Context, s session, in api.In) error {
			conflicts, err := api.Conflicts.Do(ctx, s.Client, in)
			if err != nil {
				return err
			}
			return c.print(conflicts, func(w io.Writer) {
				for _, conflict := range conflicts {
					fmt.Fprintf(w, "%s: %s conflict %s\n", line(conflict.Path), conflict.Kind, conflict.ID)
					for i, choice := range conflict.Choices {
						fmt.Fprintf(w, "  %d. %s\n", i+1, line(choice))
					}
					fmt.Fprintln(w)
				}
				if len(conflicts) == 0 {
					fmt.Fprintln(w, "No conflicts.")
				} else {
					fmt.Fprintf(w, "Settle one with: copse resolve %s --choice 1\n", conflicts[0].ID)
				}
			})
		}),
	}
}

func (c *cli) resolveCommand() *cobra.Command {
	var choice int
	cmd := &cobra.Command{
		Use:   "resolve ID|PATH --choice N",
		Short: "Settle a conflict, on every device",
		Long: `Takes one of the choices that ` + "`copse conflicts`" + ` lists. An id is refused once its choices
have changed, so it never picks one that you have not seen.`,
		Example: `  copse resolve 5d41402abc4b --choice 2
  copse resolve drafts/plan.md --choice 1`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if choice < 1 {
				return errors.New("give --choice N, counted from 1")
			}
			return nil
		},
		RunE: c.action(func(ctx context.Context, args []string) error {
			wd, err := dirArgument(nil)
			if err != nil {
				return err
			}
			return c.connect(ctx, c.settings, false, func(s session) error {
				conflict, err := api.Resolve.Do(ctx, s.Client, api.ResolveRequest{In: wd, Name: args[0], Choice: choice})
				if err != nil {
					return err
				}
				return c.print(conflict, func(w io.Writer) {
					fmt.Fprintf(w, "Resolved %s: %s\n", line(conflict.Path), line(conflict.Choices[choice-1]))
				})
			})
		}),
	}
	cmd.Flags().IntVar(&choice, "choice", 0, "take choice `N`, counted from 1")
	return cmd
}
