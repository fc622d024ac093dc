package dag

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "replay only this seed of the property tests")
	scaleFlag = flag.Int("scale", 1, "run this many times as many seeds")
)

// forSeeds runs a property under seeds 1 to n.
func forSeeds(t *testing.T, n int, property func(*world)) {
	t.Parallel()
	first, last := uint64(1), uint64(n**scaleFlag)
	if *seedFlag != 0 {
		first, last = *seedFlag, *seedFlag
	}
	for seed := first; seed <= last; seed++ {
		func() {
			passed := false
			defer func() {
				if !passed {
					t.Logf("replay with -run %s -seed %d", t.Name(), seed)
				}
			}()
			property(&world{t: t, Rand: rand.New(rand.NewPCG(seed, 0)), values: map[ID]Value{}})
			passed = true
		}()
	}
}

// A world is some replicas, and every pack that any writer has made.
type world struct {
	t *testing.T
	*rand.Rand
	replicas []*replica
	messages []message
	values   map[ID]Value // payloads, by id
	// audit is how often, from 0 to 1, a step is held to the model. Reading fills
	// the store's caches, so some worlds must read rarely.
	audit float64
}

// A message is a pack and the ops that it should hold.
type message struct {
	pack []byte
	ops  model
}

type replica struct {
	*Store
	model model
}

func (w *world) newReplica() *replica {
	s := NewStore()
	s.unpinned = w.IntN(4) == 0
	s.maxUnshelved, s.fewObjects = pick(w, []int{0, 0, 2, maxUnshelved}), pick(w, []int{0, smallObject})
	return &replica{s, model{}}
}

func pick[T any](w *world, from []T) T { return from[w.IntN(len(from))] }

// value makes a payload known to the model.
func (w *world) value(v Value) Value {
	w.values[v.ID()] = v
	return v
}

// opsOf spells out selections, and checks each id against the op's bytes.
func (w *world) opsOf(selections ...selection) model {
	ops := model{}
	for _, sel := range selections {
		set := opSet{}
		for s := range slotsOf(sel.slots) {
			id := *sel.id(s)
			op, ok := sel.Op(id)
			if !ok || op.ID() != id {
				w.t.Fatalf("op %v has bytes that hash to %v", id, op.ID())
			}
			set[id] = op
		}
		ops[sel.Object()] = set
	}
	return ops
}

func (m model) add(ops model) {
	for name, set := range ops {
		if m[name] == nil {
			m[name] = opSet{}
		}
		maps.Copy(m[name], set)
	}
}

// edit makes a local edit and publishes it.
func (w *world) edit(r *replica, edit func()) {
	w.step(r, func() (Changes, model) {
		edit()
		ops := model{}
		for _, o := range r.edited {
			ops.add(w.opsOf(selection{o, o.untaken()}))
		}
		for name := range r.Objects() {
			r.model.add(model{name: nil})
		}
		pack, changes := r.TakeLocal()
		if pack != nil {
			w.messages = append(w.messages, message{pack, ops})
		}
		return changes, ops
	}, false)
}

func (w *world) deliver(r *replica, m message) {
	w.step(r, func() (Changes, model) {
		changes, err := r.Apply(m.pack)
		if err != nil {
			w.t.Fatal(err)
		}
		return changes, m.ops
	}, true)
}

func (w *world) step(r *replica, step func() (Changes, model), remote bool) {
	var before modelStore
	if w.Float64() < w.audit {
		before = r.model.render()
	}
	changes, ops := step()
	if r.model.add(ops); before != nil {
		w.checkChanges(before, w.check(r), changes, remote)
	}
}

// read returns what the store shows of one object.
func (w *world) read(s *Store, name Object, want *modelObject) rendering {
	got := rendering{Placement: s.Placement(name), Chain: s.Chain(name), Children: s.Children(name), Tips: s.lookup(name).Tips()}
	checkValue := func(id ID, v Value) {
		if payload, known := w.values[want.ops[id].Value]; v.ID() != want.ops[id].Value || known && v != payload {
			w.t.Fatalf("%v shows %v for op %v", name, v, id)
		}
	}
	if name.Kind == KindKv {
		got.Heads = map[ID][]ID{}
		for _, key := range testKeys {
			for _, e := range s.Kv(name.Origin).Get(key) {
				got.Heads[key.ID()] = append(got.Heads[key.ID()], e.ID)
				checkValue(e.ID, e.Value)
			}
		}
		return got
	}
	seq, text := s.Seq(name.Origin), ""
	for id, v := range seq.All() {
		if pos, visible := seq.Position(id); pos != len(got.Elements) || !visible {
			w.t.Fatalf("element %d is said to be at %d, visible %v", len(got.Elements), pos, visible)
		}
		got.Elements = append(got.Elements, id)
		checkValue(id, v)
		if char, ok := v.AsChar(); ok {
			text += string(char)
		}
	}
	if seq.Text() != text || seq.Len() != len(got.Elements) {
		w.t.Fatalf("text %q of length %d, but elements %q", seq.Text(), seq.Len(), text)
	}
	got.Marks = map[int][]ID{}
	for _, mark := range seq.Marks() {
		for pos := mark.From; pos < mark.To; pos++ {
			got.Marks[pos] = sortedIDs(append(got.Marks[pos], mark.ID))
		}
	}
	return got
}

// check holds a replica to the model, and to the invariants of the tree.
func (w *world) check(r *replica) modelStore {
	want := r.model.render()
	var frozen, cyclic []Object
	rendered := map[Object]int{}
	for name, m := range want {
		got := reflect.ValueOf(w.read(r.Store, name, m))
		for field, value := range got.Fields() {
			wanted := reflect.ValueOf(m.rendering).FieldByName(field.Name)
			empty := value.Kind() == reflect.Slice && value.Len()+wanted.Len() == 0
			if !empty && !reflect.DeepEqual(value.Interface(), wanted.Interface()) {
				w.t.Fatalf("%s of %v:\n got %v\nwant %v", field.Name, name, value, wanted)
			}
		}
		if m.Placement.Contenders != nil {
			frozen = append(frozen, name)
		}
		if m.Placement.Why == OnCycle {
			cyclic = append(cyclic, name)
		}
		if state := m.Placement.State; state == Unplaced || state == Detached {
			w.countTree(r.Store, name, rendered)
		}
	}
	for name := range want {
		if rendered[name] != 1 {
			w.t.Fatalf("%v renders %d times under the roots", name, rendered[name])
		}
	}
	w.sameObjects("frozen", r.Frozen(), frozen)
	w.sameObjects("clusters", slices.Concat(r.Clusters()...), cyclic)
	for _, cluster := range r.Clusters() {
		ring := []Object{cluster[0]}
		for at := want[ring[0]].Placement.Container; at != ring[0]; at = want[at].Placement.Container {
			ring = append(ring, at)
		}
		w.sameObjects("one cluster", cluster, ring)
	}
	return want
}

func (w *world) countTree(s *Store, name Object, rendered map[Object]int) {
	if rendered[name]++; rendered[name] == 1 {
		for _, child := range s.Children(name) {
			w.countTree(s, child.Object, rendered)
		}
	}
}

func (w *world) sameObjects(what string, got, want []Object) {
	slices.SortFunc(got, compareObjects)
	if slices.SortFunc(want, compareObjects); !slices.Equal(got, want) {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// checkChanges checks that a report tells a reader of before all that differs after.
func (w *world) checkChanges(before, after modelStore, changes Changes, remote bool) {
	for name, now := range after {
		was := before[name]
		if was == nil {
			was = new(modelObject)
		}
		if !reflect.DeepEqual(was.Placement, now.Placement) && !slices.Contains(changes.Placed, name) {
			w.t.Fatalf("%v went from %v to %v unreported", name, was.Placement, now.Placement)
		}
		if slices.Contains(changes.Placed, name) && !slices.Contains(changes.Objects(), name) {
			w.t.Fatalf("%v is not among the report's objects", name)
		}
		var edit Edit
		i := slices.IndexFunc(changes.Edited, func(e Edit) bool { return e.Object == name })
		if i >= 0 {
			edit = changes.Edited[i]
		}
		if gained := len(now.ops) > len(was.ops); gained != (i >= 0) || edit.Marked != (len(now.ofKind(OpMark)) > len(was.ofKind(OpMark))) {
			w.t.Fatalf("%v gained ops: %v, but the report is %v", name, gained, changes.Edited)
		}
		for _, key := range testKeys {
			if slices.Equal(was.Heads[key.ID()], now.Heads[key.ID()]) == slices.Contains(edit.Keys, key) {
				w.t.Fatalf("key %v of %v is wrongly in or out of %v", key, name, edit.Keys)
			}
		}
		if !remote {
			continue
		}
		elements := slices.Clone(was.Elements)
		for _, s := range edit.Splices {
			elements = slices.Replace(elements, s.Pos, s.Pos+s.Removed, now.Elements[s.Pos:s.Pos+s.Inserted]...)
		}
		if !slices.Equal(elements, now.Elements) {
			w.t.Fatalf("splices %v do not turn %d elements into the %d there are", edit.Splices, len(was.Elements), len(now.Elements))
		}
	}
}

// gossip moves some ops, by one of the ways that there are.
func (w *world) gossip() {
	to, from := pick(w, w.replicas), pick(w, w.replicas)
	switch n := w.IntN(10); {
	case len(w.messages) == 0:
	case n < 5: // out of order, and most often recent
		w.deliver(to, w.messages[len(w.messages)-1-w.IntN(1+w.IntN(len(w.messages)))])
	case n < 8:
		o := pick(w, from.objects[1:])
		var tips []ID
		if held := to.lookup(o.Object()); held != nil {
			tips = held.Tips()
		}
		if pack := o.PackSince(tips); pack != nil {
			w.deliver(to, message{pack, w.opsOf(o.whole())})
		}
	default:
		w.deliver(to, w.snapshot(from))
	}
}

func (w *world) snapshot(r *replica) message {
	m := message{r.Pack(), model{}}
	for _, o := range r.objects[1:] {
		m.ops.add(w.opsOf(o.whole()))
	}
	return m
}

// run takes random steps, and then checks that replicas which have had every pack,
// in any order, agree with each other and the model.
func (w *world) run(steps int, audit float64, gestures ...func(*world, *replica)) {
	w.audit = audit
	for range 3 {
		r := w.newReplica()
		w.replicas = append(w.replicas, r)
		w.edit(r, func() { r.Seq(rootOrigin) })
	}
	for range steps {
		if w.IntN(3) == 0 {
			w.gossip()
		} else {
			pick(w, gestures)(w, pick(w, w.replicas))
		}
	}
	w.audit = 0
	opened := NewStore()
	names := model{}
	for _, r := range w.replicas {
		for name := range r.Objects() {
			opened.open(name)
			names[name] = nil
		}
	}
	w.messages = append(w.messages, message{opened.Pack(), names})
	var shown []string
	for _, r := range []*replica{w.replicas[0], w.newReplica()} {
		for _, i := range w.Perm(len(w.messages)) {
			w.deliver(r, w.messages[i])
		}
		shown = append(shown, w.show(r))
	}
	loaded := w.newReplica()
	w.deliver(loaded, w.snapshot(w.replicas[0]))
	if shown[0] != shown[1] || shown[0] != w.show(loaded) {
		w.t.Fatal("equal op sets render differently")
	}
}

func (w *world) show(r *replica) string {
	shown := map[Object]rendering{}
	for name, m := range w.check(r) {
		shown[name] = w.read(r.Store, name, m)
	}
	return fmt.Sprint(shown)
}
