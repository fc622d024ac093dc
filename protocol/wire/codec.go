// Package wire defines the authority's records and the one way to encode, digest and sign them.
//
// A record is deterministic CBOR: a fixed-arity array [kind, 1, fields...] of unsigned integers,
// byte strings, text, booleans, null and arrays. Every value has exactly one encoding. Decode
// refuses any other, so equal records have equal digests and a signature covers one meaning.
//
// In Go a record is a struct tagged toarray with a Kind method, registered under a name. A pointer
// field is a nullable one. A nested struct is a plain array, with no kind of its own. The tag is on
// a blank field, which comes first.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Kind is the first item of a record, and says which record it is.
type Kind uint64

// Version is the second item of every record.
const Version = 1

// A Record is a struct that has a canonical encoding.
type Record interface{ Kind() Kind }

// A validator is a record with rules beyond its shape. Encode and Decode both hold it to them.
type validator interface{ validate() error }

// ErrMalformed is the cause of every refusal by Encode and Decode.
var ErrMalformed = errors.New("not a canonical record")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMalformed, fmt.Errorf(format, args...))
}

var encMode = func() cbor.UserBufferEncMode {
	opts := cbor.CoreDetEncOptions()
	opts.NilContainers = cbor.NilContainerAsEmpty // null then belongs to pointers alone
	mode, err := opts.UserBufferEncMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// scratch holds buffers for a record's fields without its kind and version, as the library sees them.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func validate(r Record) error {
	if v, ok := r.(validator); ok {
		if err := v.validate(); err != nil {
			return malformed("%v: %w", r.Kind(), err)
		}
	}
	return nil
}

// Encode returns the canonical bytes of r.
func Encode(r Record) ([]byte, error) {
	if err := validate(r); err != nil {
		return nil, err
	}
	b, err := marshal(r)
	if err != nil {
		return nil, err
	}
	return b, checkProfile(b)
}

// MustEncode is Encode for a record that the caller built within the limits.
func MustEncode(r Record) []byte {
	b, err := Encode(r)
	if err != nil {
		panic(err)
	}
	return b
}

func marshal(r Record) ([]byte, error) {
	// Behind a pointer, the fixed-size fields can lend their bytes; see types.go.
	addressable := reflect.ValueOf(r)
	if addressable.Kind() != reflect.Pointer {
		addressable = reflect.New(addressable.Type())
		addressable.Elem().Set(reflect.ValueOf(r))
	}
	body := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(body)
	body.Reset()
	if err := encMode.MarshalToBuffer(addressable.Interface(), body); err != nil {
		return nil, malformed("%v: %w", r.Kind(), err)
	}
	major, arity, fields, err := readHead(body.Bytes())
	if err != nil || major != majorArray {
		return nil, malformed("%T is not tagged toarray", r)
	}
	b := appendHead(make([]byte, 0, body.Len()+8), majorArray, arity+2)
	b = appendHead(b, majorUint, uint64(r.Kind()))
	b = appendHead(b, majorUint, Version)
	return append(b, fields...), nil
}

// KindOf reads the kind of an encoded record, and checks nothing after its version.
func KindOf(b []byte) (Kind, error) {
	kind, _, _, err := readPrefix(b)
	return kind, err
}

func readPrefix(b []byte) (kind Kind, arity uint64, fields []byte, err error) {
	var heads [3]uint64
	for i, want := range [...]byte{majorArray, majorUint, majorUint} {
		var major byte
		if major, heads[i], b, err = readHead(b); err != nil {
			return 0, 0, nil, err
		}
		if major != want || heads[0] < 2 {
			return 0, 0, nil, malformed("it does not begin [kind, version, ...]")
		}
	}
	if heads[2] != Version {
		return 0, 0, nil, malformed("version %d of %v is unknown to this program, which may need an upgrade", heads[2], Kind(heads[1]))
	}
	return Kind(heads[1]), heads[0] - 2, b, nil
}

// The major types and simple values of RFC 8949 that the profile admits.
const (
	majorUint   = 0
	majorBytes  = 2
	majorText   = 3
	majorArray  = 4
	majorSimple = 7

	simpleFalse = 20
	simpleTrue  = 21
	simpleNull  = 22
)

// checkProfile holds what the library wrote to the limits and the types of the profile.
func checkProfile(b []byte) error {
	if len(b) > MaxRecordBytes {
		return errTooLarge(b)
	}
	_, err := skipItem(b, 0)
	return err
}

func errTooLarge(b []byte) error {
	return malformed("%d bytes is over the limit of %d", len(b), MaxRecordBytes)
}

func skipItem(b []byte, depth int) ([]byte, error) {
	major, n, rest, err := readItem(b)
	switch {
	case err != nil:
		return nil, err
	case major == majorBytes, major == majorText:
		return rest[n:], nil
	case major != majorArray:
		return rest, nil
	case depth == MaxDepth:
		return nil, malformed("arrays nest more than %d deep", MaxDepth)
	}
	for ; n > 0 && err == nil; n-- {
		rest, err = skipItem(rest, depth+1)
	}
	return rest, err
}

// readItem is readHead for an item of the profile, whose n bytes or items rest has room for.
func readItem(b []byte) (major byte, n uint64, rest []byte, err error) {
	switch major, n, rest, err = readHead(b); {
	case err != nil, major == majorUint, major == majorSimple && n >= simpleFalse && n <= simpleNull:
	case major != majorBytes && major != majorText && major != majorArray:
		err = malformed("CBOR item %#02x is outside the profile", b[0])
	case major == majorText && n > MaxTextBytes:
		err = malformed("a text of %d bytes is over the limit of %d", n, MaxTextBytes)
	case major == majorArray && n > MaxArrayItems:
		err = malformed("an array of %d items is over the limit of %d", n, MaxArrayItems)
	case n > uint64(len(rest)):
		err = errTruncated
	}
	return major, n, rest, err
}

var errTruncated = malformed("it is cut short")

// readHead reads the head of one item, which must be definite and in its shortest form.
func readHead(b []byte) (major byte, n uint64, rest []byte, err error) {
	if len(b) == 0 {
		return 0, 0, nil, errTruncated
	}
	major, info := b[0]>>5, b[0]&31
	if info < 24 {
		return major, uint64(info), b[1:], nil
	}
	if info > 27 {
		return 0, 0, nil, malformed("an item has an indefinite length")
	}
	width := 1 << (info - 24)
	if len(b) <= width {
		return 0, 0, nil, errTruncated
	}
	for _, c := range b[1 : 1+width] {
		n = n<<8 | uint64(c)
	}
	if width != headWidth(n) {
		return 0, 0, nil, malformed("the number %d is padded", n)
	}
	return major, n, b[1+width:], nil
}

// headWidth is how many bytes follow the first in the shortest head that holds n.
func headWidth(n uint64) int {
	switch {
	case n < 24:
		return 0
	case n <= math.MaxUint8:
		return 1
	case n <= math.MaxUint16:
		return 2
	case n <= math.MaxUint32:
		return 4
	}
	return 8
}

func appendHead(b []byte, major byte, n uint64) []byte {
	width := headWidth(n)
	info := [...]byte{0: byte(n), 1: 24, 2: 25, 4: 26, 8: 27}[width]
	b = append(b, major<<5|info)
	for width--; width >= 0; width-- {
		b = append(b, byte(n>>(8*width)))
	}
	return b
}
