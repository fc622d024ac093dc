package space

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// forge publishes any bytes as the device's next change.
func (d *device) forge(data []byte) {
	digest := d.store(string(data))
	d.mu.Lock()
	d.drafts = append(d.drafts, draft{Number: d.nextDraft, Body: digest})
	d.nextDraft++
	d.signal()
	d.mu.Unlock()
	d.w.ok(d.Flush(d.w.ctx))
}

// withhold has a head certified whose header and body nobody will get.
func (d *device) withhold() {
	d.w.ok(d.Close())
	must(d.client.Publish(d.w.ctx, wire.FeedHeader{Space: d.id, Author: d.key(), Seq: d.own.head.Seq + 1, Previous: d.own.head.Header, Body: wire.Random()}))
}

func packOf(origin dag.ID, name string) []byte {
	objects := dag.NewStore()
	objects.Kv(origin).Put(dag.String(name), dag.Bool(true))
	pack, _ := objects.TakeLocal()
	return pack
}

func TestEditsFlowBothWaysAndCountAsCopiesOnlyWhenHeld(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
	sub := b.Subscribe()
	defer sub.Close()
	sub.Take()

	a.put("from a")
	var objects []dag.Object
	var version Version
	for len(objects) == 0 && bell.Wait(w.ctx, sub.Ready()) {
		objects, version = sub.Take()
	}
	if want := (dag.Object{Kind: dag.KindKv, Origin: b.Origin()}); !slices.Equal(objects, []dag.Object{want}) {
		t.Fatalf("changed objects: %v, want %v", objects, want)
	}
	b.put("from b")
	a.sees("from a", "from b")

	w.ok(a.Flush(w.ctx)) // b may have had the change before a had saved its certificate
	behind := func() uint64 { return must(a.Members(w.ctx))[1].Behind }
	w.is(a.AwaitCopies(w.briefly(), 1), ErrUnavailable)
	if n := behind(); n != 1 {
		t.Fatalf("b is %d behind, want 1", n)
	}
	b.Holding(version)
	w.ok(a.AwaitCopies(w.ctx, 1))
	if n, status := behind(), a.Status(); n != 0 || status.Copies != 1 || status.Published != 1 || status.BytesSent == 0 {
		t.Fatalf("b is %d behind, and a's status is %+v", n, status)
	}
}

func TestAThirdDeviceGetsTheFirstsChangesThroughTheSecond(t *testing.T) {
	w := newWorld(t)
	b := w.member("b", wire.Reader)
	a, c := w.member("a", wire.Writer, hidden), w.member("c", wire.Reader, hidden)
	chunk := a.store("content")
	a.put("one", "two")
	c.sees("one", "two")
	b.linked(a)
	c.linked(b)
	if peers := c.Status().Peers; peers != 1 {
		t.Fatalf("c has %d links, want only that to b", peers)
	}

	if c.fetches(chunk) {
		t.Fatal("c got a chunk that b does not hold yet")
	}
	b.gets(chunk)
	b.ServeFrom(func(_ Digest, buf []byte) ([]byte, bool) { return buf[:copy(buf, "content")], true })
	c.gets(chunk)
	w.is(c.ask(b, w.id, blocks, Sum([]byte("what the file held before"))), repair.ErrNotHeld)

	// The certificate that b passes on comes from its disk.
	a.stop()
	c.stop()
	b.stop()
	b.start()
	w.member("late", wire.Reader).sees("one", "two")
}

func TestOfflineEditsSurviveARestartAndMergeLater(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Writer)
	a.line.cut.Store(true)
	names := numbered("offline", pullWindow+wire.MaxPublishHeaders/2)
	a.put(names...)
	w.is(a.Flush(w.briefly()), client.ErrNoQuorum)
	a.stop()
	a.start()
	if status := a.Status(); !a.has(names...) || status.Unpublished != len(names) || !a.Writable() || a.CaughtUp() {
		t.Fatalf("after a restart a has %d edits and the status %+v", len(a.names()), status)
	}
	b.publish("online")
	if !b.has("online") {
		t.Fatal("b has changes that were never certified")
	}
	b.stop()

	a.line.cut.Store(false)
	w.ok(a.Flush(w.ctx))
	b.start()
	names = append(names, "online")
	for _, d := range []*device{a, b} {
		if w.ok(d.Pull(w.ctx)); !d.has(names...) || !d.CaughtUp() {
			t.Fatalf("%s has %d of %d edits after Pull", d.name, len(d.names()), len(names))
		}
	}
}

func TestMembersFindEachOtherAfterAllHaveMoved(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Writer)
	a.linked(b)
	old := wire.NewCard(b.key(), b.host.Addrs())
	a.stop()
	b.stop()
	b.start()
	a.start()
	a.linked(b)

	// An ingress's answer can arrive after the member's own, and be older.
	a.mu.Lock()
	a.hearAddresses([]wire.Card{old}, time.Now())
	a.mu.Unlock()

	// Without the committee, a has only the address that it remembers.
	a.stop()
	a.line.cut.Store(true)
	a.start()
	a.linked(b)
}

func TestAnIngressesLateAnswerDoesNotUndoAMembersOwnWord(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
	a.linked(b)
	asked, stale := time.Now(), wire.NewCard(b.key(), p2p.Loopback())
	b.stop()
	w.ok(a.await(w.ctx, func() bool { return a.links[b.key()] == nil }))
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.hearAddresses([]wire.Card{stale}, asked) {
		t.Error("an answer from before the link ended was taken")
	}
	if !a.hearAddresses([]wire.Card{stale}, time.Now()) {
		t.Error("a later answer was not taken")
	}
}

func TestAMemberThatCannotDialIsFoundOnceItListens(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, hidden), w.device("b")
	must(b.client.Join(w.ctx, must(w.admin.Invite(w.ctx, w.id, wire.Reader, time.Hour)), b.name))
	must(a.Members(w.ctx)) // a hears of b before b has said where it is
	b.Space = b.open(w.id)
	a.linked(b)
}

func TestAChangeWaitsForThoseThatItNames(t *testing.T) {
	w := newWorld(t)
	a, b, c := w.member("a", wire.Writer), w.member("b", wire.Writer), w.member("c", wire.Writer)
	cause := body{nil, packOf(b.Origin(), "cause")}.encode()
	named := wire.FeedHeader{Space: w.id, Author: b.key(), Seq: 1, Body: wire.Digest(Sum(cause))}.Head()
	a.forge(body{[]wire.Head{named}, packOf(a.Origin(), "effect")}.encode())
	w.ok(c.await(w.ctx, func() bool { return c.feed(a.key()).blocked != nil }))
	c.publish("unrelated")
	b.sees("unrelated")
	if missing := c.Status().Missing; !c.has("unrelated") || !slices.Equal(missing, []string{"a"}) {
		t.Fatalf("c has %v and misses %v", c.names(), missing)
	}
	b.forge(cause)
	c.sees("cause", "effect", "unrelated")
}

func TestAWriterCannotLeaveAChangeToTakeEffectAfterItsRevocation(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
	a.forge(body{[]wire.Head{{Author: b.key(), Seq: 1, Header: wire.Random()}}, packOf(a.Origin(), "delayed")}.encode())
	w.ok(b.await(w.ctx, func() bool { return b.feed(a.key()).blocked != nil }))
	w.ok(w.admin.Revoke(w.ctx, w.id, a.key()))
	b.publish("later")
	w.ok(b.await(w.ctx, func() bool { return b.feed(a.key()).applied == 1 }))
	if !b.has("later") {
		t.Fatalf("b has %v", b.names())
	}
}

func TestABodyThatOverflowedIsTriedAgainAfterLaterChanges(t *testing.T) {
	w := newWorld(t)
	a := w.member("a", wire.Writer)
	b := w.member("b", wire.Reader)
	// Filling the objects' room for parked ops would take 256 MiB.
	overflowed := b.store(string(body{nil, packOf(b.Origin(), "overflowed")}.encode()))
	b.View(func(*dag.Store) { b.overflowed[overflowed] = struct{}{} })
	a.put("later")
	b.sees("later", "overflowed")
}

func TestAMalformedBodyIsInert(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	pack := packOf(a.Origin(), "smuggled")
	for _, data := range [][]byte{
		{},
		{0},
		[]byte("\x01not a body"),
		body{nil, pack[:len(pack)-1]}.encode(),
		body{[]wire.Head{{Author: a.key(), Seq: 99}}, pack}.encode(),
	} {
		a.forge(data)
	}
	a.publish("sound")
	w.ok(b.Pull(w.ctx))
	a.stop()
	a.start()
	if !a.has("sound") || !b.has("sound") {
		t.Fatalf("the author has %v and its peer %v", a.names(), b.names())
	}
}

func TestAWithheldChangeFailsPullUntilItsAuthorIsRevoked(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
	a.publish("shared")
	b.sees("shared")
	a.withhold()
	must(b.Members(w.ctx))
	w.eventually("Pull reads the heads in time", func() bool {
		err := b.Pull(w.briefly())
		if !errors.Is(err, client.ErrNoQuorum) {
			w.is(err, ErrUnavailable)
		}
		return errors.Is(err, ErrUnavailable)
	})
	if missing := b.Status().Missing; !slices.Equal(missing, []string{"a"}) {
		t.Fatalf("missing: %v", missing)
	}
	w.ok(w.admin.Revoke(w.ctx, w.id, a.key()))
	w.ok(b.Pull(w.ctx))
	if !b.has("shared") {
		t.Fatal("what a published before its revocation is gone")
	}
}

func TestAFailedEditLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	a.publish("before")
	w.is(a.Edit(func(objects *dag.Store) {
		for _, name := range numbered("huge", MaxBlock>>15+1) {
			noise := make([]byte, 1<<15)
			_, _ = rand.Read(noise)
			objects.Kv(a.Origin()).Put(dag.String(name), dag.Bytes(noise))
		}
	}), ErrTooLarge)
	a.data.failAfter(0)
	w.is(a.tryPut("unsaved"), errDisk)
	a.data.failAfter(-1)
	a.put("after")
	a.sees("before", "after")
	b.sees("before", "after")
}

func TestBodiesRoundTripAndNoBytesPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := body{pack: rapid.SliceOf(rapid.Byte()).Draw(t, "pack")}
		for i, seq := range rapid.SliceOfN(rapid.Uint64Min(1), 0, 20).Draw(t, "after") {
			want.after = append(want.after, wire.Head{Author: wire.Key{1, byte(i)}, Seq: seq, Header: wire.Digest{byte(seq)}})
		}
		data := want.encode()
		got, err := decodeBody(data, wire.Key{})
		if err != nil || !slices.Equal(got.after, want.after) || !slices.Equal(got.pack, want.pack) {
			t.Fatalf("decoded %v, %v", got, err)
		}
		cut := rapid.IntRange(0, len(data)-len(want.pack)-1).Draw(t, "cut")
		if _, err := decodeBody(data[:cut], wire.Key{}); err == nil {
			t.Fatalf("decoded the first %d bytes", cut)
		}
	})
}

func TestStoredBlocksRoundTripAndTextShrinks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece, times := rapid.SliceOf(rapid.Byte()).Draw(t, "piece"), rapid.IntRange(0, 200).Draw(t, "times")
		data := slices.Repeat(piece, times)
		stored := compress(nil, data)
		if got, err := expand(nil, stored); err != nil || !slices.Equal(got, data) {
			t.Fatalf("expanded %d bytes of %d: %v", len(got), len(data), err)
		}
		if len(stored) > len(data)+1 || times > 100 && len(piece) > 0 && len(stored) > len(data)/2 {
			t.Fatalf("%d bytes are stored as %d", len(data), len(stored))
		}
	})
	if _, err := expand(nil, compress(nil, make([]byte, MaxBlock+1))); err == nil {
		t.Fatal("expanded more than a block can hold")
	}
}

func TestCID(t *testing.T) {
	// Version 1, raw, BLAKE3, 32 bytes, and the published hash of no input.
	const want = "01551e20af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"
	if got := fmt.Sprintf("%x", Sum(nil).CID().Bytes()); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
