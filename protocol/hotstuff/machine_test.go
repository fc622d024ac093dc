package hotstuff

import (
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

const now wire.Millis = 1_000_000

// A bench holds replica 0's machine, and all four keys to speak to it with.
type bench struct {
	*testing.T
	*Machine
	signers []wire.Signer
	genesis prepared
	durable Update
	badSigs bool // what the check of a proposal's requests says
}

// A prepared is a node with its Prepare QC.
type prepared struct {
	wire.Block
	qc wire.QC
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t}
	d := wire.Descriptor{Protocol: wire.Protocol, BootstrapTime: now - 5000}
	for i := range wire.Voters {
		b.signers = append(b.signers, wire.NewSigner([32]byte{byte(i)}))
	}
	slices.SortFunc(b.signers, func(a, b wire.Signer) int { return a.Key().Compare(b.Key()) })
	for i, s := range b.signers {
		d.Voters[i] = s.Key()
	}
	c := d.Committee()
	b.genesis = prepared{wire.Block{Node: c.Genesis}, wire.QC{Scope: c.Scope}}
	b.Machine = &Machine{Config: Config{Committee: c, Signer: b.signers[0], Verifier: new(wire.Verifier)}}
	b.restart()
	return b
}

func (b *bench) restart() {
	b.Helper()
	b.flush()
	var err error
	if b.Machine, err = Restore(b.Config, b.Committee.Genesis, b.durable); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) flush() Ready {
	ready := b.Ready()
	b.durable.Add(ready.Update)
	return ready
}

func (b *bench) seal(r wire.Record, voters ...int) wire.Envelope {
	e := wire.Envelope{Payload: wire.MustEncode(r)}
	for _, voter := range voters {
		e.Signatures = append(e.Signatures, b.signers[voter].Pair(e.Payload))
	}
	return e
}

func (b *bench) qc(n wire.Node, phase wire.Phase) wire.QC {
	e := b.seal(wire.Vote{Scope: n.Scope, View: n.View, Phase: phase, Node: wire.ID(n)}, 1, 2, 3)
	return wire.QC{Scope: n.Scope, Vote: &e.Payload, Signatures: e.Signatures}
}

func (b *bench) child(parent prepared, view wire.View) prepared {
	n := wire.Node{
		Scope: b.Committee.Scope, View: view, Height: parent.Node.Height + 1, Parent: new(wire.ID(parent.Node)),
		Command: new(wire.ID(wire.Command{})), EvaluatedAt: now, Justify: new(parent.qc.Identity()),
	}
	return prepared{wire.Block{Node: n, Justify: parent.qc}, b.qc(n, wire.Prepare)}
}

func (b *bench) propose(block wire.Block) error {
	leader := wire.Leader(block.Node.View)
	return b.Receive(leader, wire.Proposal{Block: block, Signature: b.seal(block.Node, leader).Signatures[0].Signature})
}

func (b *bench) deliver(qcs ...wire.QC) {
	b.Helper()
	for _, qc := range qcs {
		b.ok(b.Receive(1, qc))
	}
}

func (b *bench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// expect lets the machine vote, and checks in which phases it does.
func (b *bench) expect(when string, want ...wire.Phase) Update {
	b.Helper()
	b.Vote(now, func(*Block) bool { return !b.badSigs })
	update := b.flush().Update
	var got []wire.Phase
	for _, e := range update.Signed {
		if vote, err := wire.Decode[wire.Vote](e.Payload); err == nil {
			got = append(got, vote.Phase)
		}
	}
	if !slices.Equal(got, want) {
		b.Fatalf("%s: it votes in %v, want %v", when, got, want)
	}
	return update
}

// lockOn takes the machine through a view as far as its Commit vote.
func (b *bench) lockOn(p prepared) {
	b.Helper()
	b.Enter(p.Node.View)
	b.ok(b.propose(p.Block))
	b.deliver(p.qc, b.qc(p.Node, wire.PreCommit))
	b.expect("a whole view", wire.Prepare, wire.PreCommit, wire.Commit)
}

func TestEachSignatureComesWithWhatMustBeDurable(t *testing.T) {
	b := newBench(t)
	p := b.child(b.genesis, 1)
	b.Enter(1)
	if u := b.expect("on entering"); u.View != 1 || len(u.Signed) != 1 {
		t.Errorf("the NewView comes with %+v", u)
	}
	b.ok(b.propose(p.Block))
	if u := b.expect("on the proposal", wire.Prepare); len(u.Blocks) != 1 {
		t.Error("the Prepare vote comes without its block")
	}
	b.deliver(p.qc)
	if u := b.expect("on the Prepare QC", wire.PreCommit); u.HighQC == nil || u.Lock != nil {
		t.Errorf("the PreCommit vote comes with %+v", u)
	}
	b.deliver(b.qc(p.Node, wire.PreCommit))
	if u := b.expect("on the PreCommit QC", wire.Commit); u.Lock == nil || b.Committed().Node.Height != 0 {
		t.Errorf("the Commit vote comes with %+v, at height %d", u, b.Committed().Node.Height)
	}
	b.ok(b.propose(p.Block))
	b.deliver(p.qc, b.qc(p.Node, wire.PreCommit))
	if u := b.expect("on duplicates"); u.HighQC != nil || len(u.Evidence) > 0 {
		t.Errorf("duplicates change %+v", u)
	}
	b.deliver(b.qc(p.Node, wire.Commit))
	if u := b.expect("on the Commit QC"); u.CommitQC == nil || b.Committed().ID != wire.ID(p.Node) {
		t.Error("the Commit QC does not commit")
	}
}

func TestBadProposalsGetNoVoteAndAreNotStored(t *testing.T) {
	for name, spoil := range map[string]func(b *bench, parent prepared, block *wire.Block){
		"nothing wrong":            func(*bench, prepared, *wire.Block) {},
		"another epoch":            func(_ *bench, _ prepared, p *wire.Block) { p.Node.Scope.Epoch++ },
		"a later view":             func(_ *bench, _ prepared, p *wire.Block) { p.Node.View++ },
		"a skipped height":         func(_ *bench, _ prepared, p *wire.Block) { p.Node.Height++ },
		"a repeated height":        func(_ *bench, _ prepared, p *wire.Block) { p.Node.Height-- },
		"another parent":           func(b *bench, _ prepared, p *wire.Block) { p.Node.Parent = &b.Committee.GenesisID },
		"another command":          func(_ *bench, _ prepared, p *wire.Block) { p.Command.Requests = [][]byte{{1}} },
		"another justification":    func(_ *bench, _ prepared, p *wire.Block) { p.Node.Justify = &wire.Digest{} },
		"a time before its parent": func(_ *bench, _ prepared, p *wire.Block) { p.Node.EvaluatedAt-- },
		"a time too far ahead":     func(_ *bench, _ prepared, p *wire.Block) { p.Node.EvaluatedAt += permit.Allowance + 1 },
		"a badly signed request":   func(b *bench, _ prepared, _ *wire.Block) { b.badSigs = true },
		"a QC of two":              func(_ *bench, _ prepared, p *wire.Block) { p.Justify.Signatures = p.Justify.Signatures[:2] },
		"a PreCommit QC": func(b *bench, parent prepared, p *wire.Block) {
			parent.qc = b.qc(parent.Node, wire.PreCommit)
			*p = b.child(parent, 3).Block
		},
		"a QC of its own view": func(b *bench, parent prepared, p *wire.Block) { *p = b.child(b.child(parent, 3), 3).Block },
		"an unknown parent":    func(b *bench, parent prepared, p *wire.Block) { *p = b.child(b.child(parent, 2), 3).Block },
	} {
		b := newBench(t)
		parent := b.child(b.genesis, 1)
		b.Enter(1)
		b.ok(b.propose(parent.Block))
		b.expect("the parent", wire.Prepare)
		b.Enter(3)
		block := b.child(parent, 3).Block
		spoil(b, parent, &block)
		_ = b.propose(block)
		if name == "nothing wrong" {
			b.expect(name, wire.Prepare)
		} else if u := b.expect(name); len(u.Blocks) > 0 {
			t.Errorf("%s: the block is stored", name)
		}
	}
}

func TestOnlyTheLeaderProposesAndOnlyOnesOwnVoteCounts(t *testing.T) {
	b := newBench(t)
	p := b.child(b.genesis, 1)
	byAnother := wire.Proposal{Block: p.Block, Signature: b.seal(p.Node, 2).Signatures[0].Signature}
	vote := wire.Vote{Scope: p.Node.Scope, View: 4, Node: wire.ID(p.Node)}
	newView := b.seal(wire.NewView{Scope: p.Node.Scope, View: 4, HighQC: p.qc.Identity()}, 1)
	for name, err := range map[string]error{
		"a follower's proposal":       b.Receive(2, byAnother),
		"one that the leader relays":  b.Receive(1, byAnother),
		"a relayed vote":              b.Receive(1, b.seal(vote, 2)),
		"a vote with two signers":     b.Receive(1, b.seal(vote, 1, 2)),
		"a NewView in place of one":   b.Receive(1, newView),
		"a report with a weaker QC":   b.Receive(1, wire.Report{NewView: newView, HighQC: b.genesis.qc}),
		"a record of another purpose": b.Receive(1, p.Node),
	} {
		if err == nil {
			t.Errorf("%s is taken", name)
		}
	}
}

func TestTimeIsAdmittedUpToTheAllowance(t *testing.T) {
	for at, votes := range map[wire.Millis][]wire.Phase{now - 1001: nil, now - 1000: {wire.Prepare}, now + 1000: {wire.Prepare}, now + 1001: nil} {
		b := newBench(t)
		p := b.child(b.genesis, 1)
		p.Node.EvaluatedAt = at
		b.Enter(1)
		b.ok(b.propose(p.Block))
		b.expect("a proposal's time", votes...)
	}
}

func TestTheLockHoldsThroughRestartsUntilALaterQC(t *testing.T) {
	b := newBench(t)
	rival, locked := b.child(b.genesis, 1), b.child(b.genesis, 2)
	b.Enter(1)
	b.ok(b.propose(rival.Block))
	b.expect("the rival", wire.Prepare)
	b.lockOn(locked)

	b.restart()
	b.Enter(5)
	b.ok(b.propose(b.child(rival, 5).Block))
	b.expect("a branch with an earlier QC")
	b.Enter(6)
	b.ok(b.propose(b.child(locked, 6).Block))
	b.expect("a child of the locked node", wire.Prepare)
	b.Enter(7)
	b.ok(b.propose(b.child(b.child(rival, 5), 7).Block))
	b.expect("that branch with a later QC", wire.Prepare)
}

func TestEarlyMessagesWaitAndStaleOnesGetNoVote(t *testing.T) {
	b := newBench(t)
	p := b.child(b.genesis, 2)
	b.deliver(b.qc(p.Node, wire.PreCommit))
	b.ok(b.propose(p.Block))
	b.expect("before their view")
	b.Enter(2)
	b.expect("a PreCommit QC ahead of its Prepare QC", wire.Prepare)
	b.restart()
	b.deliver(p.qc)
	b.expect("in order at last", wire.PreCommit, wire.Commit)

	stale := b.child(p, 3)
	b.Enter(5)
	b.ok(b.propose(stale.Block))
	b.deliver(stale.qc, b.qc(stale.Node, wire.PreCommit), b.qc(stale.Node, wire.Commit))
	if u := b.expect("a past view"); u.Lock != nil || b.Committed().Node.Height != 2 {
		t.Errorf("a past view moves the lock to %v, and commits height %d", u.Lock, b.Committed().Node.Height)
	}
}

func TestPreCommitNeedsNoPrepareVoteAndAllowsNoneAfter(t *testing.T) {
	b := newBench(t)
	p := b.child(b.genesis, 1)
	b.Enter(1)
	b.deliver(p.qc)
	if u := b.expect("a QC without its node"); u.HighQC == nil {
		t.Error("the QC is not durable while its node is missing")
	}
	b.ok(b.Supply(p.Block))
	b.expect("with the node repaired", wire.PreCommit)
	b.ok(b.propose(p.Block))
	b.expect("the late proposal")
}

func TestRepairStoresOnlyAWholeCertifiedBranch(t *testing.T) {
	b := newBench(t)
	first := b.child(b.genesis, 1)
	second := b.child(first, 2)
	b.ok(b.Supply(first.Block))
	b.ok(b.Receive(1, b.seal(wire.Vote{Scope: first.Node.Scope, View: 1, Node: wire.ID(first.Node)}, 1)))
	if _, lacking := b.Missing(); lacking || len(b.blocks) != 1 {
		t.Fatal("a block is wanted or kept on no QC's word")
	}
	b.deliver(b.qc(second.Node, wire.Commit))
	b.restart()
	forged := second.Block
	forged.Command.Requests = [][]byte{{1}}
	if b.Supply(forged) == nil {
		t.Error("another command is taken under the node")
	}
	b.ok(b.Supply(second.Block))
	if missing, _ := b.Missing(); missing.Node != wire.ID(first.Node) || len(b.flush().Update.Blocks) > 0 {
		t.Fatal("half a branch is stored, or its parent is not wanted")
	}
	b.ok(b.Supply(first.Block))
	if b.restart(); b.Committed().ID != wire.ID(second.Node) {
		t.Error("the repaired branch is not committed")
	}
}

func TestALeaderExtendsTheHighestOfThreeReports(t *testing.T) {
	b := newBench(t)
	low, high := b.child(b.genesis, 1), b.child(b.genesis, 2)
	b.Enter(4)
	for voter, p := range []prepared{high, low} {
		if _, leading := b.Leading(now); leading {
			t.Fatalf("it leads on %d reports", voter+1)
		}
		newView := wire.NewView{Scope: p.Node.Scope, View: 4, HighQC: p.qc.Identity()}
		b.ok(b.Receive(voter+1, wire.Report{NewView: b.seal(newView, voter+1), HighQC: p.qc}))
		b.ok(b.Supply(p.Block))
	}
	if branch, leading := b.Leading(now); !leading || len(branch) != 1 || branch[0].ID != wire.ID(high.Node) {
		t.Fatal("it does not lead on the highest report")
	}
	b.Propose(wire.Command{}, now-1)
	own := b.ownVote(wire.Prepare)
	if node := b.blocks[own.Node].Node; *node.Parent != wire.ID(high.Node) || node.EvaluatedAt != now {
		t.Errorf("it proposes %+v", node)
	}
	other := own
	other.Phase = wire.PreCommit
	for voter, vote := range []wire.Vote{own, other, own} {
		if b.highQC.View == 4 {
			t.Fatal("two matching votes make a QC")
		}
		b.ok(b.Receive(voter+1, b.seal(vote, voter+1)))
	}
	b.restart()
	if _, leading := b.Leading(now); leading || b.highQC.Vote != own {
		t.Error("after a restart it would propose again, or has lost the QC")
	}
}

func TestEquivocationIsKeptOnceAndConvincesAnyone(t *testing.T) {
	b := newBench(t)
	for i := range byte(6) {
		vote := wire.Vote{Scope: b.Committee.Scope, View: wire.View(1 + i/2), Node: wire.Digest{i}}
		if err := b.Receive(2, b.seal(vote, 2)); (err != nil) != (i%2 == 1) {
			t.Fatalf("vote %d gives %v", i, err)
		}
	}
	b.restart()
	evidence := b.Evidence()
	if len(evidence) != 1 {
		t.Fatalf("%d equivocations are kept", len(evidence))
	}
	if _, err := wire.Inspect(wire.MustEncode(evidence[0]), b.Committee.Voters[:]); err != nil {
		t.Error(err)
	}
	for name, second := range map[string]wire.Envelope{
		"the same vote": evidence[0].First,
		"another view":  b.seal(wire.Vote{Scope: b.Committee.Scope, View: 2}, 2),
		"another phase": b.seal(wire.Vote{Scope: b.Committee.Scope, View: 1, Phase: wire.Commit}, 2),
		"another voter": b.seal(wire.Vote{Scope: b.Committee.Scope, View: 1, Node: wire.Digest{9}}, 3),
	} {
		if _, err := b.Committee.VerifyEquivocation(nil, wire.Equivocation{First: evidence[0].First, Second: second}); err == nil {
			t.Errorf("%s frames an honest voter", name)
		}
	}
}

func TestConflictingCommitsHaltWithProof(t *testing.T) {
	for name, view := range map[string]wire.View{"earlier": 1, "the same": 2, "later": 3} {
		b := newBench(t)
		ours := b.child(b.genesis, 2)
		b.lockOn(ours)
		b.deliver(b.qc(ours.Node, wire.Commit))
		theirs := b.child(b.genesis, view)
		theirs.Node.EvaluatedAt++
		b.deliver(b.qc(theirs.Node, wire.Commit))
		b.ok(b.Supply(theirs.Block))
		b.restart()
		if b.Conflict() == nil || b.Committee.VerifyConflict(nil, *b.Conflict()) != nil || b.Committed().ID != wire.ID(ours.Node) {
			t.Errorf("a rival from %s view gives the conflict %+v", name, b.Conflict())
		}
		b.Enter(5)
		b.ok(b.propose(b.child(ours, 5).Block))
		b.expect("after a conflict")
	}

	b := newBench(t)
	parent := b.child(b.genesis, 1)
	child := b.child(parent, 2)
	for _, ancestry := range [][]wire.Node{nil, {child.Node}, {child.Node, parent.Node}} {
		for _, fork := range []*wire.QC{nil, &parent.qc, &b.genesis.qc} {
			framed := wire.Conflict{Earlier: b.qc(parent.Node, wire.Commit), Later: b.qc(child.Node, wire.Commit), Ancestry: ancestry, Fork: fork}
			if b.Committee.VerifyConflict(nil, framed) == nil {
				t.Error("a node and its child pass for a conflict")
			}
		}
	}
}

func TestSignaturesRetireTwoViewsBack(t *testing.T) {
	b := newBench(t)
	p := b.child(b.genesis, 1)
	b.lockOn(p)
	vote := func(view wire.View, node wire.Digest) wire.Envelope {
		return b.seal(wire.Vote{Scope: p.Node.Scope, View: view, Node: node}, 0)
	}
	check := func(what string, e wire.Envelope, want bool) {
		t.Helper()
		if _, forgot := b.Forgot(e); forgot != want {
			t.Errorf("in view %d, %s raises the alarm: %t", b.View(), what, forgot)
		}
	}
	b.Enter(2)
	b.restart()
	check("a retained vote", vote(1, wire.ID(p.Node)), false)
	check("a contrary one", vote(1, wire.Digest{1}), true)
	check("an absent one", vote(2, wire.Digest{1}), true)
	check("one from a later view", vote(3, wire.Digest{1}), true)
	check("another voter's", b.seal(wire.Vote{Scope: p.Node.Scope, View: 3}, 1), false)
	b.Enter(3)
	check("a retired one", vote(1, wire.Digest{1}), false)
	if u := b.Snapshot(0); len(u.Signed) != 2 || len(u.Blocks) != 1 || u.Lock.Vote == nil {
		t.Errorf("retirement leaves %d statements and %d blocks", len(u.Signed), len(u.Blocks))
	}
}

func TestACheckpointNeitherUnlocksNorVotes(t *testing.T) {
	b := newBench(t)
	anchor, locked := b.child(b.genesis, 1), b.child(b.genesis, 2)
	b.lockOn(locked)
	b.Install(anchor.Node)
	b.expect("on installing")
	var err error
	b.Machine, err = Restore(b.Config, anchor.Node, b.Snapshot(1))
	b.ok(err)
	b.Enter(3)
	b.ok(b.propose(b.child(anchor, 3).Block))
	b.expect("a child of the anchor, under a divergent lock")
	if b.lock.View != 2 || b.highQC.View != 2 || len(b.signed) != 5 {
		t.Errorf("the lock is of view %d and highQC of view %d, with %d statements", b.lock.View, b.highQC.View, len(b.signed))
	}
}
