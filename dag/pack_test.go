package dag

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// sampler returns a store with every kind of op and value, and the packs that made it.
func sampler() (*Store, [][]byte) {
	s := NewStore()
	var packs [][]byte
	take := func() {
		pack, _ := s.TakeLocal()
		packs = append(packs, pack)
	}
	text := s.Seq(rootOrigin)
	text.InsertText(0, "oak, ash and thorn 🌳")
	kv := s.Kv(text.Insert(0, Bytes([]byte{1, 2})))
	take()
	text.Remove(4, 5)
	text.Move(1, 5)
	text.Mark(2, 6, String("bold"), Bool(true))
	text.InsertText(3, "é")
	take()
	kv.Put(String("height"), Float(1.5))
	kv.Put(Int(-3), Value{"\x09later"})
	s.Move(kv.Object(), s.Seq(kv.Put(String("height"), Char('h'))), 0)
	kv.Delete(Link(ID{9}))
	take()
	packs = append(packs, must(Op{Kind: 300, Refs: kv.Tips(), Body: []byte("opaque")}.Pack(kv.Object())))
	must(s.Apply(packs[len(packs)-1]))
	return s, packs
}

func versions(s *Store) map[Object]string {
	tips := map[Object]string{}
	for _, o := range s.objects[1:] {
		for _, tip := range o.Tips() {
			tips[o.Object()] += tip.String()
		}
	}
	return tips
}

func sameOps(t *testing.T, a, b *Store) {
	t.Helper()
	x, y := versions(a), versions(b)
	for name := range a.Objects() {
		if x[name] != y[name] || len(x) != len(y) || a.Placement(name).Atom != b.Placement(name).Atom {
			t.Fatalf("%v differs: tips %s and %s", name, x[name], y[name])
		}
	}
}

// The file was written by the first release, and must open in every later one.
func TestVersion1PackOpens(t *testing.T) {
	const path = "testdata/version1.pack"
	want, _ := sampler()
	want.Seq(ID{2}).InsertText(0, strings.Repeat("a column long enough to be compressed, ", 20))
	if _, err := os.Stat(path); *updateFlag && err != nil {
		if err := os.WriteFile(path, want.Pack(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got := NewStore()
	mustApply(t, got, must(os.ReadFile(path)))
	sameOps(t, want, got)
}

func TestDamagedPackChangesNothing(t *testing.T) {
	_, packs := sampler()
	s := NewStore()
	mustApply(t, s, packs[0])
	before := s.Pack()
	for i := range packs[1] {
		flipped := slices.Clone(packs[1])
		flipped[i] ^= 0x10
		want := ErrMalformed
		if i == 1 {
			want = ErrVersion
		}
		if _, err := s.Apply(flipped); !errors.Is(err, want) {
			t.Errorf("byte %d flipped: %v", i, err)
		}
		if _, err := s.Apply(packs[1][:i]); !errors.Is(err, ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", i, err)
		}
	}
	if !bytes.Equal(s.Pack(), before) {
		t.Error("the store changed")
	}
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestSmallPackCannotClaimMuch(t *testing.T) {
	const many = 1 << 20
	number := func(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }
	twoIDs := bytes.Repeat([]byte{1}, 64)
	// Sealing pads for the columns, so the first bomb has its padding cut off.
	zeros := seal(&[columnCount][]byte{colText: make([]byte, many)}, 0, quickly)
	for name, pack := range map[string][]byte{
		"compressed text": withChecksum(zeros[:200]),
		"many sections":   seal(&[columnCount][]byte{colShape: append([]byte{1, 0, 0}, bytes.Repeat([]byte{3, 0, 0}, 900)...), colIDs: twoIDs[:32]}, 0, quickly),
		"long external":   seal(&[columnCount][]byte{colShape: append([]byte{1, 1, 0, 0}, number(many)...), colIDs: twoIDs}, 0, quickly),
		"wide sets": seal(&[columnCount][]byte{
			colShape: append([]byte{1, 1, 60, 0}, number(3000)...), colIDs: twoIDs,
			colHeads: bytes.Repeat([]byte{byte(formRemove) | headOneSpan}, 60),
			colSpan:  append([]byte{0}, bytes.Repeat(binary.AppendVarint(nil, 3000), 59)...),
			colWidth: bytes.Repeat(number(3000), 60),
		}, 0, quickly),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := NewStore().Apply(pack)
		runtime.ReadMemStats(&after)
		if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), tooHeavy) || after.TotalAlloc-before.TotalAlloc > many/4 {
			t.Errorf("%s, in %d bytes: %v, after allocating %d", name, len(pack), err, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestHonestEditsAreNeverTooHeavy(t *testing.T) {
	const n = 2*maxTargets + 10
	from, to := NewStore(), NewStore()
	from.Seq(rootOrigin).InsertText(0, strings.Repeat("a", n))
	exchange(t, from, to)
	from.Seq(rootOrigin).Remove(1, n-2)
	pack, _ := from.TakeLocal()
	if mustApply(t, to, pack); to.Seq(rootOrigin).Text() != "aa" || len(pack) > n/4 {
		t.Fatalf("a removal of %d bytes left %d elements", len(pack), to.Seq(rootOrigin).Len())
	}
	sameOps(t, from, to)
}

func TestPackSinceHoldsOnlyWhatIsLacking(t *testing.T) {
	forSeeds(t, 20, func(w *world) {
		w.run(40, 0, typing(4), erasing(3), reorder, mark)
		ahead, behind := w.replicas[0].Seq(rootOrigin), w.replicas[1].Seq(rootOrigin)
		carried := 0
		if pack := ahead.PackSince(behind.Tips()); pack != nil {
			carried = opsIn(pack)
		}
		if lacking := int(ahead.newest - behind.newest); carried != lacking {
			w.t.Fatalf("the pack has %d ops, where %d are lacking", carried, lacking)
		}
	})
}

func TestPackOpsHoldsExactlyThoseOps(t *testing.T) {
	forSeeds(t, 20, func(w *world) {
		w.run(40, 0, typing(4), erasing(3), reorder, mark)
		whole := w.replicas[0].Seq(rootOrigin)
		all, part := slices.Collect(whole.OpsSince(nil)), NewStore()
		n := w.IntN(len(all)) + 1
		mustApply(w.t, part, whole.PackOps(all[:n]))
		for i, id := range all {
			if held := part.Seq(rootOrigin).Has(id); held != (i < n) {
				w.t.Fatalf("of %d ops packed, op %d is held: %v", n, i, held)
			}
		}
	})
}

func TestForkHoldsWhatLiesBeneathItsTips(t *testing.T) {
	forSeeds(t, 20, func(w *world) {
		w.run(40, 0, typing(4), erasing(3), reorder, mark, put)
		for name := range w.replicas[1].Objects() {
			behind := w.replicas[1].lookup(name)
			fork := must(w.replicas[0].lookup(name).Fork(behind.Tips()))
			w.check(&replica{fork, w.opsOf(behind.whole())})
			if got := w.opsOf(fork.lookup(name).whole()); len(fork.objects) != 2 || len(got[name]) != int(behind.whole().newest) {
				w.t.Fatalf("the fork has %d ops, in %d objects", len(got[name]), len(fork.objects)-1)
			}
		}
	})
}

// Packs arrive here between local edits, which the worlds above take at once.
func TestTakeLocalHoldsEachLocalOpOnce(t *testing.T) {
	forSeeds(t, 50, func(w *world) {
		stores := []*Store{NewStore(), NewStore()}
		var packs [][]byte
		take := func(s *Store) {
			if pack, _ := s.TakeLocal(); pack != nil {
				packs = append(packs, pack)
			}
		}
		for i := range 60 {
			switch s, n := pick(w, stores), w.IntN(8); {
			case n == 0:
				take(s)
			case n < 4 && len(packs) > 0:
				mustApply(w.t, s, pick(w, packs))
			default:
				seq := s.Seq(rootOrigin)
				seq.InsertText(seq.Len(), string(rune('A'+i))+"ok")
				seq.Remove(w.IntN(seq.Len()), w.IntN(2))
			}
		}
		take(stores[0])
		take(stores[1])
		fresh, carried := NewStore(), 0
		for _, pack := range packs {
			carried += opsIn(pack)
			mustApply(w.t, fresh, pack)
			mustApply(w.t, stores[0], pack)
		}
		if held := int(fresh.Seq(rootOrigin).newest); carried != held {
			w.t.Fatalf("the packs carry %d ops, of %d", carried, held)
		}
		sameOps(w.t, stores[0], fresh)
	})
}

func opsIn(pack []byte) (n int) {
	for _, r := range must(decodePack(pack)).sections[0].runs {
		if r.form != formExternal {
			n += r.len()
		}
	}
	return n
}

func TestShowingNeedsNoIDs(t *testing.T) {
	from, to := NewStore(), NewStore()
	text := from.Seq(from.Kv(rootOrigin).Put(String("body"), Bool(true)))
	text.InsertText(0, "oak and ash")
	text.Remove(3, 4)
	text.InsertText(3, ",")
	mustApply(t, to, from.Pack())
	loaded := to.Seq(text.site.origin)
	loaded.InsertText(0, "an ")
	if loaded.Text() != "an oak, ash" || to.Placement(loaded.Object()).Why != ByBirth || len(text.ids)+len(loaded.ids) > 0 {
		t.Fatalf("text %q after hashing %d and %d ops", loaded.Text(), len(text.ids), len(loaded.ids))
	}
}

func TestFullParkingLosesNothing(t *testing.T) {
	from, packs := sampler()
	orphan := must(Op{Kind: OpPlace, Refs: []ID{{7}}}.Pack(seqAt(ID{8})))
	s := NewStore(WithParking(must(decodePack(orphan)).footprint()))
	mustApply(t, s, orphan)
	mustApply(t, s, orphan) // takes no more room
	if missing := s.Seq(ID{8}).Missing(); s.Parked() != 1 || !slices.Equal(missing, []ID{{7}}) {
		t.Fatalf("%d ops are parked, waiting for %v", s.Parked(), missing)
	}

	// One pack with an op that is ready, and one that is not.
	from.Seq(ID{9}).InsertText(0, "ready")
	from.Seq(rootOrigin).InsertText(0, "early")
	mixed, _ := from.TakeLocal()
	changes, err := s.Apply(mixed)
	if !errors.Is(err, ErrParkingFull) || len(changes.Edited) != 1 || s.Seq(ID{9}).Text() != "ready" {
		t.Fatalf("%v, with changes %v", err, changes)
	}
	for _, pack := range append(packs, mixed) {
		mustApply(t, s, pack)
	}
	sameOps(t, from, s)
}

func TestParkingIsGivenBack(t *testing.T) {
	from, packs := sampler()
	s := NewStore()
	for i, pack := range slices.Backward(packs) {
		if mustApply(t, s, pack); (s.Parked() > 0) != (i%2 == 1) { // each odd pack builds on the one before
			t.Fatalf("%d ops are parked after pack %d", s.Parked(), i)
		}
	}
	if sameOps(t, from, s); s.parkedBytes != 0 {
		t.Fatalf("%d bytes are still held", s.parkedBytes)
	}
}

func TestOpTwiceInOnePackIsOneOp(t *testing.T) {
	text := op{head: head{form: formText, side: After}}
	for name, ops := range map[Object][]op{
		seqAt(ID{1}):    {text},
		seqAt(ID{2}):    {text, {head: head{form: formRemove}, set: []span{only(1)}}},
		seqAt(ID{3}):    {{head: head{form: formPlace}, pins: originOnly}},
		{KindKv, ID{4}}: {{head: head{form: formPut}, pins: originOnly, key: Int(1)}},
	} {
		pack := func(ops []op) *Store {
			var e encoder
			e.begin(name, 0, len(ops))
			e.stretches[0].end = 9 // slots are their own numbers
			for _, p := range ops {
				e.op(&p, e.next)
				if e.next++; p.form == formText {
					e.number(colLength, 0)
					e.columns[colText] = append(e.columns[colText], 'a')
				}
				if p.form != formRemove {
					e.cursor = e.next - 1
				}
			}
			s := NewStore()
			mustApply(t, s, seal(&e.columns, e.weight, quickly))
			return s
		}
		once, twice := pack(ops), pack(append(ops, ops[len(ops)-1]))
		if sameOps(t, once, twice); len(twice.lookup(name).Tips()) != 1 {
			t.Errorf("%v has tips %v", name, twice.lookup(name).Tips())
		}
	}
}

// An external of several ops is found by following anchors, which a Remove lacks.
func TestExternalThatLeadsNowhereIsInert(t *testing.T) {
	from := NewStore()
	text := from.Seq(rootOrigin)
	text.InsertText(0, "abc")
	text.Remove(2, 1)
	var e encoder
	e.begin(text.Object(), 1, 1)
	e.external(span{1, 4}, &text.Tips()[0])
	e.op(&op{head: head{form: formRemove}, set: []span{{1, 4}}}, e.next)
	forged := seal(&e.columns, e.weight, quickly)
	for _, packs := range [][][]byte{{forged, from.Pack()}, {from.Pack(), forged}} {
		s := NewStore()
		mustApply(t, s, packs[0])
		mustApply(t, s, packs[1])
		if sameOps(t, from, s); s.Parked() > 0 || s.parkedBytes != 0 {
			t.Errorf("%d ops are still parked", s.Parked())
		}
	}
}

// Links find their objects by their places in the ids, which only an honest encoder keeps distinct.
func TestLinksFindTheirObjectsHoweverAPackSpellsThem(t *testing.T) {
	a, b, c := ID{1}, ID{2}, ID{3}
	const newLink = 1
	linkBack := func(n byte) byte { return n<<1 | 1 }
	s := storeOf(t, seal(&[columnCount][]byte{
		colShape:  {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 4}, // three empty Kvs, and a Seq of four Inserts
		colHeads:  bytes.Repeat([]byte{byte(formInsert) | headAfter}, 4),
		colAnchor: make([]byte, 4),
		colValues: {newLink, linkBack(4), linkBack(5), newLink}, // the tombstone, b, a and c
		colIDs:    slices.Concat(a[:], b[:], c[:], rootOrigin[:], tombstoneID[:], c[:]),
	}, 0, quickly))
	var got []ID
	for _, child := range s.Children(Object{KindSeq, rootOrigin}) {
		got = append(got, child.Object.Origin)
	}
	if want := []ID{b, a, c}; !slices.Equal(got, want) {
		t.Errorf("the Seq holds %v, not %v", got, want)
	}
}
