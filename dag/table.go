package dag

import "hash/maphash"

// tableSeed is secret to this process, so no writer can grind ids that collide.
var tableSeed = maphash.MakeSeed()

// A table finds things by an id that is stored elsewhere. It takes a quarter of
// the memory of a map, which would hold a second copy of each id.
type table[T any] struct {
	hashes []tableHash // 0 where a cell is empty
	items  []T
	used   int
	warmth tableHash // of no use but to keep warm's reads from being optimised away
}

type tableHash uint32

func hashOf(id *ID) tableHash { return tableHash(maphash.Bytes(tableSeed, id[:])) | 1 }

func (t *table[T]) start(hash tableHash) int { return int(uint64(hash) * uint64(len(t.hashes)) >> 32) }

// warm reads the cell at which a probe would start. The cache misses of a loop of these
// overlap, where those of probes come one after another.
func (t *table[T]) warm(hash tableHash) { t.warmth += t.hashes[t.start(hash)] }

// probe returns the cell of the item that has this hash and is the one wanted, or
// else the empty cell where that belongs. Nothing is wanted if wanted is nil.
func (t *table[T]) probe(hash tableHash, wanted func(T) bool) int {
	for i := t.start(hash); ; i++ {
		if i == len(t.hashes) {
			i = 0
		}
		if h := t.hashes[i]; h == 0 || h == hash && wanted != nil && wanted(t.items[i]) {
			return i
		}
	}
}

// find returns the wanted item, or the zero one.
func (t *table[T]) find(hash tableHash, wanted func(T) bool) (item T) {
	if t.used > 0 {
		if i := t.probe(hash, wanted); t.hashes[i] != 0 {
			return t.items[i]
		}
	}
	return item
}

// claim returns the place of the wanted item, which the caller must fill if it is new.
func (t *table[T]) claim(hash tableHash, wanted func(T) bool) (item *T, isNew bool) {
	t.reserve(1)
	i := t.probe(hash, wanted)
	if isNew = t.hashes[i] == 0; isNew {
		t.hashes[i] = hash
		t.used++
	}
	return &t.items[i], isNew
}

// reserve makes room for n more items, keeping a fifth of the cells empty.
func (t *table[T]) reserve(n int) {
	if need := t.used + n; need+need/4 >= len(t.hashes) {
		t.resize(max(8, need+need/2, len(t.hashes)+len(t.hashes)/2))
	}
}

func (t *table[T]) resize(size int) {
	old := *t
	t.hashes, t.items = make([]tableHash, size), make([]T, size)
	for from, hash := range old.hashes {
		if hash != 0 {
			i := t.probe(hash, nil)
			t.hashes[i], t.items[i] = hash, old.items[from]
		}
	}
}
