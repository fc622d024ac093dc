package hotstuff

import (
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Leading reports whether this replica may propose now: it leads the view, has a quorum's reports,
// and holds the whole branch of the highest QC in them. It returns that branch's uncommitted blocks.
func (m *Machine) Leading(now wire.Millis) (branch []*Block, ok bool) {
	if m.conflict != nil || wire.Leader(m.view) != m.self || m.highQC.View >= m.view || m.Proposed() {
		return nil, false
	}
	reports := 0
	for voter := range m.heard {
		if m.heard[voter][wire.StepNewView].View == m.view {
			reports++
		}
	}
	b := m.branchOf(m.highQC)
	if reports < wire.Quorum || !b.whole {
		return nil, false
	}
	// Every report's QC was learned on arrival, so highQC is at least the highest of them.
	return b.blocks, admitted(max(now, m.blocks[m.highQC.Node].Node.EvaluatedAt), now)
}

// Propose extends highQC by a command whose requests the caller has verified, and votes for it.
// The machine must be Leading.
func (m *Machine) Propose(command wire.Command, now wire.Millis) {
	parent := m.blocks[m.highQC.Node]
	node := wire.Node{
		Scope: m.Committee.Scope, View: m.view, Height: parent.Node.Height + 1, Parent: &parent.ID,
		Command: new(wire.ID(command)), EvaluatedAt: max(now, parent.Node.EvaluatedAt), Justify: new(m.highQC.qc.Identity()),
	}
	signed := m.sign(wire.StepProposal, node)
	b := &Block{ID: wire.DigestOf(signed.Payload), Block: wire.Block{Node: node, Command: command, Justify: m.highQC.qc}, justify: m.highQC}
	m.proposals[m.self] = b
	m.send(Everyone, wire.Proposal{Block: b.Block, Signature: signed.Signatures[0].Signature})
	m.Vote(now, func(*Block) bool { return true })
}

// Vote casts every vote that the view now allows, in the order of the phases. now comes from a
// healthy clock, and wellSigned checks a proposal's requests.
func (m *Machine) Vote(now wire.Millis, wellSigned func(*Block) bool) {
	defer m.settle()
	if m.conflict != nil || m.Committed().Node.View >= m.view {
		return
	}
	if p := m.proposals[wire.Leader(m.view)]; p != nil && m.mayPrepare(p, now, wellSigned) {
		m.store(p)
		m.cast(wire.Prepare, p.ID)
	}
	if m.highQC.View == m.view && !m.voted(wire.PreCommit) && m.keep(m.branchOf(m.highQC)) {
		m.cast(wire.PreCommit, m.highQC.Node)
	}
	if c := m.precommitted; c.View == m.view && m.voted(wire.PreCommit) && !m.voted(wire.Commit) && c.Node == m.ownVote(wire.PreCommit).Node {
		m.lock, m.ready.Update.Lock, m.ready.Update.PreCommitted = c, new(c.qc), nil
		m.cast(wire.Commit, c.Node)
	}
}

func (m *Machine) mayPrepare(p *Block, now wire.Millis, wellSigned func(*Block) bool) bool {
	if p.Node.View != m.view || m.voted(wire.Prepare) || m.voted(wire.PreCommit) || p.refused {
		return false
	}
	if !safe(p.justify, m.lock) || !m.keep(m.branchOf(p.justify)) || !p.follows(m.blocks[p.justify.Node]) || !admitted(p.Node.EvaluatedAt, now) {
		return false
	}
	p.refused = !wellSigned(p)
	return !p.refused
}

// safe is the safety predicate, extends(p, L.node) OR j.view > L.view, for a proposal p that is the
// child of j's node. Views rise along every edge, so unless j is later than the lock, p extends the
// locked node only by being its child.
func safe(j, lock cert) bool { return j.Node == lock.Node || j.View > lock.View }

func admitted(t, now wire.Millis) bool { return max(t, now)-min(t, now) <= permit.Allowance }

func (m *Machine) voted(phase wire.Phase) bool {
	_, ok := m.own(phase.Step())
	return ok
}

func (m *Machine) ownVote(phase wire.Phase) wire.Vote {
	s, _ := m.own(phase.Step())
	return s.Record.(wire.Vote)
}

func (m *Machine) cast(phase wire.Phase, node wire.Digest) {
	vote := wire.Vote{Scope: m.Committee.Scope, View: m.view, Phase: phase, Node: node}
	m.send(wire.Leader(m.view), m.sign(phase.Step(), vote))
	m.collect(vote)
}
