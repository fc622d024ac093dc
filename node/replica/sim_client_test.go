package replica

import (
	"errors"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A simClient runs a script of operations, one at a time, and checks every reply.
type simClient struct {
	*world
	signer  wire.Signer
	script  []wire.Operation
	slot    wire.Slot
	floor   wire.Floor
	attempt int
	pause   time.Duration // the most between two operations

	via     []*simHost // the ingresses that it uses; all, if empty
	patient bool       // it waits as long as it takes for an honest ingress
}

// addClients has a founder make a space and invite the others, and everyone publish.
func (w *world) addClients(count, publishes int) {
	create := wire.CreateSpace{DeviceName: "founder"}
	for i := range count {
		w.clients = append(w.clients, &simClient{world: w, signer: simSigner(10 + byte(i))})
	}
	founder := w.clients[0]
	founder.script = []wire.Operation{create}
	space := wire.SpaceID(wire.ID(founder.intent()))
	for i, c := range w.clients[1:] {
		secret := simSigner(100 + byte(i))
		founder.script = append(founder.script, wire.Invite{Space: space, Ticket: secret.Key(), Role: wire.Writer, ExpiresAt: simEpoch + 1e9})
		proof := secret.Sign(wire.MustEncode(wire.Redemption{Network: w.committee.Scope.Network, Space: space, Device: c.signer.Key()}))
		c.script = []wire.Operation{wire.Join{Space: space, Ticket: secret.Key(), Proof: proof, DeviceName: "member"}}
	}
	for _, c := range w.clients {
		header := wire.FeedHeader{Space: space, Author: c.signer.Key(), Seq: 1}
		for range publishes {
			c.script = append(c.script, wire.Publish{Headers: []wire.FeedHeader{header}})
			header.Seq, header.Previous = header.Seq+1, header.Digest()
		}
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

func (c *simClient) intent() wire.Intent {
	intent := wire.Intent{Network: c.committee.Scope.Network, Requester: c.signer.Key(), Operation: wire.MustEncode(c.script[0])}
	if c.script[0].Class() == wire.Mutation {
		intent.Slot = new(c.slot.Next())
	}
	return intent
}

func (c *simClient) sign() *wire.Request {
	intent, now := c.intent(), simEpoch+wire.Millis(c.now.Milliseconds())
	challenge := wire.Challenge{Scope: c.committee.Scope, Intent: wire.ID(intent), Recipient: c.signer.Key(), CreatedAt: now, ExpiresAt: now + 5000, Floor: c.floor}
	return must(wire.SignRequest(wire.OrderedRequest{
		Intent: wire.MustEncode(intent), Challenge: wire.MustEncode(challenge), Floor: c.floor, ExpiresAt: challenge.ExpiresAt,
	}, c.signer))
}

// try makes a fresh attempt at the first operation, sometimes through two ingresses at once.
func (c *simClient) try() {
	if len(c.script) == 0 {
		return
	}
	c.attempt++
	attempt, request := c.attempt, c.sign()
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
			r, err := admit(d.state, c.committee.Scope, &c.verifier, request.Bytes)
			if rejection, rejected := errors.AsType[wire.Rejection](err); rejected {
				reply(rejection)
			} else {
				d.submit(r, reply)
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
	if request.Intent.Slot != nil {
		c.slot = *request.Intent.Slot
	}
	c.script, c.floor = c.script[1:], reply.Certificate.Statement.Floor()
	c.attempt++
	c.after(c.upTo(c.pause), c.try)
	return true
}
