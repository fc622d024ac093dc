package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) revokeCommand() *cobra.Command {
	var request api.RevokeRequest
	var allFolders bool
	cmd := &cobra.Command{
		Use:   "revoke DEVICE [DIR]",
		Short: "End a device's role in a folder",
		Long: `Ends the role of a device, given by its name or the start of its id, and voids its
unused tickets. It receives nothing that is published afterwards, and nothing that it writes
afterwards reaches anyone. It keeps the files that it has, and what it published stays.

For a lost device, give --all-folders --cascade. That also ends its grants on the network and
its applications, if this device is a network admin, and works on one that has already left.`,
		Example: `  copse revoke old-laptop ~/notes
  copse revoke 3f9a1c --all-folders --cascade --dry-run`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if allFolders && (len(args) > 1 || cmd.Flags().Changed("space")) {
				return errors.New("give DIR or --all-folders, not both")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&allFolders, "all-folders", false, "in every folder of this home, and its grants too")
	cmd.Flags().BoolVar(&request.Cascade, "cascade", false, "with the devices that it let in, and theirs")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only list who would be revoked")
	return c.among(cmd, 1, func(ctx context.Context, s session, among api.Among, args []string) error {
		request.Among, request.Device = among, args[0]
		revoke, verb := api.Revoke, "Revoked"
		if allFolders {
			revoke = api.RevokeEverywhere
		}
		if request.DryRun {
			verb = "Would revoke"
		}
		result, err := revoke.Do(ctx, s.Client, request)
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			c.note("Warning: %s", line(warning))
		}
		return c.print(result.Revoked, func(w io.Writer) {
			for _, r := range result.Revoked {
				right := r.Role.String() + " of " + cmp.Or(r.Folder, "the space "+r.Space)
				if r.Grant != nil {
					right = r.Grant.Action + " on " + r.Grant.Application
				}
				fmt.Fprintf(w, "%s %s: %s\n", verb, called(r.Name, r.ID), line(right))
			}
		})
	})
}

func (c *cli) roleCommand() *cobra.Command {
	var role node.Role
	return c.among(&cobra.Command{
		Use:     "role DEVICE reader|writer|admin [DIR]",
		Short:   "Change a device's role in a folder",
		Long:    `DEVICE is a name or the start of an id. A folder always keeps one admin.`,
		Example: `  copse role laptop admin ~/notes`,
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			role, err = wire.ParseRole(args[1])
			return err
		},
	}, 2, func(ctx context.Context, s session, among api.Among, args []string) error {
		m, err := api.SetRole.Do(ctx, s.Client, api.RoleRequest{Among: among, Device: args[0], Role: role})
		if err != nil {
			return err
		}
		return c.print(m, func(w io.Writer) { fmt.Fprintf(w, "%s is now %s.\n", called(m.Name, m.ID), m.Role) })
	})
}

func (c *cli) blockCommand() *cobra.Command {
	return c.deviceCommand(api.Block, "Blocked", &cobra.Command{
		Use:   "block DEVICE",
		Short: "Stop serving a device from this one, at once",
		Long: `Needs no quorum and no admin, and holds in every folder until ` + "`copse unblock`" + `. Other members
go on serving that device until it is revoked.`,
		Example: `  copse block stolen-laptop`,
	})
}

func (c *cli) unblockCommand() *cobra.Command {
	return c.deviceCommand(api.Unblock, "Unblocked", &cobra.Command{
		Use:     "unblock DEVICE",
		Short:   "Serve a blocked device again",
		Example: `  copse unblock stolen-laptop`,
	})
}

func (c *cli) deviceCommand(call api.Call[string, node.BlockedDevice], done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = c.action(func(ctx context.Context, args []string) error {
		return ask(ctx, c, call, args[0], func(w io.Writer, d node.BlockedDevice) {
			fmt.Fprintf(w, "%s %s.\n", done, called(d.Name, d.ID))
		})
	})
	return cmd
}
