package replica

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/protocol/wire"
)

var (
	seeds     = flag.Uint64("seeds", 16, "how many seeds the simulator runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// storm changes one thing for the worse, or for the better.
func (w *world) storm() {
	h := w.hosts[w.rng.IntN(len(w.hosts))]
	switch w.rng.IntN(14) {
	case 0:
		w.weather = weather{
			loss: 0.3 * w.rng.Float64(), duplication: 0.2 * w.rng.Float64(), stragglers: 0.1 * w.rng.Float64(),
			latency: w.upTo(40 * time.Millisecond), jitter: w.upTo(60 * time.Millisecond),
		}
	case 1:
		sides := make([]int, len(w.hosts))
		for i := range sides {
			sides[i] = w.rng.IntN(2)
		}
		w.partition(w.chance(0.5), sides...)
	case 2:
		w.partition(true)
	case 3, 4:
		h.disk.failAt = h.disk.changes + 1 + w.rng.IntN(40)
	case 5:
		if h.driver != nil {
			h.stop(w.chance(0.5))
		}
	case 6:
		if h.honest() {
			h.skew, h.noTime = w.upTo(500*time.Millisecond)-250*time.Millisecond, w.chance(0.1)
		}
	case 7:
		w.weather = calm
	case 8:
		w.weather = calm
		w.jammed = wire.Commit.Step() - wire.Step(w.rng.IntN(4)/3)
		for range w.rng.IntN(5) {
			w.partition(true)
			w.startAll()
			w.runUntil(1500*time.Millisecond, nil)
			w.hosts[w.rng.IntN(len(w.hosts))].stop(true)
		}
		w.startAll()
	case 9:
		h.handle(func(d *driver) { d.compact = true })
	case 10: // one replica misses a checkpoint or two
		w.weather = calm
		w.partition(true)
		w.startAll()
		h.stop(true)
		goal := w.remaining() - 5
		w.runUntil(8*time.Second, func() bool { return w.remaining() <= max(goal, 0) })
		h.disk.failAt = h.disk.changes + w.rng.IntN(60)
		h.start()
	default:
		w.startAll()
	}
}

// heal leaves only the liar, latency and skew.
func (w *world) heal() {
	w.weather = weather{latency: w.upTo(40 * time.Millisecond), jitter: w.upTo(10 * time.Millisecond)}
	w.partition(true)
	for _, h := range w.hosts {
		h.disk.failAt, h.noTime = 0, false
	}
	w.startAll()
}

// finish requires that every request to an honest replica is answered with no help from its client.
func (w *world) finish() {
	for _, c := range w.clients {
		c.patient, c.pause = true, 0
	}
	for left := w.remaining(); left > 0; left = w.remaining() {
		if !w.runUntil(time.Minute, func() bool { return w.remaining() < left }) {
			violate("no request completes in a minute of a healed network")
		}
	}
}

// rest requires that the honest replicas fall silent, and write nothing, once nobody prompts them.
func (w *world) rest() {
	for _, h := range w.hosts {
		if !h.honest() {
			w.liar.retired = true
			h.stop(false)
		}
	}
	w.runUntil(time.Minute, nil)
	if len(w.events) > 0 {
		violate("the committee is still busy a minute after its last request")
	}
}

// simulate runs one seed: a storm, with or without a liar, and then calm.
func simulate(w *world) {
	if w.chance(0.85) {
		var has []vice
		for v := range vices {
			if w.chance([...]float64{twins: 0.25, forks: 0.5, withholds: 0.5, silent: 0.1, vices: 0}[v]) || v > forks && v != silent && w.chance(0.25) {
				has = append(has, v)
			}
		}
		w.addLiar(w.rng.IntN(wire.Voters), has...)
	}
	w.sizes.checkpointEvery, w.sizes.retained = wire.Height(2+w.rng.IntN(3)), wire.Height(w.rng.IntN(4))
	w.addClients(3, 4)
	for _, c := range w.clients {
		c.pause = w.upTo(2 * time.Second)
	}
	w.startAll()
	for range 5 + w.rng.IntN(25) {
		w.runUntil(w.upTo(800*time.Millisecond), nil)
		w.storm()
	}
	w.heal()
	w.finish()
	w.rest()
}

// survive runs a world, and returns the violation or the panic that ended it, if any.
func survive(run func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("%s", cause)
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	run()
	return nil
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	var mu sync.Mutex
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		runs.Go(func() error {
			w := newWorld(seed)
			if err := survive(func() { simulate(w) }); err != nil {
				t.Errorf("at %v: %v\nreplay it with -run TestSimulation$ -seed %d -seeds 1", w.now, err, seed)
			}
			mu.Lock()
			defer mu.Unlock()
			for what, n := range w.seen {
				seen[what] += n
			}
			return nil
		})
	}
	if _ = runs.Wait(); t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[what], what)
	}
	for _, what := range []string{
		"crash in a write", "checkpoint installed", "several nodes committed at once",
		"evidence held", "false repair served", "duplicate answered from its receipt",
	} {
		if seen[what] == 0 && *seeds >= 200 {
			t.Errorf("no seed led to this: %s", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	t.Parallel()
	var traces [3]uint32
	for i, seed := range [...]uint64{1, 1, 2} {
		w := newWorld(seed)
		simulate(w)
		traces[i] = w.trace
	}
	if traces[0] != traces[1] || traces[0] == traces[2] {
		t.Errorf("seeds 1, 1 and 2 leave the traces %x", traces)
	}
}
