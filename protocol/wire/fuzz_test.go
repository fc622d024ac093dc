package wire

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
)

// populate gives a value something in every field, so that its encoding has the record's whole shape.
func populate(v reflect.Value, key Key) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem(), key)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				populate(value, key)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0), key)
	case reflect.Array:
		for i := range v.Len() {
			populate(v.Index(i), key)
		}
		if v.Type() == reflect.TypeFor[Key]() {
			v.Set(reflect.ValueOf(key))
		}
	case reflect.String:
		v.SetString("a")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetUint(1) // or a panic, for a type outside the profile
	}
}

// The library writes and the reader reads, so they must agree on every kind: on its one encoding,
// and on each byte string that is one change away from it.
func TestOnlyWhatEncodeWritesIsRead(t *testing.T) {
	for kind, info := range kinds {
		zero, _ := info.decode(nil)
		full := reflect.New(reflect.TypeOf(zero))
		populate(full.Elem(), filled(7))
		canonical, _ := marshal(full.Interface().(Record))
		read := func(b []byte) (Record, bool) {
			into := reflect.New(reflect.TypeOf(zero))
			_, arity, fields, err := readPrefix(b)
			in := reader{rest: fields} // below the record's own rules, which would hide what it took
			return into.Interface().(Record), err == nil && in.fields(into.Elem(), arity) == nil && len(in.rest) == 0
		}
		if got, ok := read(canonical); !ok || !reflect.DeepEqual(got, full.Interface()) {
			t.Errorf("%v reads back as %+v", kind, got)
		}
		_, _, fields, _ := readPrefix(canonical)
		for i := len(canonical) - len(fields); i < len(canonical); i++ {
			if bytes.HasPrefix(canonical[i:], bytes.Repeat(canonical[i:i+1], 8)) { // well within a key or a digest
				continue
			}
			for _, item := range [][]byte{{0}, {0x18, 1}, {0x19, 1, 0}, {0x20}, {0x40}, {0x60}, {0x80}, {0xf4}, {0xf6}, {0xf7}, {canonical[i] - 1}, {canonical[i] + 1}} {
				altered := slices.Concat(canonical[:i], item, canonical[i+1:])
				if got, ok := read(altered); ok {
					if again, _ := marshal(got); !bytes.Equal(again, altered) {
						t.Fatalf("%v has a second encoding: %x", kind, altered)
					}
				}
			}
		}
	}
}

// FuzzDecode is the fuzz target of every record's decoder: it starts from an empty and a full
// record of each registered kind. What decodes must have no other encoding, and be safe to use.
func FuzzDecode(f *testing.F) {
	token, signers := fourVoters(f)
	committee := token.Descriptor.Committee()
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		zero, _ := kinds[kind].decode(nil)
		full := reflect.New(reflect.TypeOf(zero))
		populate(full.Elem(), signers[0].Key())
		for _, r := range []Record{zero, full.Interface().(Record)} {
			b, err := marshal(r)
			if err != nil || checkProfile(b) != nil {
				f.Fatalf("%v is outside the profile", kind)
			}
			f.Add(b)
		}
	}
	vote := Vote{Scope: committee.Scope, View: 2, Phase: Commit}
	qc := quorumOn(vote, signers...)
	signed, _ := Seal(vote, signers[0])
	node := Node{Scope: vote.Scope, View: 2, Height: 1, Parent: &Digest{}, Command: &Digest{}, Justify: &Digest{}}
	for _, r := range []Record{
		token, qc, signed, Proposal{Block: Block{Node: node, Justify: qc}}, Equivocation{First: signed, Second: signed},
		Conflict{Earlier: qc, Later: qc, Ancestry: []Node{node}, Fork: &qc},
	} {
		f.Add(MustEncode(r))
	}

	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = ParseRequest(b)
		_, _ = ParseText[Token](string(b))
		r, err := DecodeAny(b)
		if err != nil {
			return
		}
		if again, err := Encode(r); err != nil || !bytes.Equal(again, b) {
			t.Fatalf("%v has a second encoding: %x, %v", r.Kind(), again, err)
		}
		_, _ = Inspect(b, committee.Voters[:])
	})
}
