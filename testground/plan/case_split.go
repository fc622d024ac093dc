package main

import (
	"context"
	"errors"
	"net"
	"time"

	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/testground/sdk-go/network"
	"github.com/testground/sdk-go/ptypes"
	"github.com/testground/sdk-go/sync"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// probePatience is how long a connection across the split is given to succeed.
const probePatience = time.Second

// The committee is split two against two, while clients reach all four. Nothing is certified until it heals.
var splitCase = script{
	replicas: func(x *instance) {
		s := serve(x)
		near, far := s.sides()
		s.meet("load")
		s.meet("split")
		s.filter(network.Drop, far, "cut")
		// With no sidecar, the SDK does nothing and reports success.
		for _, addr := range far {
			s.require(!connects(addr), "the split took no effect: %v answers. This case needs a runner with a sidecar", addr)
		}
		s.until("its own side answers", func() bool { return connects(near) })
		s.wait("proved")
		s.meet("heal")
		s.filter(network.Accept, far, "mended")
		s.meet("audit")
		s.finish()
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		c.progress()
		c.meet("split")
		c.wait("proved")
		c.requireNoQuorum(c.duration("hold"))
		c.meet("heal")
		c.timed("from healing until every writer is served", func() { c.progressBy(1) })
		c.progress()
		c.finish(x.cardsBut(replicas))
	},
}

// sides returns the address of the replica's one ally, and those of the other two.
func (s *signer) sides() (near *net.TCPAddr, far []*net.TCPAddr) {
	for i, card := range s.cards(replicas) {
		addr, err := manet.ToNetAddr(card.Multiaddrs()[0])
		s.check(err)
		if own := s.seq - 1; i/2 != own/2 {
			far = append(far, addr.(*net.TCPAddr))
		} else if i != own {
			near = addr.(*net.TCPAddr)
		}
	}
	return near, far
}

// filter says what becomes of the packets to some hosts, and returns when all four replicas' rules are in force.
func (s *signer) filter(action network.FilterAction, hosts []*net.TCPAddr, done sync.State) {
	config := network.Config{Network: network.DefaultDataNetwork, Enable: true, CallbackState: done, CallbackTarget: wire.Voters}
	for _, host := range hosts {
		config.Rules = append(config.Rules, network.LinkRule{
			LinkShape: network.LinkShape{Filter: action},
			Subnet:    ptypes.IPNet{IPNet: net.IPNet{IP: host.IP.To4(), Mask: net.CIDRMask(32, 32)}},
		})
	}
	s.do("configuring the network")
	s.check(s.NetClient.ConfigureNetwork(s.ctx, &config))
}

func connects(addr *net.TCPAddr) bool {
	conn, err := net.DialTimeout("tcp", addr.String(), probePatience)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// requireNoQuorum makes new requests for a time, none of which may be certified.
func (c *crowd) requireNoQuorum(hold time.Duration) {
	c.do("asking a split committee")
	ctx, cancel := context.WithTimeout(c.ctx, hold)
	defer cancel()
	for ctx.Err() == nil {
		_, err := c.steward.Heads(ctx, c.space)
		c.require(err != nil, "two replicas have certified a request")
		c.require(errors.Is(err, node.ErrNoQuorum) || ctx.Err() != nil, "a split committee gave %q, and not a lack of quorum", err)
	}
}
