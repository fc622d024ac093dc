package space

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// ask requests one object over the block protocol, with no space of its own.
func (d *device) ask(server *device, id wire.SpaceID, t table, digest [32]byte) error {
	p2ptest.Connect(d.w.t, d.host, server.host)
	return blockProtocol.Chain(d.w.ctx, d.host, server.host.ID(), scope(id, t), digest, 0, func(repair.Digest, []byte) error { return nil })
}

// puppet is the dialling end of a link, worked by hand.
type puppet struct {
	*link
	t testing.TB
}

func (d *device) puppet(server *device, id wire.SpaceID) puppet {
	p2ptest.Connect(d.w.t, d.host, server.host)
	stream := must(d.host.NewStream(d.w.ctx, server.host.ID(), peerProtocol))
	d.w.ok(p2p.WriteFrame(stream, id[:]))
	s := newSpace(d.x, Config{ID: id, Client: d.client, Data: d.data})
	d.w.t.Cleanup(s.cancel)
	p := puppet{s.newLink(stream, server.key()), d.w.t}
	deadline, _ := d.w.ctx.Deadline()
	_ = stream.SetReadDeadline(deadline) // in place of the handshake's
	return p
}

// takeOver closes a member's space, and links to the server by hand instead.
func (d *device) takeOver(server *device) puppet {
	if d.ctx.Err() == nil {
		server.linked(d)
		d.w.ok(d.Close())
	}
	d.w.ok(server.await(d.w.ctx, func() bool { return server.links[d.key()] == nil }))
	p := d.puppet(server, d.id)
	p.until(func(m message) bool { return m.Roster != nil })
	d.w.ok(p.send(message{Roster: &d.roster.digest}))
	return p
}

// until reads up to the first message that matches, or to the end of the link.
func (p puppet) until(match func(message) bool) (m message, ok bool) {
	for {
		m, err := p.receive(maxMessage)
		if err != nil || match(m) {
			return m, err == nil
		}
	}
}

func isChallenge(m message) bool { return m.Challenge != nil }

// listen hears messages beside the test, until the link or the test ends.
func (p puppet) listen(hear func(message)) {
	var listening sync.WaitGroup
	listening.Go(func() { p.until(func(m message) bool { hear(m); return false }) })
	p.t.Cleanup(func() { p.cancel(); listening.Wait() })
}

// answer replies to challenges until the link ends.
func (p puppet) answer(permit func(challenge []byte) []byte) {
	p.listen(func(m message) {
		if isChallenge(m) {
			_ = p.send(message{Answer: &answer{Sum(m.Challenge), permit(m.Challenge)}})
		}
	})
}

func TestADeviceWithNoGrantGetsNoBlockAndNoName(t *testing.T) {
	w := newWorld(t)
	a, stranger := w.member("a", wire.Writer), w.device("stranger")
	chunk := a.store("secret")
	a.publish("secret name")

	p := stranger.puppet(a, w.id)
	m, _ := p.until(func(message) bool { return true })
	if m.Challenge == nil || len(marshal(m)) != len(marshal(message{Challenge: m.Challenge})) {
		t.Fatalf("a stranger was told %+v", m)
	}
	// Held or not, the answer is the same.
	w.is(stranger.ask(a, w.id, blocks, chunk), repair.ErrRefused)
	w.is(stranger.ask(a, w.id, blocks, a.own.bodies[0]), repair.ErrRefused)
	w.is(stranger.ask(a, w.id, headers, a.own.head.Header), repair.ErrRefused)
	w.is(stranger.ask(a, w.id, blocks, Digest{}), repair.ErrRefused)
	w.ok(p.authorise(m.Challenge))
	if m, ok := p.until(func(message) bool { return true }); ok {
		t.Fatalf("a stranger was told %+v", m)
	}
}

func TestIdleStreamsOfStrangersKeepNoMemberOut(t *testing.T) {
	w := newWorld(t)
	a, b, stranger := w.member("a", wire.Writer), w.member("b", wire.Reader), w.device("stranger")
	a.linked(b)
	b.stop()
	w.ok(a.await(w.ctx, func() bool { return a.links[b.key()] == nil }))
	p2ptest.Connect(t, stranger.host, a.host)
	for range maxHandshakes {
		stream := must(stranger.host.NewStream(w.ctx, a.host.ID(), peerProtocol))
		must(stream.Write([]byte{0})) // a quarter of a frame's length
	}
	w.eventually("the strangers' places are taken", func() bool { return len(a.x.handshakes) == maxHandshakes })
	b.boot()
	if _, ok := b.puppet(a, w.id).until(func(m message) bool { return m.Welcome }); !ok {
		t.Fatal("a member was not welcomed")
	}
}

func TestAPermitForOneSpaceOpensNoBlockOfAnother(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	other := a.join(must(w.admin.CreateSpace(w.ctx, "founder")), wire.Writer)
	secret := Block{Sum([]byte("secret")), []byte("secret")}
	w.ok(other.PutBlocks([]Block{secret}))

	b.linked(a)
	b.gets(a.store("shared"))
	w.is(b.ask(a, other.id, blocks, secret.Digest), repair.ErrRefused)
	w.is(b.ask(a, w.id, blocks, secret.Digest), repair.ErrNotHeld)
	w.is(b.ask(a, w.id, contacts, a.key()), repair.ErrRefused)
}

func TestAMemberIsServedOnlyForTheServersOwnChallenge(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	chunk := a.store("content")

	permitFor := func(challenge []byte) []byte {
		authorisation, _ := b.client.Authorise(w.ctx, challenge, a.key(), wire.ReadAccess(w.id))
		return authorisation.Bytes
	}
	earlier := permitFor(must(a.client.Challenge(w.ctx, b.key(), wire.ReadAccess(w.id))).Bytes)
	for _, c := range []struct {
		permit func([]byte) []byte
		want   error
	}{
		{func([]byte) []byte { return nil }, repair.ErrRefused},
		{func([]byte) []byte { return earlier }, repair.ErrRefused},
		{permitFor, nil},
	} {
		p := b.takeOver(a)
		p.answer(c.permit)
		w.is(b.ask(a, w.id, blocks, chunk), c.want)
		p.cancel()
	}
}

// The server learns of the revocation only from the certificate on a later
// change, while the revoked device's permit still has seconds to run.
func TestAChangeAfterARevocationEndsOlderPermits(t *testing.T) {
	w := newWorld(t)
	server, writer := w.member("server", wire.Reader), w.member("writer", wire.Writer, hidden)
	revoked := w.member("revoked", wire.Reader, hidden)
	chunk := server.store("content")
	server.linked(writer)
	p := revoked.takeOver(server)
	var heard atomic.Bool
	p.listen(func(m message) {
		if heard.CompareAndSwap(false, m.Feeds != nil); isChallenge(m) {
			_ = p.authorise(m.Challenge)
		}
	})
	w.ok(revoked.ask(server, w.id, blocks, chunk))

	// Holding this keeps the server from reading the roster again.
	server.refreshing <- struct{}{}
	w.ok(w.admin.Revoke(w.ctx, w.id, revoked.key()))
	writer.publish("afterwards")
	server.sees("afterwards")
	w.is(revoked.ask(server, w.id, blocks, writer.own.bodies[0]), repair.ErrRefused)
	w.is(revoked.ask(server, w.id, headers, writer.own.head.Header), repair.ErrRefused)
	if heard.Load() {
		t.Fatal("the revoked device was told of the change")
	}
	<-server.refreshing
	w.ok(server.await(w.ctx, func() bool { return server.links[revoked.key()] == nil }))
}

func TestASmallBodyGoesWithItsNewsOnlyUnderAPermit(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	p := b.takeOver(a)
	var news atomic.Pointer[feedNews]
	var answering atomic.Bool
	challenged := bell.New()
	p.listen(func(m message) {
		switch {
		case m.Feeds != nil:
			news.Store(&m.Feeds[0])
		case isChallenge(m) && answering.Load():
			_ = p.authorise(m.Challenge)
		case isChallenge(m):
			_ = p.send(message{Answer: &answer{To: Sum(m.Challenge)}})
			challenged.Ring()
		}
	})
	bodyOf := func(seq uint64) []byte {
		w.eventually("the news comes", func() bool { n := news.Load(); return n != nil && n.Headers == seq })
		return news.Load().Body
	}

	a.put("unproven")
	if !bell.Wait(w.ctx, challenged) {
		t.Fatal("an edit had no permit asked for")
	}
	if bodyOf(1) != nil {
		t.Fatal("a body was sent with no permit")
	}
	answering.Store(true)
	g, seq := a.linked(b).gate, uint64(1)
	// On a busy machine any one permit can lapse before the change is certified.
	w.eventually("a small body comes with its news", func() bool {
		_ = g.await(w.ctx)
		seq++
		a.put(fmt.Sprint("proven", seq))
		return bodyOf(seq) != nil
	})
}

func TestARevocationEndsATransferBetweenTwoBlocks(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	b.linked(a)
	chunks := [][]byte{[]byte("before"), []byte("during"), []byte("after")}
	wants := []Digest{Sum(chunks[0]), Sum(chunks[1]), Sum(chunks[2])}
	a.refreshing <- struct{}{} // so that the permit alone stops the transfer
	defer func() { <-a.refreshing }()
	a.ServeFrom(func(d Digest, _ []byte) ([]byte, bool) {
		if d == wants[1] {
			_ = w.admin.Revoke(w.ctx, w.id, b.key())
			_, _ = a.client.Heads(w.ctx, w.id)
		}
		return chunks[slices.Index(wants, d)], true
	})
	missing := must(b.Fetch(w.ctx, wants, func(Digest, []byte) error { return nil }))
	if !slices.Contains(missing, wants[1]) || !slices.Contains(missing, wants[2]) {
		t.Fatalf("only %d blocks were held back", len(missing))
	}
}

func TestAServerThatHearsOfNoRevocationStopsWithinFiveSeconds(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	chunk := a.store("content")
	b.takeOver(a).answer(func(challenge []byte) []byte {
		authorisation, _ := b.client.Authorise(w.ctx, challenge, a.key(), wire.ReadAccess(w.id))
		return authorisation.Bytes
	})
	w.ok(b.ask(a, w.id, blocks, chunk))
	a.refreshing <- struct{}{}
	defer func() { <-a.refreshing }()

	w.ok(w.admin.Revoke(w.ctx, w.id, b.key()))
	revoked := time.Now()
	w.eventually("b is refused", func() bool {
		late, err := time.Since(revoked), b.ask(a, w.id, blocks, chunk)
		if err == nil && late > 5*time.Second {
			t.Fatalf("b was served %v after its revocation", late)
		}
		return errors.Is(err, repair.ErrRefused)
	})
}

func TestBlockingEndsATransferWithNoQuorum(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Reader)
	stored, during := a.store("stored"), []byte("during")
	g := a.linked(b).gate
	b.gets(stored)
	a.line.cut.Store(true)
	a.ServeFrom(func(Digest, []byte) ([]byte, bool) {
		a.x.SetBlocked([]wire.Key{b.key()})
		return during, true
	})
	if b.fetches(Sum(during)) || g.await(w.ctx) == nil {
		t.Fatal("a block left after SetBlocked had returned")
	}
	a.ServeFrom(nil)
	a.line.cut.Store(false)
	a.publish("while blocked")
	if b.ask(a, w.id, blocks, stored) == nil {
		t.Fatal("a blocked device was served")
	}
	if m, ok := b.puppet(a, w.id).until(func(message) bool { return true }); ok || !b.has() {
		t.Fatalf("a blocked device was told %+v, and has %v", m, b.names())
	}

	a.x.SetBlocked(nil)
	b.sees("while blocked")
}

func TestRolesTakeEffectOnAnIdleDevice(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	a.linked(b)
	w.is(b.tryPut("as a reader"), ErrReadOnly)

	w.ok(w.admin.SetRole(w.ctx, w.id, b.key(), wire.Writer))
	must(a.Members(w.ctx))
	w.eventually("b may write", b.Writable)
	b.put("as a writer")
	a.sees("as a writer")

	w.ok(w.admin.Revoke(w.ctx, w.id, b.key()))
	must(a.Members(w.ctx))
	w.eventually("b finds that it is revoked", func() bool { return b.Status().Stopped != nil })
	b.stop()
	b.start()
	w.is(b.Status().Stopped, client.ErrRevoked)
	w.is(b.Pull(w.ctx), client.ErrRevoked)
	w.is(b.tryPut("revoked"), ErrReadOnly)
}

func TestOnlyThisSpacesCertificateGetsAChangeApplied(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
	b.publish("certified")
	a.sees("certified")
	other := b.join(must(w.admin.CreateSpace(w.ctx, "founder")), wire.Writer)
	for _, name := range []string{"one", "two"} {
		w.ok((&device{Space: other}).tryPut(name))
	}
	w.ok(other.Flush(w.ctx))

	header := wire.FeedHeader{Space: w.id, Author: b.key(), Seq: 2, Previous: b.own.head.Header}
	header.Body = wire.Digest(b.store(string(body{nil, packOf(b.Origin(), "uncertified")}.encode())))
	forged := must(wire.Decode[wire.Certificate](b.own.certificate))
	forged.Result = bytes.Replace(forged.Result, wire.MustEncode(wire.HeadsPage{Space: w.id, Heads: []wire.Head{b.own.head}}),
		wire.MustEncode(wire.HeadsPage{Space: w.id, Heads: []wire.Head{header.Head()}}), 1)
	if bytes.Equal(wire.MustEncode(forged), b.own.certificate) {
		t.Fatal("the forgery changed nothing")
	}

	l := a.linked(b)
	for name, certificate := range map[string][]byte{
		"none": nil, "forged": wire.MustEncode(forged), "another space's": other.own.certificate, "an older head's": b.own.certificate,
	} {
		news := feedNews{Author: b.key(), marks: marks{Headers: 2, Bodies: 2}, Certificate: certificate, Header: wire.MustEncode(header)}
		err := l.hear(message{Feeds: []feedNews{news}})
		if ends := name == "forged" || name == "another space's"; ends != (err != nil) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if status := a.Status(); status.Missing != nil || !a.has("certified") {
		t.Fatalf("a has %v and the status %+v", a.names(), status)
	}
}

func TestNoticesReachMembersOnly(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	b.linked(a)
	var overheard []*pubsub.Subscription
	gossipSub := func(ctx context.Context, h host.Host, options ...pubsub.Option) (*pubsub.PubSub, error) {
		return pubsub.NewGossipSub(ctx, h, append(options, pubsub.WithGossipSubProtocols([]protocol.ID{noticeProtocol}, noticeFeatures))...)
	}
	for _, router := range []func(context.Context, host.Host, ...pubsub.Option) (*pubsub.PubSub, error){gossipSub, pubsub.NewFloodSub} {
		stranger := p2ptest.Host(t, nil)
		gossip := must(router(w.ctx, stranger, pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign), pubsub.WithNoAuthor(), pubsub.WithMessageIdFn(noticeID)))
		overheard = append(overheard, must(must(gossip.Join(topicOf(w.id))).Subscribe()))
		p2ptest.Connect(t, stranger, a.host)
	}
	w.eventually("a knows of a stranger's subscription", func() bool { return len(a.notices.topic.ListPeers()) > 1 })

	// No link tells of these heads, so b can learn of them only through notices.
	// Two rounds take longer than gossipsub does to graft whoever it may.
	var head wire.Head
	for range 2 {
		header := wire.FeedHeader{Space: w.id, Author: w.admin.Key(), Seq: head.Seq + 1, Previous: head.Header, Body: wire.Random()}
		head = must(w.admin.Publish(w.ctx, header)).Feeds[0]
		w.eventually("b notices", func() bool {
			a.notices.announce(w.ctx, wire.Random())
			b.mu.Lock()
			defer b.mu.Unlock()
			return b.feed(head.Author).certified == head.Seq
		})
	}
	for _, subscription := range overheard {
		if m, err := subscription.Next(w.briefly()); err == nil {
			t.Fatalf("a stranger overheard %x", m.Data)
		}
	}
}

func TestAPermitIsRenewedInUseAndLapsesInSilence(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Reader, withLine)
	chunk := a.store("content")
	a.linked(b)
	a.put("edit")
	b.sees("edit")
	g := a.linked(b).gate
	state := func() (permit *client.Permit, spare bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.permit, g.aging && !g.used
	}

	// A busy machine can make any one renewal late.
	w.eventually("a permit is renewed before it lapses", func() bool {
		b.gets(chunk)
		first, _ := state()
		w.eventually("it is renewed, or lapses", func() bool { permit, _ := state(); return permit != first || first.Check() != nil })
		return first.Check() == nil
	})

	var second *client.Permit
	w.eventually("a permit is due, and unused", func() (spare bool) {
		if second, spare = state(); !spare && second.Check() != nil {
			b.gets(chunk) // Its renewal failed, and only use brings another.
		}
		return spare
	})
	activity := func() [4]int {
		return [...]int{a.data.written(), b.data.written(), int(a.line.requests.Load()), int(b.line.requests.Load())}
	}
	before := activity()
	w.eventually("it lapses", func() bool { return second.Check() != nil })
	if after := activity(); after != before {
		t.Fatalf("idle devices went from %v to %v writes and requests", before, after)
	}
	if !b.fetches(chunk) {
		t.Fatal("no block after the silence")
	}
}
