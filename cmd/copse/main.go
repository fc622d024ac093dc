// Copse keeps a folder the same on a team's devices, with no server that they must trust.
//
// This command parses its arguments, makes calls of package api, and prints the
// results. The manual is docs/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/copse-p2p/copse/node"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitRefused
	exitNoAnswer
	exitQuarantined
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	c := cli{stdout: printable{os.Stdout}, stderr: printable{os.Stderr}}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		c.terminal = os.Stderr
	}
	os.Exit(c.main(ctx, os.Args[1:]))
}

// A cli is one run of the command.
type cli struct {
	stdout, stderr io.Writer
	terminal       io.Writer // standard error, unfiltered, if that is a terminal

	home     string
	json     bool
	verbose  bool
	logJSON  bool
	settings node.Settings
	// What lets a node open that otherwise would not.
	accepted   string
	recovering bool

	parsed bool // any error from here on is not the command line's
}

func (c *cli) main(ctx context.Context, args []string) int {
	root := c.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case !c.parsed:
		c.note("copse: %v\nUsage: %s\nRun `%s --help` for more.", err, cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	if c.logJSON {
		c.logger(false).Error("exiting", "code", exitCode(err), "cause", err)
	} else {
		c.note("copse: %s", explain(err))
	}
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case errors.Is(err, node.ErrQuarantined):
		return exitQuarantined
	case errors.Is(err, node.ErrRefused):
		return exitRefused
	case errors.Is(err, node.ErrNoQuorum), errors.Is(err, node.ErrUnavailable),
		errors.Is(err, node.ErrIncomplete), errors.Is(err, context.DeadlineExceeded):
		return exitNoAnswer
	}
	return exitFailed
}

func (c *cli) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "copse",
		Short: "A shared folder for a team that has no server it must trust",
		Long: `Copse keeps a folder the same on a team's devices. Edits made apart merge, and a
moved file is never duplicated.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 refused by the authority,
4 no answer in time, 5 a signer is quarantined.`,
		Example: `  copse share ~/notes          on the first device; prints a ticket
  copse join TICKET ~/notes    on the next
  copse status                 on either`,
		Version:           programVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return c.readEnvironment(cmd) },
	}
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	c.commonFlags(root.PersistentFlags())
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Folders:", c.shareCommand(), c.joinCommand(), c.runCommand(), c.syncCommand(), c.statusCommand(), c.webCommand(),
		c.conflictsCommand(), c.resolveCommand(), c.logCommand(), c.restoreCommand(),
		c.pauseCommand(), c.resumeCommand(), c.leaveCommand())
	group("People:", c.inviteCommand(), c.membersCommand(), c.roleCommand(), c.revokeCommand(), c.blockCommand(), c.unblockCommand())
	group("Operators:", c.replicaCommand(), c.networkCommand(), c.committeeCommand())
	root.AddCommand(c.serviceCommand(), c.inspectCommand(), c.versionCommand())
	root.AddCommand(c.applicationCommands()...)
	return root
}

// family is a command that only holds others.
func family(name, short, long string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " COMMAND", Short: short, Long: long,
		// Without a body, cobra would take a wrong subcommand for a plea for help.
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("a subcommand is missing") },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// action adapts a command's body. An error before it starts is wrong usage.
func (c *cli) action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c.parsed = true
		stop, err := startProfile(os.Getenv("COPSE_PROFILE"))
		if err != nil {
			return fmt.Errorf("COPSE_PROFILE: %w", err)
		}
		return errors.Join(body(cmd.Context(), args), stop())
	}
}
