package client

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A testNetwork is a real embedded committee, with its founder and one space.
type testNetwork struct {
	t         testing.TB
	dir       string
	token     wire.Token
	host      host.Host
	ingress   *replica.Ingress
	committee *replica.Embedded
	founder   *device
	space     wire.SpaceID
	wall      clock.Wall
	boot      func() time.Duration
}

// A stoppedClock keeps challenges and permits live, however slow the machine is.
type stoppedClock wire.Millis

func (c stoppedClock) Now() (wire.Millis, error) { return wire.Millis(c), nil }
func (stoppedClock) Certified(wire.Millis)       {}
func (stoppedClock) String() string              { return "stopped" }

// setClocks stops them for a test, in which time then passes only by sleep. A benchmark reads real ones.
func (n *testNetwork) setClocks() {
	n.wall, n.boot = clock.NewHost(), clock.Boot
	if _, test := n.t.(*testing.T); test {
		n.wall, n.boot = stoppedClock(n.now()), func() time.Duration { return time.Hour }
	}
}

func (n *testNetwork) now() wire.Millis {
	now, _ := n.wall.Now() // Neither clock fails.
	return now
}

func startNetwork(t testing.TB) *testNetwork {
	signer := wire.GenerateSigner()
	n := &testNetwork{t: t, dir: filepath.Join(t.TempDir(), "committee"), host: p2ptest.Host(t, signer.PrivateKey())}
	n.token = must(replica.Found(n.dir, signer.Key(), wire.GenerateSigner().Key(), nil))(t)
	n.setClocks()
	n.ingress = replica.NewIngress(n.host)
	n.start()
	t.Cleanup(func() {
		n.stop()
		n.ingress.Close()
	})
	n.token.Ingresses = []wire.Card{wire.NewCard(signer.Key(), n.host.Addrs())}
	n.founder = n.deviceOf(signer, n.host)
	n.space = must(n.founder.CreateSpace(t.Context(), "founder"))(t)
	return n
}

func (n *testNetwork) start() {
	n.committee = must(replica.OpenEmbeddedOn(n.wall, n.dir, slog.New(slog.DiscardHandler)))(n.t)
	n.ingress.Add(n.committee)
}

func (n *testNetwork) stop() {
	n.ingress.Remove(n.committee)
	ok(n.t, n.committee.Close())
}

// A device is a client whose disk, boot clock and ingresses a test can tamper with.
type device struct {
	*Client
	t     testing.TB
	cfg   Config
	disk  store.Disk
	slept atomic.Int64
	awake func() time.Duration
}

func (n *testNetwork) deviceOf(signer wire.Signer, h host.Host) *device {
	d := &device{t: n.t, awake: n.boot, cfg: Config{Signer: signer, Token: n.token, Dir: n.t.TempDir(), Host: h, Ingress: n.ingress}}
	d.disk = store.Dir(d.cfg.Dir)
	d.restart()
	n.t.Cleanup(func() { ok(n.t, d.Close()) })
	return d
}

func (n *testNetwork) stranger() *device { return n.deviceOf(wire.GenerateSigner(), nil) }

func (n *testNetwork) invite(role wire.Role) wire.Ticket {
	n.t.Helper()
	return must(n.founder.Invite(n.t.Context(), n.space, role, time.Hour))(n.t)
}

func (n *testNetwork) admit(role wire.Role) *device {
	n.t.Helper()
	d := n.stranger()
	must(d.Join(n.t.Context(), n.invite(role), "device"))(n.t)
	return d
}

func (d *device) restart() {
	d.t.Helper()
	if d.Client != nil {
		ok(d.t, d.Close())
	}
	d.Client = must(open(d.cfg, d.disk, func() time.Duration { return d.awake() + time.Duration(d.slept.Load()) }))(d.t)
}

// sleep advances the boot clock as a suspension does.
func (d *device) sleep(duration time.Duration) { d.slept.Add(int64(duration)) }

// route sends the device's calls to these ingresses, first to the first.
func (d *device) route(all ...Ingress) {
	t := *d.term.Load()
	t.ingresses = &ingresses{caller: d.Key(), all: all}
	d.term.Store(&t)
}

// A tap is an ingress that handles the calls C itself, with the honest answer to hand.
type tap[C wire.Call] struct {
	honest Ingress
	handle func(ctx context.Context, call C, honest func() (wire.Answer, error)) (wire.Answer, error)
}

func tapped[C wire.Call](honest Ingress, handle func(context.Context, C, func() (wire.Answer, error)) (wire.Answer, error)) Ingress {
	return tap[C]{honest, handle}
}

func (t tap[C]) Answer(ctx context.Context, caller wire.Key, call wire.Call) (wire.Answer, error) {
	honest := func() (wire.Answer, error) { return t.honest.Answer(ctx, caller, call) }
	if c, ok := call.(C); ok {
		return t.handle(ctx, c, honest)
	}
	return honest()
}

// interrupt has a device start a mutation and die with it outstanding: after the committee has
// decided it, or before it got there. It returns the call that was under way.
func (n *testNetwork) interrupt(d *device, op wire.Operation, delivered bool) (sent wire.SubmitCall) {
	n.t.Helper()
	ctx, cancel := context.WithCancel(n.t.Context())
	defer cancel()
	d.route(tapped(n.ingress, func(_ context.Context, call wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
		if sent = call; delivered {
			_, _ = honest()
		}
		cancel()
		return nil, errors.New("lost")
	}))
	_, err := d.mutate(ctx, op)
	is(n.t, err, ErrNoQuorum)
	d.restart()
	return sent
}

// backUp copies a directory, and returns the function that puts the copy back.
func backUp(t testing.TB, dir string) (restore func()) {
	backup := t.TempDir()
	ok(t, os.CopyFS(backup, os.DirFS(dir)))
	return func() {
		ok(t, os.RemoveAll(dir))
		ok(t, os.CopyFS(dir, os.DirFS(backup)))
	}
}

func header(d *device, space wire.SpaceID, after wire.Head) wire.FeedHeader {
	return wire.FeedHeader{Space: space, Author: d.Key(), Seq: after.Seq + 1, Previous: after.Header, Body: wire.Random()}
}

// authorised returns a challenge of recipient's, and holder's answer to it.
func authorised(holder, recipient *device, access wire.Access) (*Challenge, []byte) {
	t := holder.t
	t.Helper()
	challenge := must(recipient.Challenge(t.Context(), holder.Key(), access))(t)
	return challenge, must(holder.Authorise(t.Context(), challenge.Bytes, recipient.Key(), access))(t).Bytes
}

func permitted(holder, recipient *device, access wire.Access) *Permit {
	holder.t.Helper()
	challenge, answer := authorised(holder, recipient, access)
	return must(recipient.Accept(holder.t.Context(), challenge, answer))(holder.t)
}

func ok(t testing.TB, err error) {
	t.Helper()
	is(t, err, nil)
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}

func refused(t testing.TB, err error, want wire.Code) {
	t.Helper()
	if refusal, _ := errors.AsType[*Refusal](err); refusal == nil || refusal.Code != want || !errors.Is(err, ErrRefused) {
		t.Fatalf("the error is %v, want a refusal: %v", err, want)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }
