package node_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/nodetest"
)

// A mirror reads only what a subscription names.
type mirror struct {
	seqs   map[dag.Object][]dag.Value
	keys   map[[2]dag.Value]int // heads that are no tombstone, by the Kv's origin and the key
	marks  map[dag.Object]bool
	atoms  map[dag.Object]dag.ID
	resets int
}

func (m *mirror) follow(objects *dag.Store, changes node.Changes) {
	if changes.Reset {
		*m = mirror{map[dag.Object][]dag.Value{}, map[[2]dag.Value]int{}, map[dag.Object]bool{}, map[dag.Object]dag.ID{}, m.resets + 1}
	}
	for _, edit := range changes.Edited {
		for _, s := range edit.Splices {
			inserted := slices.Collect(objects.Seq(edit.Object.Origin).Values(s.Pos, s.Pos+s.Inserted))
			m.seqs[edit.Object] = slices.Replace(m.seqs[edit.Object], s.Pos, s.Pos+s.Removed, inserted...)
		}
		for _, key := range edit.Keys {
			m.keys[[2]dag.Value{dag.Link(edit.Object.Origin), key}] = live(objects.Kv(edit.Object.Origin), key)
		}
		m.marks[edit.Object] = m.marks[edit.Object] || edit.Marked
	}
	for _, object := range changes.Placed {
		m.atoms[object] = objects.Placement(object).Atom
	}
}

func live(kv *dag.Kv, key dag.Value) int {
	return len(slices.DeleteFunc(kv.Get(key), func(e dag.Entry) bool { return e.Value.IsTombstone() }))
}

func (m *mirror) compare(t *testing.T, objects *dag.Store) {
	keys := maps.Clone(m.keys)
	for object := range objects.Objects() {
		if object.Kind == dag.KindKv {
			kv := objects.Kv(object.Origin)
			for _, key := range kv.Keys() {
				keys[[2]dag.Value{dag.Link(object.Origin), key}] -= live(kv, key)
			}
		} else if seq := objects.Seq(object.Origin); !slices.Equal(m.seqs[object], slices.Collect(seq.Values(0, seq.Len()))) {
			t.Fatalf("the mirror has %v, and the Seq %v", m.seqs[object], slices.Collect(seq.Values(0, seq.Len())))
		} else if len(seq.Marks()) > 0 && !m.marks[object] {
			t.Fatalf("nothing told of the marks of %v", object)
		}
		if atom := objects.Placement(object).Atom; m.atoms[object] != atom {
			t.Fatalf("the mirror has %v at %v, and it is at %v", object, m.atoms[object], atom)
		}
	}
	for key, heads := range keys {
		if heads != 0 {
			t.Fatalf("the mirror is %d heads out at %v", heads, key)
		}
	}
}

func scribble(r *rand.Rand, objects *dag.Store) {
	seq, page := objects.Seq(dag.ID{byte(r.IntN(2))}), objects.Kv(dag.ID{1, byte(r.IntN(3))})
	pos, key := r.IntN(seq.Len()+1), dag.Int(r.Int64N(4))
	switch rest := seq.Len() - pos; r.IntN(9) {
	case 0, 1:
		seq.InsertText(pos, "abcdef"[r.IntN(6):])
	case 2:
		seq.Remove(pos, r.IntN(min(rest, 4)+1))
	case 3, 4:
		if rest > 0 {
			seq.Move(pos, r.IntN(seq.Len()))
		}
	case 5:
		if rest > 0 {
			seq.Mark(pos, pos+1+r.IntN(rest), key, dag.Bool(true))
		}
	case 6:
		page.Put(key, dag.Int(r.Int64()))
	case 7:
		page.Delete(key)
	case 8:
		objects.Move(page.Object(), seq, pos)
	}
}

func TestAMirrorThatReadsOnlyTheChangesStaysExact(t *testing.T) {
	t.Parallel()
	ctx, failure := patient(t), errors.New("on purpose")
	hers := nodetest.NewDevice(t, "ana").Create("notes")
	copies := []*node.Space{hers, nodetest.NewDevice(t, "ben").Join(hers, node.Writer)}
	subs, mirrors := []*node.Subscription{copies[0].Subscribe(), copies[1].Subscribe()}, make([]mirror, 2)
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		i := r.IntN(2)
		var outcome error
		if r.IntN(20) == 0 {
			outcome = failure
		}
		is(t, copies[i].Edit(ctx, func(objects *dag.Store) error {
			objects.Seq(dag.ID{2}).InsertText(0, ".") // So that there is always a change.
			for range r.IntN(5) {
				scribble(r, objects)
			}
			return outcome
		}), outcome)
		if outcome == nil && r.IntN(6) == 0 {
			is(t, subs[i].Next(ctx, func(objects *dag.Store, changes node.Changes) error {
				mirrors[i].follow(objects, changes)
				mirrors[i].compare(t, objects)
				return nil
			}), nil)
		}
	}
	if mirrors[0].resets != 1 || mirrors[1].resets != 1 {
		t.Errorf("they started afresh %d and %d times", mirrors[0].resets, mirrors[1].resets)
	}
}

func TestASlowOrFailingSubscriberStartsAfresh(t *testing.T) {
	t.Parallel()
	ctx, failure := patient(t), errors.New("on purpose")
	ana := nodetest.NewDevice(t, "ana")
	s := ana.Create("notes")
	sub := s.Subscribe()
	next := func(reset bool, outcome error) {
		t.Helper()
		is(t, sub.Next(ctx, func(_ *dag.Store, changes node.Changes) error {
			if changes.Reset != reset {
				t.Errorf("Reset is %v", changes.Reset)
			}
			return outcome
		}), outcome)
	}
	next(true, nil)
	write(t, s, "oak")
	next(false, failure)
	next(true, nil)

	is(t, s.Edit(ctx, func(objects *dag.Store) error {
		for i := range int64(70_000) {
			objects.Kv(s.Root()).Put(dag.Int(i), dag.Bool(true))
		}
		return nil
	}), nil)
	write(t, s, " ash")
	next(true, nil)

	ended, end := context.WithCancel(ctx)
	end()
	write(t, s, " elm")
	for range 8 { // A call that gives up takes nothing with it.
		is(t, sub.Next(ended, nil), context.Canceled)
	}
	next(false, nil)

	other := s.Subscribe()
	is(t, other.Next(ctx, func(*dag.Store, node.Changes) error { other.Close(); return nil }), nil)
	is(t, other.Next(ctx, nil), node.ErrClosed)
	go ana.Close()
	is(t, sub.Next(ctx, nil), node.ErrClosed)
}
