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

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show this device, its networks and its folders",
		Long: `Shows each folder's state and why: synced, syncing, offline (no quorum; local edits are
kept), paused, revoked, or stopped (it needs you). It says how each peer is reached, lists the files
that cannot sync, and warns of what would be lost with this device.`,
		Example: `  copse status
  copse status --json | jq -r '.folders[] | .state + " " + .path'`,
		Args: cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			return c.connect(ctx, c.settings, false, func(s session) error {
				if s.own != nil {
					settle(ctx, s.own)
				}
				status, err := api.Status.Do(ctx, s.Client, api.Nothing{})
				if err != nil {
					return err
				}
				if s.own != nil && len(status.Folders) > 0 {
					status.Warnings = append(status.Warnings, "no daemon is running, so nothing syncs by itself: start `copse run`")
				}
				return c.print(struct {
					node.Status
					Daemon bool `json:"daemon"`
				}{status, s.own == nil}, func(w io.Writer) { printStatus(w, status) })
			})
		}),
	}
}

// settle gives a node that has just been opened a moment to find out how its folders stand.
func settle(ctx context.Context, n *node.Node) {
	deadline := time.Now().Add(2 * time.Second)
	for _, f := range n.Folders() {
		for f.Status().State == node.Syncing && time.Now().Before(deadline) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func printStatus(w io.Writer, s node.Status) {
	fmt.Fprintf(w, "Device %s (%s)\n  home\t%s\n", line(s.Device.Name), short(s.Device.ID), line(s.Device.Home))
	for _, addr := range s.Device.Addresses {
		fmt.Fprintf(w, "  address\t%s\n", line(addr.String()))
	}
	for _, d := range s.Blocked {
		fmt.Fprintf(w, "  blocks\t%s\n", called(d.Name, d.ID))
	}
	for _, n := range s.Networks {
		fmt.Fprintf(w, "\nNetwork %s\n  position\tepoch %d, height %d\n", short(n.ID), n.Epoch, n.Height)
		if n.Embedded {
			fmt.Fprintln(w, "  committee\tembedded in this device, so its four replicas are one failure domain")
		}
		printLinks(w, "committee", n.Ingresses)
	}
	for _, f := range s.Folders {
		printFolder(w, f)
	}
	for _, space := range s.Spaces {
		fmt.Fprintf(w, "\nSpace %s, of an application\n  state\t%s", line(space.Label), space.State)
		if space.Cause != "" {
			fmt.Fprintf(w, ": %s", line(space.Cause))
		}
		fmt.Fprintf(w, "\n  role\t%s in network %s\n  peers\t%d connected\n", space.Role, short(space.Network), space.Peers)
		printLinks(w, "peer", space.Links)
	}
	if len(s.Folders)+len(s.Spaces) == 0 {
		fmt.Fprintln(w, "\nNo folders yet. Start with `copse share DIR` or `copse join TICKET DIR`.")
	}
	if len(s.Warnings) > 0 {
		fmt.Fprintln(w)
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "Warning: %s\n", line(warning))
	}
}

func printLinks(w io.Writer, label string, links []node.Link) {
	for _, l := range links {
		who := short(l.ID)
		if l.Name != "" {
			who = called(l.Name, l.ID)
		}
		switch l.Via {
		case node.Direct:
			fmt.Fprintf(w, "  %s\t%s: direct, %s\n", label, who, line(l.Address.String()))
		case node.Relayed:
			fmt.Fprintf(w, "  %s\t%s: through the relay %s\n", label, who, short(l.Relay))
		default:
			fmt.Fprintf(w, "  %s\t%s: not connected\n", label, who)
		}
	}
}

func printFolder(w io.Writer, f node.FolderStatus) {
	const maxProblems = 20
	fmt.Fprintf(w, "\nFolder %s\n  state\t%s", line(f.Path), f.State)
	if f.BytesRemaining > 0 {
		fmt.Fprintf(w, ", %s to go", size(f.BytesRemaining))
	}
	if f.Cause != "" {
		fmt.Fprintf(w, ": %s", line(f.Cause))
	}
	fmt.Fprintf(w, "\n  role\t%s in network %s\n", f.Role, short(f.Network))
	fmt.Fprintf(w, "  peers\t%d connected, %s sent, %s received\n", f.Peers, size(f.BytesSent), size(f.BytesReceived))
	printLinks(w, "peer", f.Links)
	if f.Conflicts > 0 {
		fmt.Fprintf(w, "  conflicts\t%d: see `copse conflicts`\n", f.Conflicts)
	}
	for _, p := range f.Problems[:min(len(f.Problems), maxProblems)] {
		fmt.Fprintf(w, "  problem\t%s: %s\n", line(p.Path), line(p.Cause))
	}
	if more := len(f.Problems) - maxProblems; more > 0 {
		fmt.Fprintf(w, "  problem\t--json lists %s\n", english.Plural(more, "other", ""))
	}
}
