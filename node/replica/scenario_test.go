package replica

import (
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/wire"
)

// scenario runs a story in a calm world where one client has made a space. The simulator's checks
// hold throughout.
func scenario(t *testing.T, story func(w *world)) {
	t.Helper()
	t.Parallel()
	if err := survive(func() { story(settledWorld(1)) }); err != nil {
		t.Fatal(err)
	}
}

func settledWorld(seed uint64) *world {
	w := newWorld(seed)
	w.addClients(1, 0)
	w.startAll()
	w.complete(0)
	return w
}

// complete has each client publish, and waits for that and for quiet.
func (w *world) complete(publishes int) {
	w.publish(publishes)
	w.finish()
	w.runUntil(3*time.Second, nil)
}

func (w *world) leader() *simHost { return w.hosts[wire.Leader(w.hosts[0].driver.machine.View())] }

// follower returns the host that leads the given number of views from now.
func (w *world) follower(n int) *simHost { return w.hosts[(w.leader().voter+n)%wire.Voters] }

func (w *world) diskChanges() (changes int) {
	for _, h := range w.hosts {
		changes += h.disk.changes
	}
	return changes
}

func (w *world) without(h *simHost) []*simHost {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(other *simHost) bool { return other == h })
}

// forge returns a QC that three replicas' keys have signed behind their backs.
func (w *world) forge(vote wire.Vote) wire.QC {
	e := must(wire.Seal(vote, w.hosts[0].signer, w.hosts[1].signer, w.hosts[2].signer))
	return wire.QC{Scope: vote.Scope, Vote: &e.Payload, Signatures: e.Signatures}
}

func TestWhatOneRequestCostsAndThenNothing(t *testing.T) {
	scenario(t, func(w *world) {
		w.clients[0].via, w.jitter = []*simHost{w.leader()}, 0
		sent, changes := w.sent, w.diskChanges()
		w.complete(1)
		// A sync follows two writes. Each replica syncs for three votes, the decision, the
		// execution and the next view.
		if sent, syncs := w.sent-sent, (w.diskChanges()-changes)/3; sent > 42 || syncs > 24 {
			t.Errorf("one request took %d messages and %d syncs", sent, syncs)
		}
		if len(w.events) > 0 {
			t.Errorf("an idle committee has %d timers or messages on their way", len(w.events))
		}
	})
}

func TestARequestTakesNineMessageDelays(t *testing.T) {
	scenario(t, func(w *world) {
		const delay = 40 * time.Millisecond
		w.weather, w.clients[0].via = weather{latency: delay}, []*simHost{w.follower(1)}
		began := w.now
		w.publish(1)
		w.finish()
		// The forward, the proposal, three rounds of votes and QCs, and the shares.
		if delays := (w.now - began) / delay; delays != 9 {
			t.Errorf("from ingress to reply it takes %d", delays)
		}
	})
}

func TestRequestsGatherWhileAViewIsUnderWayButNotForLong(t *testing.T) {
	scenario(t, func(w *world) {
		broker, next := w.follower(2), w.follower(1)
		w.clients[0].via = []*simHost{w.leader()}
		w.publish(1)
		w.runUntil(time.Second, broker.driver.machine.Proposed)
		w.lag = func(from, _ *simHost) time.Duration { // The view goes no further.
			if from == broker {
				return 0
			}
			return time.Second
		}
		late := w.clients[0].sign(simEpoch + wire.Millis(w.now.Milliseconds()) + 1)
		broker.handle(func(d *driver) { d.submit(wire.Key{}, late, func(wire.Answer) {}) })
		began := w.now
		w.runUntil(time.Second, func() bool { return next.driver.pool.byID[wire.DigestOf(late.Bytes)] != nil })
		if waited := w.now - began; waited < gatherFor || waited > gatherFor+5*time.Millisecond {
			t.Errorf("the next leader has it after %v", waited)
		}
	})
}

func TestQueuedMessagesShareOneWrite(t *testing.T) {
	scenario(t, func(w *world) {
		h := w.follower(1)
		view, changes := h.driver.machine.View(), h.disk.changes
		for _, peer := range w.without(h) {
			h.driver.receive(peer.voter, peer.driver.sign(wire.Wish{Scope: w.committee.Scope, View: view + 2}))
		}
		must(h.driver.turn(w.now))
		if syncs := (h.disk.changes - changes) / 3; h.driver.machine.View() != view+2 || syncs != 1 {
			t.Errorf("three WISHes led to view %d in %d syncs", h.driver.machine.View(), syncs)
		}
	})
}

func TestAnEvenSplitCertifiesNothingAndHeals(t *testing.T) {
	scenario(t, func(w *world) {
		committed := len(w.committed)
		w.partition(false, 0, 0, 1, 1)
		w.publish(1)
		if w.runUntil(time.Minute, w.finished) || len(w.committed) != committed {
			t.Error("two replicas committed a node")
		}
		w.partition(false)
		w.finish()
	})
}

func TestOneReplicaDownCostsLittleAfterAMillionViews(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		noticed bool
		each    time.Duration
	}{"dead": {true, 20 * time.Millisecond}, "silent": {false, 40 * time.Millisecond}} {
		w := newWorld(1)
		w.startAll()
		for _, h := range w.hosts {
			must(0, h.driver.vault.journal.Append(must(cbor.Marshal(entry{Consensus: hotstuff.Update{View: 1_000_000}, Wish: 1_000_000}))))
			h.stop(false)
		}
		w.addClients(1, 0)
		w.clients[0].via = w.hosts[:3]
		w.startAll()
		w.complete(4)
		w.partition(c.noticed, 0, 0, 0, 1)
		w.complete(4) // a silent leader costs F(v) once

		began := w.now
		w.publish(30)
		w.finish()
		if each := (w.now - began) / 30; each > c.each || w.hosts[0].driver.machine.View() < 1_000_000 {
			t.Errorf("with one replica %s, a request takes %v of a network whose delay is 1 to 2 ms", name, each)
		}
	}
}

func TestAWithheldDecideOnlyDelays(t *testing.T) {
	scenario(t, func(w *world) {
		leader, view := w.leader(), w.leader().driver.machine.View()
		w.clients[0].via = []*simHost{w.follower(1)}
		w.publish(1)
		w.runUntil(time.Second, func() bool { // all three have locked, and their votes are on their way
			return !slices.ContainsFunc(w.without(leader), func(h *simHost) bool { return w.locked[h.voter].View < view })
		})
		leader.driver = nil
		began := w.now
		w.finish()
		if tip := w.follower(1).driver.machine.Committed().Node; tip.View != view || w.now-began > 2*remindEvery {
			t.Errorf("the request completed in view %d after %v, and was prepared in view %d", tip.View, w.now-began, view)
		}
	})
}

func TestAResultWithoutAQuorumIsOrderedAgainAndRunsOnce(t *testing.T) {
	scenario(t, func(w *world) {
		broker := w.follower(1)
		w.clients[0].via, w.clients[0].patient = []*simHost{broker}, true
		height := broker.driver.applied + 1
		w.publish(1)
		w.runUntil(time.Second, func() bool { return len(w.committed) == int(height) })
		w.loss = 1 // of every share; the leader's Decide has left already
		w.runUntil(10*time.Millisecond, nil)
		for _, h := range w.without(broker) {
			h.stop(true)
		}
		w.loss = 0
		w.startAll()
		w.finish()
		if w.seen["duplicate answered from its receipt"] != 1 {
			t.Error("the reply is not from a second ordering")
		}
	})
}

func TestNoClockNoVote(t *testing.T) {
	scenario(t, func(w *world) {
		blind := []*simHost{w.follower(1), w.follower(2)}
		blind[0].noTime, blind[1].noTime = true, true
		w.clients[0].via = []*simHost{w.leader()}
		w.publish(1)
		if w.runUntil(20*time.Second, w.finished) {
			t.Error("two clocks were enough")
		}
		if s := blind[0].driver.status(); s.State != NoClock || s.Clock != "no bound" {
			t.Errorf("the status is %+v", s)
		}
		blind[0].noTime = false
		w.finish()
	})
}

func TestAFloodingPeerCrowdsOutOnlyItself(t *testing.T) {
	scenario(t, func(w *world) {
		h, flooder, c := w.follower(1), w.follower(2), w.clients[0]
		c.plan(1)
		var replays wire.Forward
		for i := range wire.MaxBatch {
			replays.Requests = append(replays.Requests, c.sign(simEpoch-wire.Millis(i)).Bytes)
		}
		h.driver.receive(flooder.voter, replays)
		if held := len(h.driver.pool.queue); held != maxPendingPerKey {
			t.Errorf("%d requests of one key are held for one peer", held)
		}
		h.driver.submit(wire.Key{}, c.sign(simEpoch+1), func(wire.Answer) {})
		if h.driver.orderArrived(); len(h.driver.pool.queue) != maxPendingPerKey+1 {
			t.Error("the key's own request was crowded out")
		}
		own := h.driver.pool.queue[maxPendingPerKey].Bytes
		if command := h.driver.nextCommand(nil, simEpoch); !slices.ContainsFunc(command.Requests[:2], func(r []byte) bool { return slices.Equal(r, own) }) {
			t.Error("the key's own request waits behind the replays")
		}
	})
}

func TestCatchingUpKeepsTheLockAndNeitherVotesNorServes(t *testing.T) {
	scenario(t, func(w *world) {
		h := w.follower(1)
		w.clients[0].via = w.without(h)
		before := h.driver.machine.Snapshot(h.driver.applied)
		h.stop(false)
		w.complete(30)
		h.start()
		w.publish(2)
		if !w.runUntil(time.Second, func() bool { return h.driver.repair.transfer != nil }) {
			t.Fatal("no transfer began")
		}
		var answer wire.Answer
		h.handle(func(d *driver) { d.submit(wire.Key{}, w.clients[0].sign(simEpoch), func(a wire.Answer) { answer = a }) })
		state := h.driver.status().State
		w.runUntil(time.Second, func() bool { return h.driver.repair.transfer == nil })
		if answer != unavailable || state != CatchingUp {
			t.Errorf("during the transfer it was %s and answered %v", state, answer)
		}
		for turn := range w.said[h.voter] {
			if turn.View > before.View && turn.Step > wire.StepNewView {
				t.Errorf("it signed in %+v before it had caught up", turn)
			}
		}
		if after := h.driver.machine.Snapshot(h.driver.applied); h.driver.applied < 28 || after.Lock.Identity() != before.Lock.Identity() {
			t.Errorf("it is at height %d, and its lock may have moved", h.driver.applied)
		}

		w.finish()
		w.without(h)[0].stop(false)
		w.clients[0].via = []*simHost{h}
		h.stop(true)
		h.start()
		w.complete(2) // which now takes its votes, its results, and proofs from its archive
	})
}

func TestAPowerCutAtEveryWrite(t *testing.T) {
	t.Parallel()
	for failAt, reached := 1, true; reached; failAt++ {
		w := newWorld(uint64(failAt))
		h := w.hosts[2]
		h.disk.failAt = h.disk.changes + failAt
		err := survive(func() {
			w.sizes.checkpointEvery = 1
			w.addClients(1, 2)
			w.hosts[0].start()
			w.hosts[1].start()
			h.start() // with three, nothing is decided without it
			w.runUntil(time.Minute, func() bool { return h.driver != nil && h.driver.checkpoint.Anchor.Height > 0 })
			h.handle(func(d *driver) { d.compact = true })
			w.runUntil(time.Minute, w.finished)
		})
		if reached = w.seen["crash in a write"] > 0; err != nil || !w.finished() {
			t.Fatalf("a power cut at change %d: finished %t, %v", failAt, w.finished(), err)
		}
		if !reached && must(sum(must(store.ReadJournal(h.disk, journalName)))).Base.Checkpoint.Anchor.Height == 0 {
			t.Error("the story never compacts the journal at a checkpoint")
		}
	}
}

func TestNothingLeavesAfterAFailedSync(t *testing.T) {
	scenario(t, func(w *world) {
		h := w.leader()
		d, sent := h.driver, w.sent
		w.clients[0].plan(1)
		d.submit(wire.Key{}, w.clients[0].sign(simEpoch), func(wire.Answer) { t.Error("a client was answered") })
		h.disk.failAt = h.disk.changes + 3
		_, first := d.turn(w.now)
		h.disk.failAt = 0
		changes := h.disk.changes
		if _, second := d.turn(w.now); first == nil || second == nil || w.sent != sent || h.disk.changes != changes {
			t.Errorf("the turns gave %v and %v, sent %d messages, and retried %d writes", first, second, w.sent-sent, h.disk.changes-changes)
		}
	})
}

func TestDamageQuarantinesOrLosesNothing(t *testing.T) {
	scenario(t, func(w *world) {
		h := w.hosts[0]
		w.complete(7)
		h.driver.compact = true
		w.complete(2)
		durable := func() string {
			return string(must(cbor.Marshal([]any{h.driver.machine.Snapshot(h.driver.applied), h.driver.wished, h.driver.state.Digest(), h.driver.vault.archive.size})))
		}
		intact, want, quarantines := h.disk.backup(), durable(), 0
		w.haltsExpected = true
		try := func(name string, mayPass bool, damage func(*simFile)) {
			h.disk, h.driver, w.events = intact.backup(), nil, nil
			damage(h.disk.names[name])
			if h.start(); errors.Is(h.halted, ErrQuarantined) {
				quarantines++
			} else if !mayPass || h.driver == nil || durable() != want {
				t.Fatalf("damage to %s passes, or gives %v", name, h.halted)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(intact.names)) {
			size := len(intact.names[name].data)
			switch name {
			case keyName:
				continue
			case archiveName: // what lies past the journal's checkpoint is written again from the journal
				size = hashSize * int(hashesIn(must(sum(must(store.ReadJournal(intact, journalName)))).Base.Checkpoint.Checkpoint.TreeSize))
			}
			// In the journal, what a crash could have left is mended; see its own tests for every byte.
			for at := 0; at < size; at += 1 + size/400 {
				try(name, name == journalName, func(f *simFile) { f.data[at] ^= 4 })
			}
			try(name, false, func(f *simFile) { f.data = f.data[:size-1] })
			try(name, false, func(f *simFile) { f.data = nil })
			try(name, false, func(*simFile) { delete(h.disk.names, name) })
		}
		if len(intact.names) != 4 || quarantines < 500 {
			t.Errorf("%d files, %d quarantines", len(intact.names), quarantines)
		}
	})
}

func TestAnOldCopyIsQuarantinedBeforeItSigns(t *testing.T) {
	t.Parallel()
	for _, requests := range []int{1, 2, 9} { // since the copy: within the retained views, and far past them
		for lead := range wire.Voters {
			w := settledWorld(1)
			h := w.follower(lead)
			old := h.disk.backup()
			w.complete(requests)
			h.stop(false)
			w.haltsExpected, h.disk = true, old
			w.clients[0].via = w.without(h)
			said := len(w.said[h.voter])
			h.start()
			w.complete(2)
			if !errors.Is(h.halted, ErrQuarantined) || len(w.said[h.voter]) != said {
				t.Errorf("a copy %d requests old: halted by %v, after %d new statements", requests, h.halted, len(w.said[h.voter])-said)
			}
			w.partition(true, 0, 1, 2, 3)
			if h.start(); h.driver != nil {
				t.Error("a restart lifts the quarantine")
			}
		}
	}
}

func TestAConflictingCommitHaltsForGood(t *testing.T) {
	scenario(t, func(w *world) {
		w.haltsExpected = true
		h := w.hosts[3]
		d, tip := h.driver, h.driver.machine.Committed().Node
		h.handle(func(d *driver) {
			d.receive(0, w.forge(wire.Vote{Scope: tip.Scope, View: tip.View, Phase: wire.Commit, Node: wire.Digest{1}}))
		})
		w.runUntil(time.Second, nil)
		s := d.status()
		if s.State != Halted || len(s.Evidence) != 1 {
			t.Fatalf("the status is %+v", s)
		}
		if _, err := wire.Inspect(must(hex.DecodeString(s.Evidence[0])), w.committee.Voters[:]); err != nil {
			t.Errorf("a third party is not convinced: %v", err)
		}
		if h.start(); !errors.Is(h.halted, ErrQuarantined) || h.driver != nil {
			t.Errorf("a restart gives %v", h.halted)
		}
	})
}

func TestAReplicaThatExecutesDifferentlyHalts(t *testing.T) {
	scenario(t, func(w *world) {
		w.haltsExpected = true
		h, other := w.hosts[3], settledWorld(2)
		other.complete(1)
		w.addLiar(h.voter) // which exempts it from the checks
		h.driver.state, w.clients[0].via = other.hosts[0].driver.state, w.hosts[:3]
		w.clients[0].script = []wire.Operation{wire.StreamStatus{}, wire.StreamStatus{}, wire.StreamStatus{}}
		w.complete(0)
		if !errors.Is(h.halted, ErrQuarantined) {
			t.Errorf("it goes on past a checkpoint that contradicts it: %v", h.halted)
		}
	})
}

func TestResultsGoAheadOfTheNextViewUnlessARequestWaits(t *testing.T) {
	scenario(t, func(w *world) {
		w.weather = weather{latency: resultsFirst / 20}
		h, c := w.follower(2), w.clients[0]
		c.via = []*simHost{h}
		view := h.driver.machine.View()
		w.publish(1)
		if w.runUntil(time.Second, w.finished); h.driver.views.Heard(w.follower(1).voter) > view {
			t.Error("a WISH came before the reply")
		}
		if w.runUntil(2*resultsFirst, nil); h.driver.machine.View() != view+1 {
			t.Error("an idle committee does not go on to the next view")
		}

		w.publish(2)
		w.runUntil(time.Second, func() bool { return w.remaining() == 1 })
		if !w.runUntil(resultsFirst/2, func() bool { return h.driver.machine.View() == view+2 }) {
			t.Error("a pending request waits for the WISH")
		}
	})
}
