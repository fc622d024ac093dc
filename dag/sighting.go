package dag

// A sighting is an atom that is to be indexed, with the sites that it concerns if they exist.
type sighting struct {
	atom
	hash         tableHash
	isLink       bool
	born, linked *site
}

// A sighter does the part of indexing that writes only to one object.
type sighter struct {
	speller   speller
	sightings []sighting
	links     []sightedLink
}

type sightedLink struct {
	origin   ID
	hash     tableHash
	sighting int32
}

// sight returns the atoms of o that are not indexed, and takes them to be so. They are valid
// until the next call. The work is in many short loops so that the cache misses of each overlap.
func (by *sighter) sight(o *object) []sighting {
	found, links := by.sightings[:0], by.links[:0]
	for r, slots := range o.runsIn(span{o.indexed + 1, o.newest + 1}) {
		if origin, ok := o.linkAt(r); ok {
			links = append(links, sightedLink{origin: origin, sighting: int32(len(found))})
		}
		if r.isAtom() {
			found = grow(found, slots.len())
			for at := slots.first; at < slots.end; at++ {
				found = append(found, sighting{atom: atom{o.number, at}})
			}
		}
	}
	if o.indexed = o.newest; len(found) == 0 {
		return nil
	}
	s := o.store
	for i := range links {
		links[i].hash = hashOf(&links[i].origin)
	}
	for i := range links {
		x := &found[links[i].sighting]
		x.isLink, x.linked = true, s.sites.find(links[i].hash, func(*site) bool { return true })
	}
	for i := range links {
		if x := &found[links[i].sighting]; x.linked != nil && x.linked.origin != links[i].origin {
			x.linked = s.site(&links[i].origin) // another has the same hash
		}
	}
	if last := found[len(found)-1].slot; int(last) > len(o.ids) {
		o.derive(&by.speller, last)
	}
	for i := range found {
		x, id := &found[i], o.names.at(found[i].slot)
		x.hash = hashOf(id)
		x.born = s.hashedSite(x.hash, id)
	}
	by.sightings, by.links = found, release(links)
	return found
}
