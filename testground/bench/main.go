// Bench measures Copse beside its peers, in one run and on the same input.
//
//	go run -C testground ./bench GROUP [--json] [--rows ROW,...] [--runs N] [--trace FILE] [--tree DIR]
//	go run -C testground ./bench chart
//
// A group checks every result before it records a sample. The report gives
// medians, and each ratio is against the best peer: above 1, Copse is better.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// groups holds the function that measures each GROUP.
var groups = map[string]func(context.Context, *bench) error{
	"authority": authorityGroup,
	"commands":  commandsGroup,
	"floor":     floorGroup,
	"folder":    folderGroup,
	"scaling":   scalingGroup,
	"text":      textGroup,
	"tree":      treeGroup,
	"wide":      wideGroup,
}

// A bench is one invocation: what was asked for, and the samples so far.
type bench struct {
	runs      int           // samples to take of each row
	rows      []string      // rows to measure; none means all
	trace     string        // an editing trace
	tree      string        // a directory to sync
	alone     bool          // measure Copse without its peers
	syncthing string        // the start of the only version to measure
	scratch   string        // a directory that is removed at the end
	sampleFor time.Duration // of the rows that last milliseconds; 0 is the default
	series    []*series
}

// wants reports whether any of the metrics was asked for.
func (b *bench) wants(metrics ...metric) bool {
	return len(b.rows) == 0 || slices.ContainsFunc(metrics, func(m metric) bool {
		return slices.ContainsFunc(b.rows, func(asked string) bool { return covers(asked, m.row) })
	})
}

// covers reports whether a row is the one asked for, or lies under it.
func covers(asked, row string) bool { return strings.HasPrefix(row+"/", asked+"/") }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if slices.Equal(args, []string{"chart"}) {
		return writeChart()
	}
	if len(args) == 0 || groups[args[0]] == nil {
		return fmt.Errorf("usage: bench %s [flags], or bench chart", strings.Join(slices.Sorted(maps.Keys(groups)), "|"))
	}
	group := args[0]

	var b bench
	flags := flag.NewFlagSet("bench "+group, flag.ExitOnError)
	asJSON := flags.Bool("json", false, "print JSON instead of a table")
	flags.IntVar(&b.runs, "runs", 3, "samples to take of each row")
	flags.StringVar(&b.trace, "trace", "", "the editing trace of the text group")
	flags.StringVar(&b.tree, "tree", "", "the directory that the folder group syncs (default: Go's src)")
	flags.StringVar(&b.syncthing, "syncthing", "", "measure only the Syncthing whose version starts with this")
	flags.BoolVar(&b.alone, "alone", false, "measure Copse without its peers")
	flags.Func("rows", "measure only these rows, separated by commas", func(list string) error {
		for row := range strings.SplitSeq(list, ",") {
			b.rows = append(b.rows, group+"/"+strings.TrimPrefix(row, group+"/"))
		}
		return nil
	})
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if flags.NArg() > 0 || b.runs < 1 {
		return errors.New("give one group, then flags, with --runs at least 1")
	}

	if b.scratch, err = os.MkdirTemp("", "copse-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if err := groups[group](ctx, &b); err != nil {
		return err
	}

	report := b.report()
	for _, row := range b.rows {
		if !slices.ContainsFunc(report, func(r result) bool { return covers(row, r.Row) }) {
			return fmt.Errorf("there is no row %s", row)
		}
	}
	if *asJSON {
		return printJSON(os.Stdout, report)
	}
	return printTable(os.Stdout, report)
}
