// Package hotstuff is one replica's part in Basic HotStuff (Yin, Malkhi, Reiter, Gueta and Abraham,
// algorithm 2), with four voters, explicit signer sets, and no chaining.
//
// A Machine has no clock, goroutine or I/O. It is given messages, views and the time, and hands
// back a Ready: what to make durable, and what to send only after that. It keeps these invariants:
//
//   - it signs at most one statement in each turn, and only in the view that it is in;
//   - its view, highQC, lock and committed node never move back;
//   - the lock moves only together with a Commit vote, in one Update;
//   - a block is stored only under a verified QC or its own Prepare vote, and only with all its
//     ancestors down to the committed node.
//
// Receiving only learns. Signing happens in Enter, Propose and Vote, so a caller that must not sign
// for a while can go on delivering messages.
package hotstuff

import (
	"bytes"
	"errors"
	"fmt"
	"maps"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Config says who a machine is.
type Config struct {
	Committee *wire.Committee
	Signer    wire.Signer
	Verifier  *wire.Verifier
}

// A cert is a verified QC, and the vote that it certifies.
type cert struct {
	wire.Vote
	qc wire.QC
}

// A Machine is not safe for concurrent use.
type Machine struct {
	Config
	self int

	view   wire.View
	signed map[wire.Turn]wire.Statement // its own, above the floor
	report wire.QC                      // what its NewView for this view names

	highQC       cert // the highest Prepare QC
	precommitted cert // the highest PreCommit QC, which becomes the lock if this replica votes on it
	lock         cert
	commitQC     cert // the highest Commit QC whose branch is whole
	decided      cert // the highest Commit QC
	goal         cert // the Commit QC under repair; it stays while decided runs ahead

	blocks map[wire.Digest]*Block
	chain  []*Block // the committed blocks that are retained, oldest first; never empty

	// Each voter has one place for each step, which holds its latest statement. So early messages
	// wait in bounded storage, and a voter can crowd out nobody but itself.
	heard     [wire.Voters][wire.Steps]wire.Statement
	proposals [wire.Voters]*Block

	evidence [wire.Voters][wire.Steps]*wire.Equivocation
	conflict *wire.Conflict

	ready Ready
}

// Everyone as a Message's To means the three other voters.
const Everyone = -1

// A Message is a record for one voter, or for Everyone.
type Message struct {
	To     int
	Record wire.Record
}

// A Ready is what a machine has done since the last. No message may leave before the Update is durable.
type Ready struct {
	Update   Update
	Messages []Message
}

// Ready hands over what has accumulated.
func (m *Machine) Ready() Ready {
	ready := m.ready
	m.ready = Ready{}
	return ready
}

func (m *Machine) send(to int, r wire.Record) {
	if to != m.self {
		m.ready.Messages = append(m.ready.Messages, Message{to, r})
	}
}

// View returns the highest view entered.
func (m *Machine) View() wire.View { return m.view }

// floor returns the highest view whose signatures are retired.
func (m *Machine) floor() wire.View { return max(m.view, 2) - 2 }

// Enter moves to a later view, and reports to its leader.
func (m *Machine) Enter(v wire.View) {
	if v <= m.view || m.conflict != nil {
		return
	}
	m.view, m.report = v, m.highQC.qc
	m.retire()
	m.ready.Update.View, m.ready.Update.Reported = v, new(m.report)
	newView := m.sign(wire.StepNewView, wire.NewView{Scope: m.Committee.Scope, View: v, HighQC: m.report.Identity()})
	m.send(wire.Leader(v), wire.Report{NewView: newView, HighQC: m.report})
}

func (m *Machine) retire() {
	maps.DeleteFunc(m.signed, func(t wire.Turn, _ wire.Statement) bool { return t.View <= m.floor() })
}

func (m *Machine) own(step wire.Step) (wire.Statement, bool) {
	s, ok := m.signed[wire.Turn{View: m.view, Step: step}]
	return s, ok
}

// sign is the only place where a machine uses its key.
func (m *Machine) sign(step wire.Step, r wire.Record) wire.Envelope {
	turn := wire.Turn{View: m.view, Step: step}
	if _, again := m.signed[turn]; again {
		panic(fmt.Sprintf("hotstuff: asked to sign twice in %+v", turn))
	}
	payload := wire.MustEncode(r)
	e := wire.Envelope{Payload: payload, Signatures: []wire.Pair{m.Verifier.Sign(m.Signer, payload)}}
	s := wire.Statement{Turn: turn, Voter: m.self, Record: r, Envelope: e}
	m.signed[turn], m.heard[m.self][step] = s, s
	m.ready.Update.Signed = append(m.ready.Update.Signed, e)
	return e
}

// Receive takes a decoded Proposal, QC, Report or signed Vote from another voter. An error is the
// sender's fault, and leaves the machine as sound as it was.
func (m *Machine) Receive(from int, r wire.Record) error {
	defer m.settle()
	switch r := r.(type) {
	case wire.Proposal:
		return m.receiveProposal(from, r)
	case wire.Report:
		return m.receiveReport(from, r)
	case wire.Envelope:
		return m.receiveVote(from, r)
	case wire.QC:
		c, err := m.verify(r)
		if err == nil {
			m.learn(c)
		}
		return err
	}
	return fmt.Errorf("%v is no message of a view", r.Kind())
}

// verify returns the cert for what a QC claims. If one is held, it is that first proof.
func (m *Machine) verify(qc wire.QC) (cert, error) {
	for _, held := range [...]*cert{&m.highQC, &m.precommitted, &m.decided} {
		if held.View > 0 && qc.Vote != nil && qc.Scope == held.Scope && bytes.Equal(*qc.Vote, *held.qc.Vote) {
			return *held, nil
		}
	}
	vote, err := m.Committee.VerifyQC(m.Verifier, qc)
	return cert{vote, qc}, err
}

// open verifies a statement that a voter sent as its own.
func open[T wire.Record](m *Machine, from int, e wire.Envelope) (wire.Statement, T, error) {
	s, err := m.Committee.OpenStatement(m.Verifier, e)
	record, ok := s.Record.(T)
	if err == nil && (!ok || s.Voter != from) {
		err = fmt.Errorf("it is not a %v of its sender", record.Kind())
	}
	return s, record, err
}

// hear files a statement, and reports whether it is news.
func (m *Machine) hear(s wire.Statement) (bool, error) {
	held := &m.heard[s.Voter][s.Step]
	if s.View > held.View {
		*held = s
		return true, nil
	}
	if s.View < held.View || held.View == 0 || bytes.Equal(s.Envelope.Payload, held.Envelope.Payload) {
		return false, nil
	}
	if proof := &m.evidence[s.Voter][s.Step]; *proof == nil {
		*proof = &wire.Equivocation{First: held.Envelope, Second: s.Envelope}
		m.ready.Update.Evidence = append(m.ready.Update.Evidence, **proof)
	}
	return false, fmt.Errorf("it contradicts its sender's earlier %v in view %d", s.Record.Kind(), s.View)
}

func (m *Machine) receiveProposal(from int, p wire.Proposal) error {
	if from != wire.Leader(p.Block.Node.View) {
		return errors.New("the proposal is not from its view's leader")
	}
	signed := wire.Envelope{Payload: wire.MustEncode(p.Block.Node), Signatures: []wire.Pair{{Key: m.Committee.Voters[from], Signature: p.Signature}}}
	s, _, err := open[wire.Node](m, from, signed)
	if err != nil {
		return err
	}
	b, err := m.newBlock(p.Block)
	if err != nil {
		return err
	}
	m.learn(b.justify)
	news, err := m.hear(s)
	if news {
		m.proposals[from] = b
	}
	return err
}

func (m *Machine) receiveReport(from int, r wire.Report) error {
	s, newView, err := open[wire.NewView](m, from, r.NewView)
	if err != nil {
		return err
	}
	high, err := m.verify(r.HighQC)
	if err != nil {
		return err
	}
	if high.Phase != wire.Prepare || r.HighQC.Identity() != newView.HighQC {
		return errors.New("the report does not carry the Prepare QC that it names")
	}
	m.learn(high)
	_, err = m.hear(s)
	return err
}

func (m *Machine) receiveVote(from int, e wire.Envelope) error {
	s, vote, err := open[wire.Vote](m, from, e)
	if err != nil {
		return err
	}
	news, err := m.hear(s)
	if news {
		m.collect(vote)
	}
	return err
}

// collect forms the QC of a vote that a quorum has cast. Any replica may, since votes are repeated
// to all: a leader that withholds a QC only delays it.
func (m *Machine) collect(vote wire.Vote) {
	if vote.View <= [...]cert{m.highQC, m.precommitted, m.decided}[vote.Phase].View {
		return
	}
	qc := wire.QC{Scope: vote.Scope}
	for voter := range m.heard {
		if s := m.heard[voter][vote.Phase.Step()]; s.Record == wire.Record(vote) {
			qc.Vote, qc.Signatures = &s.Envelope.Payload, append(qc.Signatures, s.Envelope.Signatures[0])
		}
	}
	if len(qc.Signatures) >= wire.Quorum {
		m.learn(cert{vote, qc})
		m.send(Everyone, qc)
	}
}

// learn takes in a QC. It never lowers anything, and never moves the lock.
func (m *Machine) learn(c cert) {
	switch {
	case c.Phase == wire.Commit:
		m.decide(c)
	case c.Phase == wire.PreCommit && c.View > m.precommitted.View:
		m.precommitted, m.ready.Update.PreCommitted = c, new(c.qc)
	case c.Phase == wire.Prepare && c.View > m.highQC.View:
		m.highQC, m.ready.Update.HighQC = c, new(c.qc)
	}
}

// Unfinished reports whether a QC shows a branch that is not committed here, or a later view.
func (m *Machine) Unfinished() bool {
	known := max(m.highQC.View, m.precommitted.View, m.decided.View)
	return known > m.Committed().Node.View || known > m.view
}

// Proposed reports whether the proposal of this view has arrived.
func (m *Machine) Proposed() bool {
	return m.heard[wire.Leader(m.view)][wire.StepProposal].View == m.view
}

// Repeat queues for one voter what it may have missed: the strongest QCs, and all that this replica
// has signed in this view.
func (m *Machine) Repeat(to int) {
	if m.decided.View > 0 {
		m.send(to, m.decided.qc)
	}
	if m.decided.View >= m.view {
		return
	}
	if s, ok := m.own(wire.StepNewView); ok && to == wire.Leader(m.view) {
		m.send(to, wire.Report{NewView: s.Envelope, HighQC: m.report})
	}
	if s, ok := m.own(wire.StepProposal); ok && m.heard[to][wire.Prepare.Step()].View < m.view {
		if b := m.blocks[wire.DigestOf(s.Envelope.Payload)]; b != nil {
			m.send(to, wire.Proposal{Block: b.Block, Signature: s.Envelope.Signatures[0].Signature})
		}
	}
	for _, c := range [...]cert{m.highQC, m.precommitted} {
		if c.View > m.decided.View {
			m.send(to, c.qc)
		}
	}
	for phase := wire.Prepare; phase <= wire.Commit; phase++ {
		if s, ok := m.own(phase.Step()); ok {
			m.send(to, s.Envelope)
		}
	}
}
