package replica

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A voter's address is no part of its committee. One that has moved dials the others, who take
// its word for where it listens, store that, and pass it on to devices and to each other.

// addressesName holds an AddressAnswer with the other voters' cards. It is only a hint: without
// it a replica starts from its token.
const addressesName = "addresses"

// voterCards are where the voters listen, each by its own latest word.
type voterCards struct {
	mu    sync.Mutex
	cards []wire.Card
}

func (v *voterCards) all() []wire.Card {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.cards)
}

// of returns a voter's addresses.
func (v *voterCards) of(id peer.ID) []ma.Multiaddr {
	for _, card := range v.all() {
		if p2p.PeerID(card.Key) == id {
			return card.Multiaddrs()
		}
	}
	return nil
}

// replace reports whether the card was news of a voter.
func (v *voterCards) replace(card wire.Card) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.cards, func(c wire.Card) bool { return c.Key == card.Key })
	if i < 0 || len(card.Addresses) == 0 || slices.EqualFunc(v.cards[i].Addresses, card.Addresses, slices.Equal) {
		return false
	}
	v.cards[i] = card
	return true
}

// followMoves starts to keep the other voters' cards current, in memory and on disk.
func (l *links) followMoves(disk store.Disk) {
	r := l.replica
	stored, err := store.ReadAll(disk, addressesName)
	var last wire.AddressAnswer
	if err == nil {
		last, err = wire.Decode[wire.AddressAnswer](stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.driver.log.Warn("cannot read where the other replicas last were, so it starts from the token", "cause", err)
	}
	for _, card := range last.Ingresses {
		l.cards.replace(card)
	}
	identified, err := l.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return // It takes any pointer.
	}
	news := make(chan struct{}, 1)
	l.work.Go(func() {
		defer context.AfterFunc(r.ctx, func() { _ = identified.Close() })()
		for e := range identified.Out() {
			if l.identified(e.(event.EvtPeerIdentificationCompleted)) && len(news) == 0 {
				news <- struct{}{}
			}
		}
	})
	l.work.Go(func() {
		for {
			select {
			case <-news:
			case <-r.ctx.Done():
				return
			}
			if err := store.Put(disk, addressesName, wire.MustEncode(wire.AddressAnswer{Ingresses: l.cards.all()})); err != nil {
				r.driver.log.Warn("cannot store where the other replicas are", "cause", err)
			}
			wait(r.ctx, inquireEvery) // A faulty voter cannot keep the disk busy.
		}
	})
	l.work.Go(l.inquire)
}

// identified reports whether a peer is a voter with new addresses.
func (l *links) identified(e event.EvtPeerIdentificationCompleted) bool {
	p := l.linkTo(e.Peer)
	if p == nil {
		return false
	}
	// An address that has just worked is kept, though the voter may not know of it, as behind a proxy.
	addrs := ma.Unique(p2p.Dialled(e.Conn, slices.Clone(e.ListenAddrs)))
	return l.cards.replace(wire.NewCard(l.replica.driver.Committee.Voters[p.voter], addrs))
}

// inquire asks the voters in reach where the others are, for two that have moved at the same time.
func (l *links) inquire() {
	r := l.replica
	for wait(r.ctx, inquireEvery) {
		if !slices.ContainsFunc(l.peers[:], func(p *link) bool { return p != nil && !p.up.Load() }) {
			continue
		}
		for _, p := range l.peers {
			if p == nil || !p.up.Load() {
				continue
			}
			token, _ := call[wire.Token](r.ctx, l.host, peer.AddrInfo{ID: p.id}, wire.TokenCall{Anchor: wire.ID(r.token.Descriptor)})
			for _, card := range token.Ingresses {
				if lost := l.linkTo(p2p.PeerID(card.Key)); lost != nil && !lost.up.Load() {
					l.host.Peerstore().AddAddrs(lost.id, card.Multiaddrs(), peerstore.TempAddrTTL)
				}
			}
		}
	}
}
