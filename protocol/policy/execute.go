package policy

import (
	"math"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Admit says whether a request is worth ordering. Its error is a [wire.Rejection]. It is cheap, so
// it comes before the check of signatures.
func Admit(s State, scope wire.Scope, r *wire.Request) error {
	if code := s.hears(scope, r); code != wire.CodeNone {
		return wire.Rejection{Code: code}
	}
	return nil
}

// hears admits revoked devices and spent tickets, so that their refusal is certified.
func (s State) hears(scope wire.Scope, r *wire.Request) wire.Code {
	join, joining := r.Operation.(wire.Join)
	_, ended := s.Successor(scope.Epoch)
	switch {
	case r.Challenge.Scope != scope:
		return wire.CodeScope
	case ended:
		return wire.CodeHandover
	case joining && !s.knowsTicket(join.Space, join.Ticket):
		return wire.CodeTicketUnknown
	case has[wire.Stream](s, r.Requester()):
		return wire.CodeNone
	case has[wire.Voter](s, r.Requester()):
		return wire.CodeReplicaKey
	case !joining:
		return wire.CodeStranger
	}
	return wire.CodeNone
}

// Entitled reports whether a request rests on a right that its requester has at the time now. A
// replica that is short of room keeps it for these, since a revoked admin may hold any number of
// known keys and tickets.
func Entitled(s State, scope wire.Scope, r *wire.Request, now wire.Millis) bool {
	e := evaluation{State: s, request: r, requester: r.Requester(), at: Position{Scope: scope, Height: math.MaxUint64}}
	if e.now, _ = permit.Evaluation(now); e.byAdmin() {
		return true // It may have a request to settle before it can end the flood.
	}
	switch op := r.Operation.(type) {
	case wire.Fence, wire.StreamStatus:
		return false
	case wire.Leave:
		return s.IsMember(op.Space, r.Requester())
	case wire.RevokeGrant:
		if _, length := s.standing(op.Subject, op.Access); length == 0 {
			return false
		}
	}
	_, code := e.run()
	return code == wire.CodeNone
}

// A Position is where and when a node was committed.
type Position struct {
	Scope       wire.Scope
	Height      wire.Height
	HistorySize uint64 // with the node
	EvaluatedAt wire.Millis
}

// An Execution is all that follows from one node.
type Execution struct {
	State   State
	Writes  []Write
	Results []wire.ExecutedResult // one for each request, in their order
}

// Execute runs a node's requests, whose signatures the caller has verified. Reads run last: the
// node's statement carries the generation after all its mutations, so a read before a revocation
// would be a permit that the revocation did not end.
func Execute(s State, at Position, requests []*wire.Request) Execution {
	next := draft{State: s, writes: map[string][]byte{}}
	done := Execution{Results: make([]wire.ExecutedResult, len(requests))}
	for i, r := range requests {
		if r.Operation.Class() != wire.Read {
			done.Results[i] = next.execute(at, s, r)
		}
	}
	done.State, done.Writes = next.finish()
	for i, r := range requests {
		if r.Operation.Class() == wire.Read {
			done.Results[i] = next.execute(at, s, r)
		}
	}
	return done
}

// An evaluation is one request on its way to a result. Its changes wait in staged and spent until
// it is permitted, so an operation does not see its own.
type evaluation struct {
	State
	request   *wire.Request
	requester wire.Key
	at        Position
	now       permit.Interval

	notBefore, expiresAt wire.Millis // narrowed by each credential used
	staged, spent        []wire.Record
}

func (d *draft) execute(at Position, parent State, r *wire.Request) wire.ExecutedResult {
	result := wire.ExecutedResult{
		Request: r.Digest, Intent: r.Challenge.Intent, Challenge: r.ChallengeDigest,
		Requester: r.Requester(), Recipient: r.Challenge.Recipient,
	}
	e := evaluation{State: d.State, request: r, requester: r.Requester(), at: at}
	var value []byte
	code := e.begin(parent)
	switch {
	case code != wire.CodeNone:
	case r.Intent.Slot != nil:
		value, result.Stream, code = d.mutate(&e)
	default:
		value, code = d.apply(&e)
	}

	result.Result.Code = code
	switch code {
	case wire.CodeNone:
		result.Result.Outcome, result.Result.Value = wire.Permit, value
		result.NotBefore, result.ExpiresAt = e.notBefore, e.expiresAt
	case wire.CodeFloorAhead, wire.CodeSlotAhead, wire.CodeHandover:
		result.Result.Outcome = wire.Pending
	}
	return result
}

// begin holds the attempt to its challenge and its floors. A failure here uses up no slot: the same
// intent may come again under a fresh challenge.
func (e *evaluation) begin(parent State) wire.Code {
	r := e.request
	if code := e.hears(e.at.Scope, r); code != wire.CodeNone {
		return code
	}
	var live bool
	if e.expiresAt, live = permit.Expiry(r.Operation, r.Challenge, r.ExpiresAt, e.at.EvaluatedAt); !live {
		return wire.CodeStale
	}
	e.now, _ = permit.Evaluation(e.at.EvaluatedAt)
	generation := parent.Generation()
	for _, floor := range [...]wire.Floor{r.Floor, r.Challenge.Floor} {
		if floor.History.Size >= e.at.HistorySize || floor.Generation > generation {
			return wire.CodeFloorAhead
		}
	}
	return wire.CodeNone
}

// mutate runs the request if it is the next of its stream, and repeats its result if it is the last.
// A refusal by policy fills the slot too, or the request could still succeed after its requester
// had given it up.
func (d *draft) mutate(e *evaluation) (value []byte, last *wire.Completion, code wire.Code) {
	stream, _ := get[wire.Stream](e.State, e.requester)
	slot, intent := *e.request.Intent.Slot, e.request.Challenge.Intent
	switch filled := stream.Last.Slot; {
	case intent == stream.Last.Intent:
		return stream.Value, &stream.Last, e.disclose(stream)
	case slot.Generation < filled.Generation, slot.Generation == filled.Generation && slot.Sequence <= filled.Sequence:
		return nil, &stream.Last, wire.CodeSlotSpent
	case slot != filled.Next() && slot != filled.Fence():
		return nil, &stream.Last, wire.CodeSlotAhead
	}
	stream.Value, code = d.apply(e)
	stream.Last = wire.Completion{Slot: slot, Intent: intent, Code: code, Epoch: e.at.Scope.Epoch, Height: e.at.Height}
	d.put(stream)
	return stream.Value, &stream.Last, code
}

// disclose returns the code for an exact duplicate: the original's, unless the requester has since
// lost the right to see its value.
func (e *evaluation) disclose(stream wire.Stream) wire.Code {
	if stream.Last.Code != wire.CodeNone {
		return stream.Last.Code
	}
	switch op := e.request.Operation.(type) {
	case wire.CreateSpace:
		return e.needRole(wire.SpaceID(stream.Last.Intent), wire.Reader)
	case wire.Publish:
		return e.needRole(op.Headers[0].Space, wire.Reader)
	}
	return wire.CodeNone
}

// apply runs the operation, and makes its changes if it is permitted.
func (d *draft) apply(e *evaluation) ([]byte, wire.Code) {
	value, code := e.run()
	if code != wire.CodeNone {
		return nil, code
	}
	for _, record := range e.spent {
		d.remove(record)
	}
	for _, record := range e.staged {
		d.put(record)
	}
	if value == nil {
		return nil, code
	}
	return wire.MustEncode(value), code
}

func (e *evaluation) run() (wire.Record, wire.Code) {
	switch op := e.request.Operation.(type) {
	case wire.CreateSpace:
		return e.createSpace(op)
	case wire.Invite:
		return nil, e.invite(op)
	case wire.CancelInvite:
		return nil, e.cancelInvite(op)
	case wire.Join:
		return e.join(op)
	case wire.Publish:
		return e.publish(op)
	case wire.SetRole:
		return nil, e.setRole(op)
	case wire.Revoke:
		return nil, e.revoke(op)
	case wire.Leave:
		return nil, e.leave(op)
	case wire.IssueGrant:
		return nil, e.issueGrant(op)
	case wire.RevokeGrant:
		return nil, e.revokeGrant(op)
	case wire.Register:
		return nil, e.register(op)
	case wire.Withdraw:
		return nil, e.withdraw(op)
	case wire.Nominate:
		return nil, e.nominate(op)
	case wire.Reconfigure:
		return nil, e.reconfigure(op)
	case wire.Import:
		return nil, e.importSpace(op)
	case wire.Authorise:
		return nil, e.authorise(op)
	case wire.ReadHeads:
		return e.readHeads(op)
	case wire.ReadMembers:
		return e.readMembers(op)
	case wire.ReadInvitations:
		return e.readInvitations(op)
	case wire.AuthorityContext:
		return e.authorityContext(op)
	case wire.Fence, wire.StreamStatus:
		stream, _ := get[wire.Stream](e.State, e.requester)
		return stream.Last, wire.CodeNone
	}
	return nil, wire.CodeMalformed
}

func (e *evaluation) stage(records ...wire.Record) { e.staged = append(e.staged, records...) }

// introduce makes a device known, so that it is heard from now on.
func (e *evaluation) introduce(device wire.Key) {
	if !has[wire.Stream](e.State, device) {
		e.stage(wire.Stream{Owner: device})
	}
}

// restrict raises the policy generation, which ends every older permit. Whatever takes a right
// away calls it.
func (e *evaluation) restrict() {
	p := e.policy()
	p.Generation++
	e.stage(p)
}
