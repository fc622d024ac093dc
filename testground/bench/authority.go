package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/internal/rig"
)

var (
	authorityLatency    = metric{row: "authority/latency", unit: "ms"}
	authorityThroughput = metric{row: "authority/throughput", unit: "requests/s", higherIsBetter: true}
	authorityOneDown    = metric{row: "authority/one-down", unit: "requests/s", higherIsBetter: true}
	authorityMemory     = metric{row: "authority/memory", unit: "MiB"}
)

const (
	pacedRequests = 100
	pace          = 50 * time.Millisecond
	crowdSize     = 256
	warmUp        = time.Second
	measured      = 5 * time.Second
)

// A committee is four processes that order writes.
type committee interface {
	// connect returns clients. Each call of one commits a new write, and checks the answer.
	connect(ctx context.Context, clients int) ([]func(context.Context) error, error)
	processes() []*rig.Process
	close() error
}

// A committeeStarter starts a committee in dir. If impatient, one of its members is about to die.
type committeeStarter struct {
	name  string
	start func(ctx context.Context, dir string, impatient bool) (committee, error)
}

func authorityGroup(ctx context.Context, b *bench) error {
	binary, err := rig.Build(ctx, b.scratch)
	if err != nil {
		return err
	}
	starters := []committeeStarter{copseCommittee(binary)}
	if !b.alone {
		peer, err := cometCommittee(ctx)
		if err != nil {
			return err
		}
		starters = append(starters, peer)
	}
	for _, work := range []struct {
		metrics []metric
		measure func(context.Context, committee) ([]float64, error)
	}{
		{[]metric{authorityLatency}, pacedLatency},
		{[]metric{authorityThroughput, authorityMemory}, crowdRate},
		{[]metric{authorityOneDown}, rateWithOneDown},
	} {
		for run := 0; run < b.runs && b.wants(work.metrics...); run++ {
			for _, s := range starters {
				dir, err := os.MkdirTemp(b.scratch, "committee")
				if err != nil {
					return err
				}
				c, err := s.start(ctx, dir, work.metrics[0] == authorityOneDown)
				var values []float64
				if err == nil {
					values, err = work.measure(ctx, c)
				}
				if err = errors.Join(err, c.close(), os.RemoveAll(dir)); err != nil {
					return fmt.Errorf("%s: %s: %w", work.metrics[0].row, s.name, err)
				}
				for i, m := range work.metrics {
					b.record(m, s.name, values[i])
				}
			}
		}
	}
	return nil
}

func killAll(processes []*rig.Process) {
	for _, p := range processes {
		p.Kill()
	}
}

func pacedLatency(ctx context.Context, c committee) ([]float64, error) {
	clients, err := c.connect(ctx, 1)
	if err != nil {
		return nil, err
	}
	var took []float64
	for tick := time.Tick(pace); len(took) < pacedRequests; <-tick {
		began := time.Now()
		if err := clients[0](ctx); err != nil {
			return nil, err
		}
		took = append(took, millis(time.Since(began)))
	}
	return []float64{median(took)}, nil
}

// closedLoop keeps every client busy, and returns the rate after the warm-up.
func closedLoop(ctx context.Context, clients []func(context.Context) error) (float64, error) {
	var done atomic.Int64
	from := time.Now().Add(warmUp)
	until := from.Add(measured)
	group, ctx := errgroup.WithContext(ctx)
	for _, write := range clients {
		group.Go(func() error {
			for time.Now().Before(until) {
				if err := write(ctx); err != nil {
					return err
				}
				if now := time.Now(); now.After(from) && now.Before(until) {
					done.Add(1)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(done.Load()) / measured.Seconds(), err
}

func crowdRate(ctx context.Context, c committee) ([]float64, error) {
	clients, err := c.connect(ctx, crowdSize)
	if err != nil {
		return nil, err
	}
	rate, err := closedLoop(ctx, clients)
	var largest int64
	for _, p := range c.processes() {
		rss, rssErr := p.PeakRSS()
		largest, err = max(largest, rss), errors.Join(err, rssErr)
	}
	return []float64{rate, float64(largest) / (1 << 20)}, err
}

func rateWithOneDown(ctx context.Context, c committee) ([]float64, error) {
	clients, err := c.connect(ctx, 1)
	if err == nil {
		err = clients[0](ctx)
	}
	if err != nil {
		return nil, err
	}
	c.processes()[3].Kill()
	rate, err := closedLoop(ctx, clients)
	return []float64{rate}, err
}
