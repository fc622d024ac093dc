package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) committeeCommand() *cobra.Command {
	var request api.ReplaceRequest
	replace := &cobra.Command{
		Use:   "replace CARD CARD CARD CARD",
		Short: "Hand the network to four new replicas",
		Long: `Each candidate has run ` + "`copse replica init`, and is waiting in `copse replica run`" + ` with this
network's token. All four keys must be new, so an operator who stays makes a second home.

The old committee's halt cannot be undone, so this first checks that all four are ready. No
member has to join again. If it is interrupted, run it again with the same cards. Keep an
old replica running until every device has been online, since it points the way on.`,
		Example: `  copse committee replace $(cat *.card) --dry-run
  copse committee replace $(cat *.card)`,
		Args: cobra.ExactArgs(wire.Voters),
		RunE: c.action(func(ctx context.Context, cards []string) error {
			request.Cards = cards
			return ask(ctx, c, api.ReplaceCommittee, request, func(w io.Writer, net api.Network) {
				if request.DryRun {
					fmt.Fprintln(w, "All four candidates are ready. Nothing has been changed.")
				} else {
					fmt.Fprintf(w, "The new committee has the network %s, at epoch %d.\n", short(net.ID), net.Epoch)
				}
			})
		}),
	}
	replace.Flags().BoolVar(&request.DryRun, "dry-run", false, "only check the candidates")
	return family("committee", "Replace a network's committee", "", networkFlag(replace, &request.On))
}
