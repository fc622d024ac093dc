package policy

import (
	"reflect"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestEachRoleMayDoOnlyItsOwn(t *testing.T) {
	n := newNetwork(t)
	space, other := n.space(), n.space()
	revoked := n.admit(space, wire.Admin)
	n.ok(n.founder, revoke(space, revoked))
	for _, c := range []struct {
		device *device
		role   wire.Role
	}{
		{n.admit(other, wire.Admin), wire.NoRole}, {revoked, wire.NoRole}, {n.admit(space, wire.Reader), wire.Reader},
		{n.admit(space, wire.Writer), wire.Writer}, {n.admit(space, wire.Admin), wire.Admin},
	} {
		victim := n.admit(space, wire.Writer)
		for least, ops := range map[wire.Role][]wire.Operation{
			wire.Reader: {wire.ReadHeads{Space: space}, wire.ReadMembers{Space: space}, wire.Authorise{Access: wire.ReadAccess(space)}},
			wire.Writer: {publish(n.next(c.device, space)), wire.Authorise{Access: wire.SpaceAccess(space, wire.Writer)}},
			wire.Admin: {
				n.invitation(newTicket(space, wire.Admin)), wire.ReadInvitations{Space: space},
				wire.CancelInvite{Space: space, Ticket: n.invite(n.founder, space, wire.Reader).ID()},
				wire.SetRole{Space: space, Device: victim.Key(), Role: wire.Admin}, revoke(space, victim),
			},
		} {
			for _, op := range ops {
				switch {
				case c.role == wire.NoRole:
					n.refused(wire.CodeNotMember, c.device, op)
				case c.role < least:
					n.refused(wire.CodeDenied, c.device, op)
				default:
					n.ok(c.device, op)
				}
			}
		}
		n.refused(wire.CodeDenied, c.device, wire.CreateSpace{DeviceName: "x"})
	}
	n.reload()
}

func TestOnlyAMemberIsARecipient(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	holder, server := n.admit(space, wire.Reader), n.admit(space, wire.Reader)
	n.expect(wire.CodeNone, n.authorise(holder, server, wire.ReadAccess(space)))
	n.ok(n.founder, revoke(space, server))
	n.expect(wire.CodeRecipient, n.authorise(holder, server, wire.ReadAccess(space)))
}

func TestAFeedHasOneHistory(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	writer := n.admit(space, wire.Writer)
	first, rival := n.next(writer, space), n.next(writer, space)
	second := wire.FeedHeader{Space: space, Author: writer.Key(), Seq: 2, Previous: first.Digest()}
	third := wire.FeedHeader{Space: space, Author: writer.Key(), Seq: 3, Previous: second.Digest()}

	n.refused(wire.CodeDenied, n.founder, publish(first))
	n.refused(wire.CodeHeadMoved, writer, publish(second))
	n.ok(writer, publish(first))
	n.ok(writer, publish(first))
	n.refused(wire.CodeHeadMoved, writer, publish(rival))
	n.refused(wire.CodeHeadMoved, writer, publish(wire.FeedHeader{Space: space, Author: writer.Key(), Seq: 2, Previous: rival.Digest()}))
	n.ok(writer, publish(first, second, third))
	n.refused(wire.CodeHeadMoved, writer, publish(first, second))

	n.ok(n.founder, revoke(space, writer))
	n.refused(wire.CodeNotMember, writer, publish(n.next(writer, space)))
	if page := value[wire.HeadsPage](t, n.ok(n.founder, wire.ReadHeads{Space: space})); !slices.Equal(page.Heads, []wire.Head{third.Head()}) {
		t.Errorf("the heads are %v, want what was published before the revocation", page.Heads)
	}
}

func TestATicketWorksOnce(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	ticket, winner, loser := n.invite(n.founder, space, wire.Writer), n.device(), n.device()
	ticket.Role = wire.Admin // the ticket's own word counts for nothing
	race := n.commit(n.request(winner, n.redeem(winner, ticket)), n.request(loser, n.redeem(loser, ticket)))
	member := value[wire.Member](t, race[0])
	if !reflect.DeepEqual(member, n.state.member(space, winner.Key())) || member.Role != wire.Writer || race[1].Result.Code != wire.CodeTicketUsed {
		t.Fatalf("the race ends with %+v and %q", member, race[1].Result.Code)
	}
	if has[wire.Stream](n.state, loser.Key()) {
		t.Error("the loser has become known")
	}
	if again := value[wire.Member](t, n.ok(winner, n.redeem(winner, ticket))); !reflect.DeepEqual(again, member) {
		t.Errorf("a repeated Join gives %+v, want %+v", again, member)
	}
	n.refused(wire.CodeExists, n.founder, n.invitation(ticket))
	n.refused(wire.CodeTicketUsed, n.founder, wire.CancelInvite{Space: space, Ticket: ticket.ID()})

	n.ok(n.founder, revoke(space, winner))
	n.refused(wire.CodeNotMember, winner, n.redeem(winner, ticket))
	n.ok(winner, n.redeem(winner, n.invite(n.founder, space, wire.Reader)))
	n.ok(n.founder, n.redeem(n.founder, n.invite(n.founder, space, wire.Reader)))
	if role := n.state.member(space, n.founder.Key()).Role; role != wire.Admin {
		t.Errorf("a ticket lowered the founder to %v", role)
	}
	n.reload()
}

func TestATicketEnds(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	revoked, demoted, d := n.admit(space, wire.Admin), n.admit(space, wire.Admin), n.device()
	void := []wire.Ticket{n.invite(n.founder, space, wire.Reader), n.invite(revoked, space, wire.Reader), n.invite(demoted, space, wire.Reader)}
	live := n.invite(n.founder, space, wire.Reader)
	n.ok(n.founder, wire.CancelInvite{Space: space, Ticket: void[0].ID()})
	n.ok(n.founder, revoke(space, revoked))
	n.ok(n.founder, wire.SetRole{Space: space, Device: demoted.Key(), Role: wire.Writer})
	n.ok(n.founder, wire.SetRole{Space: space, Device: demoted.Key(), Role: wire.Admin})
	for _, ticket := range void {
		n.refused(wire.CodeTicketCancelled, d, n.redeem(d, ticket))
	}
	listed := value[wire.InvitationsPage](t, n.ok(n.founder, wire.ReadInvitations{Space: space})).Invitations
	if len(listed) != 1 || listed[0].ID != live.ID() {
		t.Fatalf("the usable tickets are %+v", listed)
	}

	n.at.EvaluatedAt = listed[0].ExpiresAt - permit.Uncertainty
	n.refused(wire.CodeTicketExpired, d, n.redeem(d, live))
	n.at.EvaluatedAt--
	n.ok(d, n.redeem(d, live))
}

func TestASpaceKeepsAnAdmin(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	n.refused(wire.CodeLastAdmin, n.founder, revoke(space, n.founder))
	n.refused(wire.CodeLastAdmin, n.founder, wire.Leave{Space: space})
	n.refused(wire.CodeLastAdmin, n.founder, wire.SetRole{Space: space, Device: n.founder.Key(), Role: wire.Writer})
	second := n.admit(space, wire.Admin)
	n.refused(wire.CodeLastAdmin, n.founder, revoke(space, second, n.founder))
	n.refused(wire.CodeNotFound, n.founder, revoke(space, second, n.device()))
	n.ok(second, revoke(space, n.founder, n.founder))
	n.refused(wire.CodeNotFound, second, wire.SetRole{Space: space, Device: n.founder.Key(), Role: wire.Admin})
}

func TestOnlyALostRightRaisesTheGeneration(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	a, b := n.admit(space, wire.Reader), n.admit(space, wire.Reader)
	for _, step := range []struct {
		by   *device
		op   wire.Operation
		want uint64
	}{
		{n.founder, wire.SetRole{Space: space, Device: a.Key(), Role: wire.Admin}, 0},
		{n.founder, wire.SetRole{Space: space, Device: a.Key(), Role: wire.Writer}, 1},
		{n.founder, revoke(space, a), 2},
		{n.founder, revoke(space, a), 2},
		{b, wire.Leave{Space: space}, 3},
		{b, wire.Leave{Space: space}, 3},
	} {
		if n.ok(step.by, step.op); n.state.Generation() != step.want {
			t.Fatalf("after %+v the generation is %d, want %d", step.op, n.state.Generation(), step.want)
		}
	}
	if members := slices.Collect(n.state.Members(space)); !slices.Equal(members, []wire.Key{n.founder.Key()}) {
		t.Errorf("the members are %v", members)
	}
}

func TestPagesCoverAListExactly(t *testing.T) {
	n := newNetwork(t)
	space, other := n.space(), n.space()
	n.ok(n.founder, publish(n.next(n.founder, other)))
	var want, got []wire.Key
	for range headsPage + 1 {
		d := n.admit(space, wire.Writer)
		n.ok(d, publish(n.next(d, space)))
		want = append(want, d.Key())
	}
	slices.SortFunc(want, wire.Key.Compare)
	for from := new(wire.Key); from != nil; {
		page := value[wire.HeadsPage](t, n.ok(n.founder, wire.ReadHeads{Space: space, From: *from}))
		if len(page.Heads) > headsPage {
			t.Fatalf("a page has %d heads", len(page.Heads))
		}
		for _, head := range page.Heads {
			got = append(got, head.Author)
		}
		from = page.Next
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages give %d authors, want %d in order", len(got), len(want))
	}
}
