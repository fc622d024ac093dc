package space

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// Exchange speaks to other devices for all the spaces of one host.
type Exchange struct {
	host       host.Host
	log        *slog.Logger
	gossip     *pubsub.PubSub
	blocks     repair.Protocol
	server     *repair.Server
	blocked    atomic.Pointer[[]wire.Key]
	events     event.Subscription
	stopGossip context.CancelFunc
	watcher    sync.WaitGroup
	handshakes chan struct{} // a semaphore
	card       atomic.Pointer[wire.Card]

	opening sync.Mutex // held through Open and Close
	closed  bool

	mu     sync.Mutex
	spaces map[wire.SpaceID]*Space
}

// NewExchange serves /copse/peer/1, /copse/blocks/1 and gossipsub on h. A nil
// log discards.
func NewExchange(h host.Host, log *slog.Logger) (*Exchange, error) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	x := &Exchange{host: h, log: log, handshakes: make(chan struct{}, maxHandshakes), spaces: map[wire.SpaceID]*Space{}}
	var err error
	x.events, err = h.EventBus().Subscribe([]any{
		new(event.EvtLocalAddressesUpdated), new(p2p.Moved), new(event.EvtPeerConnectednessChanged), new(event.EvtPeerIdentificationCompleted),
	})
	if err != nil {
		return nil, fmt.Errorf("watch the host: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	x.stopGossip = cancel
	x.gossip, err = newGossip(ctx, h, x.knows, func(id peer.ID, topic string) bool {
		return slices.ContainsFunc(x.all(), func(s *Space) bool { return s.notices.topic.String() == topic && s.proven(id) })
	})
	if err != nil {
		cancel()
		return nil, errors.Join(fmt.Errorf("start gossipsub: %w", err), x.events.Close())
	}
	x.readAddresses()
	x.watcher.Go(x.watch)
	x.blocks = blockProtocol
	x.blocks.Admit = x.knows
	x.blocks.Upload, x.blocks.Download = new(repair.Throttle), new(repair.Throttle)
	x.blocks.Idle = new(repair.Idle)
	x.server = x.blocks.Serve(h, x.serve)
	h.SetStreamHandler(peerProtocol, x.accept)
	return x, nil
}

// Open replays what is stored of a space and starts to keep it in step. It
// needs no network.
func (x *Exchange) Open(cfg Config) (*Space, error) {
	x.opening.Lock()
	defer x.opening.Unlock()
	switch {
	case x.closed:
		return nil, ErrClosed
	case p2p.PeerID(cfg.Client.Key()) != x.host.ID():
		return nil, fmt.Errorf("open space %v: the client and the host must have one key", cfg.ID)
	case x.space(cfg.ID) != nil:
		return nil, fmt.Errorf("open space %v: it is open already", cfg.ID)
	}
	s := newSpace(x, cfg)
	err := s.load()
	if err == nil {
		err = s.joinNotices()
	}
	if err != nil {
		s.cancel()
		return nil, fmt.Errorf("open space %v: %w", cfg.ID, err)
	}
	x.mu.Lock()
	x.spaces[s.id] = s
	x.mu.Unlock()
	s.start()
	return s, nil
}

// MinRate is the lowest limit that SetRates sets.
const MinRate = repair.MinThrottle

// SetRates limits the blocks of all spaces together, in bytes a second. Zero is
// no limit.
func (x *Exchange) SetRates(upload, download int64) {
	x.blocks.Upload.Set(upload)
	x.blocks.Download.Set(download)
}

// SetBlocked replaces the list of devices that this one has nothing to do with,
// whatever their roles. It needs no quorum, and no further block leaves for them
// once it returns. Their certified changes still count if others relay them.
func (x *Exchange) SetBlocked(devices []wire.Key) {
	devices = slices.Clone(devices)
	x.blocked.Store(&devices)
	for _, s := range x.all() {
		s.mu.Lock()
		s.evict()
		s.hurry()
		s.signal()
		s.mu.Unlock()
	}
}

func (x *Exchange) isBlocked(device wire.Key) bool {
	devices := x.blocked.Load()
	return devices != nil && slices.Contains(*devices, device)
}

// Close closes every space, and leaves the host and the clients open.
func (x *Exchange) Close() error {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.closed {
		return nil
	}
	x.closed = true
	x.host.RemoveStreamHandler(peerProtocol)
	x.server.Close()
	errs := []error{x.events.Close()}
	x.watcher.Wait()
	for _, s := range x.all() {
		errs = append(errs, s.Close())
	}
	x.blocks.Idle.Close()
	x.stopGossip()
	x.host.RemoveStreamHandler(noticeProtocol)
	return errors.Join(errs...)
}

func (x *Exchange) space(id wire.SpaceID) *Space {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.spaces[id]
}

func (x *Exchange) all() []*Space {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Values(x.spaces))
}

func (x *Exchange) forget(s *Space) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.spaces, s.id)
}

func (x *Exchange) addresses() []wire.Address { return x.card.Load().Addresses }

// readAddresses reports whether the host's addresses have changed.
func (x *Exchange) readAddresses() bool {
	card := wire.NewCard(wire.Key{}, x.host.Addrs())
	old := x.card.Swap(&card)
	return old == nil || !slices.EqualFunc(old.Addresses, card.Addresses, slices.Equal)
}

func (x *Exchange) watch() {
	tell := func(id peer.ID, note func(*Space, wire.Key)) {
		if device, ok := p2p.KeyOf(id); ok {
			for _, s := range x.all() {
				note(s, device)
			}
		}
	}
	for e := range x.events.Out() {
		switch e := e.(type) {
		case event.EvtPeerIdentificationCompleted:
			tell(e.Peer, (*Space).identified)
		case event.EvtPeerConnectednessChanged:
			if e.Connectedness == network.Connected {
				tell(e.Peer, (*Space).connected)
			} else {
				tell(e.Peer, (*Space).disconnected)
			}
		default:
			if _, woken := e.(p2p.Moved); x.readAddresses() || woken {
				for _, s := range x.all() {
					s.moved()
				}
			}
		}
	}
}

func (x *Exchange) serve(ctx context.Context, q repair.Query) ([]byte, error) {
	id, t, wellFormed := parseScope(q.Scope)
	device, ok := p2p.KeyOf(q.From)
	if s := x.space(id); s != nil && wellFormed && ok {
		return s.serve(ctx, device, t, q)
	}
	return nil, errNoLink
}

// knows reports whether a peer is a fellow member of any space.
func (x *Exchange) knows(id peer.ID) bool {
	return slices.ContainsFunc(x.all(), func(s *Space) bool { return s.proven(id) })
}

// accept hands an incoming stream to the space that it names.
func (x *Exchange) accept(stream network.Stream) {
	// Strangers share a few places, and cannot take a member's.
	leave := func() {}
	if !x.knows(stream.Conn().RemotePeer()) {
		select {
		case x.handshakes <- struct{}{}:
			leave = func() { <-x.handshakes }
		default:
			_ = stream.Reset()
			return
		}
	}
	l := x.greet(stream)
	if l == nil {
		leave()
		_ = stream.Reset()
		return
	}
	defer l.space.workers.Done()
	defer l.cancel()
	err := l.admit()
	leave()
	if err != nil {
		l.space.log.Debug("a link was refused", "peer", l.device, "err", err)
		return
	}
	l.run()
}

// greet reads which space a stream is for. If it returns a link, the caller
// counts as one of that space's workers.
func (x *Exchange) greet(stream network.Stream) *link {
	_ = stream.SetReadDeadline(time.Now().Add(linkTimeout))
	id, err := p2p.ReadFrame(stream, len(wire.SpaceID{}))
	device, ok := p2p.KeyOf(stream.Conn().RemotePeer())
	if err != nil || !ok || x.isBlocked(device) || len(id) != len(wire.SpaceID{}) {
		return nil
	}
	s := x.space(wire.SpaceID(id))
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	s.workers.Add(1)
	return s.newLink(stream, device)
}
