package replica

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// retired reports whether the epoch's terminal node has been applied. The applied state is itself
// the durable halt: no later node is executed, so it never changes again.
func (d *driver) retired() bool {
	_, ended := d.state.Successor(d.Committee.Scope.Epoch)
	return ended
}

// handedOff reports whether the terminal checkpoint is certified.
func (d *driver) handedOff() bool { return d.checkpoint.Checkpoint.Terminal != nil }

// retire is the turn of a retired replica. It neither proposes nor votes. Until there is a handoff
// it repeats its Commit QC and its share, and after that it only answers.
func (d *driver) retire() time.Duration {
	if d.terminalShare == nil {
		if d.failure = d.signTerminal(); d.failure != nil {
			return viewsync.Never
		}
	}
	wake := d.remind()
	d.orderArrived()
	for _, r := range d.pool.queue {
		for _, w := range d.pool.take(r.id).waiters {
			d.answer(w, wire.Rejection{Code: wire.CodeHandover})
		}
	}
	d.pool.queue, d.pool.fresh = nil, nil
	return wake
}

// signTerminal runs in a turn after the one that made the terminal state durable, and signs the
// same bytes after any restart.
func (d *driver) signTerminal() error {
	next, _ := d.state.Successor(d.Committee.Scope.Epoch)
	archive, block := d.vault.archive, d.machine.At(d.applied)
	root, err := history.Root(archive.hash, archive.size)
	if err != nil {
		return err
	}
	terminal := wire.Checkpoint{
		Scope: d.Committee.Scope, Height: d.applied, Node: block.ID, EvaluatedAt: block.Node.EvaluatedAt,
		StateDigest: d.state.Digest(), TreeSize: archive.size, TreeRoot: root, Terminal: new(wire.ID(next)),
	}
	d.terminalShare = new(d.sign(terminal))
	d.send(hotstuff.Everyone, *d.terminalShare)
	if !d.handedOff() {
		d.candidate = &snapshot{wire.CertifiedCheckpoint{Checkpoint: terminal, Anchor: block.Node}, d.state}
		d.checkpointShares[d.self] = *d.terminalShare
		d.certifyCheckpoint()
	}
	return nil
}

// handoff returns the handover that the certified terminal checkpoint begins.
func (d *driver) handoff() (wire.Handover, error) {
	c := d.checkpoint
	next, _ := c.state.Successor(d.Committee.Scope.Epoch)
	path, err := history.ProveLast(d.vault.archive.hash, c.Checkpoint.TreeSize)
	return wire.Handover{From: d.descriptor, Handoff: c.Checkpoint, Signatures: c.Signatures, Path: path, Next: next}, err
}

// serveSuccessor answers a TransferCall: of a fellow voter that has yet to install, or of a voter of
// the next epoch.
func (d *driver) serveSuccessor(caller wire.Key, page []byte) wire.Answer {
	s := d.checkpoint
	next, _ := s.state.Successor(d.Committee.Scope.Epoch)
	successors := next.Voters()
	if voter := d.Committee.Index(caller); voter >= 0 {
		if len(page) == 0 {
			d.pinned[voter] = s
		}
		s = d.pinned[voter]
	} else if !d.handedOff() || !slices.Contains(successors[:], caller) {
		return nil
	}
	switch {
	case s == nil:
	case len(page) == 0:
		return s.CertifiedCheckpoint
	case page[0] == fetchHistory && len(page) == 9:
		answer, _ := d.historyPageFrom(binary.BigEndian.Uint64(page[1:]), s.Checkpoint.TreeSize).(wire.Answer)
		return answer
	case page[0] == fetchState:
		return d.statePageFrom(s, page[1:])
	}
	return nil
}

// lacks reports whether a certified statement is missing from this replica's history.
func (d *driver) lacks(s wire.ResultStatement) bool {
	if s.HistorySize > d.vault.archive.size {
		return true
	}
	root, err := history.Root(d.vault.archive.hash, s.HistorySize)
	return err == nil && root != s.HistoryRoot
}

func (d *driver) haltForgetful(s wire.ResultStatement) {
	d.unsaved.Quarantine = fmt.Sprintf("a member holds its committee's certificate of height %d, which the committee lacks: "+
		"all four were restored from a backup, and the network needs `copse network recover`", s.Height)
}
