// Package space joins op DAGs to the authority. It keeps one space's objects in
// step with the other members, through certified feeds and blocks.
//
// Each device has one feed in a space: a hash chain of changes, whose head the
// committee certifies. These hold throughout:
//
//   - An edit is durable, as a draft, before Edit returns. A draft's header is
//     a function of the certified feed and the drafts before it, so a crash
//     cannot fork the feed.
//   - Another device's change is applied only under a certified head, and after
//     every change that it names. A malformed body is inert.
//   - A block leaves only under a live permit for this device's own challenge,
//     of the highest policy generation that this device knows.
//   - What is stored is verified when it is read. What has gone missing is
//     fetched again, and until then subscribers are told nothing.
//   - An idle space asks for no decision and makes no write.
package space

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

var (
	// ErrReadOnly refuses an edit by a device that may not publish it.
	ErrReadOnly = errors.New("this device may not write to the space; an admin can make it a writer")
	// ErrRebuilding says that stored changes were found missing or damaged.
	ErrRebuilding = errors.New("part of the stored history is lost and must be fetched again: " +
		"keep online a member that has it. If none ever did, join from a new home, and have an admin revoke this device")
	// ErrTooLarge refuses a block, or an edit, of more than MaxBlock bytes.
	ErrTooLarge = errors.New("too large for one block; split it")
	// ErrNoBlock says that this device does not store a block.
	ErrNoBlock = errors.New("no such block on this device")
	// ErrUnavailable says that the members that were needed did not turn up in time.
	ErrUnavailable = errors.New("other devices are needed and are not reachable")
	// ErrClosed is returned by calls on a space that has been closed.
	ErrClosed = client.ErrClosed
)

// Config names a space and what it runs on.
type Config struct {
	ID wire.SpaceID
	// Client speaks to the space's network, with the key of the exchange's host.
	Client *client.Client
	// Data may be shared. The space keeps to keys of its own, under /space.
	Data ds.Batching
	// Application says that the objects are all there is to the space. What it has
	// applied then counts as a copy, and a [Watcher] is told the splices of local edits.
	Application bool
}

// Space is this device's copy of one space. It is safe for concurrent use.
type Space struct {
	id       wire.SpaceID
	self     wire.Key
	client   *client.Client
	exchange *Exchange
	disk     disk
	log      *slog.Logger
	notices  *notices

	application bool

	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	closeOnce func() error

	chunks         atomic.Pointer[ChunkSource]
	sent, received atomic.Int64

	// The locks are taken in the order in which they stand here.

	// refreshing is held, as a semaphore, through a read of the roster.
	refreshing chan struct{}
	// admitting is held likewise by the stranger whose turn it is, in a large space.
	admitting chan struct{}
	// authorising holds one for each permit that the committee is being asked for.
	authorising chan struct{}
	// saving orders the writes of feeds' and contacts' records.
	saving sync.Mutex

	// ops guards the objects and what follows from applying changes to them.
	ops        turn
	objects    *dag.Store
	named      vector              // what this device's drafts have already named
	overflowed map[Digest]struct{} // bodies with ops that the objects had no room to park
	watchers   map[*Watcher]struct{}
	ceiling    vector       // if set, how far the feeds of others are applied at most
	took       func(Digest) // if set, is told each body that is applied

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced whenever the state below moves
	feeds       map[wire.Key]*feed
	own         *feed
	drafts      []draft
	nextDraft   uint64
	carrying    bool     // some drafts are carried, so none is published until they are sifted
	latest      Block    // the last body of at most maxInline bytes that was edited here
	early       feedNews // of the change whose certificate is being saved
	pulls       int
	holding     vector
	subscribers map[*Subscription]struct{}
	roster      roster
	links       map[wire.Key]*link
	authority   authority
	relays      []wire.Key // the ingresses that relay for this device
	vouched     map[wire.Key]bool

	// Each bell wakes one of the loops that start starts.
	redial, astray, stranded, greeted, consult, unsaved, overflow bell.Bell
}

func newSpace(x *Exchange, cfg Config) *Space {
	s := &Space{
		id: cfg.ID, self: cfg.Client.Key(), client: cfg.Client, exchange: x,
		disk:       newDisk(cfg.Data, cfg.ID),
		log:        x.log.With("space", cfg.ID.String()[:8]),
		refreshing: make(chan struct{}, 1), admitting: make(chan struct{}, 1), authorising: make(chan struct{}, maxAuthorising),
		changed: make(chan struct{}),
		feeds:   map[wire.Key]*feed{},
		links:   map[wire.Key]*link{},
		roster:  roster{contacts: map[wire.Key]*contact{}},

		application: cfg.Application,
		ops:         make(turn, 1),
		watchers:    map[*Watcher]struct{}{},
		subscribers: map[*Subscription]struct{}{},
		redial:      bell.New(), astray: bell.New(), stranded: bell.New(), greeted: bell.New(),
		consult: bell.New(), unsaved: bell.New(), overflow: bell.New(),
	}
	s.own, s.closeOnce = s.feed(s.self), sync.OnceValue(s.close)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *Space) start() {
	s.mu.Lock()
	s.vouch()
	s.mu.Unlock()
	s.consult.Ring()
	s.stranded.Ring()
	for _, loop := range []func(){s.consultLoop, s.publishLoop, s.dialLoop, s.ingressLoop, s.addressLoop, s.rememberLoop, s.noticeLoop, s.overflowLoop} {
		s.workers.Go(loop)
	}
}

// Close stops the space. Drafts stay on disk, and are published after the next Open.
func (s *Space) Close() error { return s.closeOnce() }

func (s *Space) close() error {
	s.mu.Lock()
	s.cancel()
	s.vouch()
	s.mu.Unlock()
	s.workers.Wait()
	s.ops.Lock() // An edit that is under way ends first.
	defer s.ops.Unlock()
	s.notices.close()
	defer s.exchange.forget(s)
	return s.remember()
}

// Origin is where the space's root objects open.
func (s *Space) Origin() dag.ID { return dag.ID(s.id) }

// spawn runs f as a worker that Close waits for, unless the space has closed.
// The caller holds mu.
func (s *Space) spawn(f func()) {
	if s.ctx.Err() == nil {
		s.workers.Go(f)
	}
}

// signal wakes whoever awaits a change of state. The caller holds mu.
func (s *Space) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns once done, which runs under mu, is true.
func (s *Space) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return ErrClosed
		}
	}
}

// A turn is a mutex for which a caller can give up waiting.
type turn chan struct{}

func (t turn) Lock()   { t <- struct{}{} }
func (t turn) Unlock() { <-t }

// enter takes ops, unless ctx ends or the space closes first.
func (s *Space) enter(ctx context.Context) error {
	select {
	case s.ops <- struct{}{}:
		if ctx.Err() == nil && s.ctx.Err() == nil {
			return nil
		}
		s.ops.Unlock()
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return cmp.Or(ctx.Err(), ErrClosed)
}
