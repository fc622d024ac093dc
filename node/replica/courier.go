package replica

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An ingress is also the courier of its replicas' handovers. It dials the successors, and they ask
// for the state over that connection, so an embedded committee can hand over from behind a NAT.

// oneHonest is how many voters it takes for one of them to be honest.
const oneHonest = wire.Voters - wire.Quorum + 1

// carry tells the successors of a network's handoff once there is one, and any fellow voter that
// has yet to install of the handover that began this epoch.
func (in *Ingress) carry(ctx context.Context, n *served) {
	epoch := n.token.Descriptor.Epoch
	if epoch > 0 {
		n.couriers.Go(func() { spread(ctx, in.host, n.epochs, epoch-1, wire.Voters) })
	}
	n.couriers.Go(func() { in.dismiss(ctx, n) })
	once := sync.OnceFunc(func() { spread(ctx, in.host, n.epochs, epoch, oneHonest) })
	for _, r := range n.replicas {
		n.couriers.Go(func() {
			select {
			case <-r.handedOff:
			case <-ctx.Done():
				return
			}
			for pause := minRedial; r.ctx.Err() == nil; pause = min(2*pause, maxRedial) {
				err := r.handoffErr
				if err == nil {
					_, err = n.epochs.Add(r.handoff)
				}
				if err == nil {
					once()
					return
				}
				r.driver.log.Error("cannot store the handoff", "cause", err)
				if !wait(ctx, pause) {
					return
				}
			}
		})
	}
}

// dismiss hangs up on the members once their committee has handed over. An idle one would not
// hear of that. As it is, each dials again to give its addresses, is turned away, and follows.
func (in *Ingress) dismiss(ctx context.Context, n *served) {
	for _, grown := n.epochs.Watch(); !n.succeeded(); _, grown = n.epochs.Watch() {
		select {
		case <-grown:
		case <-ctx.Done():
			return
		}
	}
	n.directory.mu.Lock()
	members := slices.Collect(maps.Keys(n.directory.listings))
	n.directory.mu.Unlock()
	for _, member := range members {
		_ = in.host.Network().ClosePeer(p2p.PeerID(member))
	}
}

// succeeded reports whether another committee has taken over.
func (n *served) succeeded() bool {
	h, _ := n.epochs.Chain().Handover(n.token.Descriptor.Epoch)
	return h.Complete()
}

// spread exchanges the handover that ends an epoch with each successor, until so many of them
// hold it complete. An old replica leaves the rest to the successors once one of those must be honest.
func spread(ctx context.Context, h host.Host, epochs *store.Epochs, ending wire.Epoch, enough int32) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	held := func() wire.Handover {
		handover, _ := epochs.Chain().Handover(ending)
		return handover
	}
	var calls sync.WaitGroup
	var complete atomic.Int32
	for _, card := range held().Next.Cards {
		to := peer.AddrInfo{ID: p2p.PeerID(card.Key), Addrs: card.Multiaddrs()}
		if to.ID == h.ID() {
			continue
		}
		calls.Go(func() {
			for pause := minRedial; ; pause += pause / 2 {
				theirs, err := call[wire.Handover](ctx, h, to, wire.HandoverCall{Handover: held()})
				if err == nil {
					_, err = epochs.Add(theirs)
				}
				if err == nil && theirs.From.Epoch == ending && theirs.Complete() {
					break
				}
				if pause = min(pause, maxRetell); enough == wire.Voters || !held().Complete() {
					pause = min(pause, maxRedial)
				}
				if !wait(ctx, pause) {
					return
				}
			}
			if complete.Add(1) == enough {
				stop()
			}
		})
	}
	calls.Wait()
}

// wait reports whether the pause ended before ctx did.
func wait(ctx context.Context, pause time.Duration) bool { return bell.Wait(ctx, time.After(pause)) }

// call makes one call to another host's ingress.
func call[A wire.Answer](ctx context.Context, h host.Host, to peer.AddrInfo, c wire.Call) (wanted A, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if err := p2p.Connect(ctx, h, to); err != nil {
		return wanted, err
	}
	s, err := h.NewStream(ctx, to.ID, wire.RequestProtocol)
	if err != nil {
		return wanted, err
	}
	defer s.Reset()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	if err := p2p.WriteFrame(s, wire.MustEncode(c)); err != nil {
		return wanted, err
	}
	frame, err := p2p.ReadFrame(s, wire.MaxRecordBytes)
	if err != nil {
		return wanted, err
	}
	return wire.Expect[A](wire.DecodeAnswer(frame))
}

// Relay has the ingress pass on the handovers that this device knows as a client, so that a member
// who was away learns the new committee from any other.
func (in *Ingress) Relay(lookup func(wire.NetworkID, wire.Epoch) (wire.Handover, bool)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.followed = lookup
}

// answerEpoch answers an EpochCall, also for a network that is not served here.
func (in *Ingress) answerEpoch(c wire.EpochCall) wire.Answer {
	in.mu.RLock()
	n, relayed := in.networks[c.Network], in.followed
	in.mu.RUnlock()
	var h wire.Handover
	if n != nil {
		h, _ = n.epochs.Chain().Handover(c.Epoch)
	}
	if !h.Complete() && relayed != nil {
		h, _ = relayed(c.Network, c.Epoch)
	}
	if !h.Complete() {
		return wire.Rejection{Code: wire.CodeNotFound}
	}
	return h
}

// ended reports whether the epoch is over: by a replica's own state, or by a handoff that it has
// been shown, if it lags or was restored from before that.
func (n *served) ended(r *Replica) bool {
	epoch := n.token.Descriptor.Epoch
	_, retired := r.seen.Load().state.Successor(epoch)
	_, shown := n.epochs.Chain().Handover(epoch)
	return retired || shown
}

// takeHandover answers a HandoverCall.
func (n *served) takeHandover(h wire.Handover) wire.Answer {
	held, err := n.epochs.Add(h)
	if err != nil {
		return unavailable
	}
	return held
}

// answerAsCandidate answers for a network that has no running replica here.
func (n *served) answerAsCandidate(caller wire.Key, call wire.Call) wire.Answer {
	if n.candidate == nil {
		return unavailable
	}
	switch call := call.(type) {
	case wire.TimeCall:
		return n.candidate.readClock(call.Nonce)
	case wire.HandoverCall:
		defer n.candidate.offer(caller)
		held := n.takeHandover(call.Handover)
		// The caller stops at a complete one, and this replica still needs it as a source.
		if h, ok := held.(wire.Handover); ok && h.Complete() && !n.candidate.installed.Load() {
			return unavailable
		}
		return held
	}
	return unavailable
}

func (n *served) transfer(ctx context.Context, caller wire.Key, page []byte) wire.Answer {
	for _, r := range n.replicas {
		if answer, _ := ask(ctx, r, func(d *driver) wire.Answer { return d.serveSuccessor(caller, page) }); answer != nil {
			return answer
		}
	}
	return nil
}

// checkFloor halts an embedded committee that has lost a statement which it certified. Three of the
// four had that durably before they signed, so one that lacks it is only behind, and two are proof.
func (n *served) checkFloor(ctx context.Context, witness wire.Envelope) wire.Answer {
	statement, err := wire.Decode[wire.ResultStatement](witness.Payload)
	committee := n.token.Descriptor.Committee()
	if errors.Join(err, committee.VerifyQuorum(nil, witness.Payload, witness.Signatures)) != nil || statement.Scope != committee.Scope {
		return wire.Rejection{Code: wire.CodeMalformed}
	}
	lacking := 0
	for _, r := range n.replicas {
		if lacks, _ := ask(ctx, r, func(d *driver) bool { return d.lacks(statement) }); lacks {
			lacking++
		}
	}
	if lacking < oneHonest {
		return wire.Rejection{Code: wire.CodeNotFound}
	}
	for _, r := range n.replicas {
		r.post(r.ctx, func() { r.driver.haltForgetful(statement) })
	}
	for _, r := range n.replicas {
		<-r.done
	}
	return unavailable
}
