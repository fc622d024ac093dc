package wire

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

type kindInfo struct {
	name   string
	decode func([]byte) (Record, error)
}

// kinds is filled by init functions, and only read afterwards.
var kinds = map[Kind]kindInfo{}

func register[T Record](name string) {
	var r T
	if other, taken := kinds[r.Kind()]; taken {
		panic(fmt.Sprintf("wire: %s and %s have one kind", name, other.name))
	}
	kinds[r.Kind()] = kindInfo{name, func(b []byte) (Record, error) { return Decode[T](b) }}
}

func (k Kind) String() string {
	if info, ok := kinds[k]; ok {
		return info.name
	}
	return fmt.Sprintf("kind %d", uint64(k))
}

// DecodeAny parses a record of whichever kind b says it is.
func DecodeAny(b []byte) (Record, error) {
	kind, err := KindOf(b)
	if err != nil {
		return nil, err
	}
	info, ok := kinds[kind]
	if !ok {
		return nil, malformed("there is no %v", kind)
	}
	return info.decode(b)
}

// Inspect describes an encoded record for JSON: "digest", "kind", "record" (the kind's name) and
// its fields. An envelope's signatures must verify. Given voters, so must a QC, a certified
// checkpoint and evidence.
func Inspect(b []byte, voters []Key) (map[string]any, error) {
	if len(voters) != 0 && len(voters) != Voters {
		return nil, fmt.Errorf("a committee has %d voters, not %d", Voters, len(voters))
	}
	r, err := DecodeAny(b)
	if err != nil {
		return nil, err
	}
	out := describeStruct(reflect.ValueOf(r))
	switch r := r.(type) {
	case QC:
		out["identity"] = r.Identity().String()
		if r.Vote != nil {
			out["statement"], err = Inspect(*r.Vote, nil)
		}
	case Envelope:
		if kind, _ := KindOf(r.Payload); kind == r.Kind() {
			return nil, errors.New("the envelope holds no record, or another envelope")
		}
		if out["statement"], err = Inspect(r.Payload, voters); err == nil && !verifyAll(r.Claims()) {
			err = ErrSignature
		}
	}
	if err == nil && len(voters) > 0 {
		err = verifyUnder([Voters]Key(voters), r)
	}
	if err != nil {
		return nil, err
	}
	out["digest"], out["kind"], out["record"] = DigestOf(b).String(), uint64(r.Kind()), r.Kind().String()
	return out, nil
}

// verifyUnder checks a record that makes a claim about voters, in the scope that it names.
func verifyUnder(voters [Voters]Key, r Record) (err error) {
	c := Committee{Voters: voters}
	switch r := r.(type) {
	case QC:
		c.Scope = r.Scope
		_, err = c.VerifyQC(nil, r)
	case Equivocation:
		_, c.Scope, _ = readStatement(r.First)
		_, err = c.VerifyEquivocation(nil, r)
	case Conflict:
		c.Scope = r.Earlier.Scope
		err = c.VerifyConflict(nil, r)
	case CertifiedCheckpoint:
		err = c.VerifyQuorum(nil, MustEncode(r.Checkpoint), r.Signatures)
	}
	return err
}

var wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)

func describeStruct(v reflect.Value) map[string]any {
	out := map[string]any{}
	for field, value := range v.Fields() {
		if field.IsExported() {
			out[strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "${1}_$2"))] = describe(value)
		}
	}
	return out
}

func describe(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return describe(v.Elem())
	case reflect.Struct:
		return describeStruct(v)
	case reflect.Array, reflect.Slice:
		if v.Type().Elem() == reflect.TypeFor[byte]() {
			b := make([]byte, v.Len())
			reflect.Copy(reflect.ValueOf(b), v)
			return hex.EncodeToString(b)
		}
		items := make([]any, v.Len())
		for i := range items {
			items[i] = describe(v.Index(i))
		}
		return items
	default:
		return v.Interface()
	}
}
