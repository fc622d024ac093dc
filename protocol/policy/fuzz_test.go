package policy

import (
	"testing"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

// populated returns the same network each time, with a record of every kind, and the operations
// that could come next.
func populated(t testing.TB) (*network, []wire.Operation) {
	n := newNetwork(t)
	space := n.space()
	used := wire.Ticket{Space: space, Role: wire.Writer, Secret: [16]byte{1}}
	open := wire.Ticket{Space: space, Role: wire.Admin, Secret: [16]byte{2}}
	writer, server := n.device(), n.printer()
	first := wire.FeedHeader{Space: space, Author: n.founder.Key(), Seq: 1}
	n.ok(n.founder, n.invitation(used))
	n.ok(n.founder, n.invitation(open))
	n.ok(writer, n.redeem(writer, used))
	n.ok(n.founder, grant(writer, printing, delegable))
	n.ok(writer, grant(server, printing))
	n.ok(n.founder, publish(first))
	return n, []wire.Operation{
		wire.ReadHeads{Space: space}, wire.ReadMembers{Space: space}, wire.ReadInvitations{Space: space}, wire.StreamStatus{},
		wire.Authorise{Access: wire.ReadAccess(space)}, n.context(nil),
		wire.CreateSpace{DeviceName: "x"}, n.invitation(open), n.redeem(n.founder, open), wire.CancelInvite{Space: space, Ticket: open.ID()},
		publish(wire.FeedHeader{Space: space, Author: n.founder.Key(), Seq: 2, Previous: first.Digest()}),
		wire.SetRole{Space: space, Device: writer.Key(), Role: wire.Admin}, wire.Leave{Space: space}, revoke(space, writer), wire.Fence{},
		grant(n.founder, printing), wire.RevokeGrant{Subject: writer.Key(), Access: printing},
		wire.Register{Application: "printer", Actions: []string{"scan"}}, wire.Withdraw{Application: "printer"},
	}
}

// Replicas of different versions must certify the same bytes, and each must load what an earlier one
// stored. A change that alters these digests needs a new policy profile.
func TestExecutionIsPinned(t *testing.T) {
	n, ops := populated(t)
	var results []wire.ExecutedResult
	for _, op := range ops {
		results = append(results, n.commit(n.request(n.founder, op))...)
	}
	if got := n.state.Digest().String(); got != "cf901e89ff48888201f3a48cea57e71af24b738f34bf37d715d6c7e8aa449bc1" {
		t.Errorf("the state digest is %s", got)
	}
	if got := history.NewResults(results).Root().String(); got != "ec285384be6222e5f0440c18d9c470d342f323c21adfa023d8f5bc415c2b6ff1" {
		t.Errorf("the results' root is %s", got)
	}
}

// Whatever operation parses, an admin's request for it executes to a result that can be encoded.
func FuzzExecute(f *testing.F) {
	n, ops := populated(f)
	for _, op := range ops {
		f.Add(wire.MustEncode(op), uint64(start))
	}
	f.Fuzz(func(t *testing.T, encoded []byte, at uint64) {
		op, err := wire.DecodeOperation(encoded)
		if err != nil || len(encoded) > wire.MaxRequestBytes/2 {
			return
		}
		next, founder := *n, *n.founder
		next.t = t
		request := next.request(&founder, op)
		next.at.EvaluatedAt = wire.Millis(at)
		done := Execute(n.state, next.at, []*wire.Request{request})
		if _, err := wire.Encode(done.Results[0]); err != nil || op.Class() == wire.Read && len(done.Writes) > 0 {
			t.Fatalf("%+v: %v, with %d writes", op, err, len(done.Writes))
		}
	})
}
