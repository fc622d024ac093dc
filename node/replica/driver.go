package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A transport is how a driver reaches its peers: libp2p, or the simulator. Neither call blocks.
type transport interface {
	// send may lose the record. to is a voter, or hotstuff.Everyone.
	send(to int, r wire.Record)
	// fetch is always followed, later, by one call of the driver's fetched.
	fetch(f fetch)
}

// A driver is a whole replica as a deterministic machine with no goroutine. Its owner hands it
// events, which change only memory, and then calls turn. Nothing reaches a peer or a client except
// through publish, which first makes everything durable.
type driver struct {
	hotstuff.Config
	sizes
	self       int
	descriptor wire.Descriptor
	clock      clock.Wall
	peers      transport
	log        *slog.Logger
	observer   *observer
	vault      *vault

	machine *hotstuff.Machine
	views   *viewsync.Synchroniser
	pacer   viewsync.Pacer
	wished  wire.View     // its highest WISH
	wish    wire.Envelope // that WISH, signed
	wishDue time.Duration // when it is broadcast at the latest, if it has not been

	state     policy.State
	applied   wire.Height
	sinceLast []applied // the executions above the checkpoint
	pool      pool
	results   results

	checkpoint       *snapshot // the newest that is certified, or the genesis
	candidate        *snapshot // signed here, and short of a quorum
	checkpointShares [wire.Voters]wire.Envelope
	pinned           [wire.Voters]*snapshot // the checkpoint that each peer is transferring
	terminalShare    *wire.Envelope         // its own, once it has retired
	repair           repairer

	now      time.Duration // on the owner's monotonic clock, since the start
	peer     [wire.Voters]peerState
	remindAt time.Duration
	stuckIn  wire.View // the view when remindAt was set

	// What the next publish does, in this order.
	unsaved entry
	compact bool
	outbox  []hotstuff.Message
	effects []func()

	failure error // once set, the driver does nothing more
}

type peerState struct {
	unreachable bool
	away        bool          // it has been unreachable, and has not been heard from since the start
	witnessed   bool          // it has said what it holds from this replica
	metAt       time.Duration // when it was first heard from, if it was unreachable before
	answerAt    time.Duration // when its next Reminder will be answered
}

// turn does all that the events so far and the time allow, and says when it wants the next turn if
// no event comes. After an error the replica must stop.
func (d *driver) turn(now time.Duration) (wake time.Duration, err error) {
	d.now, wake = now, viewsync.Never
	switch {
	case d.failure != nil || d.unsaved.Quarantine != "":
	case d.retired():
		wake = d.retire()
	default:
		wake = min(d.forwardFresh(), d.agree(), d.announceWish(), d.remind(), d.fetchNext())
	}
	d.publish()
	// One node a turn, so that a backlog and new messages take turns.
	if d.failure == nil && d.applyNext() {
		d.publish()
		wake = now
	}
	return wake, d.failure
}

// publish is the one way out: it makes the turn's changes durable, and only then sends.
func (d *driver) publish() {
	if d.failure != nil {
		return
	}
	ready := d.machine.Ready()
	d.unsaved.Consensus = ready.Update
	if d.machine.Conflict() != nil {
		d.unsaved.Quarantine = "two Commit QCs conflict, so more than one replica is faulty"
	}
	if d.failure = d.persist(); d.failure != nil {
		return
	}
	for _, m := range append(ready.Messages, d.outbox...) {
		d.peers.send(m.To, m.Record)
	}
	for _, effect := range d.effects {
		effect()
	}
	d.outbox, d.effects = nil, nil
}

func (d *driver) persist() error {
	e := d.unsaved
	d.unsaved = entry{}
	var err error
	if !d.compact && !reflect.ValueOf(e).IsZero() {
		var fits bool
		fits, err = d.vault.append(e)
		d.compact = !fits
	}
	if err == nil && d.compact {
		d.compact = false
		err = d.vault.rewrite(entry{
			Base:      &base{Key: d.Signer.Key(), Descriptor: &d.descriptor, Checkpoint: &d.checkpoint.CertifiedCheckpoint},
			Consensus: d.machine.Snapshot(d.checkpoint.Anchor.Height),
			Wish:      d.wished, Applied: d.sinceLast, Quarantine: e.Quarantine,
		}, d.checkpoint.state)
	}
	switch {
	case e.Quarantine != "":
		return errors.Join(quarantine(e.Quarantine), err)
	case err != nil:
		return fmt.Errorf("the signer stopped because it could not write its journal; free or repair the disk, and start it again: %w", err)
	}
	return nil
}

func (d *driver) send(to int, r wire.Record) {
	d.outbox = append(d.outbox, hotstuff.Message{To: to, Record: r})
}

// afterPublish runs an effect once all that it might reveal is durable.
func (d *driver) afterPublish(effect func()) { d.effects = append(d.effects, effect) }

func (d *driver) sign(r wire.Record) wire.Envelope {
	payload := wire.MustEncode(r)
	return wire.Envelope{Payload: payload, Signatures: []wire.Pair{d.Verifier.Sign(d.Signer, payload)}}
}

// others yields the three other voters.
func (d *driver) others(yield func(int) bool) {
	for voter := range wire.Voters {
		if voter != d.self && !yield(voter) {
			return
		}
	}
}

// receive takes a decoded record from another voter.
func (d *driver) receive(from int, r wire.Record) {
	d.meet(from)
	var err error
	switch r := r.(type) {
	case wire.Envelope:
		err = d.receiveSigned(from, r)
	case wire.Forward:
		err = d.receiveForward(from, r)
	case wire.ShareQuery:
		d.giveShare(from, r.Height)
	case wire.Reminder:
		if p := &d.peer[from]; d.now >= p.answerAt {
			p.answerAt = d.now + remindEvery/2
			d.greet(from)
		}
	case wire.Witness:
		d.receiveWitness(from, r)
	default:
		err = d.machine.Receive(from, r)
	}
	if err != nil {
		d.observer.refusedMessage(d.Committee.Voters[from], r.Kind(), err)
	}
}

func (d *driver) receiveSigned(from int, e wire.Envelope) error {
	if len(e.Signatures) != 1 || e.Signatures[0].Key != d.Committee.Voters[from] {
		return errors.New("its sender is not its one signer")
	}
	switch kind, _ := wire.KindOf(e.Payload); kind {
	case wire.Wish{}.Kind():
		return d.receiveWish(from, e)
	case wire.ResultStatement{}.Kind():
		return d.receiveShare(from, e)
	case wire.Checkpoint{}.Kind():
		return d.receiveCheckpointShare(from, e)
	}
	return d.machine.Receive(from, e)
}
