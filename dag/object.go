package dag

// An object is what Kv and Seq share: the log of applied ops, and the Place
// register. A store may hold a million, most with a handful of ops, so what only
// some need is behind a pointer.
type object struct {
	*unpacked        // nil while the object is shelved
	shelf     string // its log as it was last shelved
	store     *Store
	site      *site
	seq       *seqState // nil in a Kv
	places    *register // nil while each Place has overwritten the one before

	number    objectNumber
	indexed   slot // its atoms up to here are in the store's index
	lastPlace slot // or 0

	at     atom // p₀: where it renders, unless it is on a cycle
	why    Reason
	queued queues
}

// unpacked is an object's ops in the form that is read and edited.
type unpacked struct {
	log
	names
	tips frontier // of all but Marks
	rare *extras

	localFrom slot  // the ops from here on are local and not yet taken; or 0
	arrival   int32 // 1 + its position in the store's arrivals, or 0
}

// An objectNumber is an object's position in its store. 0 is no object.
type objectNumber int32

type extras struct {
	index      table[slot]
	keys       map[ID][]slot // a large Kv's Puts by key; overwritten ones are swept on reading
	local      []span        // untaken local ops that remote ones have followed
	waiting    *waitingRoom
	id         *ID
	hasUnknown bool
}

func (o *object) extra() *extras {
	if o.rare == nil {
		o.rare = new(extras)
	}
	return o.rare
}

// Object returns the object's name.
func (o *object) Object() Object {
	if o.seq == nil {
		return Object{KindKv, o.site.origin}
	}
	return Object{KindSeq, o.site.origin}
}

func (o *object) objectID() *ID {
	x := o.extra()
	if x.id == nil {
		x.id = new(o.Object().ID())
	}
	return x.id
}

// Tips returns the ops that no other op builds on, by ascending id. Together they
// name the object's version. Place ops are among them like any other.
func (o *object) Tips() []ID {
	o.use()
	return o.idsOf(o.allTips())
}

func (o *object) allTips() []span {
	tips := o.tips.appendTo(nil)
	if o.seq != nil && o.seq.marks != nil {
		return o.seq.marks.tips.appendTo(tips)
	}
	return tips
}

func (o *object) frontierOf(f form) *frontier {
	if f == formMark {
		return &o.seq.marked().tips
	}
	return &o.tips
}

// admits reports whether p can ever be applied here. The verdict depends only on
// p and its refs, so it is the same on every replica.
func (o *object) admits(p *op) bool {
	switch p.form {
	case formPlace, formUnknown:
		return true
	case formPut:
		return o.seq == nil
	}
	return o.seq != nil && o.seqAdmits(p)
}

// apply adds an admitted op that is not text, unless the object holds it.
func (o *object) apply(p *op) (s slot, isNew bool) {
	if s, ok := o.held(p, 0); ok {
		o.learn(s, p.key, p.value)
		return s, false
	}
	r := o.record(p, 1)
	s = r.first
	switch p.form {
	case formInsert:
		o.integrateValue(o.seq.node(r.anchor), r)
	case formRemove:
		o.remove(o.setOf(r))
	case formMove:
		o.move(r)
	case formPut:
		o.put(r, &o.store.speller)
	case formMark:
		o.seq.marks.slots = append(o.seq.marks.slots, s)
	case formPlace:
		o.place(r)
		o.displace()
	case formUnknown:
		o.extra().hasUnknown = true
	}
	return s, true
}

// record appends p to the log as a run of n ops, but does not carry it out.
func (o *object) record(p *op, n int) *run {
	slots := span{o.newest + 1, o.newest + 1 + slot(n)}
	o.frontierOf(p.form).advance(p, slots)
	return o.push(p, slots)
}

// learn takes payloads from a second copy of the op at s. An op commits only to
// value ids, so a writer can send one copy with a payload and another with a bare
// link of that id. The payload wins, whichever came first.
func (o *object) learn(s slot, key, value Value) {
	r := o.runAt(s)
	has := formFields[r.form]
	replace := func(held *Value, v Value) {
		if held.isLink() && !v.isLink() {
			if o.arrival != 0 {
				a := o.store.arrivalAt(o)
				a.learnt = append(a.learnt, only(s))
			}
			o.stir(only(s))
			*held = v
		}
	}
	if has.key {
		replace(&o.values[r.value-1], key)
	}
	if has.value {
		replace(&o.values[r.value], value)
	}
}

// pin makes a local op build on the object's tips, unless the store pins nothing.
func (o *object) pin(p *op) {
	switch f := o.frontierOf(p.form); {
	case o.store.unpinned:
	case f.older == nil && f.last == o.newest:
		p.follows = f.last != 0
	default:
		p.pin(f.appendTo(nil), o.newest+1)
	}
}

// commit applies a local op that may be held already.
func (o *object) commit(p *op) slot {
	if _, n := p.named(0); n+len(p.pins)+len(p.set) == 0 {
		p.pins = originOnly
	}
	s, isNew := o.apply(p)
	if isNew {
		o.madeLocally(s)
	}
	return s
}

var originOnly = []span{only(0)}

// madeLocally notes that the ops from first on are local.
func (o *object) madeLocally(first slot) {
	if o.localFrom == 0 {
		o.localFrom = first
		o.enqueue(&o.store.edited, inEdited)
	}
	o.enqueue(&o.store.unindexed, inUnindexed)
}

// untaken returns the local ops that TakeLocal has yet to take.
func (o *object) untaken() (slots []span) {
	if o.rare != nil {
		slots = o.rare.local
	}
	if o.localFrom != 0 {
		slots = appendSpan(slots, span{o.localFrom, o.newest + 1})
	}
	return slots
}

func spansOf(slots []slot) (spans []span) {
	for _, s := range slots {
		spans = appendSpan(spans, only(s))
	}
	return spans
}
