package replica

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An outcome is a node that was executed here since the start. Only shares that equal its statement
// count, so what others claim never chooses the result.
type outcome struct {
	statement wire.ResultStatement
	payload   []byte // the statement, encoded
	requests  []wire.Digest
	shares    [wire.Voters]*wire.Pair

	// Until a quorum has signed:
	waiters   []placedWaiter
	results   *history.Results
	since     time.Duration
	reordered bool
}

// A placedWaiter waits for the result at an index.
type placedWaiter struct {
	*waiter
	index int
}

// results is the recent outcomes.
type results struct {
	recent  []*outcome                  // at consecutive heights
	heights map[wire.Digest]wire.Height // where each of their requests was last executed
	early   [wire.Voters][]wire.Envelope
}

func (r *results) at(h wire.Height) *outcome {
	if len(r.recent) > 0 {
		if i := h - r.recent[0].statement.Height; i < wire.Height(len(r.recent)) {
			return r.recent[i]
		}
	}
	return nil
}

func (o *outcome) owed() bool { return len(o.waiters) > 0 && !o.reordered }
func (r *results) owed() bool { return slices.ContainsFunc(r.recent, (*outcome).owed) }

// applyNext executes the oldest committed node that is not yet applied, if there is one.
func (d *driver) applyNext() bool {
	block := d.machine.At(d.applied + 1)
	if block == nil || d.repair.transfer != nil || d.retired() {
		return false
	}
	o, askers, err := d.execute(block)
	if err != nil {
		d.failure = fmt.Errorf("execute height %d: %w", block.Node.Height, err)
		return false
	}
	d.results.recent = append(d.results.recent, o)
	d.forgetOutcomes(recentResults)
	for peer := range d.others {
		if askers[peer] {
			d.giveShare(peer, d.applied)
		}
		early := d.results.early[peer]
		d.results.early[peer] = nil
		for _, share := range early {
			_ = d.receiveShare(peer, share) // a bad one is as good as none
		}
	}
	if d.applied%d.checkpointEvery == 0 && !d.retired() {
		d.signCheckpoint(o.statement, block.Node)
	}
	return true
}

func (d *driver) execute(block *hotstuff.Block) (o *outcome, askers [wire.Voters]bool, err error) {
	node, signed := block.Node, block.Command.Requests
	o = &outcome{requests: make([]wire.Digest, len(signed)), since: d.now}
	requests := make([]*wire.Request, len(signed))
	for i := range signed {
		id := wire.DigestOf(signed[i])
		o.requests[i], d.results.heights[id] = id, node.Height
		p := d.pool.take(id)
		if p == nil {
			// A quorum checked its signatures before it prepared the node.
			if requests[i], err = wire.ParseRequest(signed[i]); err != nil {
				return nil, askers, err
			}
			continue
		}
		requests[i] = p.Request
		for _, w := range p.waiters {
			o.waiters = append(o.waiters, placedWaiter{w, i})
		}
		for peer, asked := range p.askers {
			askers[peer] = askers[peer] || asked
		}
	}
	d.pool.sweep()

	root, err := d.vault.archive.append(block.ID)
	if err != nil {
		return nil, askers, err
	}
	size := d.vault.archive.size
	done := policy.Execute(d.state, policy.Position{Scope: node.Scope, Height: node.Height, HistorySize: size, EvaluatedAt: node.EvaluatedAt}, requests)
	d.observer.executed(requests, done.Results)
	tree := history.NewResults(done.Results)
	o.statement = wire.ResultStatement{
		Scope: node.Scope, Height: node.Height, Node: block.ID, EvaluatedAt: node.EvaluatedAt,
		State: done.State.Digest(), Generation: done.State.Generation(), HistorySize: size, HistoryRoot: root,
		ResultCount: uint64(len(requests)), ResultsRoot: tree.Root(),
	}
	o.payload = wire.MustEncode(o.statement)
	if len(o.waiters) > 0 {
		o.results = tree
	}

	record := applied{Height: node.Height, State: o.statement.State, HistoryRoot: root, Writes: make([][2][]byte, len(done.Writes))}
	for i, w := range done.Writes {
		record.Writes[i] = [2][]byte{w.Key, w.Value}
	}
	d.state, d.applied = done.State, node.Height
	d.sinceLast, d.unsaved.Applied = append(d.sinceLast, record), append(d.unsaved.Applied, record)
	return o, askers, nil
}

func (d *driver) forgetOutcomes(keep int) {
	r := &d.results
	for len(r.recent) > keep {
		o := r.recent[0]
		d.reorder(o)
		for _, id := range o.requests {
			if r.heights[id] == o.statement.Height {
				delete(r.heights, id)
			}
		}
		r.recent[0], r.recent = nil, r.recent[1:]
	}
}

func (d *driver) ownShare(o *outcome) wire.Pair {
	if o.shares[d.self] == nil {
		o.shares[d.self] = new(d.Verifier.Sign(d.Signer, o.payload))
	}
	return *o.shares[d.self]
}

func (d *driver) giveShare(to int, h wire.Height) {
	if o := d.results.at(h); o != nil {
		d.send(to, wire.Envelope{Payload: o.payload, Signatures: []wire.Pair{d.ownShare(o)}})
	}
}

func (d *driver) receiveShare(from int, e wire.Envelope) error {
	statement, err := wire.Decode[wire.ResultStatement](e.Payload)
	if err != nil {
		return err
	}
	if statement.Height > d.applied {
		early := d.results.early[from]
		d.results.early[from] = append(early[max(0, len(early)+1-maxEarlyShares):], e)
		return nil
	}
	o := d.results.at(statement.Height)
	switch {
	case o == nil || len(o.waiters) == 0 || o.shares[from] != nil:
		return nil
	case !bytes.Equal(e.Payload, o.payload):
		return fmt.Errorf("its result at height %d is not this replica's", statement.Height)
	case !d.Verifier.Verify(e.Claims()...):
		return wire.ErrSignature
	}
	o.shares[from] = &e.Signatures[0]
	d.certify(o)
	return nil
}

// certify answers an outcome's waiters, once it has a quorum of shares.
func (d *driver) certify(o *outcome) {
	d.ownShare(o)
	var signatures []wire.Pair
	for _, share := range o.shares {
		if share != nil {
			signatures = append(signatures, *share)
		}
	}
	if len(signatures) < wire.Quorum {
		return
	}
	hash := history.Archive(d.vault.archive.hash).Remembering() // the waiters' proofs are much alike
	for _, w := range o.waiters {
		reply, err := history.Reply(hash, w.request, o.results.Certificate(w.index, o.statement, signatures))
		if err != nil {
			d.failure = err
			return
		}
		d.answer(w.waiter, reply)
	}
	o.waiters, o.results = nil, nil
}

// chaseShares asks for the shares that are overdue.
func (d *driver) chaseShares() {
	for _, o := range d.results.recent {
		if waited := d.now - o.since; o.owed() && waited >= remindEvery {
			for peer := range d.others {
				if o.shares[peer] == nil {
					d.send(peer, wire.ShareQuery{Height: o.statement.Height})
				}
			}
			if waited >= sharePatience {
				d.reorder(o)
			}
		}
	}
}

// reorder orders an outcome's awaited requests again: a peer that has restarted, or has passed the
// node by in a checkpoint, will never sign it. A receipt keeps a mutation from running twice.
func (d *driver) reorder(o *outcome) {
	if o.owed() {
		o.reordered = true
		for _, w := range o.waiters {
			if w.reply != nil {
				d.order(w.waiter)
			}
		}
	}
}

// prove answers a ProofCall.
func (d *driver) prove(from, to uint64) wire.Answer {
	if to > d.vault.archive.size || d.repair.transfer != nil {
		return wire.Rejection{Code: wire.CodeUnavailable}
	}
	proof, err := history.Prove(d.vault.archive.hash, from, to)
	if err != nil {
		return wire.Rejection{Code: wire.CodeMalformed}
	}
	return proof
}
