package dag

import (
	"encoding/binary"
	"slices"
	"strings"
)

// A store may hold a million Kvs of a few ops each, of which few are in use at any
// time. Such a Kv rests on a shelf: one string that holds its log, without the ids and
// the tips, which follow from that. It takes a third of the memory, and comes back with
// every op in its old slot, so nothing else in the store need know.
//
// A shelf starts with the number of its ops. For each it has a byte of its form and these
// flags, a byte for the number of its pins and one for that of its set, two for each of those
// spans, and then its key and value, each after its length. Shelves are never stored or sent.
const (
	shelfFollows = 1 << (3 + iota)
	shelfOverwritten
	shelfOwnKey // its key is a link to the origin, and is left out
)

// use precedes each call that reads or edits an object's ops for a user. It may shelve
// any other object, so the package's own work calls unshelve.
func (o *object) use() {
	o.store.tidy()
	o.unshelve()
}

func (o *object) shelveLater() {
	if o.seq == nil {
		o.enqueue(&o.store.unshelved, inUnshelved)
	}
}

// tidy shelves what it can, if too many Kvs are in use.
func (s *Store) tidy() {
	if len(s.unshelved) <= s.maxUnshelved {
		return
	}
	var buffer []byte
	for _, o := range s.unshelved {
		if o.queued &^= inUnshelved; !o.isIdle() || !o.fitsShelf() {
			o.shelf = ""
			continue
		}
		// The values that a reader keeps are parts of the old shelf, so a copy would double it.
		if buffer = o.appendShelf(buffer[:0]); o.shelf != string(buffer) {
			o.shelf = string(buffer)
		}
		o.unpacked = nil
	}
	s.unshelved = release(s.unshelved)
}

// isIdle reports whether the object has no work outstanding. Whatever ends such work
// calls shelveLater again.
func (o *object) isIdle() bool {
	return o.queued&(inEdited|inUnindexed) == 0 && o.arrival == 0 && (o.rare == nil || o.rare.waiting == nil && !o.rare.hasUnknown)
}

// fitsShelf reports whether a Kv's log is small enough to unpack and hash again at any time.
func (l *log) fitsShelf() bool {
	return len(l.runs) <= smallObject && len(l.refs) <= smallObject*smallObject/2 && l.valueBytes() <= maxShelf
}

func (l *log) valueBytes() (n int) {
	for _, v := range l.values {
		n += len(v.enc)
	}
	return n
}

func (o *object) appendShelf(shelf []byte) []byte {
	flag := func(set bool, bit byte) byte {
		if set {
			return bit
		}
		return 0
	}
	value := func(v Value) {
		shelf = append(binary.LittleEndian.AppendUint16(shelf, uint16(len(v.enc))), v.enc...)
	}
	shelf = append(shelf, byte(len(o.runs)))
	var p op
	for i := range o.runs {
		r := &o.runs[i]
		o.load(&p, r, r.first)
		id, isLink := p.key.AsLink()
		ownKey := isLink && id == o.site.origin
		shelf = append(shelf, byte(p.form)|flag(p.follows, shelfFollows)|flag(p.overwritten, shelfOverwritten)|flag(ownKey, shelfOwnKey),
			byte(len(p.pins)), byte(len(p.set)))
		for _, sp := range o.refs[r.pins:r.setEnd] {
			shelf = append(shelf, byte(sp.first), byte(sp.end))
		}
		if p.form == formPut && !ownKey {
			value(p.key)
		}
		value(p.value)
	}
	return shelf
}

// unshelve makes the object's ops readable.
func (o *object) unshelve() {
	if o.unpacked == nil {
		o.unpack()
	}
}

func (o *object) unpack() {
	var ops int
	shelf := o.shelf
	if shelf != "" { // a Kv that was just opened has none
		ops, shelf = int(shelf[0]), shelf[1:]
	}
	o.unpacked = &unpacked{
		log:   log{runs: make([]run, 0, ops), values: make([]Value, 0, 2*ops)},
		names: names{origin: &o.site.origin, ids: make([]ID, 0, ops)},
	}
	o.shelveLater()
	take := func(n int) (field string) {
		field, shelf = shelf[:n], shelf[n:]
		return field
	}
	value := func() Value {
		size := take(2)
		return Value{take(int(size[0]) | int(size[1])<<8)}
	}
	var refs []span
	for range ops {
		fixed := take(3)
		flags, pins, set := fixed[0], int(fixed[1]), int(fixed[2])
		refs = refs[:0]
		for range pins + set {
			ends := take(2)
			refs = append(refs, span{slot(ends[0]), slot(ends[1])})
		}
		p := op{pins: refs[:pins], set: refs[pins:], head: head{
			form: form(flags & headForm), follows: flags&shelfFollows != 0, overwritten: flags&shelfOverwritten != 0,
		}}
		if flags&shelfOwnKey != 0 {
			p.key = Link(o.site.origin)
		} else if p.form == formPut {
			p.key = value()
		}
		p.value = value()
		o.record(&p, 1)
	}
}

// unshare gives the sections that will stay unpacked memory of their own, if others will
// be shelved. The sections of a pack share theirs, so one would keep all of it alive.
func (p *pack) unshare() {
	shelved := func(sec section) bool { return sec.name.Kind == KindKv && sec.fitsShelf() }
	if !slices.ContainsFunc(p.sections, shelved) {
		return
	}
	for i := range p.sections {
		sec := &p.sections[i]
		if shelved(*sec) {
			continue
		}
		sec.runs, sec.refs, sec.values = slices.Clone(sec.runs), slices.Clone(sec.refs), slices.Clone(sec.values)
		var all strings.Builder
		all.Grow(sec.valueBytes())
		for j, v := range sec.values {
			all.WriteString(v.enc)
			sec.values[j].enc = all.String()[all.Len()-len(v.enc):]
		}
	}
}
