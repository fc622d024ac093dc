// Launch runs the Testground plan's compositions on this machine, with no Docker
// and no root, and writes a report of each.
//
//	go run -C testground ./launch [--small] [--param NAME=VALUE] [--count GROUP=N] [CASE|FILE.toml]...
//
// It stands in for Testground's daemon, runner and sidecar; the sync service is
// Testground's own. All of it runs in namespaces of users, processes and network
// that lead nowhere, and that end with the launcher, however that ends. A run
// passes only if every instance has recorded its success.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/copse-p2p/copse/internal/rig"
)

// scratchVariable tells the launcher that it has been started again inside its namespaces, and where the plan is built.
const scratchVariable = "COPSE_LAUNCH_SCRATCH"

// errFailed has been explained already.
var errFailed = errors.New("not every case passed")

type options struct {
	small     bool
	noSidecar bool
	profile   bool
	out       string
	params    map[string]string
	counts    map[string]string
	names     []string
}

func main() {
	err := launch(parseFlags())
	if err != nil {
		if !errors.Is(err, errFailed) {
			fmt.Fprintln(os.Stderr, "launch:", err)
		}
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{params: map[string]string{}, counts: map[string]string{}}
	into := func(pairs map[string]string) func(string) error {
		return func(pair string) error {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return errors.New("it has no =")
			}
			pairs[name] = value
			return nil
		}
	}
	flag.BoolVar(&o.small, "small", false, "take each case's composition from compositions/small")
	flag.BoolVar(&o.noSidecar, "no-sidecar", false, "put all instances on one loopback, as Testground's local:exec does")
	flag.BoolVar(&o.profile, "profile", false, "have each instance write cpu.prof")
	flag.StringVar(&o.out, "out", "runs", "the `directory` for reports and outputs")
	flag.Func("param", "set a parameter in every group, as `NAME=VALUE`", into(o.params))
	flag.Func("count", "set the size of a group, as `GROUP=N`", into(o.counts))
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run -C testground ./launch [flags] [CASE|FILE.toml]...\nWith no case, it runs them all.")
		flag.PrintDefaults()
	}
	flag.Parse()
	o.names = flag.Args()
	return o
}

func launch(o options) (err error) {
	compositions, err := o.compositions()
	if err != nil {
		return err
	}
	if scratch, inside := os.LookupEnv(scratchVariable); inside {
		return runAll(o, compositions, scratch)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	scratch, err := os.MkdirTemp("", "copse-launch-")
	if err != nil {
		return err
	}
	defer func() {
		if removing := os.RemoveAll(scratch); err == nil {
			err = removing
		}
	}()
	if _, err := rig.Output(exec.CommandContext(ctx, "go", "build", "-o", planIn(scratch), "./plan")); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), scratchVariable+"="+scratch), os.Stdout, os.Stderr
	if err := startIsolated(cmd); err != nil {
		return err
	}
	if cmd.Wait() != nil {
		return errFailed
	}
	return nil
}

func planIn(scratch string) string { return filepath.Join(scratch, "plan") }
