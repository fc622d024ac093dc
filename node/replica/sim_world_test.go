package replica

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

const simEpoch wire.Millis = 1_700_000_000_000

var simSizes = sizes{checkpointEvery: 4, retained: 3, journalRoom: 12 << 10, historyPage: 3, statePage: 300}

// A world is a committee, its network, disks and clients in simulated time. All that happens in
// it follows from its seed.
type world struct {
	rng    *rand.Rand
	now    time.Duration
	events []simEvent // by time, and then by arrival

	token     wire.Token
	committee *wire.Committee
	verifier  wire.Verifier // shared, as what it remembers is true for everyone
	sizes     sizes
	hosts     []*simHost // the four voters, and perhaps a twin
	clients   []*simClient
	liar      *liar

	lag func(from, to *simHost) time.Duration // a scenario's addition to the weather
	weather
	checker
	sent  int
	trace uint32 // a checksum of every message and its time
}

type simEvent struct {
	at time.Duration
	do func()
}

// weather is how the network treats a message.
type weather struct {
	loss, duplication float64
	latency, jitter   time.Duration
	stragglers        float64   // are up to two seconds late
	jammed            wire.Step // from this step on, few votes and QCs get through; zero for none
}

var calm = weather{latency: time.Millisecond, jitter: time.Millisecond}

// A simHost is a machine that runs one replica.
type simHost struct {
	*world
	voter  int
	signer wire.Signer
	disk   *simDisk
	side   int // of a partition
	skew   time.Duration
	noTime bool

	driver  *driver // nil while it is down
	started time.Duration
	turnAt  time.Duration
	halted  error // what stopped it for good
}

func simSigner(n byte) wire.Signer { return wire.NewSigner([32]byte{n}) }

func newWorld(seed uint64) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), weather: calm, sizes: simSizes, checker: newChecker()}
	signers := []wire.Signer{simSigner(1), simSigner(2), simSigner(3), simSigner(4)}
	slices.SortFunc(signers, func(a, b wire.Signer) int { return a.Key().Compare(b.Key()) })
	var voters [wire.Voters]wire.Key
	for i, s := range signers {
		voters[i] = s.Key()
		w.addHost(i, s)
	}
	w.token = must(wire.NewToken(voters, simSigner(10).Key(), simSigner(9).Key(), simEpoch, nil))
	w.token.Descriptor.Network, w.token.Descriptor.Incarnation = wire.NetworkID{1}, wire.Digest{2}
	w.committee = w.token.Descriptor.Committee()
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) addHost(voter int, signer wire.Signer) {
	h := &simHost{world: w, voter: voter, signer: signer, disk: newSimDisk()}
	must(0, initialise(h.disk, signer))
	w.hosts = append(w.hosts, h)
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now + d
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at > at })
	w.events = slices.Insert(w.events, i, simEvent{at, do})
}

func (w *world) chance(p float64) bool              { return w.rng.Float64() < p }
func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d) + 1)) }

// runUntil reports whether a condition came true within the time given. nil never does.
func (w *world) runUntil(limit time.Duration, condition func() bool) bool {
	for end := w.now + limit; condition == nil || !condition(); {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return false
		}
		e := w.events[0]
		w.now, w.events = e.at, w.events[1:]
		e.do()
	}
	return true
}

// carry delivers something across the network, late, twice or never.
func (w *world) carry(from, to *simHost, deliver func()) {
	for again := true; again; again = w.chance(w.duplication) {
		delay := w.latency + w.upTo(w.jitter)
		if w.lag != nil {
			delay += w.lag(from, to)
		}
		if w.chance(w.stragglers) {
			delay += w.upTo(2 * time.Second)
		}
		if from.side == to.side && !w.chance(w.loss) {
			w.after(delay, deliver)
		}
	}
}

// jams loses the end of a view, which leaves replicas locked on nodes that nobody commits.
func (w *world) jams(r wire.Record) bool {
	if w.jammed == 0 {
		return false
	}
	var payload []byte
	switch r := r.(type) {
	case wire.Envelope:
		payload = r.Payload
	case wire.QC:
		payload = *r.Vote
	}
	vote, err := wire.Decode[wire.Vote](payload)
	return err == nil && vote.Phase.Step() >= w.jammed && w.chance(0.97)
}

func (w *world) startAll() {
	for _, h := range w.hosts {
		if h.driver == nil {
			h.start()
		}
	}
}

// partition puts each host on a side. A host may or may not notice whom it has lost.
func (w *world) partition(noticed bool, sides ...int) {
	was := make([]int, len(w.hosts))
	for i, h := range w.hosts {
		was[i], h.side = h.side, 0
		if i < len(sides) {
			h.side = sides[i]
		}
	}
	for i, a := range w.hosts {
		for j, b := range w.hosts {
			if joined := a.side == b.side; joined != (was[i] == was[j]) && (joined || noticed) {
				a.notice(b)
			}
		}
	}
}

func (h *simHost) honest() bool { return h.liar == nil || h.liar.voter != h.voter }

// notice has a host find out, after a moment, whether it can reach another.
func (h *simHost) notice(other *simHost) {
	if h.voter != other.voter {
		h.after(h.latency+h.upTo(h.jitter), func() {
			h.handle(func(d *driver) {
				if other.driver != nil && other.side == h.side {
					d.connected(other.voter)
				} else {
					d.disconnected(other.voter)
				}
			})
		})
	}
}

func (h *simHost) Now() (wire.Millis, error) {
	if h.noTime {
		return 0, errors.New("no bound")
	}
	return wire.Millis(int64(simEpoch) + (h.now + h.skew).Milliseconds()), nil
}
func (h *simHost) Certified(wire.Millis) {}
func (h *simHost) String() string        { return fmt.Sprint("replica ", h.voter) }

func (h *simHost) start() {
	d, err := openDriver(driverConfig{
		sizes: h.sizes, token: h.token, signer: h.signer, verifier: &h.verifier,
		disk: h.disk, clock: h, peers: h, log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		h.failed(err)
		return
	}
	h.driver, h.started, h.turnAt, h.halted = d, h.now, viewsync.Never, nil
	h.wake(0)
	for _, other := range h.hosts {
		h.notice(other)
		other.notice(h)
	}
}

// stop ends the process. After a power cut, peers may not be told.
func (h *simHost) stop(powerCut bool) {
	h.driver, h.disk.failAt = nil, 0
	if powerCut {
		h.disk.cutPower(h.rng)
	}
	for _, other := range h.hosts {
		if !powerCut || h.chance(0.5) {
			other.notice(h)
		}
	}
}

func (h *simHost) failed(err error) {
	if !errors.Is(err, errPowerCut) {
		h.halted = err
		h.stop(false)
		h.checkHalt(h)
		return
	}
	h.count("crash in a write")
	h.stop(h.chance(0.8))
	h.after(h.upTo(time.Second), func() {
		if h.driver == nil {
			h.start()
		}
	})
}

// handle gives the driver an event. The turn comes a little later, so that events share turns.
func (h *simHost) handle(event func(*driver)) {
	if h.driver != nil {
		h.driver.now = h.now - h.started
		event(h.driver)
		h.wake(h.upTo(300 * time.Microsecond))
	}
}

func (h *simHost) wake(in time.Duration) {
	if h.now+in >= h.turnAt {
		return
	}
	h.turnAt = h.now + in
	h.after(in, func() {
		if h.driver == nil || h.now != h.turnAt {
			return
		}
		h.turnAt = viewsync.Never
		wake, err := h.driver.turn(h.now - h.started)
		if err != nil {
			h.failed(err)
			return
		}
		h.checkTurn(h)
		if wake != viewsync.Never {
			h.wake(max(h.started+wake-h.now, time.Microsecond))
		}
	})
}

func (h *simHost) send(to int, r wire.Record) {
	if h.honest() {
		h.checkSend(h, r)
	}
	for voter := range wire.Voters {
		switch {
		case voter == h.voter || to != voter && to != hotstuff.Everyone:
		case h.honest():
			h.transmit(voter, r)
		default:
			h.liar.send(h, voter, r)
		}
	}
}

func (h *simHost) transmit(voter int, r wire.Record) {
	if h.jams(r) {
		return
	}
	encoded := wire.MustEncode(r)
	h.sent, h.trace = h.sent+1, crc32.Update(h.trace^uint32(h.now), crc32.IEEETable, encoded)
	for _, to := range h.hosts {
		if to.voter == voter {
			h.carry(h, to, func() {
				to.handle(func(d *driver) {
					if r := must(wire.DecodeAny(encoded)); to.honest() || to.liar.receive(to, h.voter, r) {
						d.receive(h.voter, r)
					}
				})
			})
		}
	}
}

func (h *simHost) fetch(f fetch) {
	asker, over := h.driver, false
	finish := func(objects [][]byte) {
		if !over && h.driver == asker {
			over = true
			h.handle(func(d *driver) { d.fetched(f, objects) })
		}
	}
	source := h.hosts[f.peer]
	if asker.peer[f.peer].unreachable {
		h.after(time.Millisecond, func() { finish(nil) })
		return
	}
	h.after(fetchTimeout, func() { finish(nil) })
	h.carry(h, source, func() {
		source.handle(func(d *driver) {
			d.afterPublish(func() {
				var objects [][]byte
				for r := d.serve(h.voter, f.digest, f.scope); r != nil && len(objects) <= f.ancestors; {
					block, isBlock := r.(wire.Block)
					if !source.honest() {
						if r = h.liar.serve(r); r == nil {
							break
						}
					}
					if objects, r = append(objects, wire.MustEncode(r)), nil; isBlock {
						r = d.serve(h.voter, *block.Node.Parent, nil)
					}
				}
				h.carry(source, h, func() { finish(objects) })
			})
		})
	})
}
