package dag

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// A pack is a decoded pack. Its runs' slots are each section's own numbers.
type pack struct {
	log
	sections []section
	text     string
	textEnds []int32 // by a text run's value: it runs from the entry before to that one
	slots    int     // of all sections
	weight   int
}

// A section is a pack's ops for one object, after the externals that they name.
type section struct {
	name                       Object
	runs                       []run
	slots, refs, values, chars int // how many it has
}

func (p *pack) textOf(r *run) string { return p.text[p.textEnds[r.value-1]:p.textEnds[r.value]] }

// footprint is about the most memory that the pack can hold while it is parked.
func (p *pack) footprint() int {
	const perSection, perRun, perWeight = 512, 128, 10
	return int(unsafe.Sizeof(*p)) + perSection*len(p.sections) + perRun*len(p.runs) + perWeight*p.weight
}

// A decoder checks all of a pack before any of it is applied.
type decoder struct {
	pack
	columns   [columnCount]reader
	allowance int
	payloads  string // colValues, which values are slices of
	links     string // colIDs, as link values end to end
	linksUsed int
	next      slot // the number of the next op
	cursor    slot // the number that the next ref is relative to
}

func decodePack(data []byte) (*pack, error) {
	var d decoder
	var err error
	if d.allowance, err = unseal(data, &d.columns); err != nil {
		return nil, err
	}
	d.readBulk()
	for shape := &d.columns[colShape]; shape.left() > 0 && d.fault() == ""; {
		d.section()
	}
	if d.linksUsed != len(d.links) || int(d.textEnds[len(d.textEnds)-1]) != len(d.text) {
		d.fail("ids or text are left over")
	}
	for i := range d.columns {
		d.columns[i].end()
	}
	if fault := d.fault(); fault != "" {
		return nil, fmt.Errorf("%w pack: %s", ErrMalformed, fault)
	}
	runs := d.runs
	for i := range d.sections {
		n := len(d.sections[i].runs)
		d.sections[i].runs, runs = runs[:n], runs[n:]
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
	text, ids := &d.columns[colText], &d.columns[colIDs]
	if d.text = string(text.take(text.left())); !utf8.ValidString(d.text) {
		d.fail("its text is not UTF-8")
	}
	d.payloads = string(d.columns[colValues].data)
	var links strings.Builder
	links.Grow(ids.left() / len(ID{}) * linkSize)
	for ids.left() >= len(ID{}) {
		links.WriteString(linkPrefix)
		links.Write(ids.take(len(ID{})))
	}
	d.links = links.String()
	runs := d.columns[colHeads].left()
	d.runs = make([]run, 0, runs+min(smallObject, len(d.links)/linkSize))
	d.refs = make([]span, 0, runs+d.columns[colWidth].left())
	d.values = make([]Value, 0, min(2*runs+len(d.links)/linkSize, len(d.payloads)+smallObject))
	d.textEnds = make([]int32, 1, 1+d.columns[colLength].left())
}

// spend charges the pack for naming n ops.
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
	v := Value{d.links[d.linksUsed-back*linkSize:][:linkSize]}
	if v.enc[len(linkPrefix):] == string(tombstoneID[:]) {
		return Value{}
	}
	return v
}

func (d *decoder) section() {
	shape := &d.columns[colShape]
	name := shape.upTo(math.MaxInt32)
	sec := section{name: Object{Kind(name & 1), d.link(name >> 1).ID()}}
	externals, runs := shape.upTo(shape.left()/2), shape.upTo(d.columns[colHeads].left())
	start := d.pack
	d.next = 1
	var p op
	for range externals {
		p = op{head: head{form: formExternal}, value: d.link(shape.upTo(math.MaxInt32))}
		d.add(&p, d.spend(shape.upTo(maxWeight)+1))
	}
	d.cursor = d.next - 1
	for range runs {
		n := d.op(&p)
		if d.add(&p, n); p.form == formText {
			d.runs[len(d.runs)-1].value = int32(len(d.textEnds) - 1)
			sec.chars += int(n)
		}
		if p.form != formRemove {
			d.cursor = d.next - 1
		}
	}
	sec.runs, sec.slots = d.runs[len(start.runs):], int(d.next)
	sec.refs, sec.values = len(d.refs)-len(start.refs), len(d.values)-len(start.values)
	d.sections, d.slots = append(d.sections, sec), d.slots+sec.slots
}

func (d *decoder) add(p *op, n slot) {
	d.push(p, span{d.next, d.next + n})
	d.next += n
}

// op reads the next run into p, and returns its length.
func (d *decoder) op(p *op) slot {
	flags := d.columns[colHeads].take(1)[0]
	p.head = head{form: form(flags & headForm), side: Side(flags / headAfter & 1), endSide: Side(flags / headEndAfter & 1)}
	p.pins, p.set = p.pins[:0], p.set[:0]
	has, shape := formFields[p.form], &d.columns[colShape]
	if !has.anchor && p.side == After || !has.end && p.endSide == After || !has.set && flags&headOneSpan != 0 {
		d.fail("a run has a flag that its kind lacks")
	}
	if has.anchor {
		p.anchor = d.ref(colAnchor)
	}
	if has.target || has.end {
		p.other = d.ref(colAnchor)
	}
	if flags&headPrevious != 0 {
		p.pins = append(p.pins, only(d.next-1))
	}
	if flags&headPins != 0 {
		p.pins = d.spanList(p.pins, shape.upTo(d.columns[colSpan].left()))
	}
	if flags&headOneSpan != 0 {
		p.set = d.spanList(p.set, 1)
	} else if has.set {
		p.set = d.spanList(p.set, shape.upTo(d.columns[colSpan].left()))
	}
	if !has.anchor && len(p.pins)+len(p.set) == 0 {
		d.fail("an op has no refs")
	}
	if has.key {
		p.key = d.value(p.form)
	}
	if has.value {
		p.value = d.value(p.form)
	}
	if p.form == formText {
		return d.textRun()
	}
	return 1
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

func (d *decoder) spanList(spans []span, n int) []span {
	for range n {
		last := d.ref(colSpan)
		d.cursor = last + 1 - max(1, d.spend(d.columns[colWidth].upTo(int(last))+1))
		spans = append(spans, span{d.cursor, last + 1})
	}
	return spans
}

func (d *decoder) textRun() slot {
	at := int(d.textEnds[len(d.textEnds)-1])
	chars := d.columns[colLength].upTo(len(d.text)-at) + 1
	for n := 0; n < chars; n++ {
		if at == len(d.text) {
			d.fail("its text is cut short")
			chars = n
			break
		}
		for at++; at < len(d.text) && !utf8.RuneStart(d.text[at]); at++ {
		}
	}
	d.textEnds = append(d.textEnds, int32(at))
	return slot(chars)
}

// value reads a key or a value for an op of form f.
func (d *decoder) value(f form) Value {
	r := &d.columns[colValues]
	header := r.upTo(math.MaxInt32)
	if header&1 != 0 && f != formUnknown {
		return d.link(header >> 1)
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
