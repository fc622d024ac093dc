package dag

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// An ID names an op, a value or an object. Any ID can be an object's origin.
type ID [32]byte

// ParseID reads the 64 hexadecimal digits that [ID.String] writes.
func ParseID(s string) (ID, error) {
	var id ID
	err := id.UnmarshalText([]byte(s))
	return id, err
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes the id in hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads an id in hexadecimal.
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("%.80q is not an id: give 64 hexadecimal digits", text)
	}
	*id = ID(raw)
	return nil
}

// Compare orders ids by their bytes.
func (id ID) Compare(other ID) int { return compareIDs(&id, &other) }

func compareIDs(a, b *ID) int {
	if c := cmp.Compare(binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:])); c != 0 {
		return c
	}
	return bytes.Compare(a[:], b[:])
}

// Kind tells the two kinds of object apart.
type Kind uint8

// The kinds of object, numbered as in an object's id.
const (
	KindKv Kind = iota
	KindSeq
)

func (k Kind) String() string {
	if k == KindKv {
		return "kv"
	}
	return "seq"
}

// An Object is the name of a Kv or a Seq. The two kinds at one origin are two objects.
type Object struct {
	Kind   Kind
	Origin ID
}

// ID returns the object's id. A link to it is a reference, which any number of
// atoms may hold; only a link to the origin can contain the object.
func (o Object) ID() ID { return objectDomain.sum(append([]byte{byte(o.Kind)}, o.Origin[:]...)) }

func (o Object) String() string { return o.Kind.String() + ":" + o.Origin.String() }

func compareObjects(a, b Object) int {
	return cmp.Or(a.Origin.Compare(b.Origin), cmp.Compare(a.Kind, b.Kind))
}
