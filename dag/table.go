package dag

import "hash/maphash"

// tableSeed is secret to this process, so no writer can grind ids that collide.
var tableSeed = maphash.MakeSeed()

// A table finds things by an id that is stored elsewhere. It takes a quarter of
// the memory of a map, which would hold a second copy of each id.
type table[T any] struct {
	cells []tableCell[T]
	used  int
}

type tableCell[T any] struct {
	hash uint32 // never 0 in a cell that is in use
	item T
}

func tableHash(id *ID) uint32 { return uint32(maphash.Bytes(tableSeed, id[:])) | 1<<31 }

// probe returns the cell that holds id, or else the empty one where it belongs.
func (t *table[T]) probe(hash uint32, id *ID, idOf func(T) *ID) *tableCell[T] {
	mask := uint32(len(t.cells) - 1)
	for i := hash; ; i++ {
		c := &t.cells[i&mask]
		if c.hash == 0 || c.hash == hash && idOf != nil && *idOf(c.item) == *id {
			return c
		}
	}
}

func (t *table[T]) find(id *ID, idOf func(T) *ID) (item T, ok bool) {
	if t.used == 0 {
		return item, false
	}
	c := t.probe(tableHash(id), id, idOf)
	return c.item, c.hash != 0
}

// claim returns the place of id's item, which the caller must fill if it is new.
func (t *table[T]) claim(id *ID, idOf func(T) *ID) (item *T, isNew bool) {
	t.reserve(1)
	hash := tableHash(id)
	c := t.probe(hash, id, idOf)
	if c.hash != 0 {
		return &c.item, false
	}
	c.hash = hash
	t.used++
	return &c.item, true
}

// reserve makes room for n more items, keeping a quarter of the cells empty.
func (t *table[T]) reserve(n int) {
	need := (t.used + n) * 4 / 3
	if need < len(t.cells) {
		return
	}
	old, size := t.cells, 8
	for size <= need {
		size *= 2
	}
	t.cells = make([]tableCell[T], size)
	for _, c := range old {
		if c.hash != 0 {
			*t.probe(c.hash, nil, nil) = c
		}
	}
}
