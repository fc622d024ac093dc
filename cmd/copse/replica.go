package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) replicaCommand() *cobra.Command {
	return family("replica", "Run one of a committee's four replicas", `A committee of four operators' replicas decides who may read and write. Any one of them may
fail or lie. A replica holds no file and no file's name.

  copse replica init --announce /dns/one.example.org/tcp/4100 --listen /ip4/0.0.0.0/tcp/4100
  copse network create CARD CARD CARD CARD    on the founder's device
  copse replica run --network TOKEN`,
		c.replicaInitCommand(), c.replicaRunCommand(), c.replicaStatusCommand())
}

// replicaStatus asks the home's replica if it is running, and otherwise reads its files.
func (c *cli) replicaStatus(ctx context.Context) (node.ReplicaStatus, error) {
	daemon, err := api.Dial(ctx, node.ReplicaDir(c.home))
	if err != nil {
		return node.ReadReplicaStatus(c.home)
	}
	return api.ReplicaStatus.Do(ctx, daemon, api.Nothing{})
}

func (c *cli) refuseRunningReplica(ctx context.Context) error {
	if _, err := api.Dial(ctx, node.ReplicaDir(c.home)); err == nil {
		return fmt.Errorf("another process is running the replica of %s; stop it first, or give another --home", c.home)
	}
	return nil
}

func (c *cli) replicaInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a replica's key, and print its card",
		Long: `Makes a key and an empty journal, and prints the replica's card and nothing else. The card
holds the key and the addresses, and no secret. Running it again keeps the key.`,
		Example: `  copse replica init --listen /ip4/0.0.0.0/tcp/4100 --announce /dns/one.example.org/tcp/4100`,
		Args:    cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			if err := c.refuseRunningReplica(ctx); err != nil {
				return err
			}
			card, err := node.InitReplica(node.ReplicaConfig{Home: c.home, Settings: c.settings})
			if err != nil {
				return err
			}
			return c.print(map[string]string{"card": card}, func(w io.Writer) { fmt.Fprintln(w, card) })
		}),
	}
	c.announceFlag(cmd.Flags())
	return cmd
}

func (c *cli) replicaRunCommand() *cobra.Command {
	var cfg node.ReplicaConfig
	cmd := &cobra.Command{
		Use:   "run --network TOKEN",
		Short: "Run the replica, until stopped",
		Long: `Runs the replica in the foreground, and prints a line that starts with "ready". It votes
only while the local chronyd bounds its clock's error. --clock host trusts this machine's
clock instead, which is sound only if all four replicas run on it.

A signer that cannot trust its journal is quarantined: it exits with 5 and says why. Do not
restart it, and never restore its home from a backup.`,
		Example: `  copse replica run --network copse-token-qzqt...
  copse replica run --metrics 127.0.0.1:9464 --log json`,
		Args: cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			if err := c.refuseRunningReplica(ctx); err != nil {
				return err
			}
			cfg.Home, cfg.Settings, cfg.Log = c.home, c.settings, c.logger(true)
			slog.SetDefault(cfg.Log) // for what libraries print
			r, err := node.OpenReplica(cfg)
			if err != nil {
				return err
			}
			return errors.Join(c.serveReplica(ctx, r), r.Close())
		}),
	}
	cmd.Flags().StringVar(&cfg.Token, "network", "", "the network's `TOKEN`; remembered")
	cmd.Flags().Func("clock", "where the bound on the time comes from: `chrony|host` (default chrony)", either("chrony", "host", &cfg.HostClock))
	cmd.Flags().StringVar(&cfg.Metrics, "metrics", "", "serve /metrics and /health at `ADDR`, such as 127.0.0.1:9464")
	cmd.Flags().Func("log", "log as `text|json` (default text)", either("text", "json", &c.logJSON))
	c.announceFlag(cmd.Flags())
	return cmd
}

// either parses a choice of two words.
func either(first, second string, isSecond *bool) func(string) error {
	return func(word string) error {
		if *isSecond = word == second; !*isSecond && word != first {
			return fmt.Errorf("choose %s or %s", first, second)
		}
		return nil
	}
}

func (c *cli) serveReplica(ctx context.Context, r *node.Replica) error {
	server, err := api.ServeReplica(r)
	if err != nil {
		return err
	}
	status := r.Status()
	if err = c.print(status, func(io.Writer) {}); err == nil {
		c.printReady(fmt.Sprintf("replica %s is %s", short(status.Key), status.State))
		select {
		case <-ctx.Done():
		case <-r.Done():
		}
	}
	return errors.Join(err, r.Err(), server.Close())
}

func (c *cli) replicaStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the replica's state, position, clock, peers and evidence",
		Long: `The state is voting, catching-up, candidate, no-clock, retired or halted; or stopped if no
process is running it. This never opens the signer. Anyone can verify a piece of evidence
with ` + "`copse inspect record`.",
		Example: `  copse replica status --json`,
		Args:    cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			s, err := c.replicaStatus(ctx)
			if err != nil {
				return err
			}
			return c.print(s, func(w io.Writer) { printReplica(w, s) })
		}),
	}
}

func printReplica(w io.Writer, s node.ReplicaStatus) {
	fmt.Fprintf(w, "Replica %s\n  state\t%s", short(s.Key), s.State)
	if s.Cause != "" {
		fmt.Fprintf(w, ": %s", line(s.Cause))
	}
	fmt.Fprintf(w, "\n  position\tepoch %d, view %d, height %d, checkpoint %d\n", s.Epoch, s.View, s.Height, s.Checkpoint)
	if s.Clock != "" {
		fmt.Fprintf(w, "  clock\t%s\n", line(s.Clock))
	}
	if s.Metrics != "" {
		fmt.Fprintf(w, "  metrics\thttp://%s/metrics\n", s.Metrics)
	}
	for _, peer := range s.Peers {
		reach := "reachable"
		if !peer.Reachable {
			reach = "unreachable"
		}
		fmt.Fprintf(w, "  peer\t%s is %s\n", short(peer.Key), reach)
	}
	for _, evidence := range s.Evidence {
		fmt.Fprintf(w, "  evidence\t%s\n", evidence)
	}
}
