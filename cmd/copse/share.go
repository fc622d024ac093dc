package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/node/folder"
)

// An addition is what share and join have in common: it adds a folder, waits for
// its first sync, and stays as the daemon if there is none.
type addition struct {
	noRun bool
	// add makes the call, and prints its result.
	add func(context.Context, session, api.In) error
	// fetches says that the first sync depends on other devices. The ready line
	// does not wait for it then, and a command that is to exit may give it up.
	fetches bool
}

func (c *cli) additionFlags(cmd *cobra.Command, a *addition) {
	cmd.Flags().BoolVar(&a.noRun, "no-run", false, "exit after the first sync, and do not stay as the daemon")
	c.daemonFlags(cmd.Flags())
}

func (c *cli) runAddition(ctx context.Context, a addition, dir string) error {
	in, err := dirArgument([]string{dir})
	if err != nil {
		return err
	}
	if err := node.CheckDir(c.home, in.Dir); err != nil {
		return err
	}
	settings := c.settings
	settings.Name = "" // The call carries it, so that it is remembered only if that succeeds.
	return c.connect(ctx, settings, !a.noRun, func(s session) error {
		if s.own == nil {
			status, err := api.Status.Do(ctx, s.Client, api.Nothing{})
			if err != nil {
				return err
			}
			if settings.Alters(status.Device.Settings) {
				return errors.New("the daemon runs with other settings than these; stop it, and run this command again")
			}
		}
		advise := c.adviseOnSyncthing(in.Dir)
		var giveUp func(node.FolderStatus) bool
		if _, sharedBefore := folder.Find(in.Dir); sharedBefore && !a.fetches {
			giveUp = waitsForOthers
		} else if a.fetches && (s.own == nil || a.noRun) {
			giveUp = func(node.FolderStatus) bool { return true }
		}
		if err := a.add(ctx, s, in); err != nil {
			// After a timeout the request may yet take effect, for this key.
			if s.own != nil && (errors.Is(err, node.ErrRefused) || errors.Is(err, node.ErrWrongTicket)) {
				return errors.Join(err, s.own.CloseUnused())
			}
			return err
		}
		advise()
		if s.own == nil || a.noRun {
			err := c.firstSync(ctx, s, in, giveUp)
			if err == nil && s.own != nil {
				c.note("Nothing syncs until you start `copse run`.")
			}
			return err
		}
		return serve(ctx, s.own, func() error {
			if a.fetches {
				c.ready(s.own)
			}
			if err := c.firstSync(ctx, s, in, giveUp); err != nil && ctx.Err() == nil {
				c.note("copse: %s", explain(err)) // The home's other folders go on.
			}
			if !a.fetches && ctx.Err() == nil {
				c.ready(s.own)
			}
			return nil
		})
	})
}

// adviseOnSyncthing looks at a directory before it is added, and returns what to do after.
func (c *cli) adviseOnSyncthing(dir string) (advise func()) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	hadRules := has(folder.LocalIgnore)
	return func() {
		if !hadRules && has(folder.LocalIgnore) {
			c.note("The rules of .stignore are now in %s.", folder.LocalIgnore)
		}
		if has(".stfolder") {
			c.note("Syncthing may be syncing this directory too. Remove the folder from Syncthing, or have it ignore /%s.", folder.StateDir)
		}
	}
}

// firstSync does not fail for want of an answer: the folder has been added, and will catch up.
func (c *cli) firstSync(ctx context.Context, s session, in api.In, giveUp func(node.FolderStatus) bool) error {
	status, err := c.syncWithProgress(ctx, s, api.SyncRequest{In: in}, giveUp)
	switch {
	case err == nil:
		c.note("%s", upToDate(status))
	case exitCode(err) == exitNoAnswer:
		c.note("Not up to date yet: %s", explain(err))
		return nil
	}
	return err
}

func (c *cli) shareCommand() *cobra.Command {
	var network string
	a := addition{add: func(ctx context.Context, s session, in api.In) error {
		folder, err := api.Share.Do(ctx, s.Client, api.ShareRequest{In: in, ShareOptions: node.ShareOptions{Name: c.settings.Name, Network: network}})
		if err != nil {
			return err
		}
		return c.printShared(ctx, s, folder)
	}}
	cmd := &cobra.Command{
		Use:   "share DIR",
		Short: "Share a directory, and print how another device joins it",
		Long: `Makes DIR, which need not exist, a shared folder with this device as its admin, and prints the
command that the next device runs. It then stays as the daemon, unless one is running.

The first share starts a network whose committee of four replicas runs inside this
device's daemon, so others can sync only while that is on and reachable.

Sharing a folder again prints a new ticket, and changes nothing else.`,
		Example: `  copse share ~/notes
  copse share ~/notes --name office --announce /dns/files.example.org/tcp/4100 --listen /ip4/0.0.0.0/tcp/4100`,
		Args: cobra.ExactArgs(1),
		RunE: c.action(func(ctx context.Context, args []string) error { return c.runAddition(ctx, a, args[0]) }),
	}
	cmd.Flags().StringVar(&network, "network", "", "use the network with this `ID|TOKEN` (default: this device's own)")
	c.additionFlags(cmd, &a)
	return cmd
}

// plainWord is a name that means itself in every shell, and is no flag.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func (c *cli) printShared(ctx context.Context, s session, folder node.FolderStatus) error {
	status, err := api.Status.Do(ctx, s.Client, api.Nothing{})
	if err != nil {
		return err
	}
	shared := struct {
		node.FolderStatus
		Ticket      string `json:"ticket,omitzero"`
		Command     string `json:"command,omitzero"`
		RecoveryKey string `json:"recovery_key,omitzero"`
	}{FolderStatus: folder}
	var network node.NetworkStatus
	for _, n := range status.Networks {
		if n.ID == folder.Network {
			network, shared.RecoveryKey = n, n.RecoveryKey
		}
	}

	// A folder that was shared before goes on syncing even if no ticket is to be had now.
	invited, refusal := api.Invite.Do(ctx, s.Client,
		api.InviteRequest{Among: api.Among{Dir: folder.Path}, Role: node.Writer, Lifetime: node.DefaultTicketLifetime})
	if refusal == nil {
		name := filepath.Base(folder.Path)
		if !plainWord.MatchString(name) {
			name = "shared"
		}
		shared.Ticket, shared.Command = invited.Ticket, fmt.Sprintf("copse join %s %s", invited.Ticket, name)
	}
	err = c.print(shared, func(w io.Writer) {
		fmt.Fprintf(w, "Sharing %s.\n", line(folder.Path))
		if refusal == nil {
			fmt.Fprintf(w, "On the next device, run:\n\n    %s\n\n", shared.Command)
			fmt.Fprintf(w, "The ticket admits one writer, within %d days. `copse invite` makes more.\n", node.DefaultTicketLifetime/day)
		}
	})
	if refusal != nil {
		c.note("There is no ticket: %s", explain(refusal))
	} else {
		c.adviseOnReach(invited, status.Device.Settings)
	}
	if network.Embedded {
		c.note("The network's committee runs on this device, so the others sync only while it is on.")
	}
	c.adviseOnRecovery(network)
	return err
}

func (c *cli) adviseOnRecovery(network node.NetworkStatus) {
	if network.RecoveryKey != "" {
		c.note("Move the network's recovery key somewhere safe, off this device. It is the way back if the\ncommittee is lost: %s", line(network.RecoveryKey))
	}
}

func (c *cli) joinCommand() *cobra.Command {
	a := addition{fetches: true}
	cmd := &cobra.Command{
		Use:   "join TICKET DIR",
		Short: "Join a shared folder with a ticket",
		Long: `Redeems a ticket, fetches the folder into DIR, and stays as the daemon unless one is
running. DIR may already hold files: they are merged with the others', and a copy of the
same tree is not fetched again.

A ticket works for one device. That device may run the command again, to resume.`,
		Example: `  copse join copse-ticket-q4mf... ~/notes
  copse join copse-ticket-q4mf... ~/notes --name laptop --no-run`,
		Args: cobra.ExactArgs(2),
		RunE: c.action(func(ctx context.Context, args []string) error {
			if _, err := node.ParseTicket(args[0]); err != nil {
				return err
			}
			a.add = func(ctx context.Context, s session, in api.In) error {
				folder, err := api.Join.Do(ctx, s.Client, api.JoinRequest{In: in, JoinOptions: node.JoinOptions{Name: c.settings.Name}, Ticket: args[0]})
				if err != nil {
					return err
				}
				return c.print(folder, func(w io.Writer) { fmt.Fprintf(w, "Joined %s as %s.\n", line(folder.Path), folder.Role) })
			}
			return c.runAddition(ctx, a, args[1])
		}),
	}
	c.additionFlags(cmd, &a)
	return cmd
}
