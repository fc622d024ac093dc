package space

import (
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/protocol/wire"
)

// unknownOps is a pack with an op of an unknown kind, and one whose Insert anchors on that.
func unknownOps(origin dag.ID) (unknown, onIt []byte) {
	seq := dag.Object{Kind: dag.KindSeq, Origin: origin}
	op := dag.Op{Kind: 77, Refs: []dag.ID{origin}}
	insert := dag.Op{Kind: dag.OpInsert, Anchor: dag.Anchor{ID: op.ID(), Side: dag.After}, Value: dag.Char('x').ID()}
	return must(op.Pack(seq)), must(insert.Pack(seq))
}

func TestALaterReleasesChangeWaitsForAnUpgrade(t *testing.T) {
	w := newWorld(t)
	origin := dag.ID(w.id)
	laterPack := packOf(origin, "later")
	laterPack[1]++
	unknown, onIt := unknownOps(origin)
	b, c := w.member("b", wire.Writer), w.member("c", wire.Writer)
	for name, later := range map[string]struct {
		bodies [][]byte
		goesOn bool
	}{
		"pack": {bodies: [][]byte{body{nil, laterPack}.encode()}},
		"body": {bodies: [][]byte{{BodyFormat + 1, 2, 3}}},
		"op":   {bodies: [][]byte{body{nil, unknown}.encode(), body{nil, onIt}.encode()}, goesOn: true},
	} {
		a := w.member(name, wire.Writer)
		must(b.Members(w.ctx)) // or it may have the feed, through c, before its author's name
		for _, data := range append(later.bodies, body{nil, packOf(origin, "after "+name)}.encode()) {
			a.forge(data)
		}
		c.publish("beside " + name)
		for restarted := range 2 {
			if restarted > 0 {
				b.stop()
				b.start()
			}
			w.is(b.Pull(w.ctx), ErrUpgrade)
			if stopped := b.Status().Stopped; !strings.Contains(stopped.Error(), `["`+name+`"] need a later release: upgrade`) {
				t.Errorf("%s: the status is %v", name, stopped)
			}
			if names := b.names(); !slices.Contains(names, "beside "+name) || slices.Contains(names, "after "+name) != later.goesOn {
				t.Errorf("%s: b has %q", name, names)
			}
			// It has all of it for the next release, and claims only what it could apply.
			w.eventually("b stores the feed", func() bool {
				b.mu.Lock()
				defer b.mu.Unlock()
				return b.feed(a.key()).stored == uint64(len(later.bodies)+1)
			})
			if _, v := b.Subscribe().Take(); v.applied[a.key()] != uint64(len(later.bodies)-1) {
				t.Errorf("%s: b claims %d changes", name, v.applied[a.key()])
			}
		}
		b.publish("despite " + name)

		// A device that has gone back a release must not build on what it cannot see.
		a.stop()
		a.start()
		w.is(a.tryPut("blind"), ErrUpgrade)
		a.stop()

		w.ok(w.admin.Revoke(w.ctx, w.id, a.key()))
		must(b.Members(w.ctx))
		w.ok(b.Pull(w.ctx))
	}
}

func TestAChangeThatNamesALaterOneWaitsToo(t *testing.T) {
	w := newWorld(t)
	a, b, c := w.member("a", wire.Writer), w.member("b", wire.Writer), w.member("c", wire.Reader)
	a.forge([]byte{BodyFormat + 1})
	b.forge(body{[]wire.Head{a.own.head}, packOf(b.Origin(), "built on it")}.encode())
	w.is(c.Pull(w.ctx), ErrUpgrade)
	w.ok(w.admin.Revoke(w.ctx, w.id, a.key()))
	must(c.Members(w.ctx))
	if w.is(c.Pull(w.ctx), ErrUpgrade); !c.has() {
		t.Fatalf("c has %v", c.names())
	}
}
