package space

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/dag"
)

// Every element is new when it is inserted, so the least splices are known.
func TestABacklogIsTheSumOfItsSplicesAndStaysSmall(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		length, edits := r.IntN(30), r.IntN(12)
		if seed == 0 {
			length, edits = 20_000, 3*maxSplices
		}
		before, fresh := make([]int, length), -1
		for i := range before {
			before[i] = i
		}
		after, b := slices.Clone(before), newBacklog()
		for range edits {
			var splices []dag.Splice
			for pos := r.IntN(len(after) + 1); pos <= len(after); pos += r.IntN(2*len(after) + 2) {
				s := dag.Splice{Pos: pos, Removed: r.IntN(min(3, len(after)-pos) + 1), Inserted: r.IntN(4)}
				after = slices.Replace(after, pos, pos+s.Removed, slices.Repeat([]int{fresh}, s.Inserted)...)
				splices, pos, fresh = append(splices, s), pos+s.Inserted, fresh-1
			}
			b.add(dag.Changes{Edited: []dag.Edit{{Splices: splices}}})
			if b.size > maxSplices+len(splices)+1 {
				t.Fatalf("seed %d: a backlog of %d", seed, b.size)
			}
		}
		for _, edit := range b.Edited {
			for _, s := range edit.Splices {
				inserted := after[s.Pos:][:s.Inserted]
				if seed > 0 && slices.ContainsFunc(inserted, func(element int) bool { return element >= 0 }) {
					t.Fatalf("seed %d: %+v inserts what was there", seed, s)
				}
				before = slices.Replace(before, s.Pos, s.Pos+s.Removed, inserted...)
			}
		}
		if !slices.Equal(before, after) {
			t.Fatalf("seed %d: %+v give %v, want %v", seed, b.Edited, before, after)
		}
	}
}
