package dag

// A sighting is an atom that is to be indexed, with the sites that it concerns if they are known.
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
}

// sight returns the atoms of o that are not indexed, and takes them to be so. They are valid
// until the next call. The work is in short loops so that the cache misses of each overlap.
func (by *sighter) sight(o *object) []sighting {
	found := by.sightings[:0]
	for r, slots := range o.runsIn(span{o.indexed + 1, o.newest + 1}) {
		if r.isAtom() {
			isLink := r.form == formInsert && o.values[r.value].isLink()
			found = grow(found, slots.len())
			for at := slots.first; at < slots.end; at++ {
				found = append(found, sighting{atom: atom{o.number, at}, isLink: isLink})
			}
		}
	}
	if o.indexed = o.newest; len(found) == 0 {
		return nil
	}
	if last := found[len(found)-1].slot; int(last) > len(o.ids) {
		o.derive(&by.speller, last)
	}
	for i := range found {
		found[i].hash = hashOf(o.names.at(found[i].slot))
	}
	for i := range found {
		x := &found[i]
		x.born = o.store.hashedSite(x.hash, o.names.at(x.slot))
	}
	by.sightings = found
	return found
}
