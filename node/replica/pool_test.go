package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

func TestHalfTheQueueIsKeptForThoseWithARight(t *testing.T) {
	scenario(t, func(*world) {
		w := newWorld(1) // with a member who is not the network's admin
		w.addClients(2, 0)
		w.startAll()
		w.complete(0)
		d, c := w.follower(1).driver, *w.clients[1].actor
		queued := func(op wire.Operation, attempts int) (count int) {
			c.script = []wire.Operation{op}
			for i := range attempts {
				r := c.sign(simEpoch + wire.Millis(i))
				if d.enqueue(d.self, r.Digest, r) != nil {
					count++
				}
			}
			return count
		}
		d.pool.count[d.self] += maxPending / 2
		if other, own := queued(wire.ReadHeads{}, 1), queued(wire.ReadHeads{Space: c.header.Space}, 1); other != 0 || own != 1 {
			t.Errorf("a crowded queue takes %d reads of another's space, and %d of the device's own", other, own)
		}
		d.pool.count[d.self] -= maxPending / 2
		if count := queued(wire.Revoke{Devices: make([]wire.Key, wire.MaxRevokeDevices)}, 100); count == 0 || d.pool.bytes[d.self] > maxPendingBytesPerKey {
			t.Errorf("one key has %d large requests waiting, in %d bytes", count, d.pool.bytes[d.self])
		}
	})
}

func TestAMemberWithAFullQuotaDelaysNoOther(t *testing.T) {
	scenario(t, func(w *world) {
		var queue []*pending
		for _, count := range []int{maxPendingPerKey, 1} {
			c := *w.clients[0].actor
			c.signer = wire.GenerateSigner()
			c.script = []wire.Operation{wire.ReadHeads{Space: c.header.Space}}
			r := c.sign(simEpoch)
			for range count {
				queue = append(queue, &pending{Request: r})
			}
		}
		last := queue[len(queue)-1]
		if at := slices.Index(fair(queue), last); at != 1 {
			t.Errorf("it waits behind %d of the other's requests", at)
		}
	})
}

func TestExpiredRequestsAreNotProposedButTheOldestKeepsTheTimerRunning(t *testing.T) {
	scenario(t, func(w *world) {
		d, c := w.follower(1).driver, w.clients[0]
		c.plan(1)
		now, stale := simEpoch+60_000, 0
		requests := []*wire.Request{c.sign(simEpoch), c.sign(simEpoch + 1), c.sign(now - 4000), c.sign(now)}
		for _, r := range requests {
			d.submit(wire.Key{}, r, func(a wire.Answer) {
				if rejection, _ := a.(wire.Rejection); rejection.Code == wire.CodeStale {
					stale++
				}
			})
		}
		d.orderArrived()
		proposed := d.nextCommand(nil, now).Requests
		d.publish()
		if !slices.EqualFunc(proposed, [][]byte{requests[0].Bytes, requests[3].Bytes}, slices.Equal) || stale != 2 {
			t.Errorf("%d requests are proposed and %d turned away; want the oldest and the live one, and 2", len(proposed), stale)
		}
	})
}

func TestAForgedRequestIsRejectedAndSpoilsNoOtherInItsBatch(t *testing.T) {
	scenario(t, func(w *world) {
		h, c := w.follower(1), w.clients[0]
		c.plan(1)
		for _, forged := range [][]bool{{true}, {false, true, false}} {
			answers, height := make([]wire.Answer, len(forged)), h.driver.applied
			for i := range forged {
				signed := c.sign(simEpoch + wire.Millis(w.now.Milliseconds()) + wire.Millis(i)).Bytes
				if forged[i] {
					signed[len(signed)-40] ^= 1
				}
				h.handle(func(d *driver) {
					d.submit(wire.Key{}, must(wire.ParseRequest(signed)), func(a wire.Answer) { answers[i] = a })
				})
			}
			w.runUntil(time.Second, nil)
			for i, a := range answers {
				if _, replied := a.(wire.Reply); replied == forged[i] || forged[i] && a != (wire.Rejection{Code: wire.CodeMalformed}) {
					t.Errorf("request %d of %v is answered with %T", i, forged, a)
				}
			}
			if len(forged) == 1 && h.driver.applied != height {
				t.Error("a forged request is ordered")
			}
		}
	})
}

func TestThoseWhoRepeatARequestDisplaceOnlyEachOther(t *testing.T) {
	scenario(t, func(w *world) {
		h, c := w.follower(1), w.clients[0]
		c.plan(1)
		r := c.sign(simEpoch + wire.Millis(w.now.Milliseconds()))
		var answer wire.Answer
		h.handle(func(d *driver) {
			d.submit(r.Requester(), r, func(a wire.Answer) { answer = a })
			for range 2 * maxWaiters {
				d.submit(wire.Key{1}, r, func(wire.Answer) {})
			}
		})
		w.runUntil(time.Second, nil)
		if _, replied := answer.(wire.Reply); !replied {
			t.Errorf("the requester is answered with %v", answer)
		}
	})
}

func TestRetainedNodesAreBoundedInBytes(t *testing.T) {
	scenario(t, func(w *world) {
		d := w.hosts[0].driver
		d.retained = 1000
		w.complete(12)
		oldest := d.checkpoint.Anchor.Height - 2
		if d.machine.At(1) == nil {
			t.Fatal("a small node is forgotten")
		}
		d.machine.At(oldest).Command.Requests = [][]byte{make([]byte, retainedBytes)}
		if d.adopt(d.checkpoint); d.machine.At(oldest) == nil || d.machine.At(oldest-1) != nil {
			t.Errorf("what is retained does not begin at height %d", oldest)
		}
	})
}
