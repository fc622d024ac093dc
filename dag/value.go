package dag

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// A Value is what an op carries: a tagged payload, or a link. An op's bytes
// hold only the value's id; packs carry the payload beside it. Values are
// comparable, and the zero Value is the tombstone.
type Value struct {
	// enc is what the id hashes: the tag, then the payload. The tombstone is
	// empty, and a link is linkPrefix and then the id itself.
	enc string
}

const (
	tagTombstone = iota
	tagBool
	tagInt
	tagChar
	tagString
	tagBytes
	tagFloat
)

// linkPrefix is a padded varint, which no tag is.
const (
	linkPrefix = "\x80\x00"
	linkSize   = len(linkPrefix) + len(ID{})
)

var tombstoneID = valueDomain.sum([]byte{tagTombstone})

// Tombstone returns the value that deletes a key, unmarks a span or unplaces an object.
func Tombstone() Value { return Value{} }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return tagged(tagBool, "\x01")
	}
	return tagged(tagBool, "\x00")
}

// Int returns an integer value.
func Int(i int64) Value { return Value{string(binary.AppendVarint([]byte{tagInt}, i))} }

// Char returns one character of text. An invalid rune becomes U+FFFD.
func Char(r rune) Value {
	if uint32(r) < utf8.RuneSelf {
		return asciiChars[r]
	}
	return tagged(tagChar, string(r))
}

// asciiChars saves an allocation for each element when a text is listed.
var asciiChars = func() (chars [utf8.RuneSelf]Value) {
	for r := range chars {
		chars[r] = tagged(tagChar, string(rune(r)))
	}
	return chars
}()

// String returns a string that is one value, not a run of characters.
func String(s string) Value { return tagged(tagString, s) }

// Bytes returns a value that holds a copy of b.
func Bytes(b []byte) Value { return Value{string(rune(tagBytes)) + string(b)} }

// Float returns a floating-point value.
func Float(f float64) Value {
	return Value{string(binary.LittleEndian.AppendUint64([]byte{tagFloat}, math.Float64bits(f)))}
}

// Link returns the value whose id is id itself, with no payload. Inserted in a
// Seq, a link to an object's origin is an atom that can contain the object, and a
// link to its [Object.ID] is a reference.
func Link(id ID) Value {
	if id == tombstoneID {
		return Value{}
	}
	return Value{linkPrefix + string(id[:])}
}

func tagged(tag rune, payload string) Value { return Value{string(tag) + payload} }

// parseValue checks a tag and payload. Only one spelling of a value is well
// formed, or equal values would have different ids.
func parseValue(enc string) (v Value, ok bool) {
	tag, n := uvarint([]byte(enc[:min(len(enc), binary.MaxVarintLen64)]))
	if n == 0 {
		return Value{}, false
	}
	switch payload := enc[n:]; tag {
	case tagTombstone:
		return Value{}, payload == ""
	case tagBool:
		ok = payload == "\x00" || payload == "\x01"
	case tagInt:
		_, n = uvarint([]byte(payload))
		ok = n > 0 && n == len(payload)
	case tagChar:
		ok = utf8.ValidString(payload) && utf8.RuneCountInString(payload) == 1
	case tagFloat:
		ok = len(payload) == 8
	default:
		ok = true
	}
	return Value{enc}, ok
}

// ID returns the value's id.
func (v Value) ID() ID {
	if id, ok := v.AsLink(); ok {
		return id
	}
	if v.IsTombstone() {
		return tombstoneID
	}
	return valueDomain.sum([]byte(v.enc))
}

// IsTombstone reports whether v is the tombstone.
func (v Value) IsTombstone() bool { return v.enc == "" }

func (v Value) isLink() bool { return len(v.enc) == linkSize && v.enc[:len(linkPrefix)] == linkPrefix }

func (v Value) payload(tag byte) (string, bool) {
	if v.enc == "" || v.enc[0] != tag {
		return "", false
	}
	return v.enc[1:], true
}

// AsBool returns the value of a [Bool].
func (v Value) AsBool() (b, ok bool) {
	p, ok := v.payload(tagBool)
	return p == "\x01", ok
}

// AsInt returns the value of an [Int].
func (v Value) AsInt() (int64, bool) {
	p, ok := v.payload(tagInt)
	i, _ := binary.Varint([]byte(p))
	return i, ok
}

// AsChar returns the value of a [Char].
func (v Value) AsChar() (rune, bool) {
	p, ok := v.payload(tagChar)
	if !ok {
		return 0, false
	}
	r, _ := utf8.DecodeRuneInString(p)
	return r, true
}

// AsString returns the value of a [String], which need not be valid UTF-8.
func (v Value) AsString() (string, bool) { return v.payload(tagString) }

// AsBytes returns a copy of the value of a [Bytes].
func (v Value) AsBytes() ([]byte, bool) {
	p, ok := v.payload(tagBytes)
	if !ok {
		return nil, false
	}
	return []byte(p), true
}

// AsFloat returns the value of a [Float].
func (v Value) AsFloat() (float64, bool) {
	p, ok := v.payload(tagFloat)
	if !ok {
		return 0, false
	}
	return math.Float64frombits(binary.LittleEndian.Uint64([]byte(p))), true
}

// AsLink returns the id that a [Link] holds.
func (v Value) AsLink() (id ID, ok bool) {
	if !v.isLink() {
		return ID{}, false
	}
	return ID([]byte(v.enc[len(linkPrefix):linkSize])), true
}

// String describes v for people. Text is quoted, so it is safe in a terminal.
func (v Value) String() string {
	if v.IsTombstone() {
		return "tombstone"
	}
	if id, ok := v.AsLink(); ok {
		return "link(" + id.String() + ")"
	}
	switch v.enc[0] {
	case tagBool:
		b, _ := v.AsBool()
		return strconv.FormatBool(b)
	case tagInt:
		i, _ := v.AsInt()
		return strconv.FormatInt(i, 10)
	case tagChar:
		r, _ := v.AsChar()
		return strconv.QuoteRune(r)
	case tagString:
		return strconv.Quote(v.enc[1:])
	case tagBytes:
		return fmt.Sprintf("bytes(%x)", v.enc[1:])
	case tagFloat:
		f, _ := v.AsFloat()
		return fmt.Sprintf("float(%v)", f)
	}
	return fmt.Sprintf("unknown(%x)", v.enc)
}
