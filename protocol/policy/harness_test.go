package policy

import (
	"maps"
	"testing"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

const start wire.Millis = 1_800_000_000_000

// A network executes nodes as a replica does, and keeps the stored form beside the state.
type network struct {
	t       testing.TB
	state   State
	at      Position
	stored  map[string][]byte
	founder *device
	voters  [wire.Voters]*device
	devices uint64
}

type device struct {
	wire.Signer
	last wire.Slot
}

func newNetwork(t testing.TB) *network {
	n := &network{t: t, stored: map[string][]byte{}}
	n.founder = n.device()
	var voters [wire.Voters]wire.Key
	for i := range voters {
		n.voters[i] = n.device()
		voters[i] = n.voters[i].Key()
	}
	token, err := wire.NewToken(voters, n.founder.Key(), n.device().Key(), start, nil)
	if err != nil {
		t.Fatal(err)
	}
	token.Descriptor.Network, token.Descriptor.Incarnation = wire.NetworkID{1}, wire.Digest{2} // so that runs repeat
	state, writes, err := Genesis(token.Descriptor, token.Governance)
	if err != nil {
		t.Fatal(err)
	}
	n.at = Position{Scope: token.Descriptor.Committee().Scope, HistorySize: 1, EvaluatedAt: start}
	n.store(state, writes)
	return n
}

func (n *network) device() *device {
	n.devices++
	return &device{Signer: wire.NewSigner([32]byte{byte(n.devices), byte(n.devices >> 8), byte(n.devices >> 16)})}
}

func (n *network) store(state State, writes []Write) {
	if replayed, err := n.state.Apply(writes); err != nil || replayed.Digest() != state.Digest() {
		n.t.Fatalf("the writes do not lead to the state: %v", err)
	}
	n.state = state
	for _, w := range writes {
		if w.Value == nil {
			delete(n.stored, string(w.Key))
		} else {
			n.stored[string(w.Key)] = w.Value
		}
	}
}

// intent gives a mutation the device's next slot.
func (n *network) intent(d *device, op wire.Operation) wire.Intent {
	intent := wire.Intent{Network: n.at.Scope.Network, Requester: d.Key(), Operation: wire.MustEncode(op)}
	if _, fence := op.(wire.Fence); fence {
		d.last = d.last.Fence()
		intent.Slot = new(d.last)
	} else if op.Class() == wire.Mutation {
		d.last = d.last.Next()
		intent.Slot = new(d.last)
	}
	return intent
}

// attempt signs an intent under a fresh challenge of recipient's, after edits to it.
func (n *network) attempt(d, recipient *device, intent wire.Intent, edits ...func(*wire.Challenge, *wire.OrderedRequest)) *wire.Request {
	n.t.Helper()
	c := wire.Challenge{
		Scope: n.at.Scope, Intent: wire.ID(intent), Recipient: recipient.Key(),
		CreatedAt: n.at.EvaluatedAt, ExpiresAt: n.at.EvaluatedAt + permit.Lifetime(nil),
	}
	o := wire.OrderedRequest{Intent: wire.MustEncode(intent), ExpiresAt: c.ExpiresAt}
	for _, edit := range edits {
		edit(&c, &o)
	}
	o.Challenge = wire.MustEncode(c)
	if recipient != d {
		o.ByRecipient = new(recipient.Sign(o.Challenge))
	}
	r, err := wire.SignRequest(o, d.Signer)
	if err != nil {
		n.t.Fatal(err)
	}
	return r
}

func (n *network) request(d *device, op wire.Operation) *wire.Request {
	n.t.Helper()
	return n.attempt(d, d, n.intent(d, op))
}

func (n *network) authorise(holder, recipient *device, access wire.Access) *wire.Request {
	return n.attempt(holder, recipient, n.intent(holder, wire.Authorise{Access: access}))
}

func (n *network) commit(requests ...*wire.Request) []wire.ExecutedResult {
	n.at.Height++
	n.at.HistorySize++
	done := Execute(n.state, n.at, requests)
	n.store(done.State, done.Writes)
	return done.Results
}

// expect commits a request alone.
func (n *network) expect(want wire.Code, r *wire.Request) wire.ExecutedResult {
	n.t.Helper()
	result := n.commit(r)[0]
	if got := result.Result; got.Code != want || (got.Outcome == wire.Permit) != (want == wire.CodeNone) {
		n.t.Fatalf("%v: outcome %d, %q; want %q", r.Operation.Kind(), got.Outcome, got.Code, want)
	}
	return result
}

func (n *network) ok(d *device, op wire.Operation) wire.ExecutedResult {
	n.t.Helper()
	return n.expect(wire.CodeNone, n.request(d, op))
}

func (n *network) refused(want wire.Code, d *device, op wire.Operation) {
	n.t.Helper()
	before, _ := n.state.root.under(governance).summary()
	n.expect(want, n.request(d, op))
	if after, _ := n.state.root.under(governance).summary(); after != before {
		n.t.Fatalf("a refused %v changed the governance records", op.Kind())
	}
}

func value[T wire.Record](t testing.TB, r wire.ExecutedResult) T {
	t.Helper()
	v, err := wire.Decode[T](r.Result.Value)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func (n *network) space() wire.SpaceID {
	n.t.Helper()
	return value[wire.Member](n.t, n.ok(n.founder, wire.CreateSpace{DeviceName: "founder"})).Space
}

func newTicket(space wire.SpaceID, role wire.Role) wire.Ticket {
	secret := wire.Random()
	return wire.Ticket{Space: space, Role: role, Secret: [16]byte(secret[:])}
}

func (n *network) invitation(ticket wire.Ticket) wire.Invite {
	return wire.Invite{Space: ticket.Space, Ticket: ticket.ID(), Role: ticket.Role, ExpiresAt: n.at.EvaluatedAt + 60_000}
}

func (n *network) invite(admin *device, space wire.SpaceID, role wire.Role) wire.Ticket {
	n.t.Helper()
	ticket := newTicket(space, role)
	n.ok(admin, n.invitation(ticket))
	return ticket
}

func (n *network) redeem(d *device, ticket wire.Ticket) wire.Join {
	return ticket.Redeem(n.at.Scope.Network, d.Key(), "device")
}

func (n *network) admit(space wire.SpaceID, role wire.Role) *device {
	n.t.Helper()
	d := n.device()
	n.ok(d, n.redeem(d, n.invite(n.founder, space, role)))
	return d
}

// next returns the header that continues a device's certified feed.
func (n *network) next(d *device, space wire.SpaceID) wire.FeedHeader {
	feed, _ := get[wire.Feed](n.state, space, d.Key())
	return wire.FeedHeader{Space: space, Author: d.Key(), Seq: feed.Head.Seq + 1, Previous: feed.Head.Header, Body: wire.Random()}
}

func publish(headers ...wire.FeedHeader) wire.Publish { return wire.Publish{Headers: headers} }

func revoke(space wire.SpaceID, devices ...*device) wire.Revoke {
	op := wire.Revoke{Space: space}
	for _, d := range devices {
		op.Devices = append(op.Devices, d.Key())
	}
	return op
}

// reload checks that the writes so far store exactly the state.
func (n *network) reload() {
	n.t.Helper()
	loaded, err := Load(maps.Values(n.stored))
	if err != nil || loaded.Digest() != n.state.Digest() {
		n.t.Fatalf("the stored state loads as %v, %v; want %v", loaded.Digest(), err, n.state.Digest())
	}
}
