package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An Operator runs one operator's key through its whole life, with an Ingress on its host. A key
// that is in none of the network's committees waits as a candidate. When a handoff names it, it
// installs the state and signs Ready, and once the ready quorum is on its disk it is a [Replica].
type Operator struct {
	cfg       Config
	signer    wire.Signer
	ingress   *Ingress
	offers    *offers
	installed atomic.Bool
	replica   atomic.Pointer[Replica]

	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
	closed func() error

	watching sync.WaitGroup
}

// Operate starts the replica in cfg.Dir. The token may be that of any epoch of its network.
func Operate(cfg Config) (*Operator, error) {
	signer, err := LoadKey(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if cfg.Host.ID() != p2p.PeerID(signer.Key()) {
		return nil, errors.New("a replica's host must have the replica's key")
	}
	log := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Log, cfg.Metrics = throttled(log), cmp.Or[prometheus.Registerer](cfg.Metrics, prometheus.NewRegistry())
	cfg.observer = newObserver(cfg.Log.With("replica", brief(signer.Key())), cfg.Metrics)
	cfg.disk = observedDisk{cmp.Or[store.Disk](cfg.disk, store.Dir(cfg.Dir)), cfg.observer}
	if cfg.epochs, err = store.OpenEpochs(cfg.disk, cfg.Token); err != nil {
		return nil, damage(err)
	}
	o := &Operator{cfg: cfg, signer: signer, offers: newOffers(), done: make(chan struct{})}
	seated, err := o.seated()
	if err != nil {
		return nil, fmt.Errorf("replica in %s: %w", cfg.Dir, err)
	}
	var waiting *flock.Flock
	if seated {
		err = o.open()
	} else {
		waiting, err = lock(cfg.Dir)
	}
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(context.Background())
	o.stop, o.ingress = stop, newIngress(cfg.Host, cfg.observer)
	o.ingress.Add(o)
	o.closed = sync.OnceValue(o.close)
	cfg.Metrics.MustRegister(gauges{o})
	o.watching.Go(func() { o.watch(ctx, log.With("replica", brief(signer.Key()))) })
	go func() {
		defer close(o.done)
		if o.err = o.run(ctx, waiting); ctx.Err() != nil {
			o.err = nil
		}
	}()
	return o, nil
}

func (o *Operator) run(ctx context.Context, waiting *flock.Flock) error {
	if waiting != nil {
		if err := errors.Join(o.succeed(ctx), waiting.Close()); err != nil {
			return err
		}
		if err := o.open(); err != nil {
			return err
		}
		o.ingress.Add(o)
	}
	r := o.replica.Load()
	select {
	case <-r.Done():
	case <-ctx.Done():
	}
	return r.Err()
}

func (o *Operator) votesIn(d wire.Descriptor) bool {
	return slices.Contains(d.Voters[:], o.signer.Key())
}

// joined returns the descriptor that the journal is bound to, if any.
func (o *Operator) joined() (*wire.Descriptor, error) {
	records, err := store.ReadJournal(o.cfg.disk, journalName)
	if err != nil {
		return nil, damage(err)
	}
	all, err := sum(records)
	if err != nil {
		return nil, err
	}
	return all.Base.Descriptor, nil
}

// seated reports whether there is nothing to wait for: Open will run the replica, or say why not.
func (o *Operator) seated() (bool, error) {
	joined, err := o.joined()
	chain := o.cfg.epochs.Chain()
	if joined == nil {
		return err == nil && o.cfg.Token.Descriptor.Epoch == 0 && o.votesIn(o.cfg.Token.Descriptor), err
	}
	into, handedOver := chain.Into(joined.Epoch)
	return !handedOver || into.Complete(), nil
}

func (o *Operator) open() error {
	cfg := o.cfg
	if token, found := cfg.epochs.Chain().Find(o.votesIn); found {
		cfg.Token = token
	}
	r, err := Open(cfg)
	if err == nil {
		o.replica.Store(r)
	}
	return err
}

// offer queues a caller. One that is not known may be a voter of an epoch that the token is too old
// to show, and so matters only until the candidate has learnt of its nomination.
func (o *Operator) offer(caller wire.Key) {
	if known := o.isSource(caller); known || !o.nominated() {
		o.offers.add(caller, known)
	}
}

func (o *Operator) nominated() bool {
	_, named := o.nomination(o.cfg.epochs.Chain())
	return named
}

// isSource reports whether a key may serve the state: one of the two committees, or an ingress.
func (o *Operator) isSource(key wire.Key) bool {
	chain := o.cfg.epochs.Chain()
	h, named := o.nomination(chain)
	if !named {
		h.From = chain.Latest().Descriptor
	}
	is := func(c wire.Card) bool { return c.Key == key }
	return slices.Contains(h.From.Voters[:], key) || slices.ContainsFunc(h.Next.Cards[:], is) && named || slices.ContainsFunc(o.cfg.Token.Ingresses, is)
}

// readClock answers a TimeCall, by which an admin checks a candidate. It names no committee.
func (o *Operator) readClock(nonce [32]byte) wire.Answer {
	now, err := o.cfg.Clock.Now()
	if err != nil {
		return unavailable
	}
	reading, _ := wire.Seal(wire.ClockReading{Scope: wire.Scope{Network: o.cfg.Token.Descriptor.Network}, Nonce: nonce, Now: now}, o.signer)
	return wire.TimeAnswer{Readings: []wire.Envelope{reading}}
}

// Token returns that of the replica's epoch, or the one that a candidate was started with.
func (o *Operator) Token() wire.Token {
	if r := o.replica.Load(); r != nil {
		return r.Token()
	}
	return o.cfg.Token
}

func (o *Operator) replicas() []*Replica {
	if r := o.replica.Load(); r != nil {
		return r.replicas()
	}
	return nil
}

func (o *Operator) handovers() *store.Epochs { return o.cfg.epochs }

// Status describes the replica or the candidate now.
func (o *Operator) Status() Status {
	if r := o.replica.Load(); r != nil {
		return r.Status()
	}
	s := Status{
		Key: o.signer.Key(), State: Candidate, Epoch: o.cfg.epochs.Chain().Latest().Descriptor.Epoch,
		Clock: o.cfg.Clock.String(), Peers: []Peer{}, Evidence: []string{},
	}
	if _, err := o.cfg.Clock.Now(); err != nil {
		s.Clock = err.Error()
	}
	if err := o.Err(); err != nil {
		s.State, s.Cause = Halted, err.Error()
	}
	return s
}

// Done is closed when the operator has halted or been closed. A retired replica goes on serving.
func (o *Operator) Done() <-chan struct{} { return o.done }

// Err returns why the operator has halted, if it has. It may be ErrQuarantined.
func (o *Operator) Err() error {
	select {
	case <-o.done:
		return o.err
	default:
		return nil
	}
}

// Close stops the replica and its ingress. The caller closes the host.
func (o *Operator) Close() error { return o.closed() }

func (o *Operator) close() error {
	o.stop()
	<-o.done
	o.watching.Wait()
	err := o.ingress.Close()
	if r := o.replica.Load(); r != nil {
		err = errors.Join(err, r.Close())
	}
	return err
}
