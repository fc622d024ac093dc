package dag

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

var (
	rootOrigin = ID{1}
	testKeys   = []Value{String("a"), Int(7), Link(ID{2})}
)

func (w *world) anyObject(r *replica) *object { return pick(w, r.objects[1:]) }

func (w *world) anySeq(r *replica) *Seq {
	for {
		if o := w.anyObject(r); o.seq != nil {
			return o.site.seq
		}
	}
}

func (w *world) anyGap(seq *Seq) int { return w.IntN(seq.Len() + 1) }

// anyOps returns up to n of the object's ops, leaning to recent ones of a form.
func (w *world) anyOps(o *object, f form, n int) (ids []ID) {
	o.unshelve()
	for i := len(o.runs) - 1; i >= 0 && len(ids) < n; i-- {
		if r := &o.runs[i]; r.form == f && w.IntN(2) == 0 || w.IntN(30) == 0 {
			ids = append(ids, *o.id(r.first))
		}
	}
	return ids
}

func (w *world) anyID(o *object) ID {
	o.unshelve()
	return *o.id(slot(w.IntN(int(o.newest) + 1)))
}

// Gestures. Each edits through the API, except those that forge ops.

func create(w *world, r *replica) {
	if len(r.objects) > 7 {
		relocate(w, r)
		return
	}
	w.edit(r, func() {
		var origin ID
		switch o := w.anyObject(r); {
		case w.IntN(8) == 0:
			origin = ID{3, byte(w.IntN(2))} // with no birth
		case w.IntN(6) == 0:
			origin = w.anyID(o) // a character, or no atom at all
		case o.seq == nil:
			origin = o.site.kv.Put(pick(w, testKeys), w.value(Int(w.Int64N(9))))
		default:
			origin = o.site.seq.Insert(w.anyGap(o.site.seq), w.value(Int(w.Int64N(9))))
		}
		r.open(Object{Kind(min(1, w.IntN(4))), origin})
	})
}

func relocate(w *world, r *replica) {
	into := w.anySeq(r)
	w.edit(r, func() { r.Move(w.anyObject(r).Object(), into, w.anyGap(into)) })
}

// race sends a move's Insert and its Place in different packs.
func race(w *world, r *replica) {
	x, into := w.anyObject(r).Object(), w.anySeq(r)
	var atom ID
	w.edit(r, func() { atom = into.Insert(w.anyGap(into), Link(x.Origin)) })
	if w.IntN(3) > 0 {
		w.edit(r, func() { r.Resolve(x, atom) })
	}
}

func link(w *world, r *replica) {
	into := w.anySeq(r)
	w.edit(r, func() { into.Insert(w.anyGap(into), Link(w.anyObject(r).site.origin)) })
}

// supersede places over any part of the history, at a good or a bad atom.
func supersede(w *world, r *replica) {
	o := r.objects[1+w.IntN(min(3, len(r.objects)-1))]
	w.edit(r, func() {
		atom := pick(w, []ID{tombstoneID, o.site.origin, w.anyID(w.anyObject(r))})
		if into := w.anySeq(r); w.IntN(2) == 0 {
			atom = into.Insert(w.anyGap(into), Link(o.site.origin))
		}
		o.PlaceOver(atom, w.anyOps(o, formPlace, 1+w.IntN(3)))
	})
}

func unplace(w *world, r *replica) { w.edit(r, func() { r.Unplace(w.anyObject(r).Object()) }) }

func put(w *world, r *replica) {
	w.edit(r, func() {
		kv, v := r.Kv(w.anyObject(r).site.origin), pick(w, []Value{Tombstone(), w.value(Bool(true)), Link(rootOrigin)})
		if w.IntN(2) == 0 {
			kv.Put(pick(w, testKeys), v)
		} else {
			kv.PutOver(pick(w, testKeys), v, w.anyOps(&kv.object, formPut, 2))
		}
	})
}

// editSeq checks that an edit does to the visible values what it would to a slice.
func (w *world) editSeq(r *replica, edit func(seq *Seq, values []Value) []Value) {
	seq := w.anySeq(r)
	w.edit(r, func() {
		want := edit(seq, slices.Collect(seq.Values(0, seq.Len())))
		if got := slices.Collect(seq.Values(0, seq.Len())); !slices.Equal(got, want) {
			w.t.Fatalf("the edit gave %v, want %v", got, want)
		}
	})
}

func typing(longest int) func(*world, *replica) {
	return func(w *world, r *replica) {
		w.editSeq(r, func(seq *Seq, values []Value) []Value {
			pos := pick(w, []int{0, seq.Len(), w.anyGap(seq), w.anyGap(seq)})
			for range 1 + w.IntN(3) {
				var text []rune
				for range 1 + w.IntN(1+w.IntN(longest)) {
					text = append(text, pick(w, []rune("aab é🌳")))
					values = slices.Insert(values, pos+len(text)-1, w.value(Char(text[len(text)-1])))
				}
				seq.InsertText(pos, string(text))
				pos += len(text) * w.IntN(2)
			}
			return values
		})
	}
}

func erasing(longest int) func(*world, *replica) {
	return func(w *world, r *replica) {
		w.editSeq(r, func(seq *Seq, values []Value) []Value {
			pos := w.anyGap(seq)
			n := min(seq.Len()-pos, 1+w.IntN(1+w.IntN(longest)))
			seq.Remove(pos, n)
			return slices.Delete(values, pos, pos+n)
		})
	}
}

func reorder(w *world, r *replica) {
	w.editSeq(r, func(seq *Seq, values []Value) []Value {
		if len(values) == 0 {
			return nil
		}
		from, to := w.IntN(min(3, len(values))), w.IntN(len(values))
		seq.Move(from, to)
		v := values[from]
		return slices.Insert(slices.Delete(values, from, from+1), to, v)
	})
}

func mark(w *world, r *replica) {
	seq := w.anySeq(r)
	if seq.Len() == 0 {
		return
	}
	from := w.IntN(seq.Len())
	to, kind := from+1+w.IntN(seq.Len()-from), pick(w, testKeys[:2])
	w.edit(r, func() {
		id := seq.Mark(from, to, kind, pick(w, []Value{Tombstone(), Int(1), Int(2)}))
		for _, m := range seq.Marks() {
			if m.Kind == kind && m.ID != id && m.From < to && from < m.To {
				w.t.Fatalf("%v is still live under a new mark on %d to %d", m, from, to)
			}
		}
	})
}

// forge makes an op of any kind with any refs, as no honest writer would.
func forge(w *world, r *replica) {
	o := w.anyObject(r)
	op := Op{Kind: OpKind(w.IntN(7)), Refs: []ID{w.anyID(o)}}
	has := op.Kind.fields()
	key, value := pick(w, testKeys), pick(w, []Value{w.value(Char('a')), Link(w.anyObject(r).site.origin), Tombstone()})
	op.Anchor, op.End = Anchor{w.anyID(o), Side(w.IntN(2))}, Anchor{w.anyID(o), Side(w.IntN(2))}
	op.Target, op.Key, op.Value = w.anyID(o), key.ID(), value.ID()
	op.Set = append(w.anyOps(o, form(op.Kind), 3), w.anyID(o))
	if has.anchor && w.IntN(2) == 0 {
		op.Refs = nil
	}
	to := o.Object()
	if op.Kind == OpInsert && op.Refs == nil && w.IntN(2) == 0 {
		// One atom, two homes.
		w.forged(r, Object{KindSeq, op.Anchor.ID}, op, key, value)
	}
	id := w.forged(r, to, op, key, value)
	if w.IntN(3) == 0 {
		w.forged(r, to, Op{Kind: OpPlace, Refs: []ID{id}, Value: w.anyID(w.anyObject(r))})
	}
}

func (w *world) forged(r *replica, to Object, op Op, payloads ...Value) ID {
	op = must(ParseOp(op.Bytes()))
	m := message{must(op.Pack(to, payloads...)), model{to: {op.ID(): op}}}
	w.messages = append(w.messages, m)
	w.deliver(r, m)
	return op.ID()
}

// regret makes ops of each kind, and goes on with a store that never had them.
func regret(w *world, r *replica) {
	if r.Parked() > 0 {
		return
	}
	w.edit(r, func() { r.Seq(rootOrigin) })
	seq := w.anySeq(r)
	seq.InsertText(w.anyGap(seq), "oops")
	seq.Mark(0, 2, String("bold"), Bool(true))
	seq.Remove(w.IntN(seq.Len()), 1)
	r.Kv(seq.Insert(0, Int(w.Int64()))).Put(testKeys[0], Int(1))
	r.Unplace(w.anyObject(r).Object())
	before, ok := r.WithoutLocal()
	if !ok || before.HasLocal() || len(slices.Collect(before.Objects())) != len(r.model) {
		w.t.Fatalf("the ops were not dropped: %v", ok)
	}
	r.Store = before
	w.check(r)
}

func TestDroppedOpsLeaveNoTrace(t *testing.T) {
	forSeeds(t, 15, func(w *world) {
		w.run(50, w.auditRate(), regret, regret, create, relocate, race, supersede, put, typing(3), erasing(2), reorder, mark, forge)
	})
}

func TestOpsAreNotDroppedWhereOthersWouldGoToo(t *testing.T) {
	_, packs := sampler()
	parked, overtaken := NewStore(), NewStore()
	mustApply(t, parked, packs[1])
	for _, s := range []*Store{parked, overtaken} {
		s.Seq(rootOrigin).InsertText(0, "oops")
	}
	mustApply(t, overtaken, packs[0])
	for i, s := range []*Store{parked, overtaken} {
		if _, ok := s.WithoutLocal(); ok {
			t.Errorf("store %d was copied", i)
		}
	}
}

// auditRate is every step in half of the worlds, and hardly any in the rest.
func (w *world) auditRate() float64 { return pick(w, []float64{1, 0.03}) }

func TestPlacementMatchesModel(t *testing.T) {
	forSeeds(t, 80, func(w *world) {
		w.run(70, w.auditRate(), create, create, relocate, relocate, race, link, supersede, unplace, put, erasing(2), reorder, forge)
	})
}

func TestContestedRegistersMatchModel(t *testing.T) {
	forSeeds(t, 50, func(w *world) {
		w.run(70, w.auditRate(), supersede, supersede, supersede, supersede, supersede, create, erasing(2))
	})
}

func TestCycleBombsMatchModel(t *testing.T) {
	forSeeds(t, 40, func(w *world) { w.run(70, w.auditRate(), create, create, relocate, race) })
}

func TestLegacyLinksMatchModel(t *testing.T) {
	forSeeds(t, 40, func(w *world) { w.run(70, w.auditRate(), create, link, link, erasing(2), reorder, typing(2)) })
}

func TestKvMatchesModel(t *testing.T) {
	forSeeds(t, 30, func(w *world) { w.run(80, w.auditRate(), put, put, put, put, forge) })
}

func TestTextMovesAndMarksMatchModel(t *testing.T) {
	forSeeds(t, 60, func(w *world) { w.run(60, w.auditRate(), typing(3), erasing(4), reorder, reorder, mark, forge) })
}

// Long texts split pieces and blocks, which the small worlds never do.
func TestLongTextMatchesModel(t *testing.T) {
	forSeeds(t, 2, func(w *world) {
		w.run(400, 0.01, typing(3), typing(3), typing(3), typing(100), erasing(4), erasing(150), reorder, forge, forge)
	})
}

// Registers grow denser here than a whole world can afford.
func TestChainMatchesModel(t *testing.T) {
	forSeeds(t, 150, func(w *world) {
		store, places, atoms := NewStore(), history{}, map[ID]ID{}
		kv, reach := store.Kv(rootOrigin), 2+w.IntN(8)
		var ids []ID
		for i := range 40 {
			var over []ID
			for range min(len(ids), 1+w.IntN(3)) {
				over = append(over, ids[max(0, len(ids)-1-w.IntN(reach))])
			}
			id := kv.PlaceOver(ID{byte(i)}, over)
			ids, places[id], atoms[id] = append(ids, id), slices.Compact(sortedIDs(over)), ID{byte(i)}
			if w.IntN(3) == 0 {
				continue
			}
			var want []ID
			for _, id := range places.chain() {
				want = append(want, atoms[id])
			}
			if got := store.Chain(kv.Object()); !slices.Equal(got, want) {
				w.t.Fatalf("chain %.2v, want %.2v", got, want)
			}
		}
	})
}

func exchange(t testing.TB, stores ...*Store) {
	for _, from := range stores {
		if pack, _ := from.TakeLocal(); pack != nil {
			for _, to := range stores {
				mustApply(t, to, pack)
			}
		}
	}
}

func mustApply(t testing.TB, s *Store, pack []byte) Changes {
	changes, err := s.Apply(pack)
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
	return changes
}

// A contender tries many ids for one Place and one Move. Whether or not it gets
// the highest id, the outcome is the same.
func TestGrindingDecidesNothing(t *testing.T) {
	highest := map[bool]bool{}
	for nonce := range 32 {
		honest, grinder := NewStore(), NewStore()
		root := honest.Seq(rootOrigin)
		root.InsertText(0, "abc")
		x := honest.Kv(root.Insert(3, Int(0))).Object()
		agreed := honest.Move(x, honest.Seq(ID{2}), 0)
		exchange(t, honest, grinder)

		honest.Move(x, honest.Seq(ID{3}), 0)
		root.Move(0, 1)
		grinder.Kv(x.Origin).Put(Int(0), Int(int64(nonce)))
		ground := grinder.Move(x, grinder.Seq(ID{4}), 0)
		grinder.Seq(rootOrigin).Insert(4, Int(int64(nonce)))
		grinder.Seq(rootOrigin).Move(0, 2)
		exchange(t, honest, grinder)

		p := honest.Placement(x)
		if p.State != Frozen || p.Atom != agreed || root.Text() != "abc" || len(root.MoveHeads(0)) != 2 {
			t.Fatalf("nonce %d: %+v, text %q", nonce, p, root.Text())
		}
		highest[p.Contenders[1].PlacedAt == ground] = true
	}
	if len(highest) != 2 {
		t.Fatal("grinding never changed the order of the contenders")
	}
}

func TestRunsTypedAtOnePlaceNeverInterleave(t *testing.T) {
	forSeeds(t, 200, func(w *world) {
		stores := []*Store{NewStore(), NewStore(), NewStore(WithoutPins())}
		base := stores[0].Seq(rootOrigin)
		for range w.IntN(6) {
			base.InsertText(w.anyGap(base), fmt.Sprint(w.IntN(1000)))
			base.Remove(w.IntN(base.Len()), 1)
		}
		exchange(t, stores...)
		at := w.anyGap(base)
		runs := map[string]bool{}
		for i, s := range stores {
			n := 1 + w.IntN(8)
			for typed := range n { // forwards, backwards or in the middle
				s.Seq(rootOrigin).InsertText(at+w.IntN(typed+1), "xyz"[i:i+1])
			}
			runs[strings.Repeat("xyz"[i:i+1], n)] = true
		}
		exchange(t, stores...)
		for run := range maps.Keys(runs) {
			if !strings.Contains(base.Text(), run) {
				w.t.Fatalf("%q is broken up in %q", run, base.Text())
			}
		}
	})
}
