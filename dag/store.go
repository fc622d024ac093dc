package dag

import (
	"iter"
)

// A Store holds objects, and the containment tree between them. It is not safe
// for concurrent use, even by readers.
type Store struct {
	objects []*object // by number; the first is nil
	sites   table[*site]
	byID    map[ID]*object // filled by Walk, for the first len(byID) objects
	sighter
	atomIndex
	linkIndex
	tree
	parking

	unpinned bool
	spliced  bool      // local edits are reported with splices
	edited   []*object // those with ops that TakeLocal has yet to take
	reported int       // how many objects were open at the last Apply or TakeLocal
	arrivals []arrival // what the Apply under way has touched

	unshelved []*object // Kvs that have been in use since the last tidy

	// Tests lower these, so that small stores take the paths of large ones.
	maxUnshelved, fewObjects int

	targets []span // reused by local edits
}

// A site is what the store knows of one origin.
type site struct {
	origin    ID
	kv        *Kv
	seq       *Seq
	birth     atom
	links     int32 // the newest of its linkCells, counted from 1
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
func WithParking(bytes int) Option { return func(s *Store) { s.maxParked = bytes } }

// NewStore returns an empty store.
func NewStore(options ...Option) *Store {
	s := &Store{objects: []*object{nil}, maxUnshelved: maxUnshelved, fewObjects: smallObject}
	s.linkIndex, s.tree, s.maxParked = newLinkIndex(), newTree(), defaultParking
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

func (s *Store) site(origin *ID) *site { return s.hashedSite(hashOf(origin), origin) }

func (s *Store) hashedSite(hash tableHash, origin *ID) *site {
	return s.sites.find(hash, func(t *site) bool { return t.origin == *origin })
}

func (s *Store) siteAt(origin *ID) *site {
	t, isNew := s.sites.claim(hashOf(origin), func(t *site) bool { return t.origin == *origin })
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
			ops   unpacked
			state seqState
		})
		t.seq, o = &parts.Seq, &parts.object
		o.unpacked, o.seq, parts.ops.origin = &parts.ops, &parts.state, &t.origin
		o.seq.init()
	}
	o.store, o.site, o.number = s, t, objectNumber(len(s.objects))
	s.objects, s.forest = append(s.objects, o), append(s.forest, treeNode{})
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
	inUnshelved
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
	if *list = (*list)[:len(*list)-1]; len(*list) == 0 {
		*list = release(*list)
	}
	o.queued &^= flag
	return o
}
