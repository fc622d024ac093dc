package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Token returns the network's token, with the addresses at which its ingresses are now known.
func (c *Client) Token() wire.Token {
	token := c.term.Load().token
	if c.host == nil {
		return token
	}
	token.Ingresses = slices.Clone(token.Ingresses)
	for i, card := range token.Ingresses {
		token.Ingresses[i] = c.currentCard(card)
	}
	return token
}

// currentCard puts first what is known to work, and last what is only hearsay, since a card that
// is full loses its last addresses.
func (c *Client) currentCard(card wire.Card) wire.Card {
	id := p2p.PeerID(card.Key)
	if id == c.host.ID() {
		return wire.NewCard(card.Key, c.host.Addrs())
	}
	addrs := card.Multiaddrs()
	for r := range c.remotes {
		if r.id == id {
			addrs = r.addresses()
		}
	}
	for _, conn := range c.host.Network().ConnsToPeer(id) {
		addrs = p2p.Dialled(conn, addrs)
	}
	heard := slices.DeleteFunc(c.host.Peerstore().Addrs(id), p2p.IsCircuit)
	slices.SortFunc(heard, ma.Multiaddr.Compare)
	return merge(wire.NewCard(card.Key, addrs), heard)
}

// remotes yields the present committee's ingresses on other hosts.
func (c *Client) remotes(yield func(*remote) bool) {
	for _, ingress := range c.term.Load().ingresses.all {
		if r, ok := ingress.(*remote); ok && !yield(r) {
			return
		}
	}
}

// A Way is one ingress on another host, and how this device stands with it.
type Way struct {
	Key wire.Key
	// Conn is nil unless it is connected.
	Conn network.Conn
	// Relays says that members can reach this device through it, and this device them.
	Relays bool
}

// Ways does no I/O.
func (c *Client) Ways() (ways []Way) {
	for r := range c.remotes {
		ways = append(ways, Way{r.key, r.conn(), r.relays()})
	}
	return ways
}

// Reach dials the ingresses that are not connected, and makes no call.
func (c *Client) Reach(ctx context.Context) error {
	var dials errgroup.Group
	for r := range c.remotes {
		dials.Go(func() error { return r.connect(ctx) })
	}
	return dials.Wait()
}

// merge adds to a card the addresses that it lacks, as far as it has room.
func merge(card wire.Card, more []ma.Multiaddr) wire.Card {
	addrs := card.Multiaddrs()
	for _, addr := range more {
		if !ma.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return wire.NewCard(card.Key, addrs)
}

// Addresses tells an ingress where this device listens, and returns where the members of a space
// last said that they do. These are hints: the handshake proves who is there. Each ingress that
// answers is also asked to relay for this device.
func (c *Client) Addresses(ctx context.Context, space wire.SpaceID) (members []wire.Card, err error) {
	call := wire.AddressCall{Network: c.Network(), Space: space}
	if c.host != nil {
		call.Addrs = wire.NewCard(c.Key(), c.host.Addrs()).Addresses
	}
	err = c.persist(ctx, func(ctx context.Context) error {
		// Each replica knows only who has called it, so all are told and all are heard.
		return tellAll(ctx, c.term.Load().ingresses, call, func(answer wire.AddressAnswer) {
			members = append(members, answer.Members...)
			c.HearOf(answer.Ingresses)
		})
	})
	slices.SortStableFunc(members, func(a, b wire.Card) int { return a.Key.Compare(b.Key) })
	var merged []wire.Card
	for _, card := range members {
		if last := len(merged) - 1; last >= 0 && merged[last].Key == card.Key {
			merged[last] = merge(merged[last], card.Multiaddrs())
		} else {
			merged = append(merged, card)
		}
	}
	return merged, err
}

// HearOf takes new addresses of the token's ingresses, but no new ingress.
func (c *Client) HearOf(cards []wire.Card) {
	for _, card := range cards {
		if c.host != nil && card.Key != c.Key() && slices.ContainsFunc(c.term.Load().token.Ingresses, func(known wire.Card) bool { return known.Key == card.Key }) {
			c.host.Peerstore().AddAddrs(p2p.PeerID(card.Key), card.Multiaddrs(), peerstore.AddressTTL)
		}
	}
}

// shortCards picks from cards the little that a ticket has room for.
func shortCards(cards []wire.Card) []wire.Card {
	var short []wire.Card
	for _, card := range cards {
		if addrs := shortAddresses(card.Multiaddrs()); len(addrs) > 0 && len(short) < ticketIngresses {
			short = append(short, wire.NewCard(card.Key, addrs))
		}
	}
	return short
}

// shortAddresses prefers addresses that reach far, and takes a host's QUIC only if it has no TCP.
func shortAddresses(addrs []ma.Multiaddr) []ma.Multiaddr {
	isTCP := func(a ma.Multiaddr) bool { return len(a) > 1 && a[1].Code() == ma.P_TCP }
	var kept []ma.Multiaddr
	for _, a := range addrs {
		if isTCP(a) || !slices.ContainsFunc(addrs, func(b ma.Multiaddr) bool { return isTCP(b) && b[:1].Equal(a[:1]) }) {
			kept = append(kept, a)
		}
	}
	nearness := func(a ma.Multiaddr) int {
		switch {
		case manet.IsIPLoopback(a):
			return 2
		case manet.IsPublicAddr(a):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(kept, func(a, b ma.Multiaddr) int { return cmp.Compare(nearness(a), nearness(b)) })
	// The best public ones must not crowd out every address that works on the local network.
	if local := slices.IndexFunc(kept, func(a ma.Multiaddr) bool { return nearness(a) == 1 }); local >= ticketAddresses {
		kept[ticketAddresses-1] = kept[local]
	}
	return kept[:min(len(kept), ticketAddresses)]
}
