package replica

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A fetch asks one peer for an object.
type fetch struct {
	peer      int
	digest    wire.Digest
	scope     []byte // empty for a block; otherwise one of the bytes below, and its argument
	ancestors int
}

// What there is to fetch beside blocks. The digest of a page's fetch is its checkpoint's.
const (
	fetchCheckpoint byte = iota + 1 // the newest; the peer keeps its state for the pages that follow
	fetchHistory                    // from a leaf, in eight bytes
	fetchState                      // from a key
)

// A repairer gets what QCs show to be missing, with one fetch under way at a time. It needs no
// leader: any peer that holds a block serves it.
type repairer struct {
	source   int
	busy     bool
	since    time.Duration
	resumeAt time.Duration

	failures int // in a row
	toAsk    int // how many peers to ask for their checkpoint before any more blocks
	credit   int // how many blocks a replica that is far behind takes before it asks them again

	transfer     *transfer
	budget, time stateBudget
}

// fetchNext starts the next fetch if one is due, and says when to look again.
func (d *driver) fetchNext() time.Duration {
	r := &d.repair
	if r.busy {
		return viewsync.Never
	}
	missing, lacking := d.machine.Missing()
	if !lacking && r.transfer == nil {
		r.failures, r.toAsk, r.credit = 0, 0, 0
		return viewsync.Never
	}
	if d.now < r.resumeAt {
		return r.resumeAt
	}
	gap := missing.View - d.machine.Committed().Node.View
	// Honest peers keep no more blocks than this, and a liar must not lead the replica down all of history.
	if window := d.retained + d.checkpointEvery; gap > wire.View(window) && r.credit <= 0 && r.transfer == nil {
		r.toAsk, r.credit = wire.Voters-1, int(window)
	}
	if r.source == d.self {
		d.nextSource()
	}
	f := fetch{digest: missing.Node, ancestors: int(min(gap-1, maxAncestors))}
	switch {
	case r.transfer != nil:
		f = d.nextPage()
	case r.toAsk > 0:
		f = fetch{digest: d.Committee.Scope.Configuration, scope: []byte{fetchCheckpoint}}
	}
	f.peer, r.busy, r.since = r.source, true, d.now
	d.afterPublish(func() { d.peers.fetch(f) })
	return viewsync.Never
}

func (d *driver) nextSource() {
	r := &d.repair
	if r.source = (r.source + 1) % wire.Voters; r.source == d.self {
		d.nextSource()
	}
}

// fetched takes what a fetch brought, which is nothing if it failed.
func (d *driver) fetched(f fetch, objects [][]byte) {
	r := &d.repair
	r.busy = false
	err := errors.New("no answer")
	switch {
	case len(f.scope) == 0:
		if len(objects) > 0 {
			r.credit -= len(objects)
			err = d.takeBlocks(f.digest, objects)
		}
		if err == nil {
			if r.failures = 0; d.now-r.since > remindEvery {
				d.nextSource() // a peer that drags its feet does not keep the job
			}
		}
	case f.scope[0] == fetchCheckpoint:
		if r.toAsk--; len(objects) > 0 {
			d.beginTransfer(objects[0])
		}
		if r.transfer == nil && r.toAsk > 0 {
			d.nextSource()
		}
		return
	case len(objects) > 0:
		err = d.takePage(f.scope[0], objects[0])
	}
	if err == nil {
		return
	}
	d.log.Debug("a repair failed", "peer", d.Committee.Voters[f.peer], "cause", err)
	d.abandonTransfer()
	d.nextSource()
	// One peer's word that a block is gone is no reason to stop voting for a transfer.
	if r.failures++; r.failures >= 2 || len(f.scope) > 0 {
		r.toAsk = max(r.toAsk, 1)
	}
	if r.failures >= wire.Voters-1 {
		r.resumeAt = d.now + fetchPause
	}
}

func (d *driver) takeBlocks(head wire.Digest, objects [][]byte) error {
	for _, object := range objects {
		block, err := wire.Decode[wire.Block](object)
		if err != nil {
			return err
		}
		if wire.ID(block.Node) != head {
			return errors.New("it is not the node that was asked for")
		}
		if err := d.machine.Supply(block); err != nil {
			return err
		}
		head = *block.Node.Parent
	}
	return nil
}

// serve returns the object that a peer's fetch names, or nil.
func (d *driver) serve(peer int, digest wire.Digest, scope []byte) wire.Record {
	if len(scope) == 0 {
		if block, held := d.machine.Stored(digest); held {
			return block
		}
		return nil
	}
	if scope[0] == fetchCheckpoint && digest == d.Committee.Scope.Configuration && d.checkpoint.Anchor.Height > 0 {
		d.pinned[peer] = d.checkpoint
		return d.checkpoint.CertifiedCheckpoint
	}
	s := d.pinned[peer]
	switch {
	case s == nil || wire.ID(s.Checkpoint) != digest:
	case scope[0] == fetchHistory && len(scope) == 9:
		return d.historyPageFrom(binary.BigEndian.Uint64(scope[1:]), s.Checkpoint.TreeSize)
	case scope[0] == fetchState:
		page := d.statePageFrom(s, scope[1:])
		if page.Next == nil {
			d.pinned[peer] = nil
		}
		return page
	}
	return nil
}

func (d *driver) historyPageFrom(from, size uint64) wire.Record {
	if from >= size {
		return nil
	}
	to := min(from+d.historyPage, size)
	leaves, err1 := d.vault.archive.leaves(from, to)
	proof, err2 := history.Prove(d.vault.archive.hash, to, size)
	if err1 != nil || err2 != nil {
		return nil
	}
	return wire.HistoryPage{Leaves: leaves, Proof: proof}
}

func (d *driver) statePageFrom(s *snapshot, from []byte) (page wire.StatePage) {
	size := 0
	for key, record := range s.state.RecordsFrom(from) {
		if size >= d.statePage {
			page.Next = key
			break
		}
		page.Records, size = append(page.Records, record), size+len(record)
	}
	return page
}
