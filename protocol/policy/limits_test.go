package policy

import (
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

// inflate adds a record that counts as many.
func (n *network) inflate(record wire.Record, many uint64) {
	leaf := newLeaf(keyOf(record), record, wire.MustEncode(record))
	leaf.count = many
	n.state.root = n.state.root.put(leaf)
	n.state.root.seal()
}

func TestAFullNetworkTakesNobodyNewAndGoesOn(t *testing.T) {
	n := newNetwork(t)
	space, holder := n.space(), n.device()
	n.printer()
	n.ok(n.founder, grant(holder, printing))
	writer, reader := n.admit(space, wire.Writer), n.admit(space, wire.Reader)
	n.inflate(wire.Stream{}, MaxRecords-n.state.Size()-2)
	forNewcomer, promotion := n.invite(n.founder, space, wire.Writer), n.invite(n.founder, space, wire.Writer)

	newcomer := n.device()
	n.refused(wire.CodeFull, n.founder, n.invitation(newTicket(space, wire.Reader)))
	n.refused(wire.CodeFull, newcomer, n.redeem(newcomer, forNewcomer))
	n.refused(wire.CodeFull, n.founder, wire.CreateSpace{DeviceName: "founder"})
	n.refused(wire.CodeFull, n.founder, grant(newcomer, printing))
	n.refused(wire.CodeFull, n.founder, wire.Register{Application: "door", Actions: []string{"open"}})
	if size := n.state.Size(); size != MaxRecords {
		t.Errorf("refusals took the state to %d records", size)
	}

	n.ok(writer, publish(n.next(writer, space)))
	n.ok(reader, n.redeem(reader, promotion))
	n.ok(n.founder, revoke(space, writer))
	n.ok(n.founder, wire.RevokeGrant{Subject: holder.Key(), Access: printing})
	n.ok(n.founder, grant(holder, printing))
	n.ok(n.founder, grant(newcomer, n.state.networkAccess(wire.ActionAdmin)))
}

func TestOneSpaceOrActionCannotFillTheNetwork(t *testing.T) {
	n := newNetwork(t)
	space, other := n.space(), n.space()
	n.inflate(wire.SpentTicket{Space: space}, maxTickets-1)
	// In one node, so that the second is judged on a tree that is not sealed.
	results := n.commit(n.request(n.founder, n.invitation(newTicket(space, wire.Reader))), n.request(n.founder, n.invitation(newTicket(space, wire.Reader))))
	if last, over := results[0].Result.Code, results[1].Result.Code; last != wire.CodeNone || over != wire.CodeFull {
		t.Errorf("the last ticket is %q, and the next %q", last, over)
	}
	n.admit(other, wire.Reader)

	n.printer()
	n.inflate(wire.Grant{Terms: grant(n.device(), printing).Terms}, maxGrants-1)
	n.ok(n.founder, grant(n.device(), printing))
	n.refused(wire.CodeFull, n.founder, grant(n.device(), printing))
	n.ok(n.founder, grant(n.device(), wire.ApplicationAccess("printer", "cancel")))

	n.inflate(wire.Application{Name: "many"}, maxApplications-1)
	n.refused(wire.CodeFull, n.founder, wire.Register{Application: "door", Actions: []string{"open"}})
	n.ok(n.founder, wire.Register{Application: "printer", Actions: []string{"scan"}})
}
