package dag

import (
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
)

// An attack is about n hostile ops, and what they should leave. Each op comes in a
// pack of its own, which is the worst case: the tree is settled after every one.
type attack struct {
	name string
	plan func(s *script, n int) (holds func(*Store) bool)
}

type script struct{ packs [][]byte }

func nonce(i int) (id ID) {
	binary.BigEndian.PutUint64(id[24:], uint64(i)+1)
	return id
}

func (s *script) send(to Object, op Op) ID {
	s.packs = append(s.packs, must(op.Pack(to)))
	return op.ID()
}

func (s *script) insert(into ID, at Anchor, value ID) ID {
	return s.send(seqAt(into), Op{Kind: OpInsert, Anchor: at, Value: value})
}

func (s *script) link(into, value ID) ID { return s.insert(into, Anchor{into, After}, value) }

func (s *script) place(origin, atom ID, overwrites ...ID) ID {
	return s.send(seqAt(origin), Op{Kind: OpPlace, Refs: []ID{origin}, Value: atom, Set: overwrites})
}

// placed makes an object that has a Place in the root.
func (s *script) placed() (origin, atom, place ID) {
	origin = s.link(rootOrigin, nonce(-2))
	atom = s.link(rootOrigin, origin)
	return origin, atom, s.place(origin, atom)
}

// garbage piles n Places that name nothing on top of one.
func (s *script) garbage(origin, top ID, n int) ID {
	for i := range n {
		top = s.place(origin, nonce(i), top)
	}
	return top
}

// nest makes n Seqs, each born in the one before, and returns their origins.
func (s *script) nest(n int) []ID {
	origins := []ID{s.link(rootOrigin, nonce(0))}
	for len(origins) < n {
		origins = append(origins, s.link(origins[len(origins)-1], nonce(0)))
	}
	s.link(origins[n-1], nonce(0))
	return origins
}

func seqAt(origin ID) Object { return Object{KindSeq, origin} }

func frozenAt(origin, atom ID, contenders int) func(*Store) bool {
	return func(store *Store) bool {
		p := store.Placement(seqAt(origin))
		return p.State == Frozen && p.Atom == atom && len(p.Contenders) == contenders
	}
}

func deepest(store *Store) (depth int) {
	for visit := range store.Walk(seqAt(rootOrigin)) {
		depth = max(depth, visit.Depth)
	}
	return depth
}

func reversed(plan func(*script, int) func(*Store) bool) func(*script, int) func(*Store) bool {
	return func(s *script, n int) func(*Store) bool {
		defer func() { slices.Reverse(s.packs) }()
		return plan(s, n)
	}
}

func placeChain(s *script, n int) func(*Store) bool {
	x, atom, top := s.placed()
	s.place(x, atom, s.garbage(x, top, n))
	return func(store *Store) bool {
		return store.Placement(seqAt(x)).Atom == atom && len(store.Chain(seqAt(x))) == n+2
	}
}

func deepTree(s *script, n int) func(*Store) bool {
	s.nest(n)
	return func(store *Store) bool { return deepest(store) == n }
}

func deepText(s *script, n int) func(*Store) bool {
	for i, at := 0, rootOrigin; i < n; i++ {
		at = s.insert(rootOrigin, Anchor{at, Side(i % 2)}, nonce(i))
	}
	return func(store *Store) bool { return store.Seq(rootOrigin).Len() == n }
}

var attacks = []attack{
	// The rows of the specification's audit.
	{"fork-spam", func(s *script, n int) func(*Store) bool {
		x, atom, agreed := s.placed()
		for i := range n {
			s.place(x, nonce(i), agreed)
		}
		return frozenAt(x, atom, n)
	}},
	{"cycle-bomb-pairs", func(s *script, n int) func(*Store) bool {
		for i := range n / 4 {
			a, b := nonce(2*i), nonce(2*i+1)
			s.place(a, s.link(b, a))
			s.place(b, s.link(a, b))
		}
		return func(store *Store) bool { return len(store.Clusters()) == n/4 }
	}},
	// Each closing or opening of the ring changes every member, so it costs the
	// whole component, as the audit says. There are ten of them.
	{"cycle-bomb-ring", func(s *script, n int) func(*Store) bool {
		ring := s.nest(n)
		atoms := [2]ID{s.link(ring[n-1], ring[0]), ring[0]}
		for i, top := 0, ring[0]; i <= 10; i++ {
			top = s.place(ring[0], atoms[i%2], top)
		}
		return func(store *Store) bool { return deepest(store) == 0 && len(store.Clusters()[0]) == n }
	}},
	{"misplacing", func(s *script, n int) func(*Store) bool {
		x, atom, top := s.placed()
		for i := range n / 2 {
			top = s.place(x, s.link(nonce(i), x), top)
		}
		s.place(x, atom, top)
		return func(store *Store) bool { return store.Placement(seqAt(x)).Atom == atom }
	}},
	{"garbage-spam", func(s *script, n int) func(*Store) bool {
		x, _, top := s.placed()
		for i := range n / 2 {
			top = s.place(x, s.link(rootOrigin, nonce(i)), top)
		}
		return func(store *Store) bool { return store.Placement(seqAt(x)).Why == DeadAtom }
	}},
	{"stale-links", func(s *script, n int) func(*Store) bool {
		x, at := nonce(0), rootOrigin
		s.link(x, nonce(1))
		for range n {
			at = s.insert(rootOrigin, Anchor{at, Before}, x)
		}
		return func(store *Store) bool {
			return slices.Equal(store.Children(seqAt(rootOrigin)), []Child{{seqAt(x), at}})
		}
	}},

	// Long, deep, wide and backwards.
	{"place-chain", placeChain},
	{"place-chain-reversed", reversed(placeChain)},
	{"deep-tree", deepTree},
	{"deep-tree-reversed", reversed(deepTree)},
	{"deep-text", deepText},
	{"deep-text-reversed", reversed(deepText)},
	{"siblings", func(s *script, n int) func(*Store) bool {
		var ids []ID
		for i := range n {
			ids = append(ids, s.link(rootOrigin, nonce(i)))
		}
		ids = sortedIDs(ids)
		return func(store *Store) bool {
			var got []ID
			for id := range store.Seq(rootOrigin).All() {
				got = append(got, id)
			}
			return slices.Equal(got, ids)
		}
	}},

	// Two of them together.
	{"siblings-of-deep-text", func(s *script, n int) func(*Store) bool {
		spine := []ID{rootOrigin}
		for range n / 2 {
			spine = append(spine, s.insert(rootOrigin, Anchor{spine[len(spine)-1], After}, nonce(0)))
		}
		for _, at := range spine[:n/2] {
			s.insert(rootOrigin, Anchor{at, After}, nonce(1))
		}
		return func(store *Store) bool { return store.Seq(rootOrigin).Len() == n }
	}},
	{"moves-in-deep-tree", func(s *script, n int) func(*Store) bool {
		nested := s.nest(n / 2)
		middle := nested[n/4]
		atoms := [2]ID{s.link(nested[n/4-2], middle), middle}
		for i, top := 0, middle; i < n/2; i++ {
			top = s.place(middle, atoms[i%2], top)
		}
		return func(store *Store) bool { return deepest(store) == n/2 }
	}},
	{"forks-over-garbage", func(s *script, n int) func(*Store) bool {
		x, atom, top := s.placed()
		top = s.garbage(x, top, n/2)
		for i := range n / 2 {
			s.place(x, nonce(i), top)
		}
		return frozenAt(x, atom, n/2)
	}},
	{"forks-along-a-chain", func(s *script, n int) func(*Store) bool {
		x, atom, top := s.placed()
		for range n / 2 {
			s.place(x, nonce(0), top)
			top = s.place(x, nonce(1), top)
		}
		return frozenAt(x, atom, n/2+1)
	}},
	{"forks-advancing-in-turn", func(s *script, n int) func(*Store) bool {
		x, atom, agreed := s.placed()
		heads := slices.Repeat([]ID{agreed}, n/4)
		for i := range n {
			heads[i%len(heads)] = s.place(x, nonce(i), heads[i%len(heads)])
		}
		return frozenAt(x, atom, n/4)
	}},
	{"merges-of-one-old-op", func(s *script, n int) func(*Store) bool {
		x, atom, top := s.placed()
		old := s.place(x, nonce(0))
		for i := range n {
			top = s.place(x, nonce(i), top, old)
		}
		s.place(x, atom, top)
		return func(store *Store) bool { return len(store.Chain(seqAt(x))) == n+1 }
	}},
	{"forks-over-a-criss-cross", func(s *script, n int) func(*Store) bool {
		x, atom, agreed := s.placed()
		a, b := s.place(x, nonce(0), agreed), s.place(x, nonce(1), agreed)
		s.place(x, nonce(0), a, b)
		top := s.place(x, nonce(1), a, b)
		for range n / 2 {
			s.place(x, nonce(0), top)
			top = s.place(x, nonce(1), top)
		}
		return frozenAt(x, atom, n/2+2)
	}},
	{"stale-links-removed-in-turn", func(s *script, n int) func(*Store) bool {
		x, atoms := nonce(0), []ID{rootOrigin}
		s.link(x, nonce(1))
		for i := range n / 2 {
			atoms = append(atoms, s.insert(rootOrigin, Anchor{atoms[i], After}, x))
		}
		for _, first := range atoms[1 : n/2] {
			s.send(seqAt(rootOrigin), Op{Kind: OpRemove, Set: []ID{first}})
		}
		return func(store *Store) bool { return store.Placement(seqAt(x)).Atom == atoms[n/2] }
	}},
	{"move-fork-spam", func(s *script, n int) func(*Store) bool {
		first := s.link(rootOrigin, nonce(0))
		at := s.insert(rootOrigin, Anchor{first, After}, nonce(1))
		for range n {
			at = s.send(seqAt(rootOrigin), Op{Kind: OpMove, Target: first, Anchor: Anchor{at, After}})
		}
		return func(store *Store) bool {
			id, _ := store.Seq(rootOrigin).At(0)
			return id == first && len(store.Seq(rootOrigin).MoveHeads(0)) == n
		}
	}},
	{"mark-spam", func(s *script, n int) func(*Store) bool {
		at := s.link(rootOrigin, nonce(0))
		for i := range n {
			s.send(seqAt(rootOrigin), Op{Kind: OpMark, Anchor: Anchor{at, Before}, End: Anchor{at, After}, Value: nonce(i)})
		}
		return func(store *Store) bool { return len(store.Seq(rootOrigin).Marks()) == n }
	}},
	{"ladder-of-merges", func(s *script, n int) func(*Store) bool {
		x, atom, top := s.placed()
		rung := []ID{top}
		for range n / 2 {
			rung = []ID{s.place(x, nonce(0), rung...), s.place(x, nonce(1), rung...)}
		}
		return frozenAt(x, atom, 2)
	}},
}

func (a attack) prepare(n int) func(testing.TB) {
	var s script
	holds := a.plan(&s, n)
	return func(t testing.TB) {
		store := NewStore()
		for _, pack := range s.packs {
			mustApply(t, store, pack)
		}
		if !holds(store) || store.Parked() > 0 {
			t.Fatalf("the attack left the wrong state, with %d ops parked", store.Parked())
		}
	}
}

// The stack is too small for any recursion as deep as an attack.
func TestAttacksLeaveTheRightState(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 10))
	for _, a := range attacks {
		t.Run(a.name, func(t *testing.T) { a.prepare(2000)(t) })
	}
}

// A cost that is linear in the attacker's ops shows as the same ns/hostile-op at both
// sizes, and a quadratic one as ten times as much.
func BenchmarkAttack(b *testing.B) {
	for _, a := range attacks {
		var smaller float64
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(a.name, "/", n), func(b *testing.B) {
				run := a.prepare(n)
				for b.Loop() {
					run(b)
				}
				each := float64(b.Elapsed()) / float64(b.N*n)
				if b.ReportMetric(each, "ns/hostile-op"); smaller > 0 && each > 4*smaller {
					b.Errorf("an op costs %.0f ns, up from %.0f", each, smaller)
				}
				smaller = each
			})
		}
	}
}
