package replica

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/wire"
)

// signCheckpoint offers the state just applied as a checkpoint. Shares are not repeated: if too
// many are lost, the next checkpoint serves as well.
func (d *driver) signCheckpoint(s wire.ResultStatement, anchor wire.Node) {
	checkpoint := wire.Checkpoint{
		Scope: s.Scope, Height: s.Height, Node: s.Node, EvaluatedAt: s.EvaluatedAt,
		StateDigest: s.State, TreeSize: s.HistorySize, TreeRoot: s.HistoryRoot,
	}
	d.candidate = &snapshot{wire.CertifiedCheckpoint{Checkpoint: checkpoint, Anchor: anchor}, d.state}
	d.checkpointShares[d.self] = d.sign(checkpoint)
	d.send(hotstuff.Everyone, d.checkpointShares[d.self])
	d.certifyCheckpoint()
}

func (d *driver) receiveCheckpointShare(from int, e wire.Envelope) error {
	if _, err := wire.Open[wire.Checkpoint](d.Verifier, e); err != nil {
		return err
	}
	d.checkpointShares[from] = e
	d.certifyCheckpoint()
	return nil
}

func (d *driver) certifyCheckpoint() {
	if d.candidate == nil {
		return
	}
	for _, share := range d.checkpointShares {
		var signatures []wire.Pair
		for _, other := range d.checkpointShares {
			if other.Payload != nil && bytes.Equal(other.Payload, share.Payload) {
				signatures = append(signatures, other.Signatures...)
			}
		}
		if len(signatures) < wire.Quorum {
			continue
		}
		own := d.candidate
		switch certified, _ := wire.Decode[wire.Checkpoint](share.Payload); {
		case bytes.Equal(share.Payload, wire.MustEncode(own.Checkpoint)):
			own.Signatures = signatures
			d.adopt(own)
			d.unsaved.Checkpoint, d.compact = &own.CertifiedCheckpoint, d.vault.checkpointed() || d.compact
		case certified.Scope == own.Checkpoint.Scope && certified.Height == own.Checkpoint.Height:
			d.unsaved.Quarantine = fmt.Sprintf("the other three replicas certify another state at height %d", certified.Height)
		}
		return
	}
}

func (d *driver) verifyCheckpoint(c wire.CertifiedCheckpoint) error {
	if c.Checkpoint.Scope != d.Committee.Scope {
		return wire.ErrScope
	}
	return d.Committee.VerifyQuorum(d.Verifier, wire.MustEncode(c.Checkpoint), c.Signatures)
}

// adopt makes a certified checkpoint the newest, and forgets what it makes needless. The disk
// follows when the journal is next compacted.
func (d *driver) adopt(s *snapshot) {
	height := s.Anchor.Height
	d.checkpoint, d.candidate = s, nil
	d.sinceLast = slices.DeleteFunc(d.sinceLast, func(e applied) bool { return e.Height <= height })
	oldest := height
	for size := 0; height-oldest < d.retained && size < retainedBytes && d.machine.At(oldest-1) != nil; {
		oldest--
		size += d.machine.At(oldest).Command.Size()
	}
	d.machine.Prune(oldest)
}
