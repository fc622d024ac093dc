package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) inviteCommand() *cobra.Command {
	var cancel string
	var list bool
	role, expires := node.Writer, duration(node.DefaultTicketLifetime)
	cmd := &cobra.Command{
		Use:   "invite [DIR]",
		Short: "Print a ticket for one more device",
		Long: `Prints a ticket and nothing else. Whoever holds it can join once, so send it privately.
A reader receives the files, a writer also changes them, and an admin also invites.`,
		Example: `  copse invite ~/notes
  copse invite --role reader --expires 2h
  copse invite --space notes --home ~/.outliner
  copse invite --list
  copse invite --cancel 3f9a1c`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("cancel") && cancel == "" {
				return errors.New("--cancel needs the id of a ticket")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.Func("role", "the `ROLE` that it gives: reader, writer or admin (default writer)", func(name string) (err error) {
		role, err = wire.ParseRole(name)
		return err
	})
	flags.Var(&expires, "expires", "how long it can be used")
	flags.BoolVar(&list, "list", false, "list the unused tickets")
	flags.StringVar(&cancel, "cancel", "", "void the ticket whose id starts with `ID`")
	cmd.MarkFlagsMutuallyExclusive("list", "cancel", "role")
	cmd.MarkFlagsMutuallyExclusive("list", "cancel", "expires")
	return c.among(cmd, 0, func(ctx context.Context, s session, among api.Among, _ []string) error {
		switch {
		case list:
			return c.listTickets(ctx, s, among)
		case cancel != "":
			ticket, err := api.CancelInvitation.Do(ctx, s.Client, api.CancelRequest{Among: among, ID: cancel})
			if err != nil {
				return err
			}
			return c.print(ticket, func(w io.Writer) { fmt.Fprintf(w, "Cancelled the ticket %s.\n", short(ticket.ID)) })
		}
		return c.invite(ctx, s, api.InviteRequest{Among: among, Role: role, Lifetime: time.Duration(expires)})
	})
}

func (c *cli) invite(ctx context.Context, s session, request api.InviteRequest) error {
	status, err := api.Status.Do(ctx, s.Client, api.Nothing{})
	if err != nil {
		return err
	}
	invited, err := api.Invite.Do(ctx, s.Client, request)
	if err != nil {
		return err
	}
	defer c.adviseOnReach(invited, status.Device.Settings)
	return c.print(invited, func(w io.Writer) { fmt.Fprintln(w, invited.Ticket) })
}

// adviseOnReach speaks up if a ticket has only private addresses, and nothing has been done about it.
func (c *cli) adviseOnReach(invited api.Invited, settings node.Settings) {
	if invited.Private && len(settings.Announce) == 0 {
		c.note("The ticket has only private addresses. To be reached from other networks, run the daemon\n" +
			"with --announce or --portmap; --mdns lets local devices find it when its address changes.")
	}
}

func (c *cli) listTickets(ctx context.Context, s session, among api.Among) error {
	tickets, err := api.Invitations.Do(ctx, s.Client, among)
	if err != nil {
		return err
	}
	return c.print(tickets, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tROLE\tEXPIRES")
		for _, t := range tickets {
			fmt.Fprintf(w, "%s\t%s\t%s\n", short(t.ID), t.Role, t.Expires.Local().Format(time.DateTime))
		}
	})
}

func (c *cli) membersCommand() *cobra.Command {
	return c.among(&cobra.Command{
		Use:   "members [DIR]",
		Short: "List a folder's devices",
		Long: `Lists the devices that have a role in the folder, when this one last heard from each,
and how many changes each is not known to hold.`,
		Example: `  copse members ~/notes
  copse members --json`,
	}, 0, func(ctx context.Context, s session, among api.Among, _ []string) error {
		membership, err := api.Members.Do(ctx, s.Client, among)
		if err != nil {
			return err
		}
		if membership.Stale != "" {
			c.note("This is the list as last seen: %s", line(membership.Stale))
		}
		return c.print(membership.Members, func(w io.Writer) {
			fmt.Fprintln(w, "ID\tNAME\tROLE\tLAST SEEN\tBEHIND")
			for _, m := range membership.Members {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\n", short(m.ID), line(m.Name), m.Role, lastSeen(m), m.Behind)
			}
		})
	})
}

func lastSeen(m node.Member) string {
	switch {
	case m.Self:
		return "this device"
	case m.Online:
		return "connected"
	case m.LastSeen == nil:
		return "never"
	}
	return humanize.Time(*m.LastSeen)
}
