package replica

import "github.com/copse-p2p/copse/protocol/wire"

// An actor is a device with a script of operations, and none of a real client's files.
type actor struct {
	signer wire.Signer
	scope  wire.Scope
	script []wire.Operation
	slot   wire.Slot
	floor  wire.Floor
	header wire.FeedHeader // the next that is not in the script
}

// cast returns a founder, who is to make a space and invite the others, and those others.
func cast(scope wire.Scope, founder wire.Signer, count int) []*actor {
	first := &actor{signer: founder, scope: scope, script: []wire.Operation{wire.CreateSpace{DeviceName: "founder"}}}
	space, actors := wire.SpaceID(wire.ID(first.intent())), []*actor{first}
	for i := 1; i < count; i++ {
		signer, secret := wire.NewSigner([32]byte{0, 1, byte(i), byte(i >> 8)}), wire.NewSigner([32]byte{0, 2, byte(i), byte(i >> 8)})
		first.script = append(first.script, wire.Invite{Space: space, Ticket: secret.Key(), Role: wire.Writer, ExpiresAt: 1 << 50})
		proof := secret.Sign(wire.MustEncode(wire.Redemption{Network: scope.Network, Space: space, Device: signer.Key()}))
		join := wire.Join{Space: space, Ticket: secret.Key(), Proof: proof, DeviceName: "member"}
		actors = append(actors, &actor{signer: signer, scope: scope, script: []wire.Operation{join}})
	}
	for _, a := range actors {
		a.header = wire.FeedHeader{Space: space, Author: a.signer.Key(), Seq: 1}
	}
	return actors
}

func (a *actor) plan(publishes int) {
	for range publishes {
		a.script = append(a.script, wire.Publish{Headers: []wire.FeedHeader{a.header}})
		a.header.Seq, a.header.Previous = a.header.Seq+1, a.header.Digest()
	}
}

func (a *actor) intent() wire.Intent {
	intent := wire.Intent{Network: a.scope.Network, Requester: a.signer.Key(), Operation: wire.MustEncode(a.script[0])}
	if a.script[0].Class() == wire.Mutation {
		intent.Slot = new(a.slot.Next())
	}
	return intent
}

// sign returns an attempt at the first operation.
func (a *actor) sign(now wire.Millis) *wire.Request {
	intent := a.intent()
	challenge := wire.Challenge{Scope: a.scope, Intent: wire.ID(intent), Recipient: a.signer.Key(), CreatedAt: now, ExpiresAt: now + 5000, Floor: a.floor}
	return must(wire.SignRequest(wire.OrderedRequest{
		Intent: wire.MustEncode(intent), Challenge: wire.MustEncode(challenge), Floor: a.floor, ExpiresAt: challenge.ExpiresAt,
	}, a.signer))
}

func (a *actor) advance(done *wire.Request, reply wire.Reply) {
	if done.Intent.Slot != nil {
		a.slot = *done.Intent.Slot
	}
	a.script, a.floor = a.script[1:], reply.Certificate.Statement.Floor()
}
