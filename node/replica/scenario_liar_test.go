package replica

import (
	"errors"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// The liar has fast links and the honest replicas slow ones, so each honest leader misses its grace.
func TestALiarCannotHaveHonestLeadersSkippedForEver(t *testing.T) {
	t.Parallel()
	w := newWorld(1)
	w.addClients(2, 0)
	w.startAll()
	w.complete(0)
	w.addLiar(0, censors)
	favoured, victim, witness := w.clients[0], w.clients[1], w.hosts[1]
	favoured.via, victim.via = w.hosts[:1], w.hosts[1:2]
	slow := 3 * time.Second // at first too slow to commit at all
	w.lag = func(from, to *simHost) time.Duration {
		if from.honest() && to.honest() {
			return slow
		}
		return 0
	}
	favoured.plan(1000)
	favoured.try()
	began := witness.driver.applied
	if !w.runUntil(5*time.Minute, func() bool { return witness.driver.applied >= began+5 }) {
		t.Fatal("the liar commits nothing")
	}
	slow = 100 * time.Millisecond
	w.runUntil(4*time.Second, nil)

	victim.plan(1)
	victim.try()
	view := witness.driver.machine.View()
	w.runUntil(time.Minute, func() bool { return len(victim.script) == 0 || witness.driver.machine.View() > view+3*wire.Voters })
	if len(victim.script) > 0 {
		t.Error("the victim still waits after three rounds of leaders")
	}
}

func TestNoVoteDuringATransfer(t *testing.T) {
	scenario(t, func(w *world) {
		h := w.follower(1)
		w.clients[0].via = w.without(h)
		h.driver.repair.transfer, h.driver.repair.busy = &transfer{}, true
		view := h.driver.machine.View()
		w.complete(1)
		if _, voted := w.said[h.voter][wire.Turn{View: view, Step: wire.Prepare.Step()}]; voted {
			t.Error("it votes for a proposal whose branch it holds")
		}
	})
}

// fallBehind has replica 2 miss many nodes. The liar is the first that it will ask for them.
func (w *world) fallBehind() (h *simHost, level func() bool) {
	h = w.hosts[2]
	w.addLiar(0)
	w.hosts[0].driver.retained = 1000
	w.clients[0].via = w.without(h)
	h.stop(false)
	w.complete(30)
	h.start()
	return h, func() bool { return h.driver.applied == w.hosts[1].driver.applied }
}

func TestASlowLiarLosesATransfer(t *testing.T) {
	scenario(t, func(w *world) {
		h, level := w.fallBehind()
		dripped := 0
		w.liar.answer = func(r wire.Record) wire.Record {
			if page, ok := r.(wire.StatePage); ok {
				dripped++
				return wire.StatePage{Records: page.Records, Next: []byte{0}}
			}
			return r
		}
		w.lag = func(from, to *simHost) time.Duration {
			if !from.honest() && to == h && dripped > 0 {
				return fetchTimeout - time.Second
			}
			return 0
		}
		if !w.runUntil(minTransferTime+fetchTimeout, level) || dripped < 2 {
			t.Errorf("after %d pages from the liar it is at height %d", dripped, h.driver.applied)
		}
	})
}

func TestALiarCannotLeadARepairDownAllOfHistory(t *testing.T) {
	scenario(t, func(w *world) {
		_, level := w.fallBehind()
		blocks := 0
		w.liar.answer = func(r wire.Record) wire.Record {
			if _, ok := r.(wire.Block); !ok {
				return nil
			}
			blocks++
			return r
		}
		if !w.runUntil(time.Second, level) || blocks > int(w.sizes.retained+w.sizes.checkpointEvery) {
			t.Errorf("level: %t, after %d blocks from the liar", level(), blocks)
		}
	})
}

func TestAnOldCopyWaitsForPeersThatComeLate(t *testing.T) {
	scenario(t, func(w *world) {
		h, leader := w.follower(1), w.leader()
		old := h.disk.backup()
		w.addLiar(leader.voter)
		w.complete(1)
		var first wire.Proposal
		for _, r := range w.liar.log {
			if p, ok := r.(wire.Proposal); ok {
				first = p
			}
		}
		h.stop(false)
		w.haltsExpected, h.disk, h.side = true, old, 1
		h.start()
		w.runUntil(100*time.Millisecond, nil) // every dial fails

		// A rival of what it voted for overtakes every Witness, and the liar sends none.
		first.Block.Node.EvaluatedAt, _ = h.Now()
		first.Signature = w.liar.seal(first.Block.Node).Signatures[0].Signature
		h.handle(func(d *driver) { d.receive(leader.voter, first) })
		w.runUntil(10*time.Millisecond, nil)
		w.partition(true)
		if w.runUntil(time.Second, nil); !errors.Is(h.halted, ErrQuarantined) {
			t.Errorf("it is halted by %v", h.halted)
		}
	})
}
