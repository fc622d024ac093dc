package hotstuff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// An Update is a change to a machine's durable state, to be written all or not at all. What is
// zero has not changed. The numbers are part of the journal's format.
type Update struct {
	View     wire.View           `cbor:"1,keyasint,omitempty"`
	Reported *wire.QC            `cbor:"2,keyasint,omitempty"` // in the NewView for View
	Signed   []wire.Envelope     `cbor:"3,keyasint,omitempty"`
	Blocks   []wire.Block        `cbor:"4,keyasint,omitempty"`
	HighQC   *wire.QC            `cbor:"5,keyasint,omitempty"`
	Lock     *wire.QC            `cbor:"6,keyasint,omitempty"`
	CommitQC *wire.QC            `cbor:"7,keyasint,omitempty"`
	Decided  *wire.QC            `cbor:"8,keyasint,omitempty"` // a Commit QC whose branch is not yet whole
	Evidence []wire.Equivocation `cbor:"9,keyasint,omitempty"`
	Conflict *wire.Conflict      `cbor:"10,keyasint,omitempty"`

	PreCommitted *wire.QC `cbor:"11,keyasint,omitempty"` // a PreCommit QC that has not become the lock
}

// Add folds a later update into u.
func (u *Update) Add(later Update) {
	if later.View > 0 {
		// Entering a view retires all but the last few of these, and checking them all would slow a start.
		u.Signed = u.Signed[max(0, len(u.Signed)-2*int(wire.Steps)):]
	}
	*u = Update{
		View:     cmp.Or(later.View, u.View),
		Reported: cmp.Or(later.Reported, u.Reported),
		Signed:   append(u.Signed, later.Signed...),
		Blocks:   append(u.Blocks, later.Blocks...),
		HighQC:   cmp.Or(later.HighQC, u.HighQC),
		Lock:     cmp.Or(later.Lock, u.Lock),
		CommitQC: cmp.Or(later.CommitQC, u.CommitQC),
		Decided:  cmp.Or(later.Decided, u.Decided),
		Evidence: append(u.Evidence, later.Evidence...),
		Conflict: cmp.Or(later.Conflict, u.Conflict),

		PreCommitted: cmp.Or(later.PreCommitted, u.PreCommitted),
	}
}

// Snapshot returns the whole durable state as one update, for Restore at the committed node of the
// given height.
func (m *Machine) Snapshot(anchor wire.Height) Update {
	u := Update{
		View: m.view, Reported: new(m.report), Evidence: m.Evidence(), Conflict: m.conflict, PreCommitted: new(m.precommitted.qc),
		HighQC: new(m.highQC.qc), Lock: new(m.lock.qc), CommitQC: new(m.commitQC.qc), Decided: new(m.decided.qc),
	}
	for _, turn := range slices.SortedFunc(maps.Keys(m.signed), wire.Turn.Compare) {
		u.Signed = append(u.Signed, m.signed[turn].Envelope)
	}
	for _, b := range slices.SortedFunc(maps.Values(m.blocks), func(a, b *Block) int {
		return cmp.Or(cmp.Compare(a.Node.View, b.Node.View), slices.Compare(a.ID[:], b.ID[:]))
	}) {
		if b.stored && b.Node.View > m.At(anchor).Node.View {
			u.Blocks = append(u.Blocks, b.Block)
		}
	}
	return u
}

// Restore verifies the sum of all updates since an anchor, and resumes from it. A new replica's
// anchor is the genesis, and its sum is zero.
func Restore(cfg Config, anchor wire.Node, u Update) (*Machine, error) {
	m := &Machine{
		Config: cfg, self: cfg.Committee.Index(cfg.Signer.Key()), view: u.View, conflict: u.Conflict,
		signed: map[wire.Turn]wire.Statement{}, blocks: map[wire.Digest]*Block{},
	}
	if m.self < 0 {
		return nil, errors.New("the key is not one of the committee's")
	}
	if err := cmp.Or(m.restoreQCs(u), m.restoreStatements(u), m.restoreBlocks(anchor, u.Blocks)); err != nil {
		return nil, err
	}
	m.settle()
	return m, nil
}

func (m *Machine) restoreQCs(u Update) error {
	var report cert
	for _, slot := range []struct {
		into  *cert
		qc    *wire.QC
		phase wire.Phase
	}{
		{&report, u.Reported, wire.Prepare}, {&m.highQC, u.HighQC, wire.Prepare}, {&m.lock, u.Lock, wire.PreCommit},
		{&m.precommitted, u.PreCommitted, wire.PreCommit}, {&m.commitQC, u.CommitQC, wire.Commit}, {&m.decided, u.Decided, wire.Commit},
	} {
		c, err := m.verify(*cmp.Or(slot.qc, &wire.QC{Scope: m.Committee.Scope}))
		if err != nil {
			return fmt.Errorf("a stored QC: %w", err)
		}
		if c.View > 0 && c.Phase != slot.phase {
			return fmt.Errorf("a %v QC is stored as a %v QC", c.Phase, slot.phase)
		}
		*slot.into = c
	}
	m.report = report.qc
	if m.lock.View > m.precommitted.View {
		m.precommitted = m.lock
	}
	if m.commitQC.View > m.decided.View {
		m.decided = m.commitQC
	}
	return nil
}

func (m *Machine) restoreStatements(u Update) error {
	for _, e := range u.Signed {
		s, err := m.Committee.OpenStatement(m.Verifier, e)
		if err != nil {
			return fmt.Errorf("a stored statement: %w", err)
		}
		if s.Voter != m.self || s.View > m.view {
			return errors.New("a stored statement is another replica's, or from a view that was not entered")
		}
		m.signed[s.Turn], m.heard[m.self][s.Step] = s, s
	}
	m.retire()
	for _, e := range u.Evidence {
		s, err := m.Committee.VerifyEquivocation(m.Verifier, e)
		if err != nil {
			return fmt.Errorf("stored evidence: %w", err)
		}
		m.evidence[s.Voter][s.Step] = &e
	}
	return nil
}

func (m *Machine) restoreBlocks(anchor wire.Node, blocks []wire.Block) error {
	for _, raw := range blocks {
		b, err := m.newBlock(raw)
		if err != nil {
			return fmt.Errorf("the stored node of view %d: %w", raw.Node.View, err)
		}
		b.stored, m.blocks[b.ID] = true, b
	}
	m.root(anchor)
	if m.commitQC.View > anchor.View {
		b := m.branchOf(m.commitQC)
		if !b.whole {
			return errors.New("the committed node's ancestry is incomplete")
		}
		m.chain = append(m.chain, b.blocks...)
		m.dropAbandoned()
	}
	return nil
}
