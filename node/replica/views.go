package replica

import (
	"fmt"
	"time"

	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// agree enters views, proposes and votes as far as it can, and returns the view's deadline.
func (d *driver) agree() time.Duration {
	if until := d.witnessesDue(); until > d.now {
		return until
	}
	for {
		d.machine.Enter(d.views.View())
		d.vote()
		s := d.situation()
		deadline := d.pacer.Deadline(d.now, s)
		if deadline <= d.now {
			if s.Committed < s.View && d.wished <= s.View {
				d.observer.gaveUp(s.View, d.Committee.Voters[wire.Leader(s.View)], s.LeaderUnreachable)
			}
			d.views.Advance()
		}
		if wish := d.views.Wish(); wish > d.wished {
			d.setWish(wish)
			d.unsaved.Wish, d.wishDue = wish, d.now+resultsFirst
		}
		switch {
		case d.views.View() > d.machine.View():
		case deadline <= d.now, d.wished > d.machine.View():
			return viewsync.Never // the timer is spent, and reminders carry the wish from here
		default:
			return deadline
		}
	}
}

// announceWish broadcasts a new WISH, and says when it is next due. After a decision that leaves
// nothing pending, nobody needs the next view yet, and entering it would put a sync and a round of
// messages in the way of that decision's results. So only then does the WISH wait for a moment.
func (d *driver) announceWish() time.Duration {
	if d.wishDue == viewsync.Never {
		return d.wishDue
	}
	committed, pending := d.machine.Committed(), len(d.pool.queue)
	if committed.Node.Height > d.applied {
		pending -= len(committed.Command.Requests)
	}
	if d.now >= d.wishDue || pending > 0 || committed.Node.View < d.machine.View() {
		d.wishDue = viewsync.Never
		d.sendWish(hotstuff.Everyone)
	}
	return d.wishDue
}

func (d *driver) vote() {
	d.clock.Certified(d.machine.Prepared().Node.EvaluatedAt)
	now, err := d.clock.Now()
	if err != nil || d.repair.transfer != nil {
		return
	}
	d.machine.Vote(now, d.wellSigned)
	if branch, ok := d.machine.Leading(now); ok {
		if command := d.nextCommand(branch, now); len(command.Requests) > 0 || len(branch) > 0 {
			d.machine.Propose(command, now)
		}
	}
}

func (d *driver) hasWork() bool {
	if d.retired() {
		return !d.handedOff()
	}
	return len(d.pool.queue) > 0 || d.machine.Unfinished() || d.views.Behind()
}

func (d *driver) situation() viewsync.Situation {
	view, committed := d.machine.View(), d.machine.Committed().Node
	leader := wire.Leader(view)
	s := viewsync.Situation{
		View: view, Committed: committed.View, Work: d.hasWork(), Oldest: view,
		LeaderUnreachable: d.peer[leader].unreachable, Proposed: d.machine.Proposed(),
	}
	if len(d.pool.queue) > 0 {
		s.Oldest = d.pool.queue[0].view
	}
	for back := range wire.Height(wire.Voters) {
		// A leader has the benefit of the doubt where the record is too short.
		b := d.machine.At(committed.Height - back)
		s.LeaderLedLately = s.LeaderLedLately || b == nil || wire.Leader(b.Node.View) == leader
	}
	return s
}

func (d *driver) setWish(v wire.View) {
	d.wished, d.wish = v, d.sign(wire.Wish{Scope: d.Committee.Scope, View: v})
}

func (d *driver) sendWish(to int) {
	if d.wished > 0 {
		d.send(to, d.wish)
	}
}

func (d *driver) receiveWish(from int, e wire.Envelope) error {
	wish, err := wire.Decode[wire.Wish](e.Payload)
	switch {
	case err != nil:
		return err
	case wish.Scope != d.Committee.Scope:
		return wire.ErrScope
	case wish.View <= max(d.views.Heard(from), d.views.View()):
		return nil // it could change nothing, so its signature is not worth checking
	case !d.Verifier.Verify(e.Claims()...):
		return wire.ErrSignature
	}
	d.views.Receive(from, wish.View)
	return nil
}

// remind makes up for lost messages while something is awaited, and returns when it is next due.
func (d *driver) remind() time.Duration {
	if !d.hasWork() && !d.results.owed() && !d.awaitingWitnesses() {
		d.remindAt = viewsync.Never
		return d.remindAt
	}
	if d.now >= d.remindAt {
		if d.machine.View() == d.stuckIn {
			for peer := range d.others {
				d.repeat(peer)
				d.send(peer, wire.Reminder{})
			}
		}
		d.chaseShares()
		d.forwardOverdue()
		d.remindAt = viewsync.Never
	}
	if d.remindAt == viewsync.Never {
		d.remindAt, d.stuckIn = d.now+remindEvery, d.machine.View()
	}
	return d.remindAt
}

func (d *driver) repeat(to int) {
	d.machine.Repeat(to)
	d.sendWish(to)
	if d.terminalShare != nil {
		d.send(to, *d.terminalShare)
	}
}

// greet tells a peer all that it may lack after a start, a lost connection or a lost message.
func (d *driver) greet(peer int) {
	d.send(peer, wire.Witness{Newest: d.machine.Newest(peer)})
	d.repeat(peer)
}

// connected says that messages to a peer get through again.
func (d *driver) connected(peer int) {
	d.peer[peer].unreachable = false
	d.meet(peer)
	d.greet(peer)
	d.send(peer, wire.Reminder{})
	d.forward(peer, d.pool.queue[:len(fill(d.pool.queue))])
}

// disconnected says that a peer cannot be reached.
func (d *driver) disconnected(peer int) {
	p := &d.peer[peer]
	p.unreachable, p.away = true, p.metAt == 0
}

// meet starts the wait for a peer's Witness afresh, if it was away at the start. It does so only
// once, or a liar could hold the replica up by coming and going.
func (d *driver) meet(peer int) {
	if p := &d.peer[peer]; p.away {
		p.away, p.metAt = false, max(d.now, 1)
	}
}

// witnessesDue returns until when a peer may yet show that this replica was started from an old
// copy of its files.
func (d *driver) witnessesDue() (until time.Duration) {
	for peer := range d.others {
		if p := d.peer[peer]; !p.witnessed && !p.away {
			until = max(until, p.metAt+witnessPatience)
		}
	}
	return until
}

func (d *driver) awaitingWitnesses() bool { return d.witnessesDue() > d.now }

func (d *driver) receiveWitness(from int, w wire.Witness) {
	d.peer[from].witnessed = true
	if w.Newest == nil {
		return
	}
	if view, forgot := d.machine.Forgot(*w.Newest); forgot {
		d.unsaved.Quarantine = fmt.Sprintf("replica %.8s holds its signature from view %d, which its journal lacks: its files are an old copy, or its key is in use twice",
			d.Committee.Voters[from], view)
	}
}
