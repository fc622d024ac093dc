package dag

import (
	"math"
	"slices"
	"testing"
)

// An op commits to its value's id alone, so two copies can differ in whether they
// bring the payload.
func TestPayloadWinsInEitherOrder(t *testing.T) {
	key := String("key")
	insert := Op{Kind: OpInsert, Anchor: Anchor{rootOrigin, After}, Value: Char('a').ID()}
	put := Op{Kind: OpPut, Refs: []ID{rootOrigin}, Key: key.ID(), Value: Int(1).ID()}
	typist := NewStore()
	typist.Seq(rootOrigin).InsertText(0, "a")
	bare := [][]byte{must(insert.Pack(seqAt(rootOrigin))), must(put.Pack(Object{KindKv, rootOrigin}))}
	full := [][]byte{typist.Pack(), must(put.Pack(Object{KindKv, rootOrigin}, key, Int(1)))}
	for _, packs := range [][][]byte{slices.Concat(bare, full), slices.Concat(full, bare)} {
		s := NewStore()
		linked := s.Seq(Char('a').ID()).Object()
		var shown string
		for _, pack := range packs {
			for _, edit := range mustApply(t, s, pack).Edited {
				if edit.Splices != nil {
					shown = s.Seq(rootOrigin).Text()
				}
			}
		}
		heads := s.Kv(rootOrigin).Get(Link(key.ID()))
		if shown != "a" || !slices.Equal(heads, []Entry{{put.ID(), key, Int(1)}}) || s.Placement(linked).State != Unplaced {
			t.Errorf("text %q, heads %v, and the bare value's origin is %v", shown, heads, s.Placement(linked).State)
		}
	}
}

func TestEqualEditsWithoutPinsAreEqualOps(t *testing.T) {
	a, b := NewStore(WithoutPins()), NewStore(WithoutPins())
	for i, s := range []*Store{a, b} {
		text := s.Seq(rootOrigin)
		text.InsertText(0, "one two")
		text.InsertText(7*i, "!") // each has an edit that the other lacks
		text.Remove(5-i, 1)
		text.InsertText(4-i, " and")
	}
	exchange(t, a, b)
	if got := a.Seq(rootOrigin).Text(); got != "!one and wo!" {
		t.Fatalf("merged to %q", got)
	}
}

func TestMoveIntoParentAfterMoveIntoItsLastChild(t *testing.T) {
	s := NewStore()
	root := s.Seq(rootOrigin)
	x, last := s.Kv(ID{2}).Object(), s.Seq(root.Insert(0, Bool(true)))
	s.Move(x, last, 0)
	atom := s.Move(x, root, 1) // the plain Insert would be the op just made in last
	if home, _ := s.Home(atom); s.Placement(x).Container != root.Object() || home != root.Object() || root.Len() != 2 {
		t.Fatalf("placed in %v", s.Placement(x).Container)
	}
}

func TestReferenceDoesNotTakeASubtree(t *testing.T) {
	s := NewStore()
	root := s.Seq(rootOrigin)
	page := s.Seq(root.Insert(0, String("page")))
	child := s.Kv(page.Insert(0, String("child"))).Object()
	root.Insert(0, Link(page.Object().ID()))
	visits := slices.Collect(s.Walk(root.Object()))
	if n := len(visits); n != 5 || visits[n-2].Reference || visits[n-2].Repeat || visits[n-1].Object != child {
		t.Errorf("the page is not entered at its own place: %v", visits)
	}
}

func TestOpOnUnknownKindAsksForAnUpgrade(t *testing.T) {
	s, later := NewStore(), Op{Kind: 9, Refs: []ID{rootOrigin}}
	for _, op := range []Op{later, {Kind: OpInsert, Anchor: Anchor{later.ID(), After}}, {Kind: OpRemove, Set: []ID{later.ID()}}, {Kind: OpPut, Set: []ID{later.ID()}}} {
		waits := op.Kind <= OpRemove
		if got := mustApply(t, s, must(op.Pack(seqAt(rootOrigin)))).NeedsUpgrade; got != waits || s.Seq(rootOrigin).newest != 1 {
			t.Errorf("%v: NeedsUpgrade is %v", op.Kind, got)
		}
	}
}

func TestLateOpPayloadIsOneSmallChange(t *testing.T) {
	s := NewStore()
	s.Seq(rootOrigin).InsertText(0, "oak")
	s.Kv(rootOrigin).Put(Int(1), Int(1))
	s.TakeLocal()
	last, _ := s.Seq(rootOrigin).At(2)
	insert := Op{Kind: OpInsert, Anchor: Anchor{last, After}, Value: Char('s').ID()}
	put := Op{Kind: OpPut, Refs: []ID{rootOrigin}, Key: Int(2).ID()}
	learn := func(op Op, kind Kind, payload Value) Edit {
		mustApply(t, s, must(op.Pack(Object{kind, rootOrigin})))
		return mustApply(t, s, must(op.Pack(Object{kind, rootOrigin}, payload))).Edited[0]
	}
	splices, keys := learn(insert, KindSeq, Char('s')).Splices, learn(put, KindKv, Int(2)).Keys
	if !slices.Equal(splices, []Splice{{3, 1, 1}}) || !slices.Equal(keys, []Value{Int(2)}) {
		t.Errorf("splices %v and keys %v", splices, keys)
	}
}

func TestReferencesEnterNoObjectTwice(t *testing.T) {
	s := NewStore()
	root := s.Seq(rootOrigin)
	page := s.Seq(root.Insert(0, String("page")))
	loose := s.Seq(ID{2})
	page.Insert(0, Link(root.Object().ID()))
	page.Insert(1, Link(loose.Object().ID()))
	loose.Insert(0, Link(loose.Object().ID()))
	root.Insert(1, Link(loose.Object().ID()))

	var got []Visit
	for visit := range s.Walk(root.Object()) {
		visit.Atom = ID{}
		got = append(got, visit)
	}
	want := []Visit{
		{Object: root.Object()},
		{Object: page.Object(), Depth: 1},
		{Object: root.Object(), Depth: 2, Reference: true, Repeat: true},
		{Object: loose.Object(), Depth: 2, Reference: true},
		{Object: loose.Object(), Depth: 3, Reference: true, Repeat: true},
		{Object: loose.Object(), Depth: 1, Reference: true, Repeat: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if p := s.Placement(loose.Object()); p.State != Unplaced {
		t.Errorf("a reference left its object %v", p.State)
	}
}

func TestCursorFollowsItsElement(t *testing.T) {
	here, there := NewStore(), NewStore()
	here.Seq(rootOrigin).InsertText(0, "abcd")
	start, cursor := here.Seq(rootOrigin).Cursor(0), here.Seq(rootOrigin).Cursor(2)
	if _, ok := there.Seq(rootOrigin).Locate(cursor); ok {
		t.Fatal("located a cursor before its element arrived")
	}
	remote := there.Seq(rootOrigin)
	for _, c := range []struct {
		edit func()
		want string
	}{
		{func() {}, "ab"},
		{func() { remote.InsertText(2, "+"); remote.InsertText(0, "<") }, "<ab"},
		{func() { remote.Move(2, 4) }, "<a+cb"},
		{func() { remote.Remove(3, 2) }, "<a+"},
	} {
		c.edit()
		exchange(t, here, there)
		pos, _ := here.Seq(rootOrigin).Locate(cursor)
		first, _ := here.Seq(rootOrigin).Locate(start)
		if got := here.Seq(rootOrigin).TextRange(first, pos); got != c.want {
			t.Errorf("the cursor follows %q, want %q", got, c.want)
		}
	}
}

func TestPositionsOutOfRangePanicAndChangeNothing(t *testing.T) {
	seq := NewStore().Seq(rootOrigin)
	seq.InsertText(0, "ab")
	for i, call := range []func(){
		func() { seq.InsertText(3, "x") }, func() { seq.Insert(-1, Int(1)) }, func() { seq.Remove(1, 2) },
		func() { seq.Remove(1, -1) }, func() { seq.Move(0, 2) }, func() { seq.At(2) }, func() { seq.Mark(1, 1, Int(1), Int(1)) },
	} {
		func() {
			defer func() {
				if _, ok := recover().(rangeError); !ok || seq.Text() != "ab" || seq.newest != 2 {
					t.Errorf("call %d gave no range error, or left %q", i, seq.Text())
				}
			}()
			call()
		}()
	}
}

func TestKvHistory(t *testing.T) {
	kv := NewStore().Kv(rootOrigin)
	a, b := String("a"), String("b")
	first, other := kv.Put(a, Int(1)), kv.Put(b, Int(2))
	second := kv.PutOver(Link(a.ID()), Int(3), []ID{first, other, {9}})
	kv.PutOver(a, Int(4), nil)
	if e, _ := kv.Entry(first); e != (Entry{first, a, Int(1)}) || !slices.Equal(kv.Overwrites(second), []ID{first}) {
		t.Errorf("the first Put is %v, and the second overwrites %v", e, kv.Overwrites(second))
	}
	if _, ok := kv.Entry(rootOrigin); ok || !slices.Equal(kv.Keys(), []Value{a, b}) {
		t.Errorf("keys %v", kv.Keys())
	}
	if kv.Delete(a); !slices.Equal(kv.Keys(), []Value{b}) {
		t.Errorf("keys after a deletion: %v", kv.Keys())
	}
}

func TestValuesRoundTrip(t *testing.T) {
	kv := NewStore().Kv(rootOrigin)
	values := map[Value]string{
		Tombstone(): "tombstone", Bool(false): "false", Int(math.MinInt64): "-9223372036854775808", Char('\x1b'): `'\x1b'`,
		String("a\xff\n"): `"a\xff\n"`, Bytes([]byte{0xab}): "bytes(ab)", Float(-0.5): "float(-0.5)",
		Link(ID{}): "link(" + ID{}.String() + ")", {"\x80\x01?"}: "unknown(80013f)",
	}
	for v := range values {
		kv.Put(v, v)
	}
	loaded := NewStore()
	mustApply(t, loaded, kv.Pack())
	for v, want := range values {
		if got := loaded.Kv(rootOrigin).Get(v)[0].Value; got != v || got.String() != want {
			t.Errorf("%s came back as %v", want, got)
		}
	}
	raw, _ := Bytes([]byte("oak")).AsBytes()
	word, _ := String("ash").AsString()
	if _, ok := String("elm").AsBytes(); ok || string(raw) != "oak" || word != "ash" {
		t.Errorf("payloads %q and %q; a string is taken for bytes: %v", raw, word, ok)
	}
	for _, enc := range []string{"\x00x", "\x01\x02", "\x02\x80\x00", "\x03ab", "\x03\xff", "\x06short", "\x84\x00padded"} {
		if v, ok := parseValue(enc); ok {
			t.Errorf("%q was taken as %v", enc, v)
		}
	}
}
