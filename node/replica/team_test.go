package replica_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A team is a founder with an embedded committee and one space.
type team struct {
	t        *testing.T
	dir      string
	embedded *replica.Embedded
	ingress  *replica.Ingress
	founder  *member
	space    wire.SpaceID
}

type member struct {
	*client.Client
	cfg  client.Config
	head wire.Head
}

func newTeam(t *testing.T) *team {
	t.Parallel()
	signer := wire.GenerateSigner()
	h := p2ptest.Host(t, signer.PrivateKey())
	m := &team{t: t, dir: t.TempDir(), ingress: replica.NewIngress(h)}
	token, err := replica.Found(m.dir, signer.Key(), wire.GenerateSigner().Key(), nil)
	check(t, err)
	m.start()
	t.Cleanup(func() { check(t, errors.Join(m.ingress.Close(), m.embedded.Close())) })
	m.founder = m.open(client.Config{Signer: signer, Token: token, Dir: t.TempDir(), Host: h, Ingress: m.ingress})
	m.space, err = m.founder.CreateSpace(t.Context(), "founder")
	check(t, err)
	return m
}

func (m *team) start() {
	var err error
	m.embedded, err = replica.OpenEmbedded(m.dir, nil)
	check(m.t, err)
	m.ingress.Add(m.embedded)
}

func (m *team) stop() {
	m.ingress.Remove(m.embedded)
	check(m.t, m.embedded.Close())
}

func (m *team) open(cfg client.Config) *member {
	c, err := client.Open(cfg)
	check(m.t, err)
	m.t.Cleanup(func() { check(m.t, c.Close()) })
	return &member{Client: c, cfg: cfg}
}

func (m *team) invite() wire.Ticket {
	ticket, err := m.founder.Invite(m.t.Context(), m.space, wire.Writer, time.Hour)
	check(m.t, err)
	return ticket
}

func (m *team) join(ticket wire.Ticket) *member {
	signer := wire.GenerateSigner()
	h := p2ptest.Host(m.t, signer.PrivateKey())
	token, err := client.Resolve(m.t.Context(), h, ticket)
	check(m.t, err)
	d := m.open(client.Config{Signer: signer, Token: token, Dir: m.t.TempDir(), Host: h})
	_, err = d.Join(m.t.Context(), ticket, "member")
	check(m.t, err)
	return d
}

// publish adds one change. Its body depends only on its place, so a retry is the same header.
func (d *member) publish(ctx context.Context, space wire.SpaceID) error {
	next := wire.FeedHeader{Space: space, Author: d.Key(), Seq: d.head.Seq + 1, Previous: d.head.Header}
	_, err := d.Publish(ctx, next)
	if err == nil {
		d.head = next.Head()
	}
	return err
}

// holds checks that the committee certifies exactly the heads that the writers were told of.
func (m *team) holds(reader *member, epoch wire.Epoch, writers ...*member) {
	m.t.Helper()
	pages, err := reader.Heads(m.t.Context(), m.space)
	check(m.t, err)
	certified := map[wire.Head]bool{}
	for _, head := range pages[0].Feeds {
		certified[head] = true
	}
	for _, w := range writers {
		if !certified[w.head] || pages[0].Epoch != epoch {
			m.t.Fatalf("epoch %d certifies %v, want epoch %d and %v", pages[0].Epoch, pages[0].Feeds, epoch, w.head)
		}
	}
}

// A seat is one operator's replica. Its disk can fail after a chosen number of changes.
type seat struct {
	*replica.Operator
	store.Dir
	t       *testing.T
	cfg     replica.Config
	changes atomic.Int64 // that are left
	failed  chan struct{}
}

var errDisk = errors.New("the disk failed")

func (s *seat) change(do func() error) error {
	if s.changes.Add(-1) >= 0 {
		return do()
	}
	select {
	case s.failed <- struct{}{}:
	default:
	}
	return errDisk
}

func (s *seat) Rename(from, to string) error {
	return s.change(func() error { return s.Dir.Rename(from, to) })
}

func (s *seat) Sync() error { return s.change(s.Dir.Sync) }

func (s *seat) start() {
	var err error
	s.changes.Store(math.MaxInt64)
	s.Operator, err = replica.Operate(s.cfg.WithDisk(s))
	check(s.t, err)
}

func (s *seat) stop() { check(s.t, s.Close()) }

// die takes the operator's host away too.
func (s *seat) die() { check(s.t, errors.Join(s.Close(), s.cfg.Host.Close())) }

type seats [wire.Voters]*seat

func (m *team) candidates(token wire.Token) (all seats, cards [wire.Voters]wire.Card) {
	for i := range all {
		dir := m.t.TempDir()
		key, err := replica.Init(dir)
		check(m.t, err)
		signer, err := replica.LoadKey(dir)
		check(m.t, err)
		h := p2ptest.Host(m.t, signer.PrivateKey())
		s := &seat{Dir: store.Dir(dir), t: m.t, cfg: replica.Config{Dir: dir, Token: token, Host: h, Clock: clock.NewHost()}, failed: make(chan struct{}, 1)}
		s.start()
		m.t.Cleanup(s.stop)
		all[i], cards[i] = s, wire.NewCard(key, h.Addrs())
	}
	return all, cards
}

// until keeps the committee busy until a condition holds.
func (m *team) until(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); {
		if check(m.t, m.founder.publish(m.t.Context(), m.space)); time.Now().After(deadline) {
			m.t.Fatalf("it never comes about that %s", what)
		}
	}
}

func relay(t *testing.T, d *member) host.Host {
	ingress := replica.NewIngress(d.cfg.Host)
	ingress.Relay(func(_ wire.NetworkID, e wire.Epoch) (wire.Handover, bool) { return d.Handover(e) })
	t.Cleanup(func() { check(t, ingress.Close()) })
	return d.cfg.Host
}
