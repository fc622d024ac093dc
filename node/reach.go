package node

import (
	"context"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Reach is how a peer is reached.
type Reach string

// The ways to reach a peer.
const (
	Direct      Reach = "direct"
	Relayed     Reach = "relay" // through one of the committee's hosts, which cannot read what it carries
	Unreachable Reach = "none"
)

// A Link says how a member, or one of the committee's hosts, is reached now.
type Link struct {
	ID   Key    `json:"id"`
	Name string `json:"name,omitzero"` // a member's
	Via  Reach  `json:"via"`
	// Relay is whom it goes through, if anyone. Transport and Address are then the relay's.
	Relay     Key          `json:"relay,omitzero"`
	Transport string       `json:"transport,omitzero"` // tcp or quic
	Address   ma.Multiaddr `json:"address,omitzero"`
}

func linkOver(id Key, name string, route p2p.Route) Link {
	l := Link{ID: id, Name: name, Via: Direct, Transport: route.Transport, Address: route.Address}
	if route.Relay != "" {
		l.Via = Relayed
		l.Relay, _ = p2p.KeyOf(route.Relay)
	}
	return l
}

func memberLinks(feeds space.Status) []Link {
	links := []Link{}
	for _, l := range feeds.Links {
		links = append(links, linkOver(l.ID, l.Name, l.Route))
	}
	return links
}

func (net *Network) ingressLinks() []Link {
	links := []Link{}
	for _, way := range net.client.Ways() {
		l := Link{ID: way.Key, Via: Unreachable}
		if way.Conn != nil {
			l = linkOver(way.Key, "", p2p.RouteOf(way.Conn))
		}
		links = append(links, l)
	}
	return links
}

// keepAddresses stores where each committee's hosts are when that changes, since a device that
// is killed may come back to find none of them where its token says.
func (n *Node) keepAddresses() {
	kept := map[*Network]string{}
	for tick := time.Tick(keepAddressesEvery); ; {
		select {
		case <-n.life.Done():
			return
		case <-tick:
		}
		_, _ = change(n.life, n, func(context.Context) (none struct{}, _ error) { // It fails only at Close.
			for _, net := range n.allNetworks() {
				if token := wire.FormatText(net.client.Token()); token != kept[net] {
					kept[net] = token
					if err := n.keep(net); err != nil {
						n.log.Warn("cannot save the committee's addresses", "err", err)
					}
				}
			}
			return none, nil
		})
	}
}
