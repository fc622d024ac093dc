package hotstuff

import (
	"errors"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A Block is a node whose command and justification are known to be the ones that it names. The
// oldest block retained may be a checkpoint's anchor, which has neither.
type Block struct {
	wire.Block
	ID wire.Digest

	justify cert
	anchor  bool
	stored  bool
	refused bool // its requests are not well signed
}

// newBlock checks all that a decoded block can show by itself. Only a direct child of the justified
// node is taken. That is what honest leaders propose, and it gives every ancestor of a block its own
// Prepare QC, so repair never has to trust a node that nobody checked.
func (m *Machine) newBlock(raw wire.Block) (*Block, error) {
	j, err := m.verify(raw.Justify)
	switch n := raw.Node; {
	case err != nil:
		return nil, err
	case n.Scope != m.Committee.Scope:
		return nil, wire.ErrScope
	case j.Phase != wire.Prepare || j.View >= n.View || j.Node != *n.Parent || raw.Justify.Identity() != *n.Justify:
		return nil, errors.New("the node is not justified by a Prepare QC for its parent from an earlier view")
	case wire.ID(raw.Command) != *n.Command:
		return nil, errors.New("the command is not the one that the node names")
	}
	raw.Justify = j.qc
	return &Block{Block: raw, ID: wire.ID(raw.Node), justify: j}, nil
}

func (b *Block) follows(parent *Block) bool {
	return b.Node.Height > parent.Node.Height && b.Node.Height-parent.Node.Height == 1 &&
		b.justify.View == parent.Node.View && b.Node.EvaluatedAt >= parent.Node.EvaluatedAt
}

// find returns a block that a QC names. A proposal that got no vote here serves as well as a repair.
func (m *Machine) find(c cert) *Block {
	if b := m.blocks[c.Node]; b != nil {
		return b
	}
	if p := m.proposals[wire.Leader(c.View)]; p != nil && p.ID == c.Node {
		m.blocks[p.ID] = p
		return p
	}
	return nil
}

// descend follows a certified node's ancestry through the views above floor. It returns the blocks,
// newest first, and the QC at which it stopped: one for a missing block, or the first from floor or below.
func (m *Machine) descend(c cert, floor wire.View) (blocks []*Block, end cert) {
	for c.View > floor {
		b := m.find(c)
		if b == nil || b.anchor {
			break
		}
		blocks, c = append(blocks, b), b.justify
	}
	return blocks, c
}

// A branch is the way from the committed node to a certified one.
type branch struct {
	blocks  []*Block   // oldest first
	whole   bool       // they are all here, and do extend the committed node
	missing *wire.Vote // names the newest that is not here
}

func (m *Machine) branchOf(c cert) branch {
	parent := m.Committed()
	blocks, end := m.descend(c, parent.Node.View)
	if end.View > parent.Node.View {
		return branch{missing: new(end.Vote)}
	}
	slices.Reverse(blocks)
	whole := end.Node == parent.ID
	for _, b := range blocks {
		whole, parent = whole && b.follows(parent), b
	}
	return branch{blocks: blocks, whole: whole}
}

// keep stores a branch if it is whole, and reports whether it is.
func (m *Machine) keep(b branch) bool {
	if b.whole {
		for _, block := range b.blocks {
			m.store(block)
		}
	}
	return b.whole
}

func (m *Machine) store(b *Block) {
	if held := m.blocks[b.ID]; held != nil {
		b = held
	}
	if !b.stored {
		b.stored, m.blocks[b.ID] = true, b
		m.ready.Update.Blocks = append(m.ready.Update.Blocks, b.Block)
	}
}

// settle acts on the QCs whose branches have become whole.
func (m *Machine) settle() {
	m.decide(m.goal)
	m.decide(m.decided)
	m.keep(m.branchOf(m.highQC))
}

// decide commits the node of a Commit QC, or remembers to once its branch is repaired.
func (m *Machine) decide(c cert) {
	committed := m.Committed().Node.View
	if c.View == 0 || m.conflict != nil {
		return
	}
	if c.View <= committed {
		// Below what is retained, there is nothing to compare it with.
		if c.View >= m.chain[0].Node.View && m.blocks[c.Node] == nil {
			m.halt(c, m.commitQC)
		}
		return
	}
	switch b := m.branchOf(c); {
	case c.View == m.decided.View && c.Node != m.decided.Node:
		m.halt(m.decided, c)
	case m.keep(b):
		m.chain = append(m.chain, b.blocks...)
		m.commitQC, m.ready.Update.CommitQC = c, new(c.qc)
		m.dropAbandoned()
	case b.missing == nil:
		m.halt(m.commitQC, c)
	case c.View > m.decided.View:
		m.ready.Update.Decided = new(c.qc)
	}
	if m.goal.View <= m.Committed().Node.View {
		m.goal = c
	}
	if c.View > m.decided.View {
		m.decided = c
	}
}

// dropAbandoned forgets the blocks that the committed chain has passed by. It is the only reason to
// forget a stored one: until then a QC for it may surface, and those who voted are who can repair it.
func (m *Machine) dropAbandoned() {
	committed := m.Committed().Node.View
	maps.DeleteFunc(m.blocks, func(_ wire.Digest, b *Block) bool {
		return b.Node.View <= committed && m.At(b.Node.Height) != b
	})
}

// Committed returns the highest committed block.
func (m *Machine) Committed() *Block { return m.chain[len(m.chain)-1] }

// At returns the committed block at a height, if it is retained.
func (m *Machine) At(h wire.Height) *Block {
	first := m.chain[0].Node.Height
	if h < first || h-first >= wire.Height(len(m.chain)) {
		return nil
	}
	return m.chain[h-first]
}

// Prepared returns the block of highQC if that is here, or else the committed one. A quorum has
// admitted its time.
func (m *Machine) Prepared() *Block {
	if b := m.blocks[m.highQC.Node]; b != nil && b.Node.View > m.Committed().Node.View {
		return b
	}
	return m.Committed()
}

// Stored returns a block for a peer that is repairing.
func (m *Machine) Stored(id wire.Digest) (wire.Block, bool) {
	if b := m.blocks[id]; b != nil && b.stored && !b.anchor {
		return b.Block, true
	}
	return wire.Block{}, false
}

// Missing returns a certified vote whose node is needed and is not here.
func (m *Machine) Missing() (wire.Vote, bool) {
	for _, c := range [...]cert{m.goal, m.decided, m.highQC} {
		if b := m.branchOf(c); b.missing != nil {
			return *b.missing, true
		}
	}
	return wire.Vote{}, false
}

// Supply takes a repaired block, which a QC must lead to. It stays in memory until its branch is whole.
func (m *Machine) Supply(raw wire.Block) error {
	id := wire.ID(raw.Node)
	for _, c := range [...]cert{m.goal, m.decided, m.highQC} {
		if missing := m.branchOf(c).missing; missing != nil && missing.Node == id {
			b, err := m.newBlock(raw)
			if err == nil {
				m.blocks[id] = b
				m.settle()
			}
			return err
		}
	}
	return nil // it has come some other way, or nothing vouches for it
}

// Prune forgets the committed blocks below a height that a certified checkpoint covers.
func (m *Machine) Prune(below wire.Height) {
	for len(m.chain) > 1 && m.chain[0].Node.Height < below {
		delete(m.blocks, m.chain[0].ID)
		m.chain[0], m.chain = nil, m.chain[1:]
	}
}

// Install makes a certified checkpoint's anchor, which is above the committed node, the committed
// node. The view, the votes, highQC and the lock stay as they are.
func (m *Machine) Install(anchor wire.Node) {
	m.root(anchor)
	m.settle()
}

func (m *Machine) root(anchor wire.Node) {
	b := &Block{Block: wire.Block{Node: anchor}, ID: wire.ID(anchor), stored: true, anchor: true}
	m.chain, m.blocks[b.ID] = []*Block{b}, b
	m.dropAbandoned()
}
