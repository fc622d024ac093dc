package replica

import (
	"bytes"
	"fmt"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A violation is a broken promise. The world panics with it, since nothing after it means anything.
type violation string

func violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// A checker judges honest replicas by what they send and what they commit. It shares no logic with them.
type checker struct {
	said       [wire.Voters]map[wire.Turn]string
	locked     [wire.Voters]wire.Vote // the latest Commit vote
	commitVote map[wire.Digest][wire.Voters]bool
	nodes      map[wire.Digest]wire.Node
	committed  map[wire.Height]wire.Digest
	states     map[wire.Height]wire.Digest
	completed  map[wire.Digest]wire.Height // by intent
	wished     [wire.Voters]wire.View
	reached    [wire.Voters]wire.Height

	haltsExpected bool
	seen          map[string]int // how often each rare thing has happened
}

func newChecker() checker {
	c := checker{
		commitVote: map[wire.Digest][wire.Voters]bool{}, nodes: map[wire.Digest]wire.Node{}, seen: map[string]int{},
		committed: map[wire.Height]wire.Digest{}, states: map[wire.Height]wire.Digest{}, completed: map[wire.Digest]wire.Height{},
	}
	for i := range c.said {
		c.said[i] = map[wire.Turn]string{}
	}
	return c
}

func (c *checker) count(what string) { c.seen[what]++ }

func agreeOn[K, V comparable](known map[K]V, key K, value V) bool {
	if _, ok := known[key]; !ok {
		known[key] = value
	}
	return known[key] == value
}

func (c *checker) checkSend(h *simHost, r wire.Record) {
	switch r := r.(type) {
	case wire.Envelope:
		c.checkSigned(h, r.Payload, r.Signatures[0].Signature)
	case wire.Report:
		c.checkSigned(h, r.NewView.Payload, r.NewView.Signatures[0].Signature)
	case wire.Proposal:
		c.nodes[wire.ID(r.Block.Node)] = r.Block.Node
		c.checkSigned(h, wire.MustEncode(r.Block.Node), r.Signature)
	case wire.QC:
		// A leader's own votes leave it only in QCs.
		for _, pair := range r.Signatures {
			if pair.Key == h.signer.Key() {
				c.checkSigned(h, *r.Vote, pair.Signature)
			}
		}
	}
}

func (c *checker) checkSigned(h *simHost, payload []byte, signature wire.Signature) {
	var turn wire.Turn
	record := must(wire.DecodeAny(payload))
	journal := h.disk.history[0][journalName].durable
	switch r := record.(type) {
	case wire.NewView:
		turn = wire.Turn{View: r.View, Step: wire.StepNewView}
	case wire.Node:
		turn = wire.Turn{View: r.View, Step: wire.StepProposal}
	case wire.Vote:
		turn = wire.Turn{View: r.View, Step: r.Phase.Step()}
	case wire.ResultStatement:
		if r.Height > h.driver.checkpoint.Anchor.Height && !bytes.Contains(journal, r.HistoryRoot[:]) {
			violate("%v sent a result before its sync", h)
		}
		return
	case wire.Checkpoint:
		if !bytes.Contains(journal, r.TreeRoot[:]) {
			violate("%v sent a checkpoint share before its sync", h)
		}
		return
	case wire.Wish:
		if r.View > c.wished[h.voter] && r.View%4 == 1 { // reading the journal for every one is slow
			synced := &simDisk{names: map[string]*simFile{journalName: {data: journal}}}
			records, err := store.ReadJournal(synced, journalName)
			if err != nil {
				violate("%v would not survive a power cut: its %v", h, err)
			}
			if c.wished[h.voter] = must(sum(records)).Wish; r.View > c.wished[h.voter] {
				violate("%v sent a WISH before its sync", h)
			}
		}
		return
	default:
		return
	}
	_, repeated := c.said[h.voter][turn]
	if !agreeOn(c.said[h.voter], turn, string(payload)) {
		violate("%v signed twice in %+v", h, turn)
	}
	if repeated {
		return
	}
	if retired := turn.View+2 <= h.driver.machine.View(); !retired && !bytes.Contains(journal, signature[:]) {
		violate("%v sent a signature of %+v before its sync", h, turn)
	}
	if vote, ok := record.(wire.Vote); ok {
		c.checkVote(h, vote)
	}
}

func (c *checker) checkVote(h *simHost, vote wire.Vote) {
	switch lock := c.locked[h.voter]; vote.Phase {
	case wire.Prepare:
		// The spec's predicate, by a walk of the ancestry.
		node, public := c.nodes[vote.Node]
		if !public { // its own proposal, which a crash kept from leaving
			block, _ := h.driver.machine.Stored(vote.Node)
			node = block.Node
		}
		extends := lock.View == 0
		for n := node; n.Parent != nil; n = c.nodes[*n.Parent] {
			extends = extends || *n.Parent == lock.Node
		}
		if lock.View < vote.View && !extends && c.nodes[*node.Parent].View <= lock.View {
			violate("%v voted against its lock of view %d in view %d", h, lock.View, vote.View)
		}
		if truth := simEpoch + wire.Millis(h.now.Milliseconds()); node.EvaluatedAt > truth+permit.Uncertainty {
			violate("%v admitted a time %d ms ahead", h, node.EvaluatedAt-truth)
		}
	case wire.Commit:
		voters := c.commitVote[vote.Node]
		voters[h.voter] = true
		if c.commitVote[vote.Node] = voters; vote.View > lock.View {
			c.locked[h.voter] = vote
		}
	}
}

func (c *checker) checkTurn(h *simHost) {
	if !h.honest() {
		return
	}
	d := h.driver
	tip := d.machine.Committed()
	switch height := tip.Node.Height; {
	case height < c.reached[h.voter] && !c.haltsExpected:
		violate("%v went back from height %d to %d", h, c.reached[h.voter], height)
	case height > c.reached[h.voter]:
		c.checkCommit(h)
	}
	c.reached[h.voter] = tip.Node.Height
	if !agreeOn(c.states, d.applied, d.state.Digest()) {
		violate("%v has another state at height %d", h, d.applied)
	}
	if d.repair.transfer == nil && d.vault.archive.size != uint64(d.applied) {
		violate("%v has executed %d nodes at height %d", h, d.vault.archive.size, d.applied)
	}
}

func (c *checker) checkCommit(h *simHost) {
	m := h.driver.machine
	tip := m.Committed()
	for b := tip; b != nil && b.Node.Height > c.reached[h.voter]; b = m.At(b.Node.Height - 1) {
		if !agreeOn(c.committed, b.Node.Height, b.ID) {
			violate("%v disagrees on the node at height %d", h, b.Node.Height)
		}
		if b.Node.Command != nil && b.Justify.Scope != b.Node.Scope {
			c.count("checkpoint installed")
			if b == tip {
				return
			}
		}
	}
	// Beside itself and the liar, some replica must have locked.
	voters := c.commitVote[tip.ID]
	if voters[h.voter] = false; voters == [wire.Voters]bool{} && !c.haltsExpected {
		violate("%v committed height %d with no other honest Commit vote", h, tip.Node.Height)
	}
	if tip.Node.Height > c.reached[h.voter]+1 {
		c.count("several nodes committed at once")
	}
	if len(m.Evidence()) > 0 {
		c.count("evidence held")
	}
}

func (c *checker) checkHalt(h *simHost) {
	if h.honest() && !c.haltsExpected {
		violate("%v halted: %v", h, h.halted)
	}
}
