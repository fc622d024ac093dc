package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) pauseCommand() *cobra.Command {
	return c.switchCommand(api.Pause, "Paused", &cobra.Command{
		Use:     "pause [DIR]",
		Short:   "Stop reading and writing a folder's files",
		Long:    `The folder stays paused across restarts. What happens meanwhile merges at ` + "`copse resume`.",
		Example: `  copse pause ~/notes`,
	})
}

func (c *cli) resumeCommand() *cobra.Command {
	return c.switchCommand(api.Resume, "Resumed", &cobra.Command{
		Use:     "resume [DIR]",
		Short:   "Sync a paused folder again",
		Example: `  copse resume ~/notes`,
	})
}

func (c *cli) switchCommand(call api.Call[api.In, node.FolderStatus], done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = c.inFolder(func(ctx context.Context, s session, in api.In) error {
		f, err := call.Do(ctx, s.Client, in)
		if err != nil {
			return err
		}
		return c.print(f, func(w io.Writer) { fmt.Fprintf(w, "%s %s.\n", done, line(f.Path)) })
	})
	return cmd
}

func (c *cli) leaveCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "leave [DIR]",
		Short: "Give up this device's role in a folder, and keep the files",
		Long: `Makes DIR a plain directory again. Changes that no other device holds yet stay on this
disk only, so run ` + "`copse sync --copies 1`" + ` first.

The last admin cannot leave, and nor can a device with no quorum. --force stops syncing
all the same, and the others go on seeing this device as a member. It can then invite
and revoke nobody, so first make another device an admin.`,
		Example: `  copse sync ~/notes --copies 1 && copse leave ~/notes`,
		Args:    cobra.MaximumNArgs(1),
		RunE: c.inFolder(func(ctx context.Context, s session, in api.In) error {
			f, err := api.Leave.Do(ctx, s.Client, api.LeaveRequest{In: in, Force: force})
			if code := exitCode(err); code == exitRefused || code == exitNoAnswer {
				return fmt.Errorf("%w. To stop syncing all the same, add --force; without its last admin, a folder can invite and revoke nobody", err)
			} else if err != nil {
				return err
			}
			return c.print(f, func(w io.Writer) { fmt.Fprintf(w, "Left %s. Its files are kept.\n", line(f.Path)) })
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "do not ask the authority")
	return cmd
}
