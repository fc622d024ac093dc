// Package replica runs a signer: one of the four replicas of a committee.
//
// All of a replica's behaviour is in one deterministic driver, which joins the state machines of
// protocol/ to a journal. A [Replica] runs it on libp2p and a directory; the simulator in this
// package's tests runs the same driver on a network and disks that misbehave. Its invariants:
//
//   - nothing leaves, to a peer or a client, until all that led to it is durable;
//   - after a write whose outcome is unknown, nothing leaves at all;
//   - files that a crash cannot explain quarantine the signer;
//   - with no work, it sends nothing and writes nothing.
//
// An [Embedded] committee is four replicas in one process. An [Ingress] serves clients for either.
package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Config says how to run a replica.
type Config struct {
	Dir   string     // made by Init
	Token wire.Token // its ingresses say where the other voters listen
	Host  host.Host  // with the key from LoadKey; the caller closes it after the replica
	Clock clock.Wall
	Log   *slog.Logger // may be nil
	// Metrics, if set, takes those of an Operator.
	Metrics prometheus.Registerer

	embedded bool           // so the other voters cannot move
	verifier *wire.Verifier // shared within an embedded committee
	disk     store.Disk     // in place of Dir's own
	epochs   *store.Epochs  // likewise
	observer *observer

	installPatience time.Duration // in place of the usual
}

// A Replica is a running signer.
type Replica struct {
	token  wire.Token
	driver *driver // only run touches what changes in it, until done is closed
	links  *links
	lock   *flock.Flock
	epochs *store.Epochs

	// handedOff is closed, with the other two set, once the epoch's terminal checkpoint is certified.
	handedOff  chan struct{}
	handoff    wire.Handover
	handoffErr error

	events chan func()
	seen   atomic.Pointer[glimpse]
	ctx    context.Context
	stop   context.CancelFunc
	done   chan struct{}
	closed func() error
}

// A glimpse is what other goroutines may know of a driver without asking it.
type glimpse struct {
	state policy.State
	view  wire.View
}

// Open verifies a replica's files and starts it. The first time, it joins the token's network.
func Open(cfg Config) (*Replica, error) {
	signer, err := LoadKey(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if cfg.Host.ID() != p2p.PeerID(signer.Key()) {
		return nil, errors.New("a replica's host must have the replica's key")
	}
	r := &Replica{token: cfg.Token, events: make(chan func(), maxTurnEvents), done: make(chan struct{})}
	if r.epochs, r.handedOff = cfg.epochs, make(chan struct{}); r.epochs == nil {
		if r.epochs, err = store.OpenEpochs(store.Dir(cfg.Dir), cfg.Token); err != nil {
			return nil, damage(err)
		}
	}
	if into, _ := r.epochs.Chain().Into(cfg.Token.Descriptor.Epoch); cfg.Token.Descriptor.Epoch > 0 && !into.Complete() {
		return nil, quarantine("it does not hold the ready quorum that began its epoch")
	}
	if r.lock, err = lock(cfg.Dir); err != nil {
		return nil, err
	}
	r.links = &links{replica: r, host: cfg.Host}
	r.driver, err = openDriver(driverConfig{
		sizes: productSizes, token: cfg.Token, signer: signer, clock: cfg.Clock, peers: r.links, observer: cfg.observer,
		verifier: cmp.Or(cfg.verifier, new(wire.Verifier)), disk: cmp.Or[store.Disk](cfg.disk, store.Dir(cfg.Dir)),
		log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)).With("replica", brief(signer.Key())),
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("replica in %s: %w", cfg.Dir, err), r.lock.Close())
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.closed = sync.OnceValue(func() error {
		r.stop()
		<-r.done
		r.links.close()
		return errors.Join(r.driver.vault.close(), r.lock.Close())
	})
	r.show()
	r.links.start(cfg)
	go r.run()
	return r, nil
}

func (r *Replica) run() {
	defer close(r.done)
	defer r.stop()
	started, timer := time.Now(), time.NewTimer(0)
	defer timer.Stop()
	for {
		event := func() {}
		select {
		case event = <-r.events:
		case <-timer.C:
		case <-r.ctx.Done():
			return
		}
		r.driver.now = time.Since(started)
		// What is already queued shares the turn, and so its one write. Nothing is waited for.
		event()
		for range len(r.events) {
			(<-r.events)()
		}
		wake, err := r.driver.turn(time.Since(started))
		if err != nil {
			r.driver.log.Error("the replica has halted", "cause", err)
			return
		}
		if timer.Stop(); wake != viewsync.Never {
			timer.Reset(wake - time.Since(started))
		}
		r.show()
	}
}

func (r *Replica) show() {
	now := glimpse{r.driver.state, r.driver.machine.View()}
	if last := r.seen.Load(); last == nil || *last != now {
		r.seen.Store(new(now))
	}
	if r.driver.handedOff() && r.handoff.Signatures == nil {
		r.handoff, r.handoffErr = r.driver.handoff()
		close(r.handedOff)
	}
}

// post hands the driver an event, unless ctx ends or the replica stops first.
func (r *Replica) post(ctx context.Context, event func()) bool {
	select {
	case r.events <- event:
		return true
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	return false
}

// await hands the driver an event, and waits until that has led to a reply.
func await[T any](ctx context.Context, r *Replica, event func(reply func(T))) (answer T, ok bool) {
	replies := make(chan T, 1)
	if r.post(ctx, func() { event(func(t T) { replies <- t }) }) {
		select {
		case answer = <-replies:
			return answer, true
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
	}
	return answer, false
}

// ask reads from the driver at a moment when all that it holds is durable.
func ask[T any](ctx context.Context, r *Replica, read func(*driver) T) (T, bool) {
	return await(ctx, r, func(reply func(T)) {
		r.driver.afterPublish(func() { reply(read(r.driver)) })
	})
}

// Status describes the replica now.
func (r *Replica) Status() Status {
	if s, running := ask(context.Background(), r, (*driver).status); running {
		return s
	}
	<-r.done
	s := r.driver.status()
	if s.State != Halted {
		s.State = Stopped
	}
	return s
}

// Done is closed when the replica has halted or been closed.
func (r *Replica) Done() <-chan struct{} { return r.done }

// Err returns why the replica has halted, if it has. It may be ErrQuarantined.
func (r *Replica) Err() error {
	select {
	case <-r.done:
		return r.driver.failure
	default:
		return nil
	}
}

// Close stops the replica. It has nothing to save.
func (r *Replica) Close() error { return r.closed() }

// Token returns the token that the replica was opened with.
func (r *Replica) Token() wire.Token { return r.token }

func (r *Replica) replicas() []*Replica { return []*Replica{r} }

func (r *Replica) handovers() *store.Epochs { return r.epochs }
