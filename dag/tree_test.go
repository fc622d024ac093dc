package dag

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

// randomTree makes Seqs that are born in one another, and plans moves that close no cycle.
func randomTree(size, count int) (s *Store, moves [][2]*Seq) {
	random := rand.New(rand.NewPCG(1, 2))
	s = NewStore()
	nodes, parents := []*Seq{s.Seq(rootOrigin)}, []int{0}
	for i := 1; i < size; i++ {
		parents = append(parents, random.IntN(i))
		parent := nodes[parents[i]]
		nodes = append(nodes, s.Seq(parent.Insert(parent.Len(), Int(int64(i)))))
	}
	s.TakeLocal()
	for len(moves) < count {
		node, parent := 1+random.IntN(size-1), random.IntN(size)
		above := parent
		for above > 0 && above != node {
			above = parents[above]
		}
		if above != node {
			moves, parents[node] = append(moves, [2]*Seq{nodes[node], nodes[parent]}), parent
		}
	}
	return s, moves
}

func moveAll(s *Store, moves [][2]*Seq) {
	for _, move := range moves {
		s.Move(move[0].Object(), move[1], move[1].Len())
	}
}

func readTree(s *Store) {
	for _, name := range slices.Collect(s.Objects()) {
		s.Placement(name)
	}
}

func BenchmarkTreeMove(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		s, moves := randomTree(10_000, 100_000)
		b.StartTimer()
		moveAll(s, moves)
		readTree(s)
	}
}

func BenchmarkTreeImport(b *testing.B) {
	from, moves := randomTree(10_000, 100_000)
	moveAll(from, moves)
	pack := from.Pack()
	for b.Loop() {
		readTree(storeOf(b, pack))
	}
}

// A pack of many objects is loaded and hashed by several goroutines.
func TestLargeImportPlacesEverything(t *testing.T) {
	tree, moves := randomTree(500, opsPerWorker)
	moveAll(tree, moves)
	for _, from := range []*Store{tree, folderShaped(3 * opsPerWorker / 2)} {
		sameOps(t, from, storeOf(t, packQuickly(from)))
	}
}

func storeOf(t testing.TB, pack []byte) *Store {
	s := NewStore()
	mustApply(t, s, pack)
	return s
}

func TestFewKvsAreUnpackedAtATime(t *testing.T) {
	s := folderShaped(3 * maxUnshelved)
	pack, _ := s.TakeLocal()
	for _, s := range []*Store{s, storeOf(t, pack)} {
		for name := range s.Objects() {
			if kv, ok := s.LookupKv(name.Origin); ok && len(kv.Keys()) == 0 {
				t.Fatalf("%v has lost its keys", name)
			}
		}
		unpacked := slices.DeleteFunc(slices.Clone(s.objects[1:]), func(o *object) bool { return o.seq != nil || o.unpacked == nil })
		if len(unpacked) > maxUnshelved+1 {
			t.Errorf("%d Kvs are unpacked", len(unpacked))
		}
	}
}

func TestOriginsWithOneTableHashStayApart(t *testing.T) {
	var twins []ID
	for i, seen := 0, map[tableHash]ID{}; twins == nil; i++ {
		id := nonce(i)
		if other, ok := seen[hashOf(&id)]; ok {
			twins = []ID{other, id}
		}
		seen[hashOf(&id)] = id
	}
	s := NewStore()
	for _, origin := range twins {
		s.Kv(origin)
	}
	for _, origin := range twins {
		atom := s.Seq(rootOrigin).Insert(0, Link(origin))
		if p := s.Placement(Object{KindKv, origin}); p.Atom != atom {
			t.Errorf("%v is %v at %v", origin, p.State, p.Atom)
		}
	}
}

func TestAPlaceIsNotTakenForAnAtomWithItsTableHash(t *testing.T) {
	from, to, page := NewStore(), NewStore(), Object{KindKv, ID{2}}
	links := map[tableHash]bool{}
	for i := range 10_000 {
		links[hashOf(new(from.Seq(rootOrigin).Insert(i, Link(page.Origin))))] = true
	}
	var twin ID
	for i := uint64(0); !links[hashOf(&twin)]; i++ {
		binary.LittleEndian.PutUint64(twin[:], i)
	}
	from.Resolve(page, twin)
	to.fewObjects = 0
	mustApply(t, to, packQuickly(from))
	if p := to.Placement(page); p.Why != DeadAtom {
		t.Errorf("it is placed %v", p.Why)
	}
}

// The link makes a site for an object that is not open, in the batch that brings its birth.
func TestBirthIsFoundWhenALinkComesWithIt(t *testing.T) {
	for _, parent := range []ID{{1}, {2}} {
		from, to := NewStore(), NewStore()
		seqs := []*Seq{from.Seq(ID{1}), from.Seq(ID{2})}
		birth := from.Seq(parent).Insert(0, Int(1))
		for _, seq := range seqs {
			seq.Insert(seq.Len(), Link(birth))
		}
		to.fewObjects = 0
		mustApply(t, to, packQuickly(from))
		if p := to.Placement(to.Kv(birth).Object()); p.Why != ByBirth {
			t.Errorf("it is placed %v", p.Why)
		}
	}
}

// folderShaped makes a small Kv for each file, born in a directory's Seq.
func folderShaped(files int) *Store {
	s := NewStore(WithoutPins())
	root := s.Seq(rootOrigin)
	var dir *Seq
	for i := range files {
		id := nonce(i)
		if i%10 == 0 {
			dir = s.Seq(s.Kv(root.Insert(root.Len(), Bytes(id[16:]))).Put(String("children"), Bool(true)))
		}
		birth := dir.Insert(dir.Len(), Bytes(id[16:]))
		file := s.Kv(birth)
		file.PutOver(Link(birth), String("a_file_name.go"), nil)
		file.PutOver(String("content"), Bytes(slices.Concat(birth[:], id[:], id[:16])), nil)
	}
	return s
}

func BenchmarkWithoutLocal(b *testing.B) {
	for _, changes := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(changes), func(b *testing.B) {
			s := NewStore()
			for i := range changes {
				s.Kv(rootOrigin).Put(Int(int64(i%100)), Int(int64(i)))
			}
			s.TakeLocal()
			s.Kv(rootOrigin).Delete(Int(0))
			for b.Loop() {
				if _, ok := s.WithoutLocal(); !ok {
					b.Fatal("the op was not dropped")
				}
			}
		})
	}
}

// It reads every file too, so that the memory includes what reading leaves behind.
func BenchmarkImportFolder(b *testing.B) {
	const files = 100_000
	pack, _ := folderShaped(files).TakeLocal()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, content := heap(), String("content")
	var s *Store
	for b.Loop() {
		s = storeOf(b, pack)
		for name := range s.Objects() {
			if kv, ok := s.LookupKv(name.Origin); ok {
				kv.Get(content)
			}
		}
	}
	b.ReportMetric((heap()-before)/files, "heap-B/file")
	b.ReportMetric(float64(len(pack))/files, "pack-B/file")
	runtime.KeepAlive(s)
	runtime.KeepAlive(pack)
}
