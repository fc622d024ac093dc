package replica

import (
	"context"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	p2prate "github.com/libp2p/go-libp2p/x/rate"
	"golang.org/x/time/rate"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// callers shares out an ingress's processor. A stranger's call is counted against its address
// before it is parsed. A known key's requests are bounded by its quota in the pool, and its
// other calls, and those that fail, wait their turn in a queue of its own.
type callers struct {
	strangers *p2prate.Limiter

	mu    sync.Mutex
	known map[wire.Key]*rate.Limiter
}

func newCallers() *callers {
	return &callers{
		strangers: p2p.AddressLimiter(
			p2prate.Limit{RPS: strangerCalls, Burst: callBurst * strangerCalls},
			p2prate.Limit{RPS: allStrangerCalls, Burst: callBurst * allStrangerCalls},
		),
		known: map[wire.Key]*rate.Limiter{},
	}
}

// hears reports whether a stranger may make a call now.
func (c *callers) hears(conn network.Conn) bool {
	return c.strangers.Allow(p2p.IP(conn.RemoteMultiaddr()))
}

// pace holds back an answer to a known key until it has earned it.
func (c *callers) pace(ctx context.Context, caller wire.Key, answer wire.Answer) error {
	if _, ordered := answer.(wire.Reply); ordered {
		return nil
	}
	return c.turns(caller).Wait(ctx)
}

// backlogged reports whether a known key's queue is full. Its streams alone do not bound that,
// since a call goes on waiting after its connection has closed.
func (c *callers) backlogged(caller wire.Key) bool { return c.turns(caller).Tokens() <= -maxPaced }

func (c *callers) turns(caller wire.Key) *rate.Limiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	turns := c.known[caller]
	if turns == nil {
		turns = rate.NewLimiter(memberCalls, callBurst*memberCalls)
		c.known[caller] = turns
	}
	return turns
}

// knows reports whether a key is a voter's, or a device's that is or was a member, in any network served here.
func (in *Ingress) knows(key wire.Key) bool {
	return in.anyNetwork(func(n *served) bool {
		return n.candidate != nil && n.candidate.isSource(key) ||
			slices.ContainsFunc(n.replicas, func(r *Replica) bool { return r.seen.Load().state.Knows(key) })
	})
}

func (in *Ingress) knowsPeer(id peer.ID) bool {
	key, ok := p2p.KeyOf(id)
	return ok && in.knows(key)
}
