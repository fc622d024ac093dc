package replica

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/epoch"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/wire"
)

// succeed returns once this key's state is installed and its ready quorum is durable. Each step is
// durable before the next, and a start takes up at the first that is not done.
func (o *Operator) succeed(ctx context.Context) error {
	joined, err := o.joined()
	if err != nil {
		return err
	}
	var budget stateBudget
	for joined == nil {
		source, err := o.offers.next(ctx)
		if err != nil {
			return err
		}
		// Time is rationed as bytes are, so that a source cannot keep its turn by being slow.
		attempt, cancel := context.WithTimeout(ctx, cmp.Or(o.cfg.installPatience, installPatience)<<budget.doublings)
		joined, err = o.installFrom(attempt, source, budget.bytes())
		if err != nil && (errors.Is(err, errOverBudget) || attempt.Err() != nil) {
			ingresses := o.cfg.Token.Ingresses
			budget.exceededBy(source, len(ingresses) == 1 && ingresses[0].Key == source) // an embedded committee has no second
		}
		if cancel(); errors.Is(err, ErrQuarantined) {
			return err
		} else if err != nil && ctx.Err() == nil {
			o.cfg.Log.Info("cannot take over yet", "from", source, "cause", err)
		}
	}

	o.installed.Store(true)
	h, _ := o.cfg.epochs.Chain().Into(joined.Epoch)
	if !h.Complete() {
		h.Readies = []wire.Pair{o.signer.Pair(wire.MustEncode(h.Ready()))}
		if _, err := o.cfg.epochs.Add(h); err != nil {
			return err
		}
	}
	// The quorum may come in a call of another's as well as in an answer to one of these.
	spreading, stop := context.WithCancel(ctx)
	spreadDone := make(chan struct{})
	go func() {
		defer close(spreadDone)
		spread(spreading, o.cfg.Host, o.cfg.epochs, joined.Epoch-1, wire.Voters)
	}()
	defer func() { stop(); <-spreadDone }()
	for {
		chain, grown := o.cfg.epochs.Watch()
		if h, _ := chain.Into(joined.Epoch); h.Complete() {
			o.cfg.Log.Info("took over from the committee before", "epoch", joined.Epoch)
			return nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nomination returns the handover that names this key as a successor.
func (o *Operator) nomination(chain *epoch.Chain) (wire.Handover, bool) {
	if token, found := chain.Find(o.votesIn); found {
		return chain.Into(token.Descriptor.Epoch)
	}
	h, found := chain.Handover(chain.Latest().Descriptor.Epoch)
	return h, found && o.votesIn(h.To())
}

// installFrom returns the descriptor that the journal is then bound to. It has none, and no error,
// if the source has only helped the chain along.
func (o *Operator) installFrom(ctx context.Context, source wire.Key, budget int) (*wire.Descriptor, error) {
	from, network := peer.AddrInfo{ID: p2p.PeerID(source)}, o.cfg.Token.Descriptor.Network
	fetch := func(ending wire.Epoch) error {
		h, err := call[wire.Handover](ctx, o.cfg.Host, from, wire.EpochCall{Network: network, Epoch: ending})
		if err == nil && (h.From.Epoch != ending || !h.Complete()) {
			err = errors.New("it answered with another handover")
		}
		if err == nil {
			_, err = o.cfg.epochs.Add(h)
		}
		return err
	}
	h, named := o.nomination(o.cfg.epochs.Chain())
	if !named {
		// The token is from an earlier epoch than the handoff. The source will call again.
		for fetch(o.cfg.epochs.Chain().Latest().Descriptor.Epoch) == nil {
		}
		return nil, nil
	}
	if !o.isSource(source) {
		return nil, nil
	}
	// Every replica holds the whole chain, for devices that have been away.
	for e := o.cfg.epochs.Chain().Earliest(); e > 0; e-- {
		if err := fetch(e - 1); err != nil {
			return nil, fmt.Errorf("the handover from epoch %d: %w", e-1, err)
		}
	}

	in := installation{ctx: ctx, operator: o, from: from, network: network}
	base, err := in.checkpoint(h)
	if err != nil {
		return nil, err
	}
	state, err := in.state(base.Checkpoint, budget)
	if err != nil {
		return nil, err
	}
	descriptor := h.To()
	if err := in.write(descriptor, base, state); err != nil {
		return nil, err
	}
	return &descriptor, nil
}

// An installation is one attempt to fetch an epoch's state from one source.
type installation struct {
	ctx      context.Context
	operator *Operator
	from     peer.AddrInfo
	network  wire.NetworkID
}

func page[A wire.Answer](in installation, name []byte) (A, error) {
	return call[A](in.ctx, in.operator.cfg.Host, in.from, wire.TransferCall{Network: in.network, Page: name})
}

// checkpoint returns where the journal will start: at the genesis that the handoff implies, or at a
// checkpoint of the new committee if that has gone on without this replica.
func (in installation) checkpoint(h wire.Handover) (wire.CertifiedCheckpoint, error) {
	offered, err := page[wire.CertifiedCheckpoint](in, nil)
	at, committee := offered.Checkpoint, h.To().Committee()
	switch {
	case err != nil:
		return offered, err
	case at.StateDigest == h.Handoff.StateDigest && at.TreeSize == h.Handoff.TreeSize && at.TreeRoot == h.Handoff.TreeRoot:
		return genesisOf(committee, at.StateDigest, h.History()), nil
	case at.Scope != committee.Scope || !h.Complete():
		return offered, errors.New("its checkpoint is not of this handover")
	}
	return offered, committee.VerifyQuorum(nil, wire.MustEncode(at), offered.Signatures)
}

func (in installation) state(at wire.Checkpoint, budget int) (policy.State, error) {
	var records [][]byte
	for next := []byte{}; ; {
		p, err := page[wire.StatePage](in, append([]byte{fetchState}, next...))
		if err != nil {
			return policy.State{}, err
		}
		records, next = append(records, p.Records...), p.Next
		if len(next) == 0 {
			break
		}
		size := len(wire.MustEncode(p))
		if size < productSizes.statePage || len(next) > maxStateKey {
			return policy.State{}, errShortPage
		}
		if budget -= size; budget < 0 {
			return policy.State{}, errOverBudget
		}
	}
	return loadState(records, at)
}

// write fetches the history into the archive, and then binds the journal, which has only its key.
func (in installation) write(d wire.Descriptor, start wire.CertifiedCheckpoint, state policy.State) (err error) {
	o := in.operator
	v, all, err := openVault(o.cfg.disk, o.signer.Key(), productSizes.journalRoom)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.close()) }()
	if joined := all.Base.Descriptor; joined != nil {
		if *joined != d {
			return errors.New("the journal belongs to another committee")
		}
		return nil // an earlier attempt failed only after it had done its work
	}
	if err := store.Put(v.disk, archiveName, nil); err != nil {
		return err
	}
	file, err := v.disk.Open(archiveName)
	if err != nil {
		return err
	}
	for v.archive = (&archive{file: file}); v.archive.size < start.Checkpoint.TreeSize; {
		p, err := page[wire.HistoryPage](in, binary.BigEndian.AppendUint64([]byte{fetchHistory}, v.archive.size))
		if err != nil {
			return err
		}
		if err := v.archive.take(p, start.Checkpoint, productSizes.historyPage); err != nil {
			return err
		}
		if err := v.archive.flush(); err != nil {
			return err
		}
	}
	return v.rewrite(entry{Base: &base{Key: o.signer.Key(), Descriptor: &d, Checkpoint: &start}}, state)
}
