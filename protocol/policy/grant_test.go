package policy

import (
	"testing"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

var printing = wire.ApplicationAccess("printer", "print")

// printer registers the application, and returns its deployment.
func (n *network) printer() *device {
	n.t.Helper()
	d := n.device()
	n.ok(n.founder, wire.Register{Application: "printer", Actions: []string{"print", "cancel"}, Deployments: []wire.Key{d.Key()}})
	return d
}

func grant(to *device, access wire.Access, edits ...func(*wire.Terms)) wire.IssueGrant {
	terms := wire.Terms{Subject: to.Key(), Access: access, NotAfter: wire.Never}
	for _, edit := range edits {
		edit(&terms)
	}
	return wire.IssueGrant{Terms: terms}
}

func delegable(t *wire.Terms) { t.Delegable = true }

func between(notBefore, notAfter wire.Millis) func(*wire.Terms) {
	return func(t *wire.Terms) { t.NotBefore, t.NotAfter = notBefore, notAfter }
}

func TestAGrantGivesOneActionAtItsDeployments(t *testing.T) {
	n := newNetwork(t)
	user := n.device()
	n.refused(wire.CodeNotFound, n.founder, grant(user, printing))
	server := n.printer()
	n.refused(wire.CodeNotFound, n.founder, grant(user, wire.ApplicationAccess("printer", "scan")))
	n.refused(wire.CodeNotFound, n.founder, grant(user, wire.ReadAccess(n.space())))
	n.refused(wire.CodeReplicaKey, n.founder, grant(n.voters[1], printing))
	n.ok(n.founder, grant(user, printing))
	n.refused(wire.CodeExists, n.founder, grant(user, printing, between(0, start+9000)))

	n.expect(wire.CodeNone, n.authorise(user, server, printing))
	n.expect(wire.CodeDenied, n.authorise(user, server, wire.ApplicationAccess("printer", "cancel")))
	n.expect(wire.CodeDenied, n.authorise(n.founder, server, printing))
	n.expect(wire.CodeRecipient, n.authorise(user, n.founder, printing))
	n.refused(wire.CodeDenied, user, grant(n.device(), printing))
	n.refused(wire.CodeDenied, user, wire.Register{Application: "printer", Deployments: []wire.Key{user.Key()}})
	n.refused(wire.CodeDenied, user, wire.Withdraw{Application: "printer"})

	before := n.state
	n.ok(n.founder, wire.Withdraw{Application: "printer", Deployment: new(server.Key())})
	n.expect(wire.CodeRecipient, n.authorise(user, server, printing))
	if app, _ := get[wire.Application](before, printing.Resource); app.Deployments[0] != server.Key() || n.state.Generation() != 1 {
		t.Errorf("the withdrawal leaves the old state with %+v, and generation %d", app, n.state.Generation())
	}
	n.reload()
}

func TestRegisteringAgainRevivesNoGrant(t *testing.T) {
	n := newNetwork(t)
	user := n.device()
	n.printer()
	n.ok(n.founder, grant(user, printing))
	n.ok(n.founder, wire.Withdraw{Application: "printer"})
	server := n.printer()
	n.expect(wire.CodeGrantInactive, n.authorise(user, server, printing))
	n.ok(n.founder, grant(user, printing))
	n.expect(wire.CodeNone, n.authorise(user, server, printing))
}

func TestAGrantHoldsOnlyWhenItCertainlyDoes(t *testing.T) {
	const notBefore, notAfter = start + 10_000, start + 20_000
	n := newNetwork(t)
	server, user := n.printer(), n.device()
	n.ok(n.founder, grant(user, printing, between(notBefore, notAfter)))
	for _, c := range []struct {
		at        wire.Millis
		want      wire.Code
		expiresAt wire.Millis
	}{
		{notBefore + permit.Uncertainty - 1, wire.CodeGrantInactive, 0},
		{notBefore + permit.Uncertainty, wire.CodeNone, notBefore + 5000},
		{notAfter - permit.Uncertainty - 1, wire.CodeNone, notAfter},
		{notAfter - permit.Uncertainty, wire.CodeGrantInactive, 0},
	} {
		n.at.EvaluatedAt = c.at
		result := n.expect(c.want, n.authorise(user, server, printing))
		if result.ExpiresAt != c.expiresAt || c.want == wire.CodeNone && result.NotBefore != notBefore {
			t.Errorf("at %d the result holds from %d to %d", c.at, result.NotBefore, result.ExpiresAt)
		}
	}
}

func TestADelegatedGrantIsNoWiderThanItsParentAndDiesWithIt(t *testing.T) {
	n := newNetwork(t)
	server, dates := n.printer(), between(start-5000, start+60_000)
	chain := []*device{n.founder}
	for range maxDelegation {
		d := n.device()
		n.ok(chain[len(chain)-1], grant(d, printing, delegable, dates))
		chain = append(chain, d)
	}
	first, last := chain[1], chain[maxDelegation]
	n.refused(wire.CodeCapacity, last, grant(n.device(), printing, dates))
	n.refused(wire.CodeGrantTerms, first, grant(n.device(), printing, between(start-5001, start+60_000)))
	n.refused(wire.CodeGrantTerms, first, grant(n.device(), printing, between(start-5000, start+60_001)))
	n.refused(wire.CodeDenied, first, grant(n.device(), wire.ApplicationAccess("printer", "cancel"), dates))
	n.refused(wire.CodeDenied, last, wire.RevokeGrant{Subject: first.Key(), Access: printing})
	n.expect(wire.CodeNone, n.authorise(last, server, printing))

	n.ok(first, wire.RevokeGrant{Subject: chain[2].Key(), Access: printing})
	n.ok(first, grant(chain[2], printing, delegable, dates))
	n.expect(wire.CodeNone, n.authorise(chain[2], server, printing))
	n.expect(wire.CodeGrantInactive, n.authorise(last, server, printing))
	if n.state.Generation() != 1 {
		t.Errorf("the generation is %d, want 1", n.state.Generation())
	}
}

func TestANetworkKeepsAnAdminWhoseGrantsStand(t *testing.T) {
	n := newNetwork(t)
	admin, create := n.state.networkAccess(wire.ActionAdmin), n.state.networkAccess(wire.ActionCreateSpace)
	second, creator := n.device(), n.device()
	n.refused(wire.CodeLastAdmin, n.founder, wire.RevokeGrant{Subject: n.founder.Key(), Access: admin})
	n.refused(wire.CodeGrantTerms, n.founder, grant(second, admin, between(0, start+60_000)))
	n.ok(n.founder, grant(second, admin))
	n.ok(n.founder, grant(creator, create))
	n.ok(second, wire.RevokeGrant{Subject: n.founder.Key(), Access: admin})

	n.ok(creator, wire.CreateSpace{DeviceName: "creator"})
	n.refused(wire.CodeDenied, creator, grant(creator, admin))
	n.refused(wire.CodeDenied, n.founder, wire.CreateSpace{DeviceName: "founder"})
	n.refused(wire.CodeDenied, n.founder, wire.RevokeGrant{Subject: creator.Key(), Access: create})
	n.refused(wire.CodeLastAdmin, second, wire.RevokeGrant{Subject: second.Key(), Access: admin})
}
