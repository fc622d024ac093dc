package main

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A crowd is an instance that keeps the committee busy. Each of its writers is
// the product's client, with a key, a host and a floor of its own, and publishes
// one header after another, without a pause, until finish.
type crowd struct {
	*instance
	space      wire.SpaceID
	stewardKey wire.Signer
	steward    *client.Client // an admin, with no request outstanding; the first crowd's founded the network
	writers    []*writer

	began   time.Time
	stop    atomic.Bool
	running sync.WaitGroup

	mu        sync.Mutex
	latencies []time.Duration // of every certified request
}

type writer struct {
	*client.Client
	certified atomic.Uint64
	head      wire.Head
}

// gatherCrowd founds the network or joins it, and starts the load.
func gatherCrowd(x *instance) *crowd {
	c := &crowd{instance: x, stewardKey: wire.GenerateSigner()}
	if x.seq == 1 {
		c.found()
	} else {
		x.wait("serving")
		ticket := gather[string](x, "tickets", x.sizes[clients]-1)[x.seq-2]
		c.steward = c.open(c.stewardKey, c.token(), nil)
		c.join(c.steward, parse[wire.Ticket](x, ticket))
	}
	x.do("admitting the writers")
	for range x.IntParam("writers") {
		w := &writer{Client: c.open(wire.GenerateSigner(), c.steward.Token(), nil)}
		c.join(w.Client, c.invite(wire.Writer))
		c.writers = append(c.writers, w)
	}
	x.meet("load")
	c.began = time.Now()
	x.gauge("requests certified a second", perSecond(func() float64 { return float64(len(c.since(0))) }))
	x.gauge("longest request (ms)", c.longest())
	for _, w := range c.writers {
		c.running.Go(func() { c.write(w) })
	}
	return c
}

func (c *crowd) token() wire.Token {
	return parse[wire.Token](c.instance, hear[string](c.instance, "token"))
}

func (c *crowd) found() {
	cards := c.cards(replicas)
	token, err := wire.NewToken(wire.Succession{Cards: cards}.Voters(), c.stewardKey.Key(), wire.GenerateSigner().Key(), wire.Millis(time.Now().UnixMilli()), cards[:])
	c.check(err)
	tell(c.instance, "token", wire.FormatText(token))
	c.wait("serving")
	c.steward = c.open(c.stewardKey, token, nil)
	c.insist("create the space", func() (err error) {
		c.space, err = c.steward.CreateSpace(c.ctx, "founder")
		return err
	})
	for range c.sizes[clients] - 1 {
		tell(c.instance, "tickets", wire.FormatText(c.invite(wire.Admin)))
	}
}

// open starts a client, whose requests go only to the replica that is given, if one is.
func (c *crowd) open(key wire.Signer, token wire.Token, only *wire.Key) *client.Client {
	h, err := p2p.NewHost(key.PrivateKey(), p2p.Config{})
	c.check(err)
	c.closeAtEnd(h)
	if only != nil {
		h = tappedHost{h, soleBroker(*only)}
	}
	dir, err := os.MkdirTemp(c.dir, "client")
	c.check(err)
	opened, err := client.Open(client.Config{Signer: key, Token: token, Dir: dir, Host: h})
	c.check(err)
	c.closeAtEnd(opened)
	return opened
}

// A soleBroker is a tap that lets a client's requests go to one replica only. The
// others are asked the time instead, which is no answer to a request and fails it at once.
type soleBroker wire.Key

func (b soleBroker) send(to wire.Key, r wire.Record) []wire.Record {
	if call, ok := r.(wire.SubmitCall); ok && to != wire.Key(b) {
		r = wire.TimeCall{Network: call.Network}
	}
	return []wire.Record{r}
}

func (soleBroker) hides(wire.Record) bool { return false }

func (c *crowd) invite(role wire.Role) (ticket wire.Ticket) {
	c.insist("invite", func() (err error) {
		ticket, err = c.steward.Invite(c.ctx, c.space, role, time.Hour)
		return err
	})
	return ticket
}

func (c *crowd) join(member *client.Client, ticket wire.Ticket) {
	c.space = ticket.Space
	c.insist("join", func() error {
		_, err := member.Join(c.ctx, ticket, "member")
		return err
	})
}

func (c *crowd) write(w *writer) {
	header := wire.FeedHeader{Space: c.space, Author: w.Key(), Seq: 1}
	for ; header.Seq == 1 || !c.stop.Load(); header.Seq, header.Previous = header.Seq+1, header.Digest() {
		began := time.Now()
		var heads *client.Heads
		c.insist("publish", func() (err error) {
			heads, err = w.Publish(c.ctx, header)
			return err
		})
		w.head = header.Head()
		c.require(slices.Equal(heads.Feeds, []wire.Head{w.head}), "%+v was published, and %+v is certified", w.head, heads.Feeds)
		c.mu.Lock()
		c.latencies = append(c.latencies, time.Since(began))
		c.mu.Unlock()
		w.certified.Add(1)
	}
}

// since returns the latencies of the certified requests from the nth on.
func (c *crowd) since(n int) []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latencies[n:]
}

// longest is a gauge of the longest request since it was last read.
func (c *crowd) longest() func() float64 {
	seen := 0
	return func() float64 {
		var longest time.Duration
		for _, took := range c.since(seen) {
			longest, seen = max(longest, took), seen+1
		}
		return longest.Seconds() * 1000
	}
}

// progress waits until every writer has had as many more requests certified as the parameter "requests" says.
func (c *crowd) progress() { c.progressBy(c.IntParam("requests")) }

func (c *crowd) progressBy(requests int) {
	goals := make([]uint64, len(c.writers))
	for i, w := range c.writers {
		goals[i] = w.certified.Load() + uint64(requests)
	}
	for i, w := range c.writers {
		c.until("every writer has had more requests certified", func() bool { return w.certified.Load() >= goals[i] })
	}
}

// A tally is a crowd's account of the load.
type tally struct {
	Requests int
	Seconds  float64
	Heads    wire.Digest // of all feeds, as every replica gave them
}

// finish ends the load, and requires that each of these replicas, asked alone,
// certifies the very heads that the writers were told. A replica answers only if
// two others have signed what it has itself executed, so this also proves that
// they have one history and one state.
func (c *crowd) finish(cards []wire.Card) {
	c.do("waiting for the writers' last requests")
	c.stop.Store(true)
	c.running.Wait()
	own := tally{Requests: len(c.latencies), Seconds: time.Since(c.began).Seconds()}
	c.meet("audit")

	c.do("reading the heads through each replica")
	first := c.heads(c.steward)
	for _, w := range c.writers {
		c.require(slices.Contains(first, w.head), "the certified heads lack %+v, which was certified before", w.head)
	}
	for _, card := range cards {
		heads := c.heads(c.open(c.stewardKey, c.steward.Token(), &card.Key))
		c.require(slices.Equal(heads, first), "replica %.8s gives other heads", card.Key)
	}
	own.Heads = fingerprint(c.instance, first)
	tell(c.instance, "tallies", own)
	var rate float64
	for _, t := range gather[tally](c.instance, "tallies", c.sizes[clients]) {
		c.require(t.Heads == own.Heads, "two clients were given different heads")
		rate += float64(t.Requests) / t.Seconds
	}

	if c.seq == 1 {
		c.figure("requests certified a second by all", rate)
	}
	sorted := slices.Sorted(slices.Values(c.latencies))
	for name, percentile := range map[string]int{"median": 50, "99th percentile": 99, "longest": 100} {
		c.figure(name+" request (ms)", sorted[(len(sorted)-1)*percentile/100].Seconds()*1000)
	}
	c.wait("done")
}

func (c *crowd) heads(reader *client.Client) (all []wire.Head) {
	c.insist("read the heads", func() error {
		pages, err := reader.Heads(c.ctx, c.space)
		all = nil
		for _, page := range pages {
			all = append(all, page.Feeds...)
		}
		return err
	})
	return all
}
