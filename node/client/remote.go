package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"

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
	peer peer.AddrInfo
	idle chan network.Stream // opening a stream costs more than a call on one
}

// remotes returns the ingresses of cards that are not the host itself.
func remotes(h host.Host, cards []wire.Card) []Ingress {
	var all []Ingress
	for _, card := range cards {
		if id := p2p.PeerID(card.Key); id != h.ID() {
			all = append(all, &remote{h, peer.AddrInfo{ID: id, Addrs: card.Multiaddrs()}, make(chan network.Stream, maxIdleStreams)})
		}
	}
	return all
}

func (r *remote) Answer(ctx context.Context, _ wire.Key, call wire.Call) (wire.Answer, error) {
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
	}
	return nil, r.unreachable(err)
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
	if err := p2p.Connect(ctx, r.host, r.peer); err != nil {
		return nil, err
	}
	return r.host.NewStream(ctx, r.peer.ID, wire.RequestProtocol)
}

func (r *remote) exchange(ctx context.Context, s network.Stream, frame []byte) (wire.Answer, error) {
	stop := context.AfterFunc(ctx, func() { _ = s.SetDeadline(time.Unix(1, 0)) })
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

// unreachable words a failed dial in one line, where libp2p takes one for each address. The
// addresses are a stranger's text.
func (r *remote) unreachable(err error) error {
	if dial, ok := errors.AsType[*swarm.DialError](err); ok && len(dial.DialErrors) > 0 {
		err = dial.DialErrors[0].Cause
	}
	printable := func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}
	return fmt.Errorf("%w %s", errUnreachable, strings.Map(printable, fmt.Sprintf("%v: %v", shortAddresses(r.peer.Addrs), err)))
}
