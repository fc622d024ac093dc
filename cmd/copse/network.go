package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) networkCommand() *cobra.Command {
	return family("network", "Create, check, audit, recover or accept a network", `A network is one committee, and the folders and applications that it governs. For other
services than folders, see the help of copse register, withdraw, grant and permit.`,
		c.networkCreateCommand(), c.networkTokenCommand(), c.networkCheckCommand(), c.networkAuditCommand(),
		c.networkRecoverCommand(), c.networkAcceptCommand())
}

func printToken(w io.Writer, net api.Network) { fmt.Fprintln(w, net.Token) }

func (c *cli) networkCreateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "create CARD CARD CARD CARD",
		Short: "Found a network on four operators' replicas",
		Long: `Makes this device the network's first admin, and prints the network's token and nothing
else. Each operator gives that to ` + "`copse replica run`, and `copse share`" + ` then uses this network.`,
		Example: `  copse network create $(cat one.card two.card three.card four.card)`,
		Args:    cobra.ExactArgs(wire.Voters),
		RunE: c.action(func(ctx context.Context, cards []string) error {
			if _, err := node.ParseCards(cards); err != nil {
				return err
			}
			return ask(ctx, c, api.CreateNetwork, cards, func(w io.Writer, net api.Network) {
				c.adviseOnRecovery(net.NetworkStatus)
				printToken(w, net)
			})
		}),
	}
}

// onNetwork completes a command that takes no argument and makes one call on a network.
func onNetwork[Result any](c *cli, cmd *cobra.Command, call api.Call[api.On, Result], text func(io.Writer, Result)) *cobra.Command {
	var on api.On
	cmd.Args = cobra.NoArgs
	cmd.RunE = c.action(func(ctx context.Context, _ []string) error { return ask(ctx, c, call, on, text) })
	return networkFlag(cmd, &on)
}

func (c *cli) networkTokenCommand() *cobra.Command {
	return onNetwork(c, &cobra.Command{
		Use:     "token",
		Short:   "Print the network's token, which holds no secret",
		Example: `  copse network token`,
	}, api.Token, printToken)
}

func (c *cli) networkCheckCommand() *cobra.Command {
	return onNetwork(c, &cobra.Command{
		Use:   "check",
		Short: "Make one certified read, and say who answered and how fast",
		Long: `A read is certified by the first three replicas to sign it, so one that is left out may
merely be the slowest. Its own ` + "`copse replica status`" + ` tells.`,
		Example: `  copse network check`,
	}, api.Check, func(w io.Writer, h node.Health) {
		fmt.Fprintf(w, "Network %s certified a read in %v, at epoch %d and height %d.\n", short(h.ID), h.Took.Round(10*time.Microsecond), h.Epoch, h.Height)
		for _, voter := range h.Voters {
			part := "was not among the first three"
			if slices.Contains(h.Answered, voter) {
				part = "answered"
			}
			fmt.Fprintf(w, "  replica %s\t%s\n", short(voter), part)
		}
	})
}

func (c *cli) networkAuditCommand() *cobra.Command {
	return onNetwork(c, &cobra.Command{
		Use:   "audit",
		Short: "Print the governance records, certified",
		Long: `Prints every voter, space, member, ticket, application and grant as they stood at one
point, as one JSON object a line; --json gives one list. It takes a network admin, or a grant
of inspect-audit. An audit that is interrupted goes on from the pages that it has.`,
		Example: `  copse network audit | jq 'select(.record == "Member")'`,
	}, api.Audit, func(w io.Writer, records []json.RawMessage) {
		for _, r := range records {
			fmt.Fprintf(w, "%s\n", r)
		}
	})
}

func (c *cli) networkRecoverCommand() *cobra.Command {
	var request api.RecoverRequest
	cmd := &cobra.Command{
		Use:   "recover --key FILE [CARD CARD CARD CARD]",
		Short: "Replace a network whose committee is lost",
		Long: `Founds a new network with this device as its admin, moves this device's folders there with
their history, and prints the new token. Without cards its committee is embedded here.

Run it once, on the member that is most up to date: two recoveries of one network stop
whoever sees both. No role survives. Invite each member again, to each folder; they give the
ticket to ` + "`copse network accept`.",
		Example: `  copse network recover --key /media/safe/recovery-3f9a1c0b77e2.key`,
		Args: func(_ *cobra.Command, cards []string) error {
			if request.KeyFile == "" || len(cards) != 0 && len(cards) != wire.Voters {
				return errors.New("give --key FILE, and four cards or none")
			}
			return nil
		},
		RunE: c.action(func(ctx context.Context, cards []string) (err error) {
			if request.KeyFile, err = filepath.Abs(request.KeyFile); err != nil {
				return err
			}
			request.Cards, c.recovering = cards, true
			return ask(ctx, c, api.Recover, request, func(w io.Writer, net api.Network) {
				c.note("Recovered. Give each member a ticket from `copse invite`, for `copse network accept`.")
				c.adviseOnRecovery(net.NetworkStatus)
				printToken(w, net)
			})
		}),
	}
	cmd.Flags().StringVar(&request.KeyFile, "key", "", "the lost network's recovery key `FILE`")
	return cmd
}

func (c *cli) networkAcceptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accept TICKET|TOKEN",
		Short: "Trust a recovered network, or this device's own after a restore",
		Long: `A ticket of a recovered network moves the ticket's folder there. Accept only one that
you know to be from the holder of the recovery key.

A device that was restored from a backup stops until it is given its network's token
afresh. Get that from another member, and stop any other copy of this device first. Its
folders are then taken for old copies, as by join, so nothing is lost or comes back.

The token of a network that is new to this device adds it, for the use of permits.`,
		Example: `  copse network accept copse-ticket-q4mf...
  copse network accept copse-token-qzqt...`,
		Args: cobra.ExactArgs(1),
		RunE: c.action(func(ctx context.Context, args []string) error {
			c.accepted = args[0]
			return ask(ctx, c, api.Accept, c.accepted, func(w io.Writer, net api.Network) {
				fmt.Fprintf(w, "Accepted the network %s.\n", short(net.ID))
			})
		}),
	}
}
