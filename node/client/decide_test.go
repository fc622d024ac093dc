package client

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// forgeries are what an ingress or a holder can make of an honest reply, given an earlier one.
var forgeries = map[string]func(r *wire.Reply, earlier wire.Reply){
	"two signatures":      func(r *wire.Reply, _ wire.Reply) { r.Certificate.Signatures = r.Certificate.Signatures[:2] },
	"one signature twice": func(r *wire.Reply, _ wire.Reply) { r.Certificate.Signatures[1] = r.Certificate.Signatures[0] },
	"an outsider's signature": func(r *wire.Reply, _ wire.Reply) {
		c := &r.Certificate
		c.Signatures = append(c.Signatures[:2], wire.GenerateSigner().Pair(wire.MustEncode(c.Statement)))
		wire.SortPairs(c.Signatures)
	},
	"another node's signatures": func(r *wire.Reply, earlier wire.Reply) { r.Certificate.Signatures = earlier.Certificate.Signatures },
	"a higher generation":       func(r *wire.Reply, _ wire.Reply) { r.Certificate.Statement.Generation++ },
	"another epoch":             func(r *wire.Reply, _ wire.Reply) { r.Certificate.Statement.Scope.Epoch++ },
	"no result":                 func(r *wire.Reply, _ wire.Reply) { r.Certificate.Result = nil },
	"a changed result": func(r *wire.Reply, _ wire.Reply) {
		result, _ := wire.Decode[wire.ExecutedResult](r.Certificate.Result)
		result.ExpiresAt--
		r.Certificate.Result = wire.MustEncode(result)
	},
	"an earlier reply": func(r *wire.Reply, earlier wire.Reply) { *r = earlier },
	"no proof":         func(r *wire.Reply, _ wire.Reply) { r.Proofs = nil },
	"a changed proof": func(r *wire.Reply, _ wire.Reply) {
		for i := range r.Proofs {
			r.Proofs[i].Path[0][0]++
		}
	},
}

func TestAForgedPermitIsRefusedAndTeachesNothing(t *testing.T) {
	n := startNetwork(t)
	holder, access := n.admit(wire.Reader), wire.ReadAccess(n.space)
	for name, forge := range forgeries {
		_, earlier := authorised(holder, n.founder, access)
		challenge, answer := authorised(holder, n.founder, access)
		reply, before := must(wire.Decode[wire.Reply](answer))(t), n.founder.ledger.read()
		forge(&reply, must(wire.Decode[wire.Reply](earlier))(t))
		if _, err := n.founder.Accept(t.Context(), challenge, wire.MustEncode(reply)); err == nil || n.founder.ledger.read() != before {
			t.Errorf("%s: %v", name, err)
		}
		must(n.founder.Accept(t.Context(), challenge, answer))(t)
	}
}

func TestALyingIngressIsPassedOverWithTheSameBytes(t *testing.T) {
	n := startNetwork(t)
	d, other := n.admit(wire.Writer), n.admit(wire.Reader)
	var head wire.Head
	check := func(name string, lie func(context.Context, func() (wire.Answer, error)) (wire.Answer, error)) {
		var toLiar, toHonest []byte
		d.route(
			tapped(n.ingress, func(ctx context.Context, c wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
				toLiar = c.Request
				return lie(ctx, honest)
			}),
			tapped(n.ingress, func(_ context.Context, c wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
				toHonest = c.Request
				return honest()
			}),
		)
		next := header(d, n.space, head)
		certified, err := d.Publish(t.Context(), next)
		if head = next.Head(); err != nil || certified.Feeds[0] != head || !bytes.Equal(toLiar, toHonest) {
			t.Fatalf("%s: %v; the next ingress got the same bytes: %v", name, err, bytes.Equal(toLiar, toHonest))
		}
	}
	for name, forge := range forgeries {
		// Another device's reply that extends this one's floor, so that only its request is wrong.
		_, answer := authorised(other, d, wire.ReadAccess(n.space))
		earlier := must(wire.Decode[wire.Reply](answer))(t)
		check(name, func(_ context.Context, honest func() (wire.Answer, error)) (wire.Answer, error) {
			reply, err := wire.Expect[wire.Reply](honest())
			if err == nil {
				reply, err = wire.Decode[wire.Reply](wire.MustEncode(reply)) // a copy to deface
				forge(&reply, earlier)
			}
			return reply, err
		})
	}
	for _, answer := range []wire.Answer{wire.Rejection{Code: wire.CodeStranger}, wire.Rejection{Code: wire.CodeNotMember}, wire.TimeAnswer{}, nil} {
		check("a wrong answer", func(context.Context, func() (wire.Answer, error)) (wire.Answer, error) { return answer, nil })
	}
	check("silence", func(ctx context.Context, _ func() (wire.Answer, error)) (wire.Answer, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
}

func TestARestoredCommitteeIsRefused(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	witness, unaware := n.admit(wire.Reader), n.admit(wire.Reader)
	n.stop()
	restore := backUp(t, n.dir)
	n.start()
	read := func(d *device, until uint64) {
		for d.ledger.read().Floor.History.Size < until {
			must(d.Heads(ctx, n.space))(t)
		}
	}
	read(witness, unaware.ledger.read().Floor.History.Size+20)
	floor := witness.ledger.read().Floor
	n.stop()
	restore()
	n.start()

	witness.restart()
	// An embedded committee would halt when shown the floor, and four liars would not.
	witness.route(tapped(n.ingress, func(context.Context, wire.FloorCall, func() (wire.Answer, error)) (wire.Answer, error) {
		return wire.Rejection{Code: wire.CodeNotFound}, nil
	}))
	is(t, failure(witness.Heads(ctx, n.space)), ErrForked) // below the floor
	read(unaware, floor.History.Size+1)
	is(t, failure(witness.Heads(ctx, n.space)), ErrForked) // past it, on another branch
	challenge, answer := authorised(unaware, witness, wire.ReadAccess(n.space))
	is(t, failure(witness.Accept(ctx, challenge, answer)), history.ErrFork)
	if witness.ledger.read().Floor != floor {
		t.Error("the floor has moved")
	}
}

func TestAFloorThatRoseMeanwhileNeedsItsOwnProof(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	holder, access := n.admit(wire.Reader), wire.ReadAccess(n.space)
	slow, slowAnswer := authorised(holder, n.founder, access)
	middle, middleAnswer := authorised(holder, n.founder, access)
	last, lastAnswer := authorised(holder, n.founder, access)
	must(holder.Heads(ctx, n.space))(t) // or the proof from the holder's own floor would serve
	forked, forkedAnswer := authorised(holder, n.founder, access)
	must(n.founder.Accept(ctx, middle, middleAnswer))(t)
	must(n.founder.Accept(ctx, last, lastAnswer))(t)
	must(n.founder.Accept(ctx, slow, slowAnswer))(t)
	floor := n.founder.ledger.read().Floor
	if floor != must(wire.Decode[wire.Reply](lastAnswer))(t).Certificate.Statement.Floor() {
		t.Error("the floor is not that of the latest permit")
	}

	n.founder.route(tapped(n.ingress, func(_ context.Context, c wire.ProofCall, _ func() (wire.Answer, error)) (wire.Answer, error) {
		return wire.Consistency{From: c.From, To: c.To, Path: make([]wire.Digest, 2)}, nil
	}))
	if is(t, failure(n.founder.Accept(ctx, forked, forkedAnswer)), ErrForked); n.founder.ledger.read().Floor != floor {
		t.Error("the floor rose with no proof")
	}
}

func TestRequestsRunSideBySide(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d, access := n.remoteMember(), wire.ReadAccess(n.space)
	ok(t, n.founder.SetRole(ctx, n.space, d.Key(), wire.Admin))
	var head wire.Head
	var running sync.WaitGroup
	for _, work := range []func() error{
		func() error {
			next := header(d, n.space, head)
			head = next.Head()
			return failure(d.Publish(ctx, next))
		},
		func() error { return failure(d.Heads(ctx, n.space)) },
		func() error { return d.CheckStream(ctx) },
		func() error { return failure(d.Invite(ctx, n.space, wire.Reader, time.Hour)) },
		func() error {
			challenge, err := d.Challenge(ctx, n.founder.Key(), access)
			if err != nil {
				return err
			}
			answer, err := n.founder.Authorise(ctx, challenge.Bytes, d.Key(), access)
			return errors.Join(err, failure(d.Accept(ctx, challenge, answer.Bytes)))
		},
	} {
		running.Go(func() {
			for range 10 {
				if err := work(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestTheTimeTakesThreeVotersOnAFreshNonce(t *testing.T) {
	n := startNetwork(t)
	stale := must(wire.Expect[wire.TimeAnswer](n.ingress.Answer(t.Context(), wire.Key{}, wire.TimeCall{Network: n.founder.Network()})))(t)
	for name, third := range map[string]func(fresh []wire.Envelope) wire.Envelope{
		"a repeat": func(fresh []wire.Envelope) wire.Envelope { return fresh[0] },
		"a replay": func(fresh []wire.Envelope) wire.Envelope {
			return stale.Readings[slices.IndexFunc(stale.Readings, func(e wire.Envelope) bool {
				return e.Signatures[0].Key == fresh[2].Signatures[0].Key
			})]
		},
		"an outsider's": func(fresh []wire.Envelope) wire.Envelope {
			return wire.Envelope{Payload: fresh[2].Payload, Signatures: []wire.Pair{wire.GenerateSigner().Pair(fresh[2].Payload)}}
		},
		"a forged one": func(fresh []wire.Envelope) wire.Envelope {
			return wire.Envelope{Payload: fresh[2].Payload, Signatures: []wire.Pair{{Key: fresh[2].Signatures[0].Key}}}
		},
	} {
		d := n.stranger()
		d.route(tapped(n.ingress, func(_ context.Context, _ wire.TimeCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
			answer, err := wire.Expect[wire.TimeAnswer](honest())
			return wire.TimeAnswer{Readings: append(answer.Readings[:2:2], third(answer.Readings))}, err
		}))
		if _, err := d.freshNow(t.Context(), d.term.Load()); err == nil {
			t.Errorf("two readings and %s tell the time", name)
		}
	}
}

// When the committee's clock is set, a device's fix is as wrong as if its boot clock had jumped.
func TestADeviceRecoversFromAWrongFix(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d, access := n.admit(wire.Reader), wire.ReadAccess(n.space)
	setFix := func(by time.Duration) {
		at, boot := n.now()+wire.Millis(by.Milliseconds()), d.boot()
		d.time.fix.Store(new(permit.NewFix([wire.Quorum]wire.Millis{at, at, at}, boot, boot)))
		d.time.trust()
	}
	for _, by := range []time.Duration{24 * time.Hour, -24 * time.Hour, -3 * time.Second} {
		setFix(by)
		must(d.Heads(ctx, n.space))(t)
	}

	setFix(-24 * time.Hour)
	challenge := must(d.Challenge(ctx, n.founder.Key(), access))(t)
	if _, err := n.founder.Authorise(ctx, challenge.Bytes, d.Key(), access); err == nil || errors.Is(err, ErrRefused) {
		t.Fatalf("a challenge from yesterday gives %v", err)
	}
	d.sleep(5 * time.Second)
	ok(t, permitted(n.founder, d, access).Check())
}
