package dag

import (
	"iter"
	"slices"
)

// A Store holds objects, and the containment tree between them. It is not safe
// for concurrent use, even by readers.
type Store struct {
	objects []*object // by number; the first is nil
	sites   table[*site]
	byID    map[ID]*object // filled by Walk, for the first len(byID) objects
	speller speller
	atomIndex
	tree
	parking

	unpinned bool
	spliced  bool      // local edits are reported with splices
	edited   []*object // those with ops that TakeLocal has yet to take
	reported int       // how many objects were open at the last Apply or TakeLocal
	arrivals []arrival // what the Apply under way has touched

	targets []span // reused by local edits
}

// A site is what the store knows of one origin.
type site struct {
	origin    ID
	kv        *Kv
	seq       *Seq
	birth     atom
	links     links
	unsettled bool
}

// objects yields those that are open at the site.
func (t *site) objects(yield func(*object) bool) {
	if t.kv != nil && !yield(&t.kv.object) {
		return
	}
	if t.seq != nil {
		yield(&t.seq.object)
	}
}

func (t *site) isOpen() bool { return t.kv != nil || t.seq != nil }

// An Option configures a Store.
type Option func(*Store)

// WithoutPins makes local ops refer only to what they name, and not to the
// object's tips. Two replicas that make the same edit then make the same op.
func WithoutPins() Option { return func(s *Store) { s.unpinned = true } }

// WithLocalSplices has [Store.TakeLocal] report splices as [Store.Apply] does, for
// a store whose readers are not the ones who edit it.
func WithLocalSplices() Option { return func(s *Store) { s.spliced = true } }

// WithParking sets how many bytes may be held by packs whose ops wait for refs.
// The default is 256 MiB.
func WithParking(bytes int) Option { return func(s *Store) { s.room = bytes } }

// NewStore returns an empty store.
func NewStore(options ...Option) *Store {
	s := &Store{objects: []*object{nil}}
	s.tree, s.room = newTree(), defaultParking
	for _, option := range options {
		option(s)
	}
	return s
}

// Kv opens the Kv at origin. There is no creation op: it is empty until it has ops.
func (s *Store) Kv(origin ID) *Kv { return s.open(Object{KindKv, origin}).site.kv }

// Seq opens the Seq at origin. There is no creation op: it is empty until it has ops.
func (s *Store) Seq(origin ID) *Seq { return s.open(Object{KindSeq, origin}).site.seq }

// LookupKv returns the Kv at origin if it is open.
func (s *Store) LookupKv(origin ID) (*Kv, bool) {
	if t := s.site(&origin); t != nil {
		return t.kv, t.kv != nil
	}
	return nil, false
}

// LookupSeq returns the Seq at origin if it is open.
func (s *Store) LookupSeq(origin ID) (*Seq, bool) {
	if t := s.site(&origin); t != nil {
		return t.seq, t.seq != nil
	}
	return nil, false
}

// Objects yields the open objects, in the order in which this replica opened them.
func (s *Store) Objects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, o := range s.objects[1:] {
			if !yield(o.Object()) {
				return
			}
		}
	}
}

func (s *Store) lookup(name Object) *object {
	if name.Kind == KindKv {
		if kv, ok := s.LookupKv(name.Origin); ok {
			return &kv.object
		}
	} else if seq, ok := s.LookupSeq(name.Origin); ok {
		return &seq.object
	}
	return nil
}

func originOf(t *site) *ID { return &t.origin }

func (s *Store) site(origin *ID) *site {
	t, _ := s.sites.find(origin, originOf)
	return t
}

func (s *Store) siteAt(origin *ID) *site {
	t, isNew := s.sites.claim(origin, originOf)
	if isNew {
		*t = &site{origin: *origin, birth: s.home(origin)}
	}
	return *t
}

func (s *Store) open(name Object) *object {
	if o := s.lookup(name); o != nil {
		return o
	}
	t := s.siteAt(&name.Origin)
	if !t.isOpen() && t.birth == noAtom {
		s.unborn++
	}
	var o *object
	if name.Kind == KindKv {
		t.kv = new(Kv)
		o = &t.kv.object
	} else {
		// One allocation, so that an edit finds it all in the cache together.
		parts := new(struct {
			Seq
			state seqState
		})
		t.seq, o = &parts.Seq, &parts.object
		o.seq = &parts.state
		o.seq.init()
	}
	o.store, o.site, o.origin, o.number = s, t, &t.origin, objectNumber(len(s.objects))
	s.objects, s.forest = append(grow(s.objects, 1), o), append(grow(s.forest, 1), treeNode{})
	s.unsettle(t)
	return o
}

// queues says in which of the store's work lists an object stands.
type queues uint8

const (
	inUnindexed queues = 1 << iota
	inLazyValues
	inLazyText
	inReplaced
	inEdited
)

func (o *object) enqueue(list *[]*object, flag queues) {
	if o.queued&flag == 0 {
		o.queued |= flag
		*list = append(grow(*list, 1), o)
	}
}

// dequeue takes the last object off a list that is not empty.
func dequeue(list *[]*object, flag queues) *object {
	o := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	o.queued &^= flag
	return o
}

// A selection is some of an object's ops, by ascending slot.
type selection struct {
	*object
	slots []span
}

func (o *object) whole() selection {
	if o.newest() == 0 {
		return selection{object: o}
	}
	return selection{o, []span{{1, o.newest() + 1}}}
}

// TakeLocal returns a pack of the ops made on this store since the last call, or
// nil if there are none, and what they changed.
func (s *Store) TakeLocal() ([]byte, Changes) {
	var pack []byte
	local := make([]selection, len(s.edited))
	for i, o := range s.edited {
		local[i], o.localFrom = selection{o, o.untaken()}, 0
		if o.queued &^= inEdited; o.rare != nil {
			o.rare.local = nil
		}
	}
	if s.edited = release(s.edited); len(local) > 0 {
		pack = encodePack(local, quickly)
	}
	edits := slices.Grow([]Edit(nil), len(local))
	for _, made := range local {
		// Without pins, a local op can be the very one that a parked op lacks.
		made.wake()
		if made.arrival == 0 {
			edits = append(edits, made.describe(made.slots))
		} else {
			s.arrivalAt(made.object).local = made.slots
		}
	}
	return pack, s.report(edits)
}

// HasLocal reports whether [Store.TakeLocal] would return a pack.
func (s *Store) HasLocal() bool { return len(s.edited) > 0 }

// WithoutLocal returns a copy of the store as the last Apply or TakeLocal left it, so without
// the ops made since. It takes as long as to pack the store and apply that. It fails if no
// pack can say all that: ops are parked, an Apply followed untaken ops, or there are too many.
func (s *Store) WithoutLocal() (*Store, bool) {
	if s.parked > 0 {
		return nil, false
	}
	kept := make([]selection, s.reported)
	for i, o := range s.objects[1:][:s.reported] {
		switch {
		case o.rare != nil && len(o.rare.local) > 0:
			return nil, false
		case o.localFrom == 0:
			kept[i] = o.whole()
		case o.localFrom == 1:
			kept[i] = selection{object: o}
		default:
			kept[i] = selection{o, []span{{1, o.localFrom}}}
		}
	}
	before := NewStore()
	before.unpinned, before.spliced, before.room = s.unpinned, s.spliced, s.room
	if _, err := before.Apply(encodePack(kept, quickly)); err != nil || before.parked > 0 {
		return nil, false
	}
	return before, true
}

// Pack returns every applied op of every object, and opens even the empty objects
// where it is applied. Parked ops are left out. A pack holds at most about a
// gigabyte before compression, so pack a larger store object by object.
func (s *Store) Pack() []byte {
	all := make([]selection, len(s.objects)-1)
	for i, o := range s.objects[1:] {
		all[i] = o.whole()
	}
	return encodePack(all, tightly)
}

// Pack returns every applied op of the object.
func (o *object) Pack() []byte { return encodePack([]selection{o.whole()}, tightly) }

// PackSince returns the ops that a replica with the given tips lacks, or nil if
// there are none. A tip that this replica does not hold tells it nothing, so the
// pack may then repeat ops; that is harmless.
func (o *object) PackSince(tips []ID) []byte {
	slots := o.since(o.findAll(tips))
	if len(slots) == 0 {
		return nil
	}
	return encodePack([]selection{{o, slots}}, quickly)
}

// OpsSince yields the ids of the ops that PackSince would pack, each after its refs.
func (o *object) OpsSince(tips []ID) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for s := range slotsOf(o.since(o.findAll(tips))) {
			if !yield(*o.id(s)) {
				return
			}
		}
	}
}

// PackOps returns those of the given ops that the object holds, or nil if there are
// none. Where it is applied, an op waits for any ref that is neither there nor among them.
func (o *object) PackOps(ids []ID) []byte {
	found := slices.Sorted(slotsOf(o.findAll(ids)))
	if found = slices.DeleteFunc(slices.Compact(found), func(s slot) bool { return s == 0 }); len(found) == 0 {
		return nil
	}
	return encodePack([]selection{{o, spansOf(found)}}, quickly)
}

// since returns the ops that are neither in known nor beneath it. It walks down
// from both sets of tips, and stops when only known ops are left to visit.
func (o *object) since(known []span) (slots []span) {
	type visit struct {
		first slot // the heap's slot is the last of a span
		known bool
	}
	var queue heap[visit]
	wanted := 0
	push := func(sp span, known bool) {
		if sp.end > max(sp.first, 1) {
			queue.push(sp.end-1, visit{sp.first, known})
			if !known {
				wanted++
			}
		}
	}
	for _, tip := range o.allTips() {
		push(tip, false)
	}
	for _, sp := range known {
		push(sp, true)
	}
	var p op
	for wanted > 0 {
		r := o.runAt(queue[0].slot)
		lacks := span{r.first, r.first}
		for len(queue) > 0 && queue[0].slot >= r.first {
			last, v := queue.pop()
			if v.known {
				lacks.first = max(lacks.first, last+1)
			} else {
				lacks.end = max(lacks.end, last+1)
				wanted--
			}
			push(span{v.first, r.first}, v.known)
		}
		if lacks.len() > 0 {
			slots = append(slots, lacks)
		}
		o.load(&p, r, r.first)
		for sp := range p.refs(r.first) {
			push(sp, lacks.first > r.first)
		}
	}
	slices.Reverse(slots)
	return slots
}
