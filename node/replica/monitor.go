package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

const (
	// stallAfter is how long a replica may take to describe itself before it counts as stuck.
	stallAfter = 3 * time.Second
	// watchEvery is how often changes are logged, and so bounds those lines.
	watchEvery = time.Second
)

// vitals is a Status, and what else is watched.
type vitals struct {
	Status
	stalled  bool // and nothing else is known
	starting bool // it signs nothing until its peers have said what they hold from it
	noClock  bool
	linked   int // the peers that it reaches, and has heard from since its start
	pending  int
	oldest   time.Duration // of the pending requests
	records  uint64
}

func (d *driver) vitals() vitals {
	v := vitals{Status: d.status(), starting: d.awaitingWitnesses(), pending: len(d.pool.queue), records: d.state.Size()}
	if v.noClock = v.State == NoClock; v.pending > 0 {
		v.oldest = d.now - d.pool.queue[0].since
	}
	for peer := range d.others {
		if p := d.peer[peer]; p.witnessed && !p.unreachable {
			v.linked++
		}
	}
	return v
}

// vitals gives up on a driver that is held up, as by a disk that has hung.
func (o *Operator) vitals(ctx context.Context) vitals {
	r := o.replica.Load()
	if r == nil {
		_, err := o.cfg.Clock.Now()
		return vitals{Status: o.Status(), noClock: err != nil}
	}
	ctx, cancel := context.WithTimeout(ctx, stallAfter)
	defer cancel()
	v, answered := ask(ctx, r, (*driver).vitals)
	if !answered && r.Err() != nil {
		return vitals{Status: r.Status()}
	}
	v.stalled = !answered
	return v
}

// Health returns nil if the replica does its part, and else why it does not. The part of a candidate
// is to be ready, and that of a retired replica to point the way on.
func (o *Operator) Health(ctx context.Context) error { return o.vitals(ctx).health() }

func (v vitals) health() error {
	switch {
	case v.stalled:
		return fmt.Errorf("stalled: the signer has not answered for %v; look at its disk", stallAfter)
	case v.State == Halted:
		return fmt.Errorf("%s: %s", Halted, v.Cause)
	case v.noClock:
		return fmt.Errorf("%s: %s", NoClock, v.Clock)
	case v.State == Candidate, v.State == Retired:
		return nil
	case v.starting:
		return errors.New("starting: it waits to hear from its peers")
	case v.linked < wire.Quorum-1:
		return fmt.Errorf("isolated: it is in touch with %d of the other three replicas, and needs two", v.linked)
	case v.State == CatchingUp:
		return fmt.Errorf("%s: it is at height %d", CatchingUp, v.Height)
	}
	return nil
}

// watch logs what has changed at each tick. Unlike a throttled line, the last of these is always true.
func (o *Operator) watch(ctx context.Context, log *slog.Logger) {
	var was vitals
	for wait(ctx, watchEvery) {
		is := o.vitals(ctx)
		if ctx.Err() != nil {
			return
		}
		if is.stalled {
			if !was.stalled {
				log.Error("the signer has stalled", "for", stallAfter.String())
			}
			was.stalled = true
			continue
		}
		is.logSince(was, log)
		was = is
	}
}

func (v vitals) logSince(was vitals, log *slog.Logger) {
	if v.State != was.State || v.noClock != was.noClock || was.stalled {
		level := slog.LevelInfo
		if v.noClock {
			level = slog.LevelWarn
		}
		log.Log(context.Background(), level, "the replica's state", "state", v.State, "epoch", v.Epoch, "view", v.View, "height", v.Height, "clock", v.Clock)
	}
	for _, p := range v.Peers {
		switch {
		case slices.Contains(was.Peers, p), v.State == Retired:
		case p.Reachable:
			log.Info("a replica is reachable", "peer", brief(p.Key))
		default:
			log.Warn("a replica is unreachable", "peer", brief(p.Key))
		}
	}
	for _, record := range v.Evidence {
		if !slices.Contains(was.Evidence, record) {
			log.Error("a replica has signed statements that contradict each other", "evidence", record)
		}
	}
}

// A gauges collector reads an operator's vitals once for each scrape.
type gauges struct{ *Operator }

// Describe is silent, which tells a registry that the series vary with the replica's state.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	one := map[bool]float64{true: 1}
	v := g.vitals(context.Background())
	counter := func(name, help string, value uint64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, nil), prometheus.CounterValue, float64(value))
	}
	host, relayed := p2p.ReadCounts(g.cfg.Host), g.Relayed()
	gauge("connections", "Open connections.", float64(host.Connections), nil)
	gauge("stranger_connections", "Those of keys that the network does not know.", float64(host.Strangers), nil)
	counter("refused_connections_total", "Connections refused at a limit.", host.RefusedConnections)
	counter("refused_streams_total", "Streams refused at a limit.", host.RefusedStreams)
	gauge("relay_circuits", "Circuits open between members.", float64(relayed.Circuits), nil)
	counter("relayed_bytes_total", "Bytes relayed between members.", relayed.Bytes)
	gauge("healthy", "Whether /health answers 200.", one[v.health() == nil], nil)
	if gauge("stalled", "Whether the signer failed to describe itself in time.", one[v.stalled], nil); v.stalled {
		return
	}
	gauge("info", "Which replica this is.", 1, prometheus.Labels{"key": brief(v.Key), "network": brief(wire.Key(g.cfg.Token.Descriptor.Network))})
	for _, state := range []State{Voting, CatchingUp, Candidate, NoClock, Retired, Halted} {
		gauge("state", "1 for the state that the replica is in.", one[state == v.State], prometheus.Labels{"state": string(state)})
	}
	gauge("clock_bounded", "Whether the clock's error is within 250 ms.", one[!v.noClock], nil)
	gauge("epoch", "The number of its committee.", float64(v.Epoch), nil)
	gauge("view", "The highest view entered.", float64(v.View), nil)
	gauge("height", "The last node executed in this epoch.", float64(v.Height), nil)
	gauge("checkpoint_height", "The newest certified checkpoint.", float64(v.Checkpoint), nil)
	gauge("evidence", "Proofs held that a replica has lied.", float64(len(v.Evidence)), nil)
	gauge("pending_requests", "Requests that wait to be executed.", float64(v.pending), nil)
	gauge("oldest_request_seconds", "How long the oldest of them has waited.", v.oldest.Seconds(), nil)
	gauge("records", "Records in the policy state.", float64(v.records), nil)
	for _, p := range v.Peers {
		gauge("peer_reachable", "Whether another replica can be reached.", one[p.Reachable], prometheus.Labels{"peer": brief(p.Key)})
	}
}
