package policy

import (
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

// succession names the next epoch's committee: the devices given, and fresh ones for the rest.
func (n *network) succession(given ...*device) wire.Succession {
	var cards [wire.Voters]wire.Card
	for i := range cards {
		if cards[i].Key = n.device().Key(); i < len(given) {
			cards[i].Key = given[i].Key()
		}
	}
	next, err := wire.NewSuccession(n.at.Scope.Epoch+1, cards)
	if err != nil {
		n.t.Fatal(err)
	}
	return next
}

func nominate(next wire.Succession) wire.Nominate { return wire.Nominate{Voters: next.Voters()} }

func TestOnlyFourFreshNominatedKeysSucceed(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	member, turncoat := n.admit(space, wire.Admin), n.device()
	next := n.succession(turncoat)
	n.refused(wire.CodeDenied, member, nominate(next))
	n.refused(wire.CodeKeyNotFresh, n.founder, nominate(n.succession(n.voters[2])))
	n.refused(wire.CodeKeyNotFresh, n.founder, nominate(n.succession(member)))
	n.refused(wire.CodeNotNominated, n.founder, wire.Reconfigure{Next: next})

	n.ok(n.founder, nominate(next))
	n.refused(wire.CodeDenied, member, wire.Reconfigure{Next: next})
	n.refused(wire.CodeNotNominated, n.founder, wire.Reconfigure{Next: n.succession(turncoat)})
	n.refused(wire.CodeNotNominated, n.founder, wire.Reconfigure{Next: wire.Succession{Epoch: 2, Cards: next.Cards}})
	n.ok(turncoat, n.redeem(turncoat, n.invite(n.founder, space, wire.Reader)))
	n.refused(wire.CodeKeyNotFresh, n.founder, wire.Reconfigure{Next: next})
}

func TestNothingRunsAfterTheTerminalRequestUntilTheNextEpoch(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	early, late, next := n.admit(space, wire.Writer), n.admit(space, wire.Writer), n.succession()
	n.ok(n.founder, nominate(next))
	terminal, pending := n.intent(n.founder, wire.Reconfigure{Next: next}), n.intent(late, publish(n.next(late, space)))
	var outcomes []wire.Outcome
	for _, r := range n.commit(
		n.request(early, wire.ReadHeads{Space: space}), n.request(early, publish(n.next(early, space))),
		n.attempt(n.founder, n.founder, terminal), n.attempt(late, late, pending),
	) {
		outcomes = append(outcomes, r.Result.Outcome)
	}
	if got, ended := n.state.Successor(0); !ended || got.Voters() != next.Voters() || !slices.Equal(outcomes, []wire.Outcome{wire.Pending, wire.Permit, wire.Permit, wire.Pending}) {
		t.Fatalf("ended %v, with the outcomes %v", ended, outcomes)
	}

	n.at.Scope.Epoch++
	n.expect(wire.CodeNone, n.attempt(late, late, pending))
	if again := n.expect(wire.CodeNone, n.attempt(n.founder, n.founder, terminal)); again.Stream.Epoch != 0 {
		t.Errorf("the terminal request ran again, as %+v", again.Stream)
	}
	n.refused(wire.CodeKeyNotFresh, n.founder, nominate(n.succession(n.voters[0])))
	n.refused(wire.CodeKeyNotFresh, n.founder, nominate(next))
	n.reload()
}

func TestARecoveredNetworkTakesThePinnedFeedsAndNoRight(t *testing.T) {
	n := newNetwork(t)
	space, former := wire.SpaceID{7}, n.device()
	own := wire.FeedHeader{Space: space, Author: n.founder.Key(), Seq: 1}
	feeds := []wire.ImportedFeed{{Head: own.Head(), Name: "founder"}, {Head: wire.Head{Author: former.Key(), Seq: 9}, Name: "former"}}
	for len(feeds) <= wire.MaxImportFeeds {
		feeds = append(feeds, wire.ImportedFeed{Head: wire.Head{Author: n.device().Key(), Seq: 1}, Name: "other"})
	}
	imports, err := wire.ChainImports([]wire.Import{{Space: space, DeviceName: "founder", Feeds: feeds}, {Space: wire.SpaceID{8}, DeviceName: "founder"}})
	if err != nil || len(imports) != 3 {
		t.Fatal(len(imports), err)
	}
	n.refused(wire.CodeNotFound, n.founder, imports[0])

	token := wire.Token{Descriptor: wire.Descriptor{Network: n.at.Scope.Network}, Governance: wire.Governance{Admin: n.founder.Key()}}
	token = token.Recovering(wire.NetworkID{9}, imports, n.device().Signer)
	if n.state, _, err = Genesis(token.Descriptor, token.Governance); err != nil {
		t.Fatal(err)
	}
	n.founder.last = wire.Slot{}
	n.refused(wire.CodeNotFound, n.founder, imports[1])
	n.refused(wire.CodeNotFound, n.founder, wire.Import{Space: space, DeviceName: "founder", Feeds: feeds[:1], Rest: imports[0].Rest})
	for _, op := range imports {
		n.ok(n.founder, op)
		n.refused(wire.CodeNotFound, n.founder, op)
	}

	if heads := value[wire.HeadsPage](t, n.ok(n.founder, wire.ReadHeads{Space: space})).Heads; len(heads) != len(feeds) {
		t.Errorf("%d feeds are imported, want %d", len(heads), len(feeds))
	}
	if members := slices.Collect(n.state.Members(space)); !slices.Equal(members, []wire.Key{n.founder.Key()}) {
		t.Errorf("the members are %v", members)
	}
	n.ok(n.founder, publish(wire.FeedHeader{Space: space, Author: n.founder.Key(), Seq: 2, Previous: own.Digest()}))
	n.refused(wire.CodeStranger, former, wire.ReadHeads{Space: space})
}
