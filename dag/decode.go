package dag

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// A pack is a decoded pack.
type pack struct {
	sections []section
	runs     int
	ids      int
	weight   int
}

// A section is a pack's ops for one object, after the externals that they name.
// Its slots are its own numbers. With no externals, it is a log that an empty
// object could take as it is.
type section struct {
	log
	name  Object
	text  []rune
	chars int // how many its runs take

	// Places in the pack's ids, by which a link finds another section's object with no search.
	origin int32
	linked []int32 // one for each Insert of a link

	hasExternals bool
}

// footprint is about the most memory that the pack can hold while it is parked.
func (p *pack) footprint() int {
	const perSection, perRun, perWeight = 512, 128, 10
	return int(unsafe.Sizeof(*p)) + perSection*len(p.sections) + perRun*p.runs + perWeight*p.weight
}

// A decoder checks all of a pack before any of it is applied.
type decoder struct {
	pack
	log              // of the section being read; its spare capacity is for the rest
	textLeft     int // at most this many characters are unused
	chars        int // how many the section has used
	columns      [columnCount]reader
	allowance    int
	payloads     string // colValues, which values are slices of
	links        string // colIDs, as link values end to end
	linksUsed    int
	lastID       int32   // the place among them of the last that was read
	linked       []int32 // of the section being read, like log
	hasTombstone bool    // some link spells the tombstone
	next         slot    // the number of the next op
	cursor       slot    // the number that the next ref is relative to
}

func decodePack(data []byte) (*pack, error) {
	var d decoder
	var sealed [columnCount]sealedColumn
	var err error
	if d.allowance, err = unseal(data, &sealed); err != nil {
		return nil, err
	}
	awaitText := decodeText(sealed[colText])
	d.textLeft, sealed[colText] = sealed[colText].size, sealedColumn{}
	for i, column := range sealed {
		d.columns[i] = column.open()
	}
	if d.spend(runWeight * min(d.columns[colHeads].left(), maxWeight/runWeight)); d.fault() == "" {
		d.readBulk()
	}
	for shape := &d.columns[colShape]; shape.left() > 0 && d.fault() == ""; {
		d.section()
	}
	d.shareText(awaitText())
	if d.linksUsed != len(d.links) {
		d.fail("ids are left over")
	}
	for i := range d.columns {
		d.columns[i].end()
	}
	if fault := d.fault(); fault != "" {
		return nil, fmt.Errorf("%w pack: %s", ErrMalformed, fault)
	}
	d.weight = allowanceOf(data) - d.allowance
	return new(d.pack), nil
}

func (d *decoder) fail(fault string) { d.columns[colShape].fail(fault) }

func (d *decoder) fault() string {
	for i := range d.columns {
		if d.columns[i].fault != "" {
			return d.columns[i].fault
		}
	}
	return ""
}

// readBulk copies out, once each, the columns that the store will keep slices of.
func (d *decoder) readBulk() {
	ids := &d.columns[colIDs]
	d.payloads = string(d.columns[colValues].data)
	var links strings.Builder
	links.Grow(ids.left() / len(ID{}) * linkSize)
	for ids.left() >= len(ID{}) {
		links.WriteString(linkPrefix)
		id := ids.take(len(ID{}))
		links.Write(id)
		d.hasTombstone = d.hasTombstone || ID(id) == tombstoneID
	}
	d.links = links.String()

	// Each section and external has an id, and most ids are new.
	heads, named := d.columns[colHeads].data, len(d.links)/linkSize
	var forms [headForm + 1]int
	for _, flags := range heads {
		forms[flags&headForm]++
	}
	values := forms[formInsert] + forms[formPlace] + forms[formUnknown] + 2*(forms[formPut]+forms[formMark])
	d.ids, d.linked = named, make([]int32, 0, forms[formInsert])
	externals := min(named, smallObject)
	d.sections = make([]section, 0, min(named, d.columns[colShape].left()/3, d.allowance/sectionWeight))
	d.log.runs = withRoom[run](len(heads) + externals)[:0]
	d.refs = withRoom[span](d.columns[colWidth].left())[:0]
	d.values = make([]Value, 0, values+externals)
}

// withRoom leaves some capacity, so that the first edits after a load copy nothing.
func withRoom[T any](n int) []T { return make([]T, n, n+min(n/smallObject, 1024)) }

// spend adds n to the pack's weight.
func (d *decoder) spend(n int) slot {
	if n > d.allowance {
		d.fail(tooHeavy)
		return 0
	}
	d.allowance -= n
	return slot(n)
}

// link returns the next id if back is 0, or else an earlier one.
func (d *decoder) link(back int) Value {
	if back == 0 && d.linksUsed < len(d.links) {
		d.linksUsed, back = d.linksUsed+linkSize, 1
	}
	if back == 0 || back > d.linksUsed/linkSize {
		d.fail("it uses an id that it lacks")
		return Value{}
	}
	d.lastID = int32(d.linksUsed/linkSize - back)
	v := Value{d.links[d.linksUsed-back*linkSize:][:linkSize]}
	if d.hasTombstone && v.ID() == tombstoneID {
		return Value{}
	}
	return v
}

func (d *decoder) section() {
	shape := &d.columns[colShape]
	name := shape.upTo(math.MaxInt32)
	sec := section{name: Object{Kind(name & 1), d.link(name >> 1).ID()}}
	sec.origin = d.lastID
	externals, runs := shape.upTo(shape.left()/2), shape.upTo(d.columns[colHeads].left())
	d.next, d.chars = 1, 0
	if d.spend(sectionWeight + runWeight*min(externals, maxWeight/runWeight)); d.fault() != "" {
		return
	}
	for range externals {
		r := run{head: head{form: formExternal}, value: int32(len(d.values))}
		d.values = append(d.values, d.link(shape.upTo(math.MaxInt32)))
		r.span = d.number(d.spend(shape.upTo(maxWeight) + 1))
		d.log.runs = append(d.log.runs, r)
	}
	d.cursor = d.next - 1
	for _, flags := range d.columns[colHeads].take(runs) {
		d.log.runs = append(d.log.runs, run{})
		d.run(&d.log.runs[len(d.log.runs)-1], flags)
	}
	d.newest = d.next - 1
	sec.log, sec.chars, sec.hasExternals = d.log, d.chars, externals > 0
	if sec.linked = cut(&d.linked); shape.left() > 0 {
		sec.log = log{cut(&d.log.runs), cut(&d.refs), cut(&d.values), d.newest}
	}
	d.sections, d.pack.runs = append(d.sections, sec), d.pack.runs+len(sec.runs)
}

// cut returns what list holds, and leaves it only its spare capacity.
func cut[T any](list *[]T) []T {
	held := slices.Clip(*list)
	*list = (*list)[len(held):]
	return held
}

func (d *decoder) number(n slot) span {
	d.next += n
	return span{d.next - n, d.next}
}

func (d *decoder) run(r *run, flags byte) {
	r.form, r.side, r.endSide = form(flags&headForm), Side(flags/headAfter&1), Side(flags/headEndAfter&1)
	has, shape := &formFields[r.form], &d.columns[colShape]
	if !has.anchor && r.side == After || !has.end && r.endSide == After || !has.set && flags&headOneSpan != 0 {
		d.fail("a run has a flag that its kind lacks")
	}
	if has.anchor {
		r.anchor = d.ref(colAnchor)
	}
	if has.target || has.end {
		r.other = d.ref(colAnchor)
	}
	r.pins = int32(len(d.refs))
	r.follows = flags&headPrevious != 0
	if flags&headPins != 0 {
		d.spans(shape.upTo(d.columns[colSpan].left()))
	}
	r.set = int32(len(d.refs))
	if flags&headOneSpan != 0 {
		d.spans(1)
	} else if has.set {
		d.spans(shape.upTo(d.columns[colSpan].left()))
	}
	if r.setEnd = int32(len(d.refs)); !has.anchor && !r.follows && r.pins == r.setEnd {
		d.fail("an op has no refs")
	}
	if has.key {
		d.values = append(d.values, d.value(r.form))
	}
	if has.value {
		r.value, d.values = int32(len(d.values)), append(d.values, d.value(r.form))
	}
	n := 1
	if r.form == formText {
		n += d.columns[colLength].upTo(d.textLeft - 1)
		r.value, d.chars, d.textLeft = int32(d.chars), d.chars+n, d.textLeft-n
	}
	if r.span = d.number(slot(n)); r.form != formRemove {
		d.cursor = d.next - 1
	}
}

// ref reads the number of an earlier op.
func (d *decoder) ref(column int) slot {
	zigzag := d.columns[column].uvarint()
	n := int64(d.cursor) + (int64(zigzag>>1) ^ -int64(zigzag&1))
	if n < 0 || n >= int64(d.next) {
		d.fail("an op refers to one that does not come before it")
		return 0
	}
	return slot(n)
}

func (d *decoder) spans(n int) {
	for range n {
		last := d.ref(colSpan)
		d.cursor = last + 1 - max(1, d.spend(d.columns[colWidth].upTo(int(last))+1))
		d.refs = append(d.refs, span{d.cursor, last + 1})
	}
}

// value reads a key or a value for an op of form f.
func (d *decoder) value(f form) Value {
	r := &d.columns[colValues]
	header := r.upTo(math.MaxInt32)
	if header&1 != 0 && f != formUnknown {
		v := d.link(header >> 1)
		if f == formInsert && !v.IsTombstone() {
			d.linked = append(d.linked, d.lastID)
		}
		return v
	}
	start := r.at
	data := r.take(header >> 1)
	v, ok := Value{d.payloads[start:][:len(data)]}, header == 0
	switch {
	case f == formUnknown:
		kind, _ := uvarint(data)
		ok = header&1 == 0 && OpKind(kind) > OpPlace
	case f != formPlace && !ok:
		v, ok = parseValue(v.enc)
	}
	if !ok {
		d.fail("a value is not in its one spelling")
	}
	return v
}
