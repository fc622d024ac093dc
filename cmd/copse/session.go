package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
)

// A session is a command's way to its home: through the daemon, or through a
// node that the command has opened itself.
type session struct {
	*api.Client
	own *node.Node // nil if a daemon serves the home
}

// logger reports only errors, unless the command stays as a daemon.
func (c *cli) logger(stays bool) *slog.Logger {
	level := slog.LevelError
	if c.verbose {
		level = slog.LevelDebug
	} else if stays {
		level = slog.LevelInfo
	}
	options := &slog.HandlerOptions{Level: level}
	if c.logJSON {
		return slog.New(slog.NewJSONHandler(c.stderr, options))
	}
	return slog.New(slog.NewTextHandler(c.stderr, options))
}

// connect runs use in a session.
func (c *cli) connect(ctx context.Context, settings node.Settings, stays bool, use func(session) error) error {
	cfg := node.Config{Home: c.home, Settings: settings, Accept: c.accepted, Recover: c.recovering, Log: c.logger(stays)}
	const retry, patience = 25 * time.Millisecond, 2 * time.Second
	for waited := time.Duration(0); ; waited += retry {
		if daemon, err := api.Dial(ctx, c.home); err == nil {
			return use(session{Client: daemon})
		}
		n, err := node.Open(ctx, cfg)
		if err == nil {
			return errors.Join(use(session{api.InProcess(n), n}), n.Close())
		}
		if !errors.Is(err, node.ErrLocked) {
			return err
		}
		// The holder is a daemon that is starting or stopping, or another command.
		if waited == patience {
			c.note("Waiting for another program to finish with %s", line(c.home))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retry):
		}
	}
}

// inFolder is the action of a command whose one argument is [DIR].
func (c *cli) inFolder(use func(context.Context, session, api.In) error) func(*cobra.Command, []string) error {
	return c.action(func(ctx context.Context, args []string) error {
		in, err := dirArgument(args)
		if err != nil {
			return err
		}
		return c.connect(ctx, c.settings, false, func(s session) error { return use(ctx, s, in) })
	})
}

// among is inFolder for a command that also takes --space. Its [DIR] follows so many other arguments.
func (c *cli) among(cmd *cobra.Command, others int, use func(context.Context, session, api.Among, []string) error) *cobra.Command {
	var space string
	cmd.Flags().StringVar(&space, "space", "", "act on the application's space with this `LABEL`, in place of DIR")
	cmd.Args = cobra.MatchAll(cobra.RangeArgs(others, others+1), func(_ *cobra.Command, args []string) error {
		if cmd.Flags().Changed("space") && (space == "" || len(args) > others) {
			return errors.New("give DIR or --space LABEL, not both")
		}
		return nil
	})
	cmd.RunE = c.action(func(ctx context.Context, args []string) error {
		in, err := dirArgument(args[others:])
		if err != nil {
			return err
		}
		return c.connect(ctx, c.settings, false, func(s session) error { return use(ctx, s, api.Among{Dir: in.Dir, Space: space}, args) })
	})
	return cmd
}

// ask is a whole command: it makes one call, and prints the result.
func ask[Request, Result any](ctx context.Context, c *cli, call api.Call[Request, Result], request Request, text func(io.Writer, Result)) error {
	return c.connect(ctx, c.settings, false, func(s session) error {
		result, err := call.Do(ctx, s.Client, request)
		if err != nil {
			return err
		}
		return c.print(result, func(w io.Writer) { text(w, result) })
	})
}

// daemonGC is how far, in percent, a daemon's heap grows between collections. Nearly all of it
// is the folders' trees, which last, so Go's default would hold as much again for nothing.
const daemonGC = 25

// serve is the daemon: it takes commands while it runs first, and then until a signal.
func serve(ctx context.Context, n *node.Node, first func() error) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(daemonGC)
	}
	server, err := api.Serve(n)
	if err != nil {
		return err
	}
	if err = first(); err == nil || ctx.Err() != nil {
		<-ctx.Done()
		err = nil
	}
	return errors.Join(err, server.Close())
}

func (c *cli) ready(n *node.Node) {
	c.printReady("syncing as " + line(n.Status().Device.Name) + " until you press Ctrl-C")
}

// printReady prints the line that scripts wait for. Standard output is for the JSON value, if there is one.
func (c *cli) printReady(doing string) {
	w := c.stdout
	if c.json {
		w = c.stderr
	}
	fmt.Fprintln(w, "ready:", doing)
}

func (c *cli) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Keep every folder in sync, until stopped",
		Long: `Runs the daemon in the foreground. It prints a line that starts with "ready" once it
takes commands, and SIGINT or SIGTERM stops it cleanly.`,
		Example: `  copse run
  copse run --listen /ip4/0.0.0.0/tcp/4100 --announce /dns/files.example.org/tcp/4100`,
		Args: cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			err := c.connect(ctx, c.settings, true, func(s session) error {
				if s.own == nil {
					return fmt.Errorf("a daemon already serves %s; stop it first, or give another --home", c.home)
				}
				return serve(ctx, s.own, func() error {
					defer c.ready(s.own)
					return c.print(s.own.Status(), func(io.Writer) {})
				})
			})
			if errors.Is(err, context.Canceled) { // A signal came while it was starting.
				return nil
			}
			return err
		}),
	}
	c.daemonFlags(cmd.Flags())
	return cmd
}
