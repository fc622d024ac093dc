package replica

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/viewsync"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A waiter is one call that wants a request's result.
type waiter struct {
	request *wire.Request
	own     bool              // the caller is the requester, and not someone who has seen the request
	reply   func(wire.Answer) // nil once it has been answered
}

// A pending is a verified request that has not been executed since it arrived.
type pending struct {
	*wire.Request
	id      wire.Digest // of its bytes, signature and all
	source  int         // whose quota it is on
	view    wire.View
	since   time.Duration
	overdue time.Duration     // when it is next repeated to the others
	askers  [wire.Voters]bool // the peers that want a share of its result
	waiters []*waiter
}

type quotaKey struct {
	source  int
	account wire.Key
}

// A pool is the pending requests.
type pool struct {
	queue        []*pending // oldest first
	byID         map[wire.Digest]*pending
	arrived      []*waiter     // from this replica's clients, and not yet verified
	fresh        []*pending    // from them too, and not yet forwarded
	gatherUntil  time.Duration // when both must be, at the latest
	count, bytes [wire.Voters]int
	perKey       map[quotaKey]usage
}

type usage struct{ count, bytes int }

func newPool() pool { return pool{byID: map[wire.Digest]*pending{}, perKey: map[quotaKey]usage{}} }

func (p *pool) charge(r *pending, sign int) {
	key := quotaKey{r.source, r.Account()}
	p.count[r.source] += sign
	p.bytes[r.source] += sign * len(r.Bytes)
	used := p.perKey[key]
	if p.perKey[key] = (usage{used.count + sign, used.bytes + sign*len(r.Bytes)}); used.count+sign == 0 {
		delete(p.perKey, key)
	}
}

// take removes a request. The caller ends with sweep.
func (p *pool) take(id wire.Digest) *pending {
	r := p.byID[id]
	if r != nil {
		delete(p.byID, id)
		p.charge(r, -1)
	}
	return r
}

func (p *pool) sweep() {
	p.queue = slices.DeleteFunc(p.queue, func(r *pending) bool { return p.byID[r.id] != r })
}

// enqueue returns the pending request for r, or nil if its source is over a quota.
func (d *driver) enqueue(source int, id wire.Digest, r *wire.Request) *pending {
	p := &d.pool
	if known := p.byID[id]; known != nil {
		return known
	}
	all, own := usage{p.count[source], p.bytes[source] + len(r.Bytes)}, p.perKey[quotaKey{source, r.Account()}]
	if all.count == maxPending || all.bytes > maxPendingBytes || own.count == maxPendingPerKey || own.bytes+len(r.Bytes) > maxPendingBytesPerKey {
		return nil
	}
	if all.count >= maxPending/2 || all.bytes > maxPendingBytes/2 {
		if now, _ := d.clock.Now(); !policy.Entitled(d.state, d.Committee.Scope, r, now) {
			return nil
		}
	}
	added := &pending{Request: r, id: id, source: source, view: d.machine.View(), since: d.now, overdue: d.now + remindEvery}
	p.byID[id], p.queue = added, append(p.queue, added)
	p.charge(added, +1)
	return added
}

// admit parses a client's request and checks that it is heard. It touches no driver, so that calls
// are parsed side by side. Its error is a wire.Rejection.
func admit(state policy.State, scope wire.Scope, signed []byte) (*wire.Request, error) {
	r, err := wire.ParseRequest(signed)
	if err != nil {
		return nil, wire.Rejection{Code: wire.CodeMalformed}
	}
	return r, policy.Admit(state, scope, r)
}

// submit has an admitted request verified and ordered afresh, and calls reply once.
func (d *driver) submit(caller wire.Key, r *wire.Request, reply func(wire.Answer)) {
	d.gather()
	d.pool.arrived = append(d.pool.arrived, &waiter{r, caller == r.Requester(), reply})
}

// gather precedes an addition to what forwardFresh has yet to do.
func (d *driver) gather() {
	if p := &d.pool; len(p.arrived)+len(p.fresh) == 0 {
		p.gatherUntil = d.now + gatherFor
	}
}

// orderArrived verifies the requests of its own clients as one batch, which costs under half as much
// for each. A bad one has them checked singly, and harms no other.
func (d *driver) orderArrived() {
	var claims []wire.Claim
	for _, w := range d.pool.arrived {
		claims = append(claims, w.request.Claims()...)
	}
	all := d.Verifier.Verify(claims...)
	for _, w := range d.pool.arrived {
		if all || len(d.pool.arrived) > 1 && d.Verifier.Verify(w.request.Claims()...) {
			d.order(w)
		} else {
			d.answer(w, wire.Rejection{Code: wire.CodeMalformed})
		}
	}
	d.pool.arrived = nil
}

func (d *driver) order(w *waiter) {
	if _, err := d.clock.Now(); err != nil || d.repair.transfer != nil {
		d.answer(w, wire.Rejection{Code: wire.CodeUnavailable})
		return
	}
	p := d.enqueue(d.self, wire.DigestOf(w.request.Bytes), w.request)
	if p == nil {
		d.answer(w, wire.Rejection{Code: wire.CodeBusy})
		return
	}
	if len(p.waiters) == 0 {
		d.gather()
		d.pool.fresh = append(d.pool.fresh, p)
	}
	if p.waiters = append(p.waiters, w); len(p.waiters) > maxWaiters {
		// A lying peer could otherwise keep a device from its results, by repeating its requests.
		oldest := max(slices.IndexFunc(p.waiters, func(w *waiter) bool { return !w.own }), 0)
		d.answer(p.waiters[oldest], wire.Rejection{Code: wire.CodeBusy})
		p.waiters = slices.Delete(p.waiters, oldest, oldest+1)
	}
}

func (d *driver) answer(w *waiter, a wire.Answer) {
	if reply := w.reply; reply != nil {
		w.reply = nil
		d.afterPublish(func() { reply(a) })
	}
}

// fill returns the longest prefix of requests that one record holds.
func fill(requests []*pending) (batch [][]byte) {
	size := 0
	for _, r := range requests[:min(len(requests), wire.MaxBatch)] {
		if size += len(r.Bytes); size > wire.MaxCommandBytes {
			break
		}
		batch = append(batch, r.Bytes)
	}
	return batch
}

// fair reorders requests so that every prefix gives each source an equal share of its bytes, and each
// key an equal part of that. A peer that replays old requests without end, or a member that keeps its
// quota full, then delays nobody else's.
func fair(requests []*pending) []*pending {
	requests = interleave(requests, func(r *pending) quotaKey { return quotaKey{r.source, r.Account()} })
	return interleave(requests, func(r *pending) int { return r.source })
}

// interleave sorts requests by how many bytes their owner has before them.
func interleave[K comparable](requests []*pending, owner func(*pending) K) []*pending {
	taken := map[K]int{}
	ahead := make(map[*pending]int, len(requests))
	for _, r := range requests {
		ahead[r] = taken[owner(r)]
		taken[owner(r)] += len(r.Bytes)
	}
	slices.SortStableFunc(requests, func(a, b *pending) int { return cmp.Compare(ahead[a], ahead[b]) })
	return requests
}

func (d *driver) forward(to int, requests []*pending) {
	for len(requests) > 0 {
		batch := fill(requests)
		d.send(to, wire.Forward{After: d.applied, Requests: batch})
		requests = requests[len(batch):]
	}
}

// forwardFresh passes on its own clients' requests, and says when it is next due. While a proposal is
// being voted on nobody can propose them, so they gather: one message is cheaper than many, and its
// signatures are checked together. They leave before the decision is executed, ahead of the next view.
func (d *driver) forwardFresh() time.Duration {
	p, committed := &d.pool, d.machine.Committed().Node
	voting := d.machine.Proposed() && committed.View < d.machine.View() && committed.Height == d.applied
	if gathered := len(p.arrived) + len(p.fresh); voting && gathered > 0 && gathered < wire.MaxBatch && d.now < p.gatherUntil {
		return p.gatherUntil
	}
	d.orderArrived()
	d.forward(hotstuff.Everyone, p.fresh)
	p.fresh = nil
	return viewsync.Never
}

// reject removes a request unordered. The caller ends with sweep.
func (d *driver) reject(r *pending, why wire.Rejection) {
	for _, w := range d.pool.take(r.id).waiters {
		d.answer(w, why)
	}
}

// dropExpired drops the requests that expire by a time, unless they are ordered, so that a committee
// which has fallen behind spends its time on those that it can still permit. The oldest stays: it
// keeps the view's timer running, which can be longer than the life of any challenge.
func (d *driver) dropExpired(by wire.Millis, ordered map[wire.Digest]bool) {
	for i, r := range d.pool.queue {
		if i > 0 && r.ExpiresAt <= by && !ordered[r.id] {
			d.reject(r, wire.Rejection{Code: wire.CodeStale})
		}
	}
	d.pool.sweep()
}

// forwardOverdue repeats the requests that others may not have, at growing intervals: a committee that
// is merely slow has them all. It first drops those that the state no longer hears, which the others
// would not take and this replica would wait for alone.
func (d *driver) forwardOverdue() {
	if now, err := d.clock.Now(); err == nil {
		d.dropExpired(now, nil)
	}
	var overdue []*pending
	for i, r := range d.pool.queue {
		if d.now-r.since < remindEvery {
			break
		}
		if i > 0 && d.now < r.overdue {
			continue
		}
		if rejection, unheard := errors.AsType[wire.Rejection](policy.Admit(d.state, d.Committee.Scope, r.Request)); unheard {
			d.reject(r, rejection)
		} else {
			overdue = append(overdue, r)
		}
	}
	d.pool.sweep()
	overdue = overdue[:len(fill(fair(overdue)))]
	for _, r := range overdue {
		r.overdue = d.now + 2*(d.now-r.since)
	}
	d.forward(hotstuff.Everyone, overdue)
}

func (d *driver) receiveForward(from int, f wire.Forward) error {
	var unknown []*wire.Request
	var ids []wire.Digest
	var claims []wire.Claim
	var shared wire.Height
	for _, signed := range f.Requests {
		id := wire.DigestOf(signed)
		if height := d.results.heights[id]; height > f.After {
			if height != shared {
				d.giveShare(from, height)
			}
			shared = height
			continue
		}
		if p := d.pool.byID[id]; p != nil {
			p.askers[from] = true
			continue
		}
		r, err := wire.ParseRequest(signed)
		if err != nil {
			return err
		}
		// One that is not heard may be from a member whose joining is not yet applied here.
		if policy.Admit(d.state, d.Committee.Scope, r) == nil {
			unknown, ids, claims = append(unknown, r), append(ids, id), append(claims, r.Claims()...)
		}
	}
	if !d.Verifier.Verify(claims...) {
		return wire.ErrSignature
	}
	for i, r := range unknown {
		if p := d.enqueue(from, ids[i], r); p != nil {
			p.askers[from] = true
		}
	}
	return nil
}

// nextCommand returns each source's oldest pending requests that are in no node on their way to execution.
func (d *driver) nextCommand(branch []*hotstuff.Block, now wire.Millis) wire.Command {
	for h := d.applied + 1; h <= d.machine.Committed().Node.Height; h++ {
		branch = append(branch, d.machine.At(h))
	}
	ordered := map[wire.Digest]bool{}
	for _, b := range branch {
		for _, signed := range b.Command.Requests {
			ordered[wire.DigestOf(signed)] = true
		}
	}
	d.dropExpired(now+permit.Uncertainty, ordered) // a node of this time could only refuse them
	waiting := slices.DeleteFunc(slices.Clone(d.pool.queue), func(r *pending) bool { return ordered[r.id] })
	return wire.Command{Requests: fill(fair(waiting))}
}

// wellSigned checks the requests of a proposal. Whether they are allowed is for execution to say.
func (d *driver) wellSigned(b *hotstuff.Block) bool {
	var claims []wire.Claim
	for _, signed := range b.Command.Requests {
		if d.pool.byID[wire.DigestOf(signed)] != nil {
			continue
		}
		r, err := wire.ParseRequest(signed)
		if err != nil {
			return false
		}
		claims = append(claims, r.Claims()...)
	}
	return d.Verifier.Verify(claims...)
}
