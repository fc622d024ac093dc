package replica

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// driverConfig is what a driver is made from.
type driverConfig struct {
	sizes
	token    wire.Token
	signer   wire.Signer
	verifier *wire.Verifier
	disk     store.Disk
	clock    clock.Wall
	peers    transport
	log      *slog.Logger
	observer *observer
}

// openDriver verifies a replica's files, and resumes from them. A journal that has joined no
// network joins the token's.
func openDriver(cfg driverConfig) (*driver, error) {
	key := cfg.signer.Key()
	v, all, err := openVault(cfg.disk, key, cfg.journalRoom)
	if err != nil {
		return nil, err
	}
	committee := cfg.token.Descriptor.Committee()
	d := &driver{
		Config: hotstuff.Config{Committee: committee, Signer: cfg.signer, Verifier: cfg.verifier},
		sizes:  cfg.sizes, self: committee.Index(key), descriptor: cfg.token.Descriptor,
		clock: cfg.clock, peers: cfg.peers, log: cfg.log, observer: cfg.observer, vault: v,
		pool: newPool(), results: results{heights: map[wire.Digest]wire.Height{}}, remindAt: viewsync.Never, wishDue: viewsync.Never,
	}
	switch joined := all.Base.Descriptor; {
	case joined != nil && *joined != d.descriptor:
		err = fmt.Errorf("this replica belongs to network %.8s, and the token is another's; give that network's token, or make a new replica", joined.Network)
	case d.self < 0:
		err = fmt.Errorf("this replica's key %.8s is not among the network's four; give the token that was made with its card", key)
	case joined == nil:
		all, err = v.join(key, cfg.token)
	}
	if err == nil {
		err = d.restore(all)
	}
	if err != nil {
		return nil, errors.Join(err, v.close())
	}
	d.observer.meet(committee.Voters, d.self)
	return d, nil
}

func (d *driver) restore(all entry) (err error) {
	from := *all.Base.Checkpoint
	if from.Anchor.Height > 0 || from.Checkpoint.Node != d.Committee.GenesisID {
		if err := d.verifyCheckpoint(from); err != nil {
			return quarantine("the journal's checkpoint: " + err.Error())
		}
	}
	if d.state, err = d.vault.load(from.Checkpoint); err != nil {
		return err
	}
	if d.machine, err = hotstuff.Restore(d.Config, from.Anchor, all.Consensus); err != nil {
		return quarantine(err.Error())
	}
	d.checkpoint, d.applied = &snapshot{from, d.state}, from.Anchor.Height
	d.views = viewsync.New(d.self, d.machine.View(), all.Wish)
	d.setWish(all.Wish)
	d.clock.Certified(d.machine.Prepared().Node.EvaluatedAt)

	executions := all.Applied
	if later := all.Checkpoint; later != nil {
		count := later.Anchor.Height - d.applied
		if count > wire.Height(len(executions)) || d.verifyCheckpoint(*later) != nil {
			return quarantine("the journal's newest checkpoint is not certified, or not of an applied node")
		}
		if err := d.redo(executions[:count]); err != nil {
			return err
		}
		if d.state.Digest() != later.Checkpoint.StateDigest {
			return quarantine("the journal's newest checkpoint is not of the state that the journal leads to")
		}
		d.adopt(&snapshot{*later, d.state})
		executions = executions[count:]
	}
	return d.redo(executions)
}

// redo repeats the stored effects of executions, and checks them against the stored digests.
func (d *driver) redo(executions []applied) error {
	for _, e := range executions {
		block := d.machine.At(e.Height)
		if block == nil || e.Height != d.applied+1 {
			return quarantine(fmt.Sprintf("the journal applies height %d out of order", e.Height))
		}
		root, err := d.vault.archive.append(block.ID)
		if err != nil {
			return err
		}
		writes := make([]policy.Write, len(e.Writes))
		for i, w := range e.Writes {
			writes[i] = policy.Write{Key: w[0], Value: w[1]}
		}
		if d.state, err = d.state.Apply(writes); err != nil || d.state.Digest() != e.State || root != e.HistoryRoot {
			return quarantine(fmt.Sprintf("the state or history at height %d is not the one that was applied", e.Height))
		}
		d.applied, d.sinceLast = e.Height, append(d.sinceLast, e)
	}
	return nil
}
