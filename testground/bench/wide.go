package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

var (
	wideRequest      = metric{row: "wide/request", unit: "round trips"}
	wideSave         = metric{row: "wide/save", unit: "round trips"}
	wideSaveEmbedded = metric{row: "wide/save-embedded", unit: "round trips"}
	wideTree         = metric{row: "wide/tree", unit: "ms"}
	wideTreeOperated = metric{row: "wide/tree-operated", unit: "ms"}
	wideStalls       = metric{row: "wide/permit-stalls", unit: "stalls"}
)

const (
	wideRoundTrip = 80 * time.Millisecond
	wideLoss      = 0.01 // of the packets in each direction, in the rows of the tree

	requestTarget, saveTarget = 6, 14
	wideRequests, wideSaves   = 8, 3 // a run
	// widePause lets every permit lapse, so that each save needs a new one.
	widePause = 6 * time.Second
)

// A wide is an Internet with the same delay between any two hosts.
type wide struct {
	*bench
	internet rig.Internet
	binary   string
	replicas []*rig.Process
}

// wideGroup needs root. Its committee is four replicas on hosts of their own, except where a
// row says embedded, and in wide/tree, which is folder/tree.
func wideGroup(ctx context.Context, b *bench) error {
	w := &wide{bench: b}
	defer w.internet.Close()
	defer func() { killAll(w.replicas) }()
	contenders, err := folderContenders(ctx, b)
	if err != nil {
		return err
	}
	if w.binary, err = rig.Build(ctx, b.scratch); err != nil {
		return err
	}
	copyTree := b.treeCopier(ctx)
	operated := []contender{w.operated(contenders[0])}

	for _, row := range []struct {
		workload
		contenders []contender
		loss       float64
	}{
		{workload{metrics: []metric{wideRequest, wideSave}, pairs: 1, fill: writeNote, measure: w.requestAndSaveRows}, operated, 0},
		{workload{metrics: []metric{wideSaveEmbedded}, pairs: 1, fill: writeNote, measure: w.saveRow(wideSaveEmbedded)}, contenders[:1], 0},
		{workload{metrics: []metric{wideTree}, pairs: b.runs, fill: copyTree, measure: w.treeRow(wideTree)}, contenders, wideLoss},
		{workload{metrics: []metric{wideTreeOperated, wideStalls}, pairs: b.runs, fill: copyTree, measure: w.treeRow(wideTreeOperated)}, operated, wideLoss},
	} {
		if !b.wants(row.metrics...) {
			continue
		}
		w.internet.SetPaths(func(_, _ *rig.Host) rig.Path { return rig.Path{Delay: wideRoundTrip / 2, Loss: row.loss} })
		for range row.pairs {
			for _, c := range row.contenders {
				if err := w.run(ctx, row.workload, c, row.loss > 0); err != nil {
					return fmt.Errorf("%s with %s: %w", row.metrics[0].row, c.name, err)
				}
			}
		}
	}
	return nil
}

// run gives each pair new hosts, so that none starts with what TCP has learnt of another's path.
func (w *wide) run(ctx context.Context, load workload, c contender, lossy bool) (err error) {
	for side := range load.hosts {
		if load.hosts[side], err = w.internet.Host(); err != nil {
			return err
		}
	}
	lost := w.internet.Lost()
	err = load.run(ctx, c, w.scratch)
	killAll(w.replicas)
	if w.replicas = nil; err == nil && lossy && w.internet.Lost() == lost {
		err = errors.New("no packet was lost")
	}
	return err
}

// operated is Copse with a committee of four operators, which is running before the clock starts.
// The sharer's daemon logs each permit, and whether a transfer stalled for it.
func (w *wide) operated(embedded contender) contender {
	return contender{copse, func(ctx context.Context, dirs [2]deviceDirs, tuned bool) (devices [2]syncer, share func(context.Context) error, err error) {
		if devices, share, err = embedded.devices(ctx, dirs, tuned); err != nil {
			return devices, nil, err
		}
		founder := devices[sharer].(copseDevice)
		founder.flags = []string{"--verbose"}
		devices[sharer] = founder
		return devices, share, w.operate(ctx, founder)
	}}
}

func (w *wide) operate(ctx context.Context, founder copseDevice) error {
	dir, err := os.MkdirTemp(w.scratch, "committee-")
	if err != nil {
		return err
	}
	var homes [wire.Voters]rig.Device
	create := []string{"network", "create"}
	for i := range homes {
		host, err := w.internet.Host()
		if err != nil {
			return err
		}
		homes[i] = rig.Device{Binary: w.binary, Home: filepath.Join(dir, strconv.Itoa(i)), Host: host}
		card, err := homes[i].Run(ctx, "replica", "init")
		if err != nil {
			return err
		}
		create = append(create, card)
	}
	token, err := founder.Run(ctx, create...)
	if err != nil {
		return err
	}
	for _, home := range homes {
		p, err := home.Daemon(ctx, "replica", "run", "--network", token, "--clock", "host")
		if err != nil {
			return err
		}
		w.replicas = append(w.replicas, p)
	}
	_, err = founder.Run(ctx, "network", "check")
	return err
}

func (w *wide) requestAndSaveRows(ctx context.Context, p *pair) error {
	if w.wants(wideRequest) {
		times := make([]float64, w.runs*wideRequests)
		for i := range times {
			var check struct {
				Took time.Duration `json:"took_ns"`
			}
			time.Sleep(4 * wideRoundTrip) // Each finds the committee at rest.
			if err := p.devices[receiver].(copseDevice).JSON(ctx, &check, "network", "check"); err != nil {
				return err
			}
			times[i] = millis(check.Took)
		}
		if err := w.recordRoundTrips(wideRequest, times, requestTarget); err != nil {
			return err
		}
	}
	if !w.wants(wideSave) {
		return nil
	}
	return w.saveRow(wideSave)(ctx, p)
}

func (w *wide) saveRow(m metric) func(context.Context, *pair) error {
	return func(ctx context.Context, p *pair) error {
		times, err := p.saves(ctx, w.runs*wideSaves, widePause)
		if err != nil {
			return err
		}
		return w.recordRoundTrips(m, times, saveTarget)
	}
}

// recordRoundTrips sets times in milliseconds beside their target, since these rows have no peer.
func (w *wide) recordRoundTrips(m metric, times []float64, target float64) error {
	for i := range times {
		if times[i] /= millis(wideRoundTrip); times[i] < 0.5 {
			return errors.New("a sample was quicker than the delay allows")
		}
	}
	fmt.Fprintf(os.Stderr, "%s: samples %.1f\n", m.row, times)
	w.record(m, copse, times...)
	w.record(m, "the target", target)
	return nil
}

func (w *wide) treeRow(m metric) func(context.Context, *pair) error {
	return func(_ context.Context, p *pair) error {
		w.record(m, p.name, millis(p.transfer))
		if m != wideTreeOperated {
			return nil
		}
		log := p.daemons[sharer].Stderr()
		permits := strings.Count(log, "stalled=")
		if permits == 0 {
			return errors.New("the sharer's log shows no permit")
		}
		fmt.Fprintf(os.Stderr, "%s: of %d permits\n", wideStalls.row, permits)
		w.record(wideStalls, copse, float64(strings.Count(log, "stalled=true")))
		return nil
	}
}
