package replica

import (
	"errors"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A simClient runs its script one operation at a time, and checks every reply.
type simClient struct {
	*world
	*actor
	attempt int
	pause   time.Duration // the most between two operations

	via     []*simHost // the ingresses that it uses; all, if empty
	patient bool       // it waits as long as it takes for an honest ingress
}

// addClients has a founder make a space and invite the others, and everyone publish.
func (w *world) addClients(count, publishes int) {
	for _, a := range cast(w.committee.Scope, simSigner(10), count) {
		w.clients = append(w.clients, &simClient{world: w, actor: a})
	}
	w.publish(publishes)
}

// publish gives every client more to do.
func (w *world) publish(times int) {
	for _, c := range w.clients {
		c.plan(times)
		w.after(0, c.try)
	}
}

func (w *world) remaining() (operations int) {
	for _, c := range w.clients {
		operations += len(c.script)
	}
	return operations
}

func (w *world) finished() bool { return w.remaining() == 0 }

// try makes a fresh attempt at the first operation, sometimes through two ingresses at once.
func (c *simClient) try() {
	if len(c.script) == 0 {
		return
	}
	c.attempt++
	attempt, request := c.attempt, c.sign(simEpoch+wire.Millis(c.now.Milliseconds()))
	again := func(in time.Duration) {
		c.after(in, func() {
			if c.attempt == attempt {
				c.try()
			}
		})
	}
	for more := true; more; more = !c.patient && c.chance(0.2) {
		hosts := c.via
		if len(hosts) == 0 {
			hosts = c.hosts
		}
		h := hosts[c.rng.IntN(len(hosts))]
		if !c.patient || !h.honest() || h.driver == nil {
			again(500*time.Millisecond + c.upTo(2*time.Second))
		}
		h.handle(func(d *driver) {
			reply := func(a wire.Answer) {
				if c.attempt == attempt && !c.accept(request, a) {
					again(100 * time.Millisecond)
				} else if reply, ok := a.(wire.Reply); ok {
					c.verify(request, reply)
				}
			}
			r, err := admit(d.state, c.committee.Scope, request.Bytes)
			if rejection, rejected := errors.AsType[wire.Rejection](err); rejected {
				reply(rejection)
			} else {
				d.submit(wire.Key{}, r, reply)
			}
		})
	}
}

func (c *simClient) verify(request *wire.Request, reply wire.Reply) wire.ExecutedResult {
	certificate := reply.Certificate
	result := must(wire.Decode[wire.ExecutedResult](certificate.Result))
	if len(certificate.Signatures) < 3 || result.Request != request.Digest || history.Includes(&certificate) != nil ||
		c.committee.VerifyQuorum(&c.verifier, wire.MustEncode(certificate.Statement), certificate.Signatures) != nil {
		violate("a reply is not certified")
	}
	if done := result.Stream; done != nil && !agreeOn(c.completed, done.Intent, done.Height) {
		violate("a mutation ran at heights %d and %d", c.completed[done.Intent], done.Height)
	}
	if len(reply.Proofs) != 1 || history.Extends(certificate.Statement.Floor().History, request.Floor.History, reply.Proofs[0]) != nil {
		violate("a reply at height %d does not extend its request's floor", certificate.Statement.Height)
	}
	return result
}

// accept goes on to the next operation if the answer permits this one.
func (c *simClient) accept(request *wire.Request, a wire.Answer) bool {
	reply, ok := a.(wire.Reply)
	if !ok {
		return false
	}
	switch result := c.verify(request, reply); result.Result.Code {
	case wire.CodeStale:
		return false
	case wire.CodeNone:
		if result.Stream != nil && result.Stream.Height < reply.Certificate.Statement.Height {
			c.count("duplicate answered from its receipt")
		}
	default:
		violate("%v was refused: %v", c.script[0].Kind(), result.Result.Code)
	}
	c.advance(request, reply)
	c.attempt++
	c.after(c.upTo(c.pause), c.try)
	return true
}
