package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

func init() {
	register[FeedHeader]("FeedHeader")
	register[HeadsPage]("HeadsPage")
	register[MembersPage]("MembersPage")
	register[InvitationsPage]("InvitationsPage")
}

// A SpaceID is the digest of the intent that created a space.
type SpaceID [32]byte

func (s SpaceID) String() string { return Digest(s).String() }

// MarshalText writes the id in hex.
func (s SpaceID) MarshalText() ([]byte, error) { return Digest(s).MarshalText() }

// UnmarshalText reads 64 hex digits.
func (s *SpaceID) UnmarshalText(text []byte) error { return unhex((*[32]byte)(s), "space id", text) }

// A Role is what a device may do in a space. Each includes those before it.
type Role uint8

// The roles. A device that has left or been revoked has NoRole.
const (
	NoRole Role = iota
	Reader
	Writer
	Admin
)

var roleNames = []string{"none", "reader", "writer", "admin"}

func (r Role) String() string {
	if r > Admin {
		return fmt.Sprintf("role %d", uint8(r))
	}
	return roleNames[r]
}

// MarshalText gives the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the name of any role, or of none.
func (r *Role) UnmarshalText(text []byte) (err error) {
	if *r = NoRole; string(text) != NoRole.String() {
		*r, err = ParseRole(string(text))
	}
	return err
}

// ParseRole reads the name of a role that can be given.
func ParseRole(name string) (Role, error) {
	if i := slices.Index(roleNames, name); i > 0 {
		return Role(i), nil
	}
	return NoRole, fmt.Errorf("there is no role %.40q: choose reader, writer or admin", name)
}

func (r Role) grantable() error {
	_, err := ParseRole(r.String())
	return err
}

// CheckName refuses a name that is empty, too long, or able to control a terminal. It lists code
// points itself, since replicas must agree whatever their Unicode tables.
func CheckName(name string) error {
	controls := func(r rune) bool {
		return r < 0x20 || r >= 0x7f && r <= 0x9f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069
	}
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, controls) {
		return fmt.Errorf("%.40q cannot be a name: use 1 to %d bytes of UTF-8 with no control characters", name, MaxNameBytes)
	}
	return nil
}

// An Access is one action on one resource: a space, the network, or an application's.
type Access struct {
	_        struct{} `cbor:",toarray"`
	Resource Digest
	Action   string
}

func (a Access) validate() error { return CheckName(a.Action) }

// SpaceAccess is the access that every member with at least that role has.
func SpaceAccess(space SpaceID, role Role) Access {
	return Access{Resource: Digest(space), Action: role.String()}
}

// ReadAccess is the access under which a space's blocks are served.
func ReadAccess(space SpaceID) Access { return SpaceAccess(space, Reader) }

// A FeedHeader is one link in the chain of a device's changes to a space.
type FeedHeader struct {
	_        struct{} `cbor:",toarray"`
	Space    SpaceID
	Author   Key
	Seq      uint64 // from 1
	Previous Digest // of the header before; zero in the first
	Body     Digest // BLAKE3; the authority never sees the body
}

// Kind is 90.
func (FeedHeader) Kind() Kind { return 90 }

func (h FeedHeader) validate() error {
	if h.Seq == 0 || (h.Seq == 1) != (h.Previous == Digest{}) {
		return errors.New("a feed starts at 1, and every later header names the one before")
	}
	return nil
}

// Digest names a valid header.
func (h FeedHeader) Digest() Digest { return ID(h) }

// Head returns the head of a feed that ends with h.
func (h FeedHeader) Head() Head { return Head{Author: h.Author, Seq: h.Seq, Header: h.Digest()} }

// Follows reports whether h comes next after head.
func (h FeedHeader) Follows(head Head) bool {
	return h.Author == head.Author && h.Seq-1 == head.Seq && h.Previous == head.Header
}

// A Head is where a feed ends. That of an empty feed has only an Author.
type Head struct {
	_      struct{} `cbor:",toarray"`
	Author Key
	Seq    uint64
	Header Digest
}

// A HeadsPage lists heads in the order of their authors. A Certificate with one as its value is a
// head certificate: history, which never expires, and not permission.
type HeadsPage struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
	Heads []Head
	Next  *Key // where the next page starts
}

// Kind is 91.
func (HeadsPage) Kind() Kind { return 91 }

// A MembersPage lists present and former members in the order of their keys.
type MembersPage struct {
	_       struct{} `cbor:",toarray"`
	Members []Member
	Next    *Key
}

// Kind is 92.
func (MembersPage) Kind() Kind { return 92 }

// An InvitationsPage lists tickets that can still be used.
type InvitationsPage struct {
	_           struct{} `cbor:",toarray"`
	Invitations []Invitation
	Next        *Key
}

// Kind is 93.
func (InvitationsPage) Kind() Kind { return 93 }
