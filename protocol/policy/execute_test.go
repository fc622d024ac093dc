package policy

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestWhoIsHeard(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	ticket, used := n.invite(n.founder, space, wire.Reader), n.invite(n.founder, space, wire.Reader)
	revoked, stranger := n.device(), n.device()
	n.ok(revoked, n.redeem(revoked, used))
	n.ok(n.founder, revoke(space, revoked))
	otherEpoch := func(c *wire.Challenge, _ *wire.OrderedRequest) { c.Scope.Epoch++ }

	for name, c := range map[string]struct {
		request *wire.Request
		want    wire.Code
	}{
		"a member":                     {n.request(n.founder, wire.ReadHeads{Space: space}), wire.CodeNone},
		"a revoked device":             {n.request(revoked, wire.ReadHeads{Space: space}), wire.CodeNone},
		"a ticket":                     {n.request(stranger, n.redeem(stranger, ticket)), wire.CodeNone},
		"a used ticket":                {n.request(stranger, n.redeem(stranger, used)), wire.CodeNone},
		"a made-up ticket":             {n.request(stranger, n.redeem(stranger, newTicket(space, wire.Admin))), wire.CodeTicketUnknown},
		"a known key's made-up ticket": {n.request(revoked, n.redeem(revoked, newTicket(space, wire.Admin))), wire.CodeTicketUnknown},
		"a stranger's read":            {n.request(stranger, wire.ReadHeads{Space: space}), wire.CodeStranger},
		"a stranger's write":           {n.request(stranger, wire.CreateSpace{DeviceName: "x"}), wire.CodeStranger},
		"a voter":                      {n.request(n.voters[0], n.redeem(n.voters[0], ticket)), wire.CodeReplicaKey},
		"another epoch":                {n.attempt(n.founder, n.founder, n.intent(n.founder, wire.StreamStatus{}), otherEpoch), wire.CodeScope},
	} {
		if got, _ := errors.AsType[wire.Rejection](Admit(n.state, n.at.Scope, c.request)); got.Code != c.want {
			t.Errorf("%s: %q, want %q", name, got.Code, c.want)
		}
		if c.want != wire.CodeNone {
			done := Execute(n.state, n.at, []*wire.Request{c.request})
			if done.Results[0].Result.Code != c.want || len(done.Writes) > 0 {
				t.Errorf("%s, ordered all the same: %q and %d writes", name, done.Results[0].Result.Code, len(done.Writes))
			}
		}
	}
}

func TestARevokedAdminIsEntitledToNothing(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	admin, puppet := n.admit(space, wire.Admin), n.device()
	n.printer()
	n.ok(n.founder, grant(admin, printing))
	ticket, ownGrant := n.invite(admin, space, wire.Reader), wire.RevokeGrant{Subject: admin.Key(), Access: printing}
	entitled := func() (count int) {
		for _, r := range []*wire.Request{
			n.request(puppet, n.redeem(puppet, ticket)), n.request(admin, publish(n.next(admin, space))), n.request(admin, wire.ReadHeads{Space: space}),
			n.request(admin, wire.Leave{Space: space}), n.request(admin, ownGrant), n.request(admin, wire.StreamStatus{}), n.request(admin, wire.Fence{}),
		} {
			if Entitled(n.state, n.at.Scope, r, start) {
				count++
			}
		}
		return count
	}
	before := entitled()
	n.ok(n.founder, revoke(space, admin))
	n.ok(n.founder, ownGrant)
	if before != 5 || entitled() != 0 {
		t.Errorf("it is entitled to %d requests before and %d after, want 5 and 0", before, entitled())
	}
	if !Entitled(n.state, n.at.Scope, n.request(n.founder, wire.StreamStatus{}), start) {
		t.Error("the network's admin cannot settle its stream")
	}
}

func TestAnExactDuplicateRepeatsItsResultAndNoEffect(t *testing.T) {
	n := newNetwork(t)
	intent := n.intent(n.founder, wire.CreateSpace{DeviceName: "founder"})
	request := n.attempt(n.founder, n.founder, intent)
	results := n.commit(request, request)
	first, digest := results[0], n.state.Digest()

	n.at.EvaluatedAt += 3_600_000
	for _, again := range []wire.ExecutedResult{results[1], n.expect(wire.CodeNone, n.attempt(n.founder, n.founder, intent))} {
		if !bytes.Equal(again.Result.Value, first.Result.Value) || *again.Stream != *first.Stream || again.Stream.Height != 1 {
			t.Errorf("the duplicate gives %+v, want %+v", again, first)
		}
	}
	if n.state.Digest() != digest {
		t.Error("the duplicate changed the state")
	}
}

func TestARefusalFillsItsSlot(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	reader := n.admit(space, wire.Reader)
	request := n.request(reader, publish(n.next(reader, space)))
	n.expect(wire.CodeDenied, request)
	n.ok(n.founder, wire.SetRole{Space: space, Device: reader.Key(), Role: wire.Writer})
	n.expect(wire.CodeDenied, request)
	n.ok(reader, publish(n.next(reader, space)))
}

func TestADuplicatesValueNeedsPresentAuthority(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	writer := n.admit(space, wire.Writer)
	request := n.request(writer, publish(n.next(writer, space)))
	original := *n.expect(wire.CodeNone, request).Stream
	n.ok(n.founder, revoke(space, writer))

	if again := n.expect(wire.CodeNotMember, request); len(again.Result.Value) > 0 || *again.Stream != original {
		t.Errorf("after the revocation the duplicate gives %+v", again)
	}
	if status := value[wire.Completion](t, n.ok(writer, wire.StreamStatus{})); status != original {
		t.Errorf("the stream's status is %+v, want %+v", status, original)
	}
}

func TestSlotsAreFilledInOrder(t *testing.T) {
	n := newNetwork(t)
	clone := *n.founder
	first, second := n.request(n.founder, wire.CreateSpace{DeviceName: "a"}), n.request(n.founder, wire.CreateSpace{DeviceName: "b"})
	if early := n.expect(wire.CodeSlotAhead, second); early.Result.Outcome != wire.Pending {
		t.Errorf("a request ahead of its stream has outcome %d", early.Result.Outcome)
	}
	n.expect(wire.CodeNone, first)
	n.refused(wire.CodeSlotSpent, &clone, wire.CreateSpace{DeviceName: "clone"})
	n.expect(wire.CodeNone, second)
	n.expect(wire.CodeSlotSpent, first)
}

func TestAFenceClosesEveryEarlierRequest(t *testing.T) {
	n := newNetwork(t)
	ran := *n.ok(n.founder, wire.CreateSpace{DeviceName: "a"}).Stream
	delayed := n.request(n.founder, wire.CreateSpace{DeviceName: "b"})
	clone := *n.founder
	fence := n.request(n.founder, wire.Fence{Nonce: [16]byte{1}})
	for range 2 {
		if closed := value[wire.Completion](t, n.expect(wire.CodeNone, fence)); closed != ran {
			t.Errorf("the fence reports %+v, want %+v", closed, ran)
		}
	}
	n.expect(wire.CodeSlotSpent, delayed)
	n.refused(wire.CodeSlotSpent, &clone, wire.Fence{Nonce: [16]byte{2}})
	n.space()
}

func TestAStaleOrPendingAttemptLeavesItsSlotFree(t *testing.T) {
	n := newNetwork(t)
	intent := n.intent(n.founder, wire.CreateSpace{DeviceName: "founder"})
	digest := n.state.Digest()
	type edit = func(*wire.Challenge, *wire.OrderedRequest)
	for want, edits := range map[wire.Code][]edit{
		wire.CodeStale: {
			func(_ *wire.Challenge, o *wire.OrderedRequest) { o.ExpiresAt = start + permit.Uncertainty },
			func(c *wire.Challenge, _ *wire.OrderedRequest) { c.ExpiresAt++ },
		},
		wire.CodeFloorAhead: {
			func(_ *wire.Challenge, o *wire.OrderedRequest) { o.Floor.History.Size = n.at.HistorySize + 1 },
			func(c *wire.Challenge, _ *wire.OrderedRequest) { c.Floor.History.Size = n.at.HistorySize + 1 },
			func(_ *wire.Challenge, o *wire.OrderedRequest) { o.Floor.Generation = 1 },
			func(c *wire.Challenge, _ *wire.OrderedRequest) { c.Floor.Generation = 1 },
		},
	} {
		for _, edit := range edits {
			if result := n.expect(want, n.attempt(n.founder, n.founder, intent, edit)); result.Stream != nil || result.ExpiresAt != 0 {
				t.Errorf("%q discloses or permits: %+v", want, result)
			}
		}
	}
	if n.state.Digest() != digest {
		t.Error("the attempts changed the state")
	}
	atFloor := func(_ *wire.Challenge, o *wire.OrderedRequest) { o.Floor.History.Size = n.at.HistorySize }
	if result := n.expect(wire.CodeNone, n.attempt(n.founder, n.founder, intent, atFloor)); result.ExpiresAt != start+3750 {
		t.Errorf("the permit expires after %d ms, want 3750", result.ExpiresAt-start)
	}
}

func TestAReadBesideARevocationGetsNoPermit(t *testing.T) {
	for _, readFirst := range []bool{true, false} {
		n := newNetwork(t)
		space := n.space()
		reader := n.admit(space, wire.Reader)
		requests, read := []*wire.Request{n.authorise(reader, n.founder, wire.ReadAccess(space)), n.request(n.founder, revoke(space, reader))}, 0
		if !readFirst {
			slices.Reverse(requests)
			read = 1
		}
		if result := n.commit(requests...)[read]; result.Result.Code != wire.CodeNotMember || result.Requester != reader.Key() {
			t.Errorf("read first %v: %+v", readFirst, result)
		}
	}
}

// However requests are repeated, delayed and batched, a mutation has one completion, every space
// keeps an admin, a lost right raises the generation, and old states and the stored form stay true.
func TestAnyOrderKeepsTheInvariants(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		n := newNetwork(t)
		space := n.space()
		devices := []*device{n.founder, n.admit(space, wire.Admin), n.admit(space, wire.Writer), n.admit(space, wire.Reader)}
		anyone, role := rapid.SampledFrom(devices), rapid.SampledFrom([]wire.Role{wire.Reader, wire.Writer, wire.Admin})
		tickets := []wire.Ticket{n.invite(n.founder, space, wire.Admin)}
		var signed []*wire.Request
		completions := map[wire.Digest]wire.Completion{}

		for range 12 {
			var batch []*wire.Request
			for range rapid.IntRange(0, 4).Draw(rt, "fresh") {
				d, ticket := anyone.Draw(rt, "device"), newTicket(space, role.Draw(rt, "role"))
				tickets = append(tickets, ticket)
				old := rapid.SampledFrom(tickets).Draw(rt, "ticket")
				op := rapid.SampledFrom([]wire.Operation{
					publish(n.next(d, space)), n.invitation(ticket), n.redeem(d, old), wire.CancelInvite{Space: space, Ticket: old.ID()},
					revoke(space, anyone.Draw(rt, "a"), anyone.Draw(rt, "b")), wire.Leave{Space: space}, wire.Fence{}, wire.ReadMembers{Space: space},
					wire.SetRole{Space: space, Device: anyone.Draw(rt, "subject").Key(), Role: ticket.Role},
				}).Draw(rt, "op")
				batch = append(batch, n.request(d, op))
			}
			if signed = append(signed, batch...); len(signed) > 0 {
				batch = append(batch, rapid.SliceOfN(rapid.SampledFrom(signed), 0, 4).Draw(rt, "repeats")...)
			}
			batch = rapid.Permutation(batch).Draw(rt, "order")

			before, stored := n.state, maps.Clone(n.stored)
			results := n.commit(batch...)
			if again := Execute(before, n.at, batch); again.State.Digest() != n.state.Digest() || !reflect.DeepEqual(again.Results, results) {
				rt.Fatal("the same node executes differently a second time")
			}
			for key, value := range before.Records() {
				if !bytes.Equal(stored[string(key)], value) {
					rt.Fatal("execution changed the state before it")
				}
			}
			for _, r := range results {
				if r.Stream != nil && r.Stream.Intent == r.Intent {
					if first, seen := completions[r.Intent]; seen && first != *r.Stream {
						rt.Fatalf("one intent completed as %+v and as %+v", first, *r.Stream)
					}
					completions[r.Intent] = *r.Stream
				}
			}
			var admins uint64
			for m := range scan[wire.Member](n.state, space, wire.Key{}) {
				if m.Role == wire.Admin {
					admins++
				}
				if m.Role < before.member(space, m.Device).Role && n.state.Generation() <= before.Generation() {
					rt.Fatal("a role fell and the generation did not rise")
				}
			}
			if record, _ := get[wire.Space](n.state, space); admins == 0 || admins != record.Admins {
				rt.Fatalf("the space has %d admins and counts %d", admins, record.Admins)
			}
		}
		n.reload()
	})
}

func TestLoadTellsAnyDamage(t *testing.T) {
	n := newNetwork(t)
	n.admit(n.space(), wire.Writer)
	n.reload()
	for key, value := range n.stored {
		for _, damaged := range [][]byte{nil, append(bytes.Clone(value[:len(value)-1]), value[len(value)-1]^1)} {
			stored := maps.Clone(n.stored)
			if stored[key] = damaged; damaged == nil {
				delete(stored, key)
			}
			if loaded, err := Load(maps.Values(stored)); err == nil && loaded.Digest() == n.state.Digest() {
				t.Errorf("damage to %x goes unseen", key)
			}
		}
	}
	if _, err := Load(slices.Values([][]byte{wire.MustEncode(wire.StreamStatus{})})); err == nil {
		t.Error("an operation loads as state")
	}
}

func BenchmarkExecute(b *testing.B) {
	for _, members := range []int{10, 10_000} {
		n := newNetwork(b)
		space := n.space()
		var writer *device
		for range members {
			writer = n.admit(space, wire.Writer)
			n.ok(writer, publish(n.next(writer, space)))
		}
		b.Run(fmt.Sprintf("Load/members=%d", members), func(b *testing.B) {
			var loaded State
			var with, without runtime.MemStats
			for b.Loop() {
				loaded, _ = Load(maps.Values(n.stored))
			}
			runtime.GC()
			runtime.ReadMemStats(&with)
			if loaded.Digest() != n.state.Digest() {
				b.Fatal("the state does not load")
			}
			runtime.GC() // loaded is dead by now
			runtime.ReadMemStats(&without)
			b.ReportMetric((float64(with.HeapAlloc)-float64(without.HeapAlloc))/float64(members), "heap-B/member")
		})
		n.at.HistorySize++
		for _, r := range []*wire.Request{
			n.request(writer, publish(n.next(writer, space))), n.authorise(writer, n.founder, wire.ReadAccess(space)), n.request(n.founder, n.context(nil)),
		} {
			b.Run(fmt.Sprintf("%v/members=%d", r.Operation.Kind(), members), func(b *testing.B) {
				for b.Loop() {
					parsed, err := wire.ParseRequest(r.Bytes)
					if err != nil || Execute(n.state, n.at, []*wire.Request{parsed}).Results[0].Result.Outcome != wire.Permit {
						b.Fatal("no permit", err)
					}
				}
			})
		}
	}
}
