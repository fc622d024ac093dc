package replica

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A transfer fetches a certified checkpoint from one peer: the history, each page proved as it
// comes, and then the state. Meanwhile the replica neither votes, executes nor serves clients.
//
// The state is proved only once it is whole, so a liar could send records without end, or slowly. A
// transfer therefore has budgets of bytes and of time. Each doubles only when two peers have exceeded
// it: one of them is honest.
type transfer struct {
	target  wire.CertifiedCheckpoint
	leaves  uint64 // in the archive before it began
	began   time.Duration
	records [][]byte
	size    int
	next    []byte
}

// maxStateKey bounds where a page says that the next one starts.
const maxStateKey = 200

func (d *driver) beginTransfer(object []byte) {
	target, err := wire.Decode[wire.CertifiedCheckpoint](object)
	committed := d.machine.Committed().Node.Height
	if err == nil && target.Anchor.Height > committed && d.applied == committed && d.verifyCheckpoint(target) == nil {
		d.log.Info("catching up from a checkpoint", "from", committed, "to", target.Anchor.Height)
		d.repair.transfer = &transfer{target: target, leaves: d.vault.archive.size, began: d.now}
	}
}

func (d *driver) abandonTransfer() {
	if t := d.repair.transfer; t != nil {
		d.vault.archive.rewind(t.leaves)
		d.repair.transfer = nil
	}
}

func (d *driver) nextPage() fetch {
	t := d.repair.transfer
	f := fetch{digest: wire.ID(t.target.Checkpoint), scope: append([]byte{fetchState}, t.next...)}
	if held := d.vault.archive.size; held < t.target.Checkpoint.TreeSize {
		f.scope = binary.BigEndian.AppendUint64([]byte{fetchHistory}, held)
	}
	return f
}

var errShortPage = errors.New("the page is not full, and is not the last")

func (d *driver) takePage(what byte, object []byte) error {
	r, t := &d.repair, d.repair.transfer
	switch {
	case d.now-t.began > minTransferTime<<r.time.doublings && !r.time.exceededBy(d.Committee.Voters[r.source], false):
		return errors.New("the transfer takes longer than any other peer's has")
	case t.target.Anchor.Height <= d.machine.Committed().Node.Height:
		d.abandonTransfer()
		return nil
	case what == fetchHistory:
		return d.takeHistory(t.target.Checkpoint, object)
	}
	return d.takeState(t, object)
}

func (d *driver) takeHistory(target wire.Checkpoint, object []byte) error {
	page, err := wire.Decode[wire.HistoryPage](object)
	if err == nil {
		err = d.vault.archive.take(page, target, d.historyPage)
	}
	if err == nil {
		d.failure = cmp.Or(d.failure, d.vault.archive.flush())
	}
	return err
}

// take adds a page of a checkpoint's history. That also proves that the checkpoint extends what the
// archive held, since the root that it checks is computed over the local leaves.
func (a *archive) take(page wire.HistoryPage, target wire.Checkpoint, full uint64) error {
	if uint64(len(page.Leaves)) != min(full, target.TreeSize-a.size) {
		return errShortPage
	}
	root, err := a.extend(page.Leaves)
	if err != nil {
		return err
	}
	return history.Extends(wire.Prefix{Size: target.TreeSize, Root: target.TreeRoot}, wire.Prefix{Size: a.size, Root: root}, page.Proof)
}

func (d *driver) takeState(t *transfer, object []byte) error {
	page, err := wire.Decode[wire.StatePage](object)
	if err != nil {
		return err
	}
	t.records, t.size, t.next = append(t.records, page.Records...), t.size+len(object), page.Next
	switch {
	case len(t.next) == 0:
		return d.install(t)
	case len(object) < d.statePage || len(t.next) > maxStateKey:
		return errShortPage
	}
	if r := &d.repair; t.size > r.budget.bytes() && !r.budget.exceededBy(d.Committee.Voters[r.source], false) {
		return errOverBudget
	}
	return nil
}

var errOverBudget = errors.New("the state is larger than any other peer has shown it to be")

// A stateBudget is how much state a transfer takes on trust.
type stateBudget struct {
	doublings int
	exceeded  *wire.Key // by whom, since the last
}

func (b *stateBudget) bytes() int { return minStateBudget << b.doublings }

// exceededBy reports whether the budget has doubled, as it does for a second source or a sole one.
func (b *stateBudget) exceededBy(source wire.Key, sole bool) bool {
	if !sole && (b.exceeded == nil || *b.exceeded == source) {
		b.exceeded = &source
		return false
	}
	b.doublings, b.exceeded = b.doublings+1, nil
	return true
}

func loadState(records [][]byte, at wire.Checkpoint) (policy.State, error) {
	state, err := policy.Load(slices.Values(records))
	if err == nil && state.Digest() != at.StateDigest {
		err = errors.New("the state is not the checkpoint's")
	}
	return state, err
}

func (d *driver) install(t *transfer) error {
	state, err := loadState(t.records, t.target.Checkpoint)
	if err != nil {
		return err
	}
	d.repair.transfer, d.repair.failures, d.repair.toAsk, d.repair.credit = nil, 0, 0, 0
	d.nextSource() // this one may be dealing out old checkpoints one by one
	d.state, d.applied, d.compact = state, t.target.Anchor.Height, true
	d.machine.Install(t.target.Anchor)
	d.adopt(&snapshot{t.target, state})
	d.forgetOutcomes(0)
	return nil
}
