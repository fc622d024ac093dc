package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An Ingress takes calls to a committee. It is trusted with nothing.
type Ingress interface {
	// Answer returns promptly once ctx ends. A [wire.Rejection] may be its answer or its error.
	Answer(ctx context.Context, caller wire.Key, call wire.Call) (wire.Answer, error)
}

// errUnreachable means that a call failed before any of it was sent.
var errUnreachable = errors.New("cannot reach")

// A remote is an ingress on another host.
type remote struct {
	host host.Host
	key  wire.Key
	id   peer.ID
	idle chan network.Stream // opening a stream costs more than a call on one

	mu       sync.Mutex
	addrs    []ma.Multiaddr // the token's, until it has spoken for itself
	reserved network.Conn   // on which it has agreed to relay for this device
}

// remotes returns the ingresses of cards that are not the host itself.
func remotes(h host.Host, cards []wire.Card) []Ingress {
	var all []Ingress
	for _, card := range cards {
		if id := p2p.PeerID(card.Key); id != h.ID() {
			all = append(all, &remote{host: h, key: card.Key, id: id, addrs: card.Multiaddrs(), idle: make(chan network.Stream, maxIdleStreams)})
		}
	}
	return all
}

func (r *remote) Answer(ctx context.Context, _ wire.Key, call wire.Call) (wire.Answer, error) {
	answer, err := r.call(ctx, call)
	if addresses, ok := answer.(wire.AddressAnswer); ok && err == nil {
		r.listed(ctx, addresses.Ingresses)
	}
	return answer, err
}

func (r *remote) addresses() []ma.Multiaddr {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.addrs)
}

// conn returns the newest connection to the ingress, or nil.
func (r *remote) conn() network.Conn {
	if conns := r.host.Network().ConnsToPeer(r.id); len(conns) > 0 {
		return conns[len(conns)-1]
	}
	return nil
}

// listed follows the ingress's listing of this device as a member. It takes the ingress's word
// for its own addresses, and asks it to relay, which it then does while the connection lasts.
func (r *remote) listed(ctx context.Context, cards []wire.Card) {
	conn := r.conn()
	if conn == nil {
		return
	}
	r.mu.Lock()
	if i := slices.IndexFunc(cards, func(card wire.Card) bool { return card.Key == r.key }); i >= 0 && len(cards[i].Addresses) > 0 {
		r.addrs = p2p.Dialled(conn, cards[i].Multiaddrs())
	}
	reserved := r.reserved == conn
	r.mu.Unlock()
	if !reserved && p2p.Reserve(ctx, r.host, r.id) == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reserved = conn
	}
}

func (r *remote) relays() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reserved != nil && !r.reserved.IsClosed()
}

func (r *remote) connect(ctx context.Context) error {
	return p2p.Connect(ctx, r.host, peer.AddrInfo{ID: r.id, Addrs: r.addresses()})
}

func (r *remote) call(ctx context.Context, call wire.Call) (wire.Answer, error) {
	frame, err := wire.Encode(call)
	if err != nil {
		return nil, err
	}
	// An idle stream may have died unnoticed. Every call is safe to repeat on a new one.
	var lost error
	if s := r.takeIdle(); s != nil {
		var answer wire.Answer
		if answer, lost = r.exchange(ctx, s, frame); lost == nil || ctx.Err() != nil {
			return answer, lost
		}
	}
	s, err := r.open(ctx)
	switch {
	case err == nil:
		return r.exchange(ctx, s, frame)
	case lost != nil:
		return nil, lost
	case errors.Is(err, network.ErrReset): // It was reached, so another round is worth making.
		return nil, errors.New("the connection to the committee's host broke")
	}
	return nil, unreachable(r.addresses(), err)
}

func (r *remote) takeIdle() network.Stream {
	for {
		select {
		case s := <-r.idle:
			if !s.Conn().IsClosed() {
				return s
			}
			_ = s.Reset()
		default:
			return nil
		}
	}
}

func (r *remote) open(ctx context.Context) (network.Stream, error) {
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	conn := r.conn()
	s, err := r.host.NewStream(ctx, r.id, wire.RequestProtocol)
	// libp2p's error for a connection that ends just now has no type.
	if err != nil && (conn == nil || conn.IsClosed()) && !errors.As(err, new(*swarm.DialError)) {
		return nil, network.ErrReset
	}
	return s, err
}

func (r *remote) exchange(ctx context.Context, s network.Stream, frame []byte) (wire.Answer, error) {
	stop := context.AfterFunc(ctx, func() { _ = s.SetDeadline(time.Unix(1, 0)) })
	defer time.AfterFunc(doubtAfter, func() { p2p.Doubt(r.host, s.Conn()) }).Stop()
	var answer wire.Answer
	err := p2p.WriteFrame(s, frame)
	if err == nil {
		frame, err = p2p.ReadFrame(s, wire.MaxRecordBytes)
	}
	if err == nil {
		answer, err = wire.DecodeAnswer(frame)
	}
	if stop() && err == nil {
		select {
		case r.idle <- s:
			return answer, nil
		default:
		}
	}
	_ = s.Reset()
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("no answer in time")
	}
	return answer, err
}

func (r *remote) close() {
	for s := r.takeIdle(); s != nil; s = r.takeIdle() {
		_ = s.Reset()
	}
}
