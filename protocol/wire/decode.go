package wire

import (
	"bytes"
	"errors"
	"reflect"
	"unicode/utf8"
)

// Decode parses b as the record T. The result shares no memory with b.
func Decode[T Record](b []byte) (T, error) { return decode[T](reader{rest: b}) }

// view is Decode for bytes that are kept as long as the result, whose byte strings are parts of them.
func view[T Record](b []byte) (T, error) { return decode[T](reader{rest: b, share: true}) }

func decode[T Record](in reader) (T, error) {
	r := new(T)
	if err := in.record(any(r).(Record)); err != nil {
		var zero T
		return zero, err
	}
	return *r, nil
}

// A reader takes only what Encode writes. The library's decoder cannot be told to: at its strictest
// it takes padded integers, null for an integer, and a byte string of the wrong length for a digest.
// No record's type contains itself, so the types bound the depth.
type reader struct {
	rest  []byte
	share bool
}

var errShape = errors.New("a field has the wrong type or length")

func (in *reader) record(into Record) error {
	if len(in.rest) > MaxRecordBytes {
		return errTooLarge(in.rest)
	}
	kind, arity, fields, err := readPrefix(in.rest)
	if err != nil {
		return err
	}
	if kind != into.Kind() {
		return malformed("found %v in place of %v", kind, into.Kind())
	}
	in.rest = fields
	switch err := in.fields(reflect.ValueOf(into).Elem(), arity); {
	case errors.Is(err, errShape):
		return malformed("%v: %w", kind, err)
	case err != nil:
		return err
	case len(in.rest) > 0:
		return malformed("%d bytes follow its end", len(in.rest))
	}
	return validate(into)
}

// fields fills a struct from n items. Its first field is the one that carries the tag.
func (in *reader) fields(v reflect.Value, n uint64) (err error) {
	if n != uint64(v.NumField()-1) {
		return errShape
	}
	for i := 0; i < int(n) && err == nil; i++ {
		err = in.value(v.Field(1 + i))
	}
	return err
}

// value fills v, which is zero, from the next item.
func (in *reader) value(v reflect.Value) error {
	major, n, rest, err := readItem(in.rest)
	if err != nil {
		return err
	}
	kind, null := v.Kind(), major == majorSimple && n == simpleNull
	if kind == reflect.Pointer && !null {
		v.Set(reflect.New(v.Type().Elem()))
		return in.value(v.Elem())
	}
	switch in.rest = rest; {
	case kind == reflect.Slice, kind == reflect.Array:
		return in.list(v, major, n)
	case kind == reflect.Struct && major == majorArray:
		return in.fields(v, n)
	case v.CanUint() && major == majorUint && !v.OverflowUint(n):
		v.SetUint(n)
	case kind == reflect.Bool && major == majorSimple && !null:
		v.SetBool(n == simpleTrue)
	case kind == reflect.String && major == majorText && utf8.Valid(rest[:n]):
		v.SetString(string(in.take(n)))
	case kind != reflect.Pointer:
		return errShape
	}
	return nil
}

// list fills a slice or an array from a byte string, if it is one of bytes, and else from n items.
func (in *reader) list(v reflect.Value, major byte, n uint64) (err error) {
	ofBytes, fixed := v.Type().Elem().Kind() == reflect.Uint8, v.Kind() == reflect.Array
	switch {
	case ofBytes && major != majorBytes, !ofBytes && major != majorArray, fixed && n != uint64(v.Len()):
		return errShape
	case ofBytes && fixed:
		copy(v.Bytes(), in.take(n))
	case ofBytes && in.share:
		v.SetBytes(in.take(n))
	case ofBytes:
		v.SetBytes(bytes.Clone(in.take(n)))
	default:
		if !fixed {
			v.Set(reflect.MakeSlice(v.Type(), int(n), int(n)))
		}
		for i := 0; i < int(n) && err == nil; i++ {
			err = in.value(v.Index(i))
		}
	}
	return err
}

func (in *reader) take(n uint64) (b []byte) {
	b, in.rest = in.rest[:n:n], in.rest[n:]
	return b
}
