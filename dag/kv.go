package dag

import (
	"cmp"
	"slices"
)

// A Kv maps each key to a multi-value register. Concurrent Puts all stand until
// one overwrites them: nothing picks a winner.
type Kv struct{ object }

// An Entry is one Put.
type Entry struct {
	ID         ID
	Key, Value Value
}

// Put sets key to v, overwriting every head of that key, and returns the op's id.
func (kv *Kv) Put(key, v Value) ID {
	kv.use()
	p := op{head: head{form: formPut}, key: key, value: v, set: spansOf(kv.keyHeads(key))}
	kv.pin(&p)
	return *kv.id(kv.commit(&p))
}

// PutOver sets key to v, overwriting only the given Puts; those that the Kv does
// not hold are left out. The op pins nothing, so equal calls make equal ops.
func (kv *Kv) PutOver(key, v Value, overwrites []ID) ID {
	kv.use()
	return *kv.id(kv.commit(&op{head: head{form: formPut}, key: key, value: v, set: kv.findAll(overwrites)}))
}

// Delete puts the tombstone at key.
func (kv *Kv) Delete(key Value) ID { return kv.Put(key, Tombstone()) }

// Get returns the heads of key by ascending id, tombstones included. More than
// one is a conflict.
func (kv *Kv) Get(key Value) (entries []Entry) {
	kv.use()
	for _, s := range kv.keyHeads(key) {
		entries = append(entries, kv.entry(kv.runAt(s)))
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.ID.Compare(b.ID) })
	return entries
}

// Keys returns the keys that have a head other than the tombstone, in an order
// that is the same on every replica.
func (kv *Kv) Keys() (keys []Value) {
	kv.use()
	for i := range kv.runs {
		if r := &kv.runs[i]; r.form == formPut && !r.overwritten && !kv.values[r.value].IsTombstone() {
			keys = append(keys, kv.values[r.value-1])
		}
	}
	keys = distinctValues(keys)
	if !slices.ContainsFunc(keys, Value.isLink) {
		return keys
	}
	// A link can spell the id of another key, and is then the same key.
	spelt := make(map[ID]bool)
	for _, key := range keys {
		if !key.isLink() {
			spelt[kv.store.speller.valueID(key)] = true
		}
	}
	return slices.DeleteFunc(keys, func(key Value) bool { return key.isLink() && spelt[key.ID()] })
}

func distinctValues(values []Value) []Value {
	slices.SortFunc(values, func(a, b Value) int { return cmp.Compare(a.enc, b.enc) })
	return slices.Compact(values)
}

// Entry returns the Put that has this id, whether or not it is still a head.
func (kv *Kv) Entry(id ID) (Entry, bool) {
	kv.use()
	s, _ := kv.find(&id)
	if r := kv.runAt(s); r.form == formPut {
		return kv.entry(r), true
	}
	return Entry{}, false
}

// Overwrites returns the Puts that the Put with this id replaced, by ascending id.
func (kv *Kv) Overwrites(id ID) []ID {
	kv.use()
	s, _ := kv.find(&id)
	r := kv.runAt(s)
	if r.form != formPut {
		return nil
	}
	var replaced []span
	for old := range slotsOf(kv.setOf(r)) {
		if kv.putsKey(kv.runAt(old), kv.values[r.value-1], &kv.store.speller) {
			replaced = append(replaced, only(old))
		}
	}
	return slices.Compact(kv.idsOf(replaced))
}

func (o *object) entry(r *run) Entry {
	return Entry{*o.id(r.first), o.values[r.value-1], o.values[r.value]}
}

func (o *object) putsKey(r *run, key Value, by *speller) bool {
	return r.form == formPut && by.same(o.values[r.value-1], key)
}

// put carries out r, the Put just logged.
func (o *object) put(r *run, by *speller) {
	key := o.values[r.value-1]
	for s := range slotsOf(o.setOf(r)) {
		if old := o.runAt(s); !old.overwritten && o.putsKey(old, key, by) {
			old.overwritten = true
			o.stir(only(s))
		}
	}
	if o.rare != nil && o.rare.keys != nil {
		o.indexKey(r.first, key)
	}
}

func (o *object) indexKey(s slot, key Value) {
	id := o.store.speller.valueID(key)
	o.rare.keys[id] = append(o.rare.keys[id], s)
}

func (o *object) keyHeads(key Value) (heads []slot) {
	if len(o.runs) <= smallObject {
		for i := range o.runs {
			if r := &o.runs[i]; !r.overwritten && o.putsKey(r, key, &o.store.speller) {
				heads = append(heads, r.first)
			}
		}
		return heads
	}
	x := o.extra()
	if x.keys == nil {
		x.keys = make(map[ID][]slot)
		for i := range o.runs {
			if r := &o.runs[i]; r.form == formPut && !r.overwritten {
				o.indexKey(r.first, o.values[r.value-1])
			}
		}
	}
	id := o.store.speller.valueID(key)
	heads = slices.DeleteFunc(x.keys[id], func(s slot) bool { return o.runAt(s).overwritten })
	if heads != nil {
		x.keys[id] = heads
	}
	return heads
}
