package dag

import "slices"

// State says how an object renders.
type State uint8

// The states of an object.
const (
	Unplaced State = iota // it renders nowhere
	Placed                // it renders at its atom
	Frozen                // its register is contested, and it renders where the writers last agreed
	Detached              // it is to be shown apart, flagged: see [OnCycle] and [NoAgreedPlace]
)

func (s State) String() string { return [...]string{"unplaced", "placed", "frozen", "detached"}[s] }

// A Reason names the rule that gave an object its state.
type Reason uint8

// The reasons for a state.
const (
	NoLink        Reason = iota // it has no Place op, and no live atom
	ByBirth                     // it has no Place op, and its birth atom is live
	ByPresence                  // it has no Place op, and this is its first live link
	ByHead                      // its one head names this atom
	DeadAtom                    // its one head names an atom that is tombstoned, foreign or not here yet
	Deleted                     // the deciding Place is a tombstone
	LastAgreed                  // its heads disagree, and the freeze walk stopped at this atom
	NoAgreedPlace               // its heads disagree, and nothing beneath them renders
	OnCycle                     // its atom lies inside the object itself
)

func (r Reason) String() string {
	return [...]string{
		"no link", "by birth", "by presence", "by head", "dead atom", "deleted", "last agreed", "no agreed place", "on a cycle",
	}[r]
}

// A Placement is where an object renders, and why.
type Placement struct {
	State State
	Why   Reason
	// Container and Atom are p₀: set when the object is placed or frozen, and when
	// it is detached for being on a cycle.
	Container Object
	Atom      ID
	// Contenders are the register's heads, if it has more than one.
	Contenders []PlaceHead
}

// A PlaceHead is a Place op that no other overwrites.
type PlaceHead struct {
	ID       ID
	PlacedAt ID // an atom, or the tombstone's id
}

// A Child is an object that renders in a container.
type Child struct {
	Object Object
	Atom   ID
}

// Move puts an object into a Seq at pos, and returns the new link atom. It is two
// ops: an Insert that claims the position, and a Place over all heads that claims
// membership. The old atom stays as a ghost, which pos counts like any element.
// Moving an object into itself detaches it.
func (s *Store) Move(object Object, into *Seq, pos int) ID {
	for {
		link := atom{into.number, into.insert(pos, Link(object.Origin))}
		id := s.atomID(link)
		// A Seq born at the anchor may hold this very op, from an earlier move into
		// it, and would then be its home. An Insert beside a tombstone is another op.
		if s.index(false); s.home(id) == link {
			s.Resolve(object, *id)
			return *id
		}
		into.Remove(pos, 1)
	}
}

// Resolve places an object at an atom that exists, over all heads: a contender's
// PlacedAt ends a freeze in its favour.
func (s *Store) Resolve(object Object, atom ID) {
	o := s.open(object)
	o.use()
	p := op{head: head{form: formPlace}, value: Link(atom), set: o.appendPlaceHeads(s.targets[:0])}
	s.targets = p.set
	o.pin(&p)
	o.commit(&p)
}

// Unplace takes an object out of the tree, until something places it again.
func (s *Store) Unplace(object Object) { s.Resolve(object, tombstoneID) }

// PlaceOver places the object at atom, overwriting only the given Places; those
// that the object does not hold are left out. The op pins nothing, so equal calls
// make equal ops. It returns the op's id.
func (o *object) PlaceOver(atom ID, overwrites []ID) ID {
	o.use()
	return *o.id(o.commit(&op{head: head{form: formPlace}, value: Link(atom), set: o.findAll(overwrites)}))
}

// PlaceHeads returns the heads of the object's register, by ascending id.
func (o *object) PlaceHeads() (heads []PlaceHead) {
	o.store.tidy()
	for s := range slotsOf(o.appendPlaceHeads(nil)) {
		heads = append(heads, PlaceHead{*o.id(s), o.placedAt(s)})
	}
	slices.SortFunc(heads, func(a, b PlaceHead) int { return a.ID.Compare(b.ID) })
	return heads
}

func (o *object) isContested() bool { return o.places != nil && o.places.count > 1 }

func (o *object) appendPlaceHeads(slots []span) []span {
	switch {
	case o.isContested():
		return o.places.appendHeads(slots)
	case o.lastPlace != 0:
		return append(slots, only(o.lastPlace))
	}
	return slots
}

func (o *object) placedAt(place slot) ID {
	o.unshelve()
	return o.values[o.runAt(place).value].ID()
}

// place adds r, the newest Place, to the register.
func (o *object) place(r *run) {
	if o.places != nil || o.lastPlace != 0 && !spansHave(o.setOf(r), o.lastPlace) {
		o.register().add(r.first, o.setOf(r))
	}
	o.lastPlace = r.first
}

// register returns the history of the Places, which is built only once it forks or is asked for.
func (o *object) register() *register {
	if o.places == nil {
		o.places = new(register)
		for r := range o.runsIn(span{1, o.lastPlace + 1}) {
			if r.form == formPlace {
				o.places.add(r.first, o.setOf(r))
			}
		}
	}
	return o.places
}

// displace says that the register has gained ops.
func (o *object) displace() {
	o.store.unsettle(o.site)
	o.enqueue(&o.store.replaced, inReplaced)
}

// Placement returns where an object renders. One that is not open is unplaced.
func (s *Store) Placement(object Object) Placement {
	o := s.lookup(object)
	if o == nil {
		return Placement{}
	}
	s.settle()
	p := Placement{Why: o.why}
	if o.at != noAtom {
		p.State, p.Container, p.Atom = Placed, s.objects[o.at.holder].Object(), *s.atomID(o.at)
	}
	if o.isContested() {
		p.Contenders = o.PlaceHeads()
	}
	switch {
	case s.forest[o.number].onCycle:
		p.State, p.Why = Detached, OnCycle
	case o.why == NoAgreedPlace:
		p.State = Detached
	case o.why == LastAgreed:
		p.State = Frozen
	}
	return p
}

// Chain returns an object's fallback chain: the placed_at values of its one head
// and then its history, or with several heads, from the last op that they agree
// on. It leaves out the birth atom.
func (s *Store) Chain(object Object) (chain []ID) {
	o := s.lookup(object)
	if o == nil || o.lastPlace == 0 {
		return nil
	}
	o.use()
	g := o.register()
	for e := g.agreed(); e != rootEntry; e = g.below(e) {
		chain = append(chain, o.placedAt(g.entries[e].slot))
	}
	return chain
}

// Children returns the open objects that render in a container: in a Seq's order,
// or for a Kv by ascending atom. It leaves out ghosts, and members of a cycle.
func (s *Store) Children(container Object) []Child {
	o := s.lookup(container)
	if o == nil {
		return nil
	}
	s.settle()
	members := s.children(o)
	children := make([]Child, len(members))
	for i, member := range members {
		children[i] = Child{member.Object(), *s.atomID(member.at)}
	}
	return children
}

func (s *Store) children(o *object) (members []*object) {
	for x := s.forest[o.number].firstChild; x != 0; x = s.forest[x].next {
		if !s.forest[x].onCycle {
			members = append(members, s.objects[x])
		}
	}
	slices.SortFunc(members, func(a, b *object) int {
		switch {
		case a.at == b.at:
			return compareObjects(a.Object(), b.Object())
		case o.seq == nil:
			return compareIDs(s.atomID(a.at), s.atomID(b.at))
		}
		return s.compareAtoms(a.at, b.at)
	})
	return members
}

// Frozen returns the objects whose registers have several heads, by ascending
// origin. Each one's [Placement] lists its contenders.
func (s *Store) Frozen() (objects []Object) {
	s.settle()
	for o := range s.contested {
		objects = append(objects, o.Object())
	}
	slices.SortFunc(objects, compareObjects)
	return objects
}

// Clusters returns the members of each detached cycle, by ascending origin.
func (s *Store) Clusters() (clusters [][]Object) {
	s.settle()
	for x := range s.cycles {
		var cluster []Object
		for member := range s.forest.cycle(x) {
			cluster = append(cluster, s.objects[member].Object())
		}
		slices.SortFunc(cluster, compareObjects)
		clusters = append(clusters, cluster)
	}
	slices.SortFunc(clusters, func(a, b []Object) int { return compareObjects(a[0], b[0]) })
	return clusters
}
