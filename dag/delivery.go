package dag

import (
	"fmt"
	"slices"
)

// parking holds the packs that have ops whose refs are missing.
//
// An op parks as it came, inside its decoded pack, since its id may depend on ops
// that are not here. Nothing parked is ever evicted, and what does not fit is
// refused aloud, so a limit can delay an op but never lose it unnoticed.
type parking struct {
	maxParked, parkedBytes int
	parcels                map[ID]*parcel
	parked                 int  // ops
	needsUpgrade           bool // since the last report
}

// A parcel is a parked pack.
type parcel struct {
	digest  ID
	cost    int
	missing int // externals
}

// A waitingRoom holds what waits for ops of one object.
type waitingRoom struct {
	waiters map[ID][]waiter
	ready   []waiter
	checked slot // the ops up to here have woken their waiters
}

// A waiter is one missing external of a delivery.
type waiter struct {
	*delivery
	run int32
}

// addressed is a section of a pack, and the object that it is for.
type addressed struct {
	*section
	to *object
}

// A delivery applies a section op by op.
type delivery struct {
	addressed
	slots   []slot  // the object's slot for each of the section's, or unknown
	blocked []int32 // runs that could not be applied on arrival
	absent  []int32 // externals that were missing on arrival

	// These are set on parking.
	parcel     *parcel
	open       int       // absent externals that are still missing
	needs      []int32   // by run: how many runs it still waits for
	dependants [][]int32 // by run
}

const unknown slot = -1

// Apply adds a pack's ops, opening the objects that it names. Ops that the store
// holds are ignored, and ops whose refs are missing are parked until they arrive,
// so packs may come in any order and any number of times.
//
// With [ErrParkingFull] the changes are still valid. With any other error the
// store is unchanged. Whether a pack is [ErrMalformed] depends on its bytes alone.
func (s *Store) Apply(data []byte) (Changes, error) {
	p, err := decodePack(data)
	if err != nil {
		return Changes{}, err
	}
	for i := range p.sections {
		if o := s.lookup(p.sections[i].name); o != nil && o.unpacked != nil && o.size() > maxLog-p.weight {
			return Changes{}, fmt.Errorf("%v: %w; continue in a new one", o.Object(), ErrObjectFull)
		}
	}
	if len(p.sections) > s.fewObjects {
		p.unshare()
	}
	var waiting []*delivery
	var scratch op
	for _, sec := range s.adoptAll(p) {
		d := delivery{addressed: sec, slots: make([]slot, sec.newest+1)}
		if d.deliver(&scratch); len(d.absent) > 0 && len(d.blocked) > 0 {
			waiting = append(waiting, new(d))
		}
	}
	err = s.park(data, p, waiting)
	for i := range s.arrivals {
		s.arrivals[i].wake()
	}
	return s.report(nil), err
}

func (o *object) size() int { return max(int(o.newest), len(o.refs), len(o.values)) }

// Parked returns how many ops wait for refs.
func (s *Store) Parked() int { return s.parked }

// Missing returns the ids that the object's parked ops wait for, ascending.
func (o *object) Missing() (ids []ID) {
	if o.use(); o.rare != nil && o.rare.waiting != nil {
		for id := range o.rare.waiting.waiters {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}

func (d *delivery) deliver(scratch *op) {
	for i := range d.runs {
		if d.try(&d.runs[i], scratch) {
			continue
		}
		r := &d.runs[i]
		for s := r.first; s < r.end; s++ {
			d.slots[s] = unknown
		}
		if r.form == formExternal {
			d.absent = append(d.absent, int32(i))
		} else if !d.translate(r, scratch) {
			d.blocked = append(d.blocked, int32(i))
		}
	}
}

// try applies r, or finds it if it is external. It fails if something is missing,
// and for good if the object does not admit the op.
func (d *delivery) try(r *run, p *op) bool {
	o, slots := d.to, d.slots[r.first:r.end]
	switch {
	case r.form == formExternal:
		id := d.externalID(r)
		last, ok := o.find(&id)
		return ok && o.trace(last, slots)
	case !d.translate(r, p):
		return false
	case !o.admits(p):
		o.store.needsUpgrade = o.store.needsUpgrade || o.needsUnknown(p)
		return false
	case r.form == formText:
		o.applyText(p, d.text[r.value:][:r.len()], slots)
	default:
		slots[0], _ = o.apply(p)
	}
	return true
}

func (d *delivery) externalID(r *run) ID { return d.values[r.value].ID() }

// trace fills slots, from its end, with last, last's anchor, that op's anchor and
// so on. It fails if one that needs an anchor is no Insert.
func (o *object) trace(last slot, slots []slot) bool {
	for n := len(slots); ; {
		r := o.runAt(last)
		for ; last >= r.first; last-- {
			n--
			if slots[n] = last; n == 0 {
				return true
			}
		}
		if !r.form.inserts() {
			for i := range slots {
				slots[i] = unknown
			}
			return false
		}
		last = r.anchor
	}
}

// translate sets p to r with the object's slots, if all its refs have them.
func (d *delivery) translate(r *run, p *op) bool {
	var sent op
	d.load(&sent, r, r.first)
	p.head, p.key, p.value = sent.head, sent.key, sent.value
	p.anchor, p.other = d.slots[sent.anchor], d.slots[sent.other]
	var pinned, named bool
	p.pins, pinned = d.translateSpans(p.pins[:0], sent.pins)
	p.set, named = d.translateSpans(p.set[:0], sent.set)
	if previous := d.slots[r.first-1]; p.follows && previous != d.to.newest {
		p.follows, p.pins, pinned = false, append(p.pins, only(previous)), pinned && previous != unknown
	}
	return pinned && named && p.anchor != unknown && p.other != unknown
}

func (d *delivery) translateSpans(out, sent []span) ([]span, bool) {
	for _, sp := range sent {
		for slots := d.slots[sp.first:sp.end]; len(slots) > 0; {
			first, n := slots[0], 1
			if first == unknown {
				return out, false
			}
			for n < len(slots) && slots[n] == first+slot(n) {
				n++
			}
			out, slots = append(out, span{first, first + slot(n)}), slots[n:]
		}
	}
	return out, true
}

// park keeps the deliveries that lack externals, all or none.
func (s *Store) park(data []byte, p *pack, waiting []*delivery) error {
	if len(waiting) == 0 {
		return nil
	}
	held := &parcel{digest: parcelDomain.sum(data), cost: p.footprint()}
	if s.parcels[held.digest] != nil {
		return nil
	}
	if held.cost > s.maxParked-s.parkedBytes {
		return fmt.Errorf("%w: apply this pack again after those that it builds on", ErrParkingFull)
	}
	if s.parcels == nil {
		s.parcels = make(map[ID]*parcel)
	}
	s.parcels[held.digest] = held
	s.parkedBytes += held.cost
	for _, d := range waiting {
		d.parcel = held
		held.missing += len(d.absent)
		d.park()
	}
	return nil
}

var parcelDomain = newDomain("copse v1 parked pack")

func (d *delivery) park() {
	d.needs, d.dependants = make([]int32, len(d.runs)), make([][]int32, len(d.runs))
	var p op
	for _, i := range d.blocked {
		r := &d.runs[i]
		d.to.store.parked += r.len()
		d.load(&p, r, r.first)
		for sp := range p.refs(r.first) {
			for s := sp.first; s < sp.end; s++ {
				if d.slots[s] == unknown {
					needed := runIndex(d.runs, s)
					d.needs[i]++
					d.dependants[needed] = append(d.dependants[needed], i)
					s = d.runs[needed].end - 1
				}
			}
		}
	}
	x := d.to.extra()
	if x.waiting == nil {
		x.waiting = &waitingRoom{waiters: make(map[ID][]waiter), checked: d.to.newest}
	}
	for _, i := range d.absent {
		id := d.externalID(&d.runs[i])
		if _, held := d.to.find(&id); held {
			// It came later in this very pack, or leads back to no Insert.
			x.waiting.ready = append(x.waiting.ready, waiter{d, i})
		} else {
			x.waiting.waiters[id] = append(x.waiting.waiters[id], waiter{d, i})
		}
	}
	d.open = len(d.absent)
}

// wake applies whatever the object's new ops, and those that they free, were
// holding up.
func (o *object) wake() {
	if o.rare == nil || o.rare.waiting == nil {
		return
	}
	room := o.rare.waiting
	var scratch op
	for len(room.ready) > 0 || room.checked < o.newest && len(room.waiters) > 0 {
		if n := len(room.ready) - 1; n >= 0 {
			w := room.ready[n]
			room.ready = room.ready[:n]
			o.store.arrivalAt(o)
			w.resume(&scratch)
			continue
		}
		room.checked++
		id := o.id(room.checked)
		room.ready = room.waiters[*id]
		delete(room.waiters, *id)
	}
	if len(room.waiters) == 0 {
		o.rare.waiting = nil
	}
}

// resume takes up a delivery whose external has arrived.
func (w waiter) resume(scratch *op) {
	s := w.to.store
	for ready := []int32{w.run}; len(ready) > 0; {
		i := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		if !w.try(&w.runs[i], scratch) {
			continue
		}
		for _, dependant := range w.dependants[i] {
			if w.needs[dependant]--; w.needs[dependant] == 0 {
				s.parked -= w.runs[dependant].len()
				ready = append(ready, dependant)
			}
		}
	}
	if w.open--; w.open == 0 {
		// What is still blocked builds on an op that is never applied.
		for _, i := range w.blocked {
			if w.needs[i] > 0 {
				s.parked -= w.runs[i].len()
			}
		}
	}
	if w.parcel.missing--; w.parcel.missing == 0 {
		s.parkedBytes -= w.parcel.cost
		delete(s.parcels, w.parcel.digest)
	}
}
