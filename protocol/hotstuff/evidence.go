package hotstuff

import (
	"bytes"

	"github.com/copse-p2p/copse/protocol/wire"
)

// maxAncestry is as many nodes as a Conflict record holds. With more, the replica still halts, but
// its record does not convince a third party.
const maxAncestry = 768

// Evidence returns the first equivocation seen from each voter in each step.
func (m *Machine) Evidence() []wire.Equivocation {
	var all []wire.Equivocation
	for _, steps := range m.evidence {
		for _, e := range steps {
			if e != nil {
				all = append(all, *e)
			}
		}
	}
	return all
}

// Conflict returns the two Commit QCs that contradict each other, if there have been such. The
// caller must then make the Ready durable and stop: nothing can say which of them to follow.
func (m *Machine) Conflict() *wire.Conflict { return m.conflict }

func (m *Machine) halt(earlier, later cert) {
	m.conflict = &wire.Conflict{Earlier: earlier.qc, Later: later.qc}
	blocks, _ := m.descend(later, earlier.View)
	for _, b := range blocks[:min(len(blocks), maxAncestry)] {
		m.conflict.Ancestry, m.conflict.Fork = append(m.conflict.Ancestry, b.Node), &b.Justify
	}
	m.ready.Update.Conflict = m.conflict
}

// Newest returns the latest statement by a voter that is held here, alone or in a QC.
func (m *Machine) Newest(voter int) *wire.Envelope {
	var latest wire.Turn
	var newest *wire.Envelope
	consider := func(t wire.Turn, e wire.Envelope) {
		if t.View > 0 && t.Compare(latest) > 0 {
			latest, newest = t, &e
		}
	}
	for _, s := range m.heard[voter] {
		consider(s.Turn, s.Envelope)
	}
	for _, c := range [...]cert{m.highQC, m.precommitted, m.decided} {
		for _, pair := range c.qc.Signatures {
			if pair.Key == m.Committee.Voters[voter] {
				consider(wire.Turn{View: c.View, Step: c.Phase.Step()}, wire.Envelope{Payload: *c.qc.Vote, Signatures: []wire.Pair{pair}})
			}
		}
	}
	return newest
}

// Forgot reports whether e is a statement by this replica that its durable state should hold and
// does not, which means that the state is an old copy or the key is in use twice. A retired one
// proves nothing, or a liar could stop everyone with their own old votes.
func (m *Machine) Forgot(e wire.Envelope) (wire.View, bool) {
	s, err := m.Committee.OpenStatement(m.Verifier, e)
	if err != nil || s.Voter != m.self || s.View <= m.floor() {
		return 0, false
	}
	return s.View, !bytes.Equal(m.signed[s.Turn].Envelope.Payload, e.Payload)
}
