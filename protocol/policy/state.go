// Package policy executes ordered requests: it is what the committee decides.
//
// Execution is a pure function of a state, a node's position and its requests. It reads no clock,
// checks no signature and cannot fail: whatever a faulty leader orders gets a result, and a
// request that is not permitted changes nothing but its own receipt. A mutation takes effect at
// most once, however often it is ordered.
//
// A State is immutable and lives in memory. The caller stores the writes that execution returns,
// and at its next start loads them and compares the digest.
package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A State is all that the authority governs, at one point of its history. It is safe for
// concurrent use.
type State struct{ root *tree }

// A Write is one change to the stored form of a state.
type Write struct {
	Key   []byte
	Value []byte // nil deletes
}

// Genesis returns a network's first state, and the writes that store it.
func Genesis(d wire.Descriptor, g wire.Governance) (State, []Write, error) {
	switch {
	case d.GenesisGovernance != wire.ID(g):
		return State{}, nil, errors.New("the descriptor pins another genesis governance")
	case slices.Contains(d.Voters[:], g.Admin):
		return State{}, nil, errors.New("a voter cannot be the first admin")
	case d.Epoch > 0:
		return State{}, nil, errors.New("only the first epoch has a genesis of its own; a later one starts from a handover")
	}
	next := draft{writes: map[string][]byte{}}
	next.put(wire.Policy{Network: d.Network})
	for _, voter := range d.Voters {
		next.put(wire.Voter{Key: voter, Epoch: d.Epoch})
	}
	admin := wire.Terms{Subject: g.Admin, Access: wire.NetworkAccess(d.Network, wire.ActionAdmin), NotAfter: wire.Never}
	next.put(wire.Grant{Terms: admin, Issuer: g.Admin, Version: 1})
	next.put(wire.Stream{Owner: g.Admin})
	if g.Recovered != nil && g.Recovered.Imports != nil {
		next.put(wire.Importing{Next: *g.Recovered.Imports})
	}
	state, writes := next.finish()
	return state, writes, nil
}

// Load rebuilds a state from its stored values, in any order. They are the right ones only if the
// state then has the expected Digest.
func Load(values iter.Seq[[]byte]) (State, error) {
	var root *tree
	for value := range values {
		leaf, err := loadLeaf(value)
		if err != nil {
			return State{}, err
		}
		root = root.put(leaf)
	}
	root.seal()
	return State{root}, nil
}

// Apply returns the state after stored writes, which like Load's values are proved by its Digest.
func (s State) Apply(writes []Write) (State, error) {
	root := s.root
	for _, w := range writes {
		if len(w.Value) > 0 {
			leaf, err := loadLeaf(w.Value)
			if err != nil {
				return State{}, err
			}
			root = root.put(leaf)
		} else {
			root = root.remove(string(w.Key))
		}
	}
	root.seal()
	return State{root}, nil
}

func loadLeaf(value []byte) (*tree, error) {
	record, err := wire.DecodeAny(value)
	if err != nil {
		return nil, fmt.Errorf("load the policy state: %w", err)
	}
	key := keyOf(record)
	if key == "" {
		return nil, fmt.Errorf("load the policy state: %v is no part of one", record.Kind())
	}
	return newLeaf(key, record, value), nil
}

// Size returns the number of records.
func (s State) Size() uint64 {
	_, size := s.root.summary()
	return size
}

// Digest returns the root of the Merkle tree over all the records.
func (s State) Digest() wire.Digest {
	digest, _ := s.root.summary()
	return digest
}

// Generation returns the policy generation.
func (s State) Generation() uint64 { return s.policy().Generation }

// Records yields the stored form of the state, in the order of its keys.
func (s State) Records() iter.Seq2[[]byte, []byte] { return s.RecordsFrom(nil) }

// RecordsFrom is Records without the keys that are below from.
func (s State) RecordsFrom(from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for leaf := range s.root.from(string(from)) {
			if !yield([]byte(leaf.key), wire.MustEncode(leaf.record)) {
				return
			}
		}
	}
}

// Knows reports whether a key has ever been a voter's, or had a right in the network.
func (s State) Knows(key wire.Key) bool { return has[wire.Stream](s, key) || has[wire.Voter](s, key) }

// IsMember reports whether a device has a role in a space.
func (s State) IsMember(space wire.SpaceID, device wire.Key) bool {
	return s.member(space, device).Role != wire.NoRole
}

// Members yields the devices that have a role in a space.
func (s State) Members(space wire.SpaceID) iter.Seq[wire.Key] {
	return func(yield func(wire.Key) bool) {
		for m := range scan[wire.Member](s, space, wire.Key{}) {
			if m.Role != wire.NoRole && !yield(m.Device) {
				return
			}
		}
	}
}

func (s State) policy() wire.Policy {
	p, _ := get[wire.Policy](s)
	return p
}

// member returns a record with NoRole for a device that never was one.
func (s State) member(space wire.SpaceID, device wire.Key) wire.Member {
	m, _ := get[wire.Member](s, space, device)
	m.Space, m.Device = space, device
	return m
}

// A key is a section, a kind, and the ids that the kind fixes the number of. Streams and feeds
// have a section apart, so that the digest of the governance records stands still while devices work.
const (
	governance = "g"
	activity   = "a"
)

func key(kind wire.Kind, ids ...[32]byte) string {
	b := append(make([]byte, 0, 2+2*32), governance[0], byte(kind))
	if kind >= (wire.Stream{}).Kind() {
		b[0] = activity[0]
	}
	for _, id := range ids {
		b = append(b, id[:]...)
	}
	return string(b)
}

// keyOf returns "" for a record that is no part of a state.
func keyOf(record wire.Record) string {
	switch r := record.(type) {
	case wire.Policy, wire.Nomination, wire.Succession, wire.Importing:
		return key(r.Kind())
	case wire.Voter:
		return key(r.Kind(), r.Key)
	case wire.Space:
		return key(r.Kind(), r.ID)
	case wire.Member:
		return key(r.Kind(), r.Space, r.Device)
	case wire.Invitation:
		return key(r.Kind(), r.Space, r.ID)
	case wire.SpentTicket:
		return key(r.Kind(), r.Space, r.ID)
	case wire.Grant:
		return key(r.Kind(), accessID(r.Terms.Access), r.Terms.Subject)
	case wire.Application:
		return key(r.Kind(), wire.ResourceOf(r.Name))
	case wire.Stream:
		return key(r.Kind(), r.Owner)
	case wire.Feed:
		return key(r.Kind(), r.Space, r.Head.Author)
	}
	return ""
}

func accessID(a wire.Access) [32]byte { return sha256.Sum256(append(a.Resource[:], a.Action...)) }

func get[T wire.Record](s State, ids ...[32]byte) (record T, found bool) {
	leaf := s.root.under(key(record.Kind(), ids...))
	if leaf == nil {
		return record, false
	}
	return leaf.record.(T), true
}

func has[T wire.Record](s State, ids ...[32]byte) bool {
	_, found := get[T](s, ids...)
	return found
}

// scan yields in order the records T whose first id is group, and whose second is at least from.
func scan[T wire.Record](s State, group, from [32]byte) iter.Seq[T] {
	return func(yield func(T) bool) {
		var zero T
		for leaf := range s.root.under(key(zero.Kind(), group)).from(key(zero.Kind(), group, from)) {
			if !yield(leaf.record.(T)) {
				return
			}
		}
	}
}

// A draft is a state that is being changed, with the writes that store the changes.
type draft struct {
	State
	writes map[string][]byte
}

func (d *draft) put(record wire.Record) {
	key, value := keyOf(record), wire.MustEncode(record)
	d.root, d.writes[key] = d.root.put(newLeaf(key, record, value)), value
}

func (d *draft) remove(record wire.Record) {
	key := keyOf(record)
	d.root, d.writes[key] = d.root.remove(key), nil
}

func (d *draft) finish() (State, []Write) {
	d.root.seal()
	writes := make([]Write, 0, len(d.writes))
	for _, key := range slices.Sorted(maps.Keys(d.writes)) {
		writes = append(writes, Write{[]byte(key), d.writes[key]})
	}
	return d.State, writes
}
