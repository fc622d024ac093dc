package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// remoteStranger knows the network from a ticket alone, and reaches it over libp2p.
func (n *testNetwork) remoteStranger(ticket wire.Ticket) *device {
	signer := wire.GenerateSigner()
	h := p2ptest.Host(n.t, signer.PrivateKey())
	return n.remoteDevice(signer, h, must(Resolve(n.t.Context(), h, ticket))(n.t))
}

func (n *testNetwork) remoteDevice(signer wire.Signer, h host.Host, token wire.Token) *device {
	c := must(Open(Config{Signer: signer, Token: token, Dir: n.t.TempDir(), Host: h}))(n.t)
	c.boot = n.boot
	n.t.Cleanup(func() { ok(n.t, c.Close()) })
	return &device{Client: c, t: n.t}
}

func (n *testNetwork) remoteMember() *device {
	ticket := must(wire.ParseTicket(n.invite(wire.Writer).String()))(n.t)
	d := n.remoteStranger(ticket)
	must(d.Join(n.t.Context(), ticket, "laptop"))(n.t)
	return d
}

func TestADeviceJoinsPublishesAndIsRevoked(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d := n.remoteMember()
	first := header(d, n.space, wire.Head{})
	published := must(d.Publish(ctx, first))(t)
	for _, certificate := range []*Heads{published, must(n.founder.Heads(ctx, n.space))(t)[0]} {
		offline := n.stranger()
		offline.route()
		if got := must(offline.VerifyHeads(certificate.Bytes))(t); got.Space != n.space || !slices.Equal(got.Feeds, []wire.Head{first.Head()}) {
			t.Errorf("the certificate says %+v", got)
		}
	}
	must(d.Addresses(ctx, n.space))(t)
	cards := must(n.founder.Addresses(ctx, n.space))(t)
	if !slices.ContainsFunc(cards, func(c wire.Card) bool { return c.Key == d.Key() && ma.Contains(c.Multiaddrs(), d.host.Addrs()[0]) }) {
		t.Errorf("the members' addresses are %v", cards)
	}
	ok(t, permitted(d, n.founder, wire.ReadAccess(n.space)).Check())
	refused(t, failure(d.Invite(ctx, n.space, wire.Admin, time.Hour)), wire.CodeDenied)
	is(t, failure(d.Publish(ctx, header(d, n.space, wire.Head{}))), ErrRestored)

	ok(t, n.founder.Revoke(ctx, n.space, d.Key()))
	is(t, failure(d.Publish(ctx, header(d, n.space, first.Head()))), ErrRevoked)
	is(t, failure(d.Heads(ctx, n.space)), ErrRevoked)
	must(n.founder.VerifyHeads(published.Bytes))(t)
}

func TestABadTicketIsRefusedForItsCause(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	raced, cancelled, expired, unknown := n.invite(wire.Reader), n.invite(wire.Reader), n.invite(wire.Reader), n.invite(wire.Reader)
	expired.Secret[0]++
	unknown.Secret[0]++
	must(n.founder.mutate(ctx, wire.Invite{Space: n.space, Ticket: expired.ID(), Role: wire.Reader, ExpiresAt: 1}))(t)
	ok(t, n.founder.CancelInvite(ctx, n.space, cancelled.ID()))

	racers, errs := []*device{n.stranger(), n.stranger()}, make([]error, 2)
	var race sync.WaitGroup
	for i, d := range racers {
		race.Go(func() { _, errs[i] = d.Join(ctx, raced, "racer") })
	}
	race.Wait()
	if errs[0] != nil {
		slices.Reverse(racers)
		slices.Reverse(errs)
	}
	ok(t, errs[0])
	refused(t, errs[1], wire.CodeTicketUsed)
	racers[0].restart()
	must(racers[0].Join(ctx, raced, "racer"))(t)

	loser := racers[1]
	refused(t, failure(loser.Join(ctx, cancelled, "x")), wire.CodeTicketCancelled)
	refused(t, failure(loser.Join(ctx, expired, "x")), wire.CodeTicketExpired)
	refused(t, failure(loser.Join(ctx, unknown, "x")), wire.CodeTicketUnknown)
	refused(t, failure(loser.Heads(ctx, n.space)), wire.CodeStranger)
	if open := must(n.founder.Invites(ctx, n.space))(t); len(open) != 2 {
		t.Errorf("%d tickets are usable, want the two whose secrets were changed", len(open))
	}
	must(loser.Join(ctx, n.invite(wire.Reader), "x"))(t)
}

func TestACascadeTakesWhomADeviceLetIn(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	rogue, bystander, promoted := n.admit(wire.Admin), n.admit(wire.Writer), n.admit(wire.Reader)
	accomplice, guest := n.stranger(), n.stranger()
	must(accomplice.Join(ctx, must(rogue.Invite(ctx, n.space, wire.Admin, time.Hour))(t), "accomplice"))(t)
	must(guest.Join(ctx, must(accomplice.Invite(ctx, n.space, wire.Reader, time.Hour))(t), "guest"))(t)
	ok(t, rogue.SetRole(ctx, n.space, promoted.Key(), wire.Admin))
	// Two admins that promote each other are still tied to the one that made the first of them.
	ok(t, promoted.SetRole(ctx, n.space, guest.Key(), wire.Admin))
	ok(t, guest.SetRole(ctx, n.space, promoted.Key(), wire.Reader))
	ok(t, guest.SetRole(ctx, n.space, promoted.Key(), wire.Admin))
	ok(t, accomplice.Leave(ctx, n.space))

	if revoked := must(n.founder.RevokeCascade(ctx, n.space, rogue.Key()))(t); len(revoked) != 3 {
		t.Errorf("the cascade took %+v", revoked)
	}
	for _, m := range must(bystander.Members(ctx, n.space))(t) {
		if stays := m.Device == n.founder.Key() || m.Device == bystander.Key(); stays != (m.Role != wire.NoRole) {
			t.Errorf("%s ends as %v", m.Name, m.Role)
		}
	}
	refused(t, failure(n.founder.RevokeCascade(ctx, n.space, wire.Key{1})), wire.CodeNotFound)
}

func TestWithNoQuorumNothingIsLeftToHappenLater(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d := n.remoteMember()
	ok(t, n.host.Close())
	is(t, failure(d.Heads(ctx, n.space)), ErrNoQuorum)
	err := d.Leave(ctx, n.space)
	t.Log(err)
	if is(t, err, ErrNoQuorum); d.Status().Outstanding || strings.Contains(err.Error(), "\n") {
		t.Errorf("outstanding is %v after %q", d.Status().Outstanding, err)
	}
}

func TestAnyThreeOfFourOperatorsServe(t *testing.T) {
	ctx, founder := t.Context(), wire.GenerateSigner()
	var keys [wire.Voters]wire.Key
	var configs []replica.Config
	var cards []wire.Card
	n := &testNetwork{t: t}
	n.setClocks()
	for i := range keys {
		cfg := replica.Config{Dir: t.TempDir(), Clock: n.wall, Log: slog.New(slog.DiscardHandler)}
		keys[i] = must(replica.Init(cfg.Dir))(t)
		cfg.Host = p2ptest.Host(t, must(replica.LoadKey(cfg.Dir))(t).PrivateKey())
		configs, cards = append(configs, cfg), append(cards, wire.NewCard(keys[i], cfg.Host.Addrs()))
	}
	n.token = must(wire.NewToken(keys, founder.Key(), wire.GenerateSigner().Key(), n.now(), cards))(t)
	var stops []func()
	for _, cfg := range configs {
		cfg.Token = n.token
		r, ingress := must(replica.Open(cfg))(t), replica.NewIngress(cfg.Host)
		ingress.Add(r)
		stops = append(stops, sync.OnceFunc(func() { ok(t, errors.Join(ingress.Close(), r.Close(), cfg.Host.Close())) }))
		t.Cleanup(stops[len(stops)-1])
	}
	n.founder = n.remoteDevice(founder, p2ptest.Host(t, founder.PrivateKey()), n.token)
	n.space = must(n.founder.CreateSpace(ctx, "founder"))(t)

	stops[0]() // the first that a ticket names
	n.founder.term.Load().ingresses.preferred.Store(0)
	d := n.remoteMember()
	must(d.Publish(ctx, header(d, n.space, wire.Head{})))(t)
	must(d.Addresses(ctx, n.space))(t)
	ok(t, permitted(d, n.founder, wire.ReadAccess(n.space)).Check())
	unknown := n.invite(wire.Reader)
	unknown.Secret[0]++
	refused(t, failure(n.remoteStranger(unknown).Join(ctx, unknown, "x")), wire.CodeTicketUnknown)

	stops[1]()
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	is(t, d.Leave(brief, n.space), ErrNoQuorum)
}

func TestCloseEndsCallsAndPermits(t *testing.T) {
	n := startNetwork(t)
	d := n.admit(wire.Reader)
	p, waiting, done := permitted(n.founder, d, wire.ReadAccess(n.space)), make(chan struct{}), make(chan error)
	d.route(tapped(n.ingress, func(ctx context.Context, _ wire.SubmitCall, _ func() (wire.Answer, error)) (wire.Answer, error) {
		close(waiting)
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	go func() { done <- d.Leave(t.Context(), n.space) }()
	<-waiting
	ok(t, d.Close())
	is(t, <-done, ErrClosed)
	is(t, p.Check(), ErrClosed)
}

func TestAnAuditResumesAndStartsOverWhenRecordsChange(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	const tickets = 2*wire.MaxContextRecords + 10
	for range tickets {
		n.invite(wire.Reader)
	}
	var calls int
	var before func()
	audit := func(ctx context.Context) (*Audit, error) {
		calls = 0
		n.founder.route(tapped(n.ingress, func(ctx context.Context, _ wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
			if calls++; calls == 3 {
				before()
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return honest()
		}))
		return n.founder.Audit(ctx)
	}
	interrupted, cancel := context.WithCancel(ctx)
	before = cancel
	is(t, failure(audit(interrupted)), ErrNoQuorum)
	n.founder.restart()
	if got := must(audit(ctx))(t); len(got.Records) != tickets+8 || calls != 1 {
		t.Errorf("resumed, it takes %d calls for %d records", calls, len(got.Records))
	}

	member, ticket := n.stranger(), n.invite(wire.Admin)
	before = func() { _, _ = member.Join(ctx, ticket, "member") }
	if got := must(audit(ctx))(t); len(got.Records) != tickets+10 || calls != 6 {
		t.Errorf("with a change, it takes %d calls for %d records", calls, len(got.Records))
	}
	refused(t, failure(member.Audit(ctx)), wire.CodeDenied)
}

func TestATicketsAddressesAreFewAndReachFar(t *testing.T) {
	var addrs []ma.Multiaddr
	for _, ip := range []string{"ip4/127.0.0.1", "ip6/::1", "ip4/192.168.1.5", "ip4/10.0.0.5", "dns/a.example.com", "dns/b.example.com", "dns/c.example.com", "dns/d.example.com"} {
		addrs = append(addrs, ma.StringCast("/"+ip+"/udp/1/quic-v1"))
		if ip != "dns/b.example.com" {
			addrs = append(addrs, ma.StringCast("/"+ip+"/tcp/1"))
		}
	}
	for want, from := range map[string][]ma.Multiaddr{
		"[/ip4/127.0.0.1/tcp/1]": addrs[:2],
		"[/dns/a.example.com/tcp/1 /dns/b.example.com/udp/1/quic-v1 /dns/c.example.com/tcp/1 /ip4/192.168.1.5/tcp/1]": addrs,
	} {
		if got := fmt.Sprint(shortAddresses(from)); got != want {
			t.Errorf("a ticket gets %s, want %s", got, want)
		}
	}
}

func TestATicketsAddressStaysTextInAnError(t *testing.T) {
	card := wire.NewCard(wire.GenerateSigner().Key(), []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0/sni/\x1b[2J")})
	_, err := Resolve(t.Context(), p2ptest.Host(t, nil), wire.Ticket{Ingresses: []wire.Card{card}})
	if is(t, err, ErrNoQuorum); strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Errorf("the error is %q", err)
	}
}

func TestABrokenConnectionIsTriedAgain(t *testing.T) {
	n := startNetwork(t)
	must(Resolve(t.Context(), &forsaken{Host: p2ptest.Host(t, nil)}, n.invite(wire.Reader)))(t)

	var first atomic.Value
	n.host.Network().SetStreamHandler(func(s network.Stream) {
		// The first connection breaks at its second stream, so after it has been made.
		if first.CompareAndSwap(nil, s.Conn()) {
			_ = s.Reset()
			return
		}
		if first.Load() == s.Conn() {
			_ = s.Conn().Close()
			return
		}
		protocol, handle, err := n.host.Mux().Negotiate(s)
		if err == nil && s.SetProtocol(protocol) == nil {
			_ = handle(protocol, s)
		}
	})
	must(Resolve(t.Context(), p2ptest.Host(t, nil), n.invite(wire.Reader)))(t)
}

// A forsaken host loses its connection just as it opens its first stream.
type forsaken struct {
	host.Host
	once sync.Once
}

func (h *forsaken) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	h.once.Do(func() {
		_ = h.Network().ClosePeer(to)
		ctx = network.WithNoDial(ctx, "it was connected a moment ago")
	})
	return h.Host.NewStream(ctx, to, protocols...)
}

func TestResolveTakesOnlyThePinnedToken(t *testing.T) {
	n := startNetwork(t)
	ticket := n.invite(wire.Reader)
	ticket.Anchor[0]++
	if _, err := Resolve(t.Context(), p2ptest.Host(t, nil), ticket); !errors.Is(err, ErrNoQuorum) {
		t.Errorf("a ticket for another network resolves: %v", err)
	}
}

// BenchmarkPublish also reports the client's own part: all but the wait for the ingress.
func BenchmarkPublish(b *testing.B) {
	n := startNetwork(b)
	d := n.remoteMember()
	var waited time.Duration
	d.route(tapped(d.term.Load().ingresses.all[0], func(_ context.Context, _ wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
		defer func(start time.Time) { waited += time.Since(start) }(time.Now())
		return honest()
	}))
	var head wire.Head
	for b.Loop() {
		head = must(d.Publish(b.Context(), header(d, n.space, head)))(b).Feeds[0]
	}
	b.ReportMetric(float64(b.Elapsed()-waited)/float64(b.N), "client-ns/op")
}

func BenchmarkManyPublishers(b *testing.B) {
	n := startNetwork(b)
	writers := make([]*device, 256)
	for i := range writers {
		writers[i] = n.admit(wire.Writer)
	}
	turns := make(chan struct{})
	var running sync.WaitGroup
	for _, d := range writers {
		running.Go(func() {
			var head wire.Head
			for range turns {
				next := header(d, n.space, head)
				if _, err := d.Publish(b.Context(), next); err != nil {
					b.Error(err)
				}
				head = next.Head()
			}
		})
	}
	for b.Loop() {
		turns <- struct{}{}
	}
	close(turns)
	running.Wait()
}

func BenchmarkCheck(b *testing.B) {
	n := startNetwork(b)
	reader := n.admit(wire.Reader)
	p := permitted(reader, n.founder, wire.ReadAccess(n.space))
	for b.Loop() {
		if p.Check() != nil {
			p = permitted(reader, n.founder, wire.ReadAccess(n.space))
		}
	}
}
