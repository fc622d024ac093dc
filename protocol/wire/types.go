package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

type (
	// A Digest names a record by its content.
	Digest [32]byte
	// A Key is an Ed25519 public key.
	Key [32]byte
	// A Signature is an Ed25519 signature.
	Signature [64]byte
	// A NetworkID names a network through all its epochs.
	NetworkID [32]byte

	// A View numbers the leaders' turns within an epoch.
	View uint64
	// A Height counts a node's ancestors within an epoch.
	Height uint64
	// An Epoch numbers a network's committees.
	Epoch uint64
	// Millis is a Unix time, or a duration, in milliseconds.
	Millis uint64
)

// Scope names one committee of one network. Whatever a replica signs carries it, so that no
// signature means anything in another.
type Scope struct {
	_             struct{} `cbor:",toarray"`
	Network       NetworkID
	Incarnation   Digest
	Configuration Digest // of the Descriptor
	Epoch         Epoch
}

const (
	digestDomain    = "HyperNet/RecordDigest/1\x00"
	signatureDomain = "HyperNet/RecordSignature/1\x00"
)

// DigestOf returns the digest of an encoded record.
func DigestOf(payload []byte) (d Digest) {
	var prefix [len(digestDomain) + 4]byte
	binary.BigEndian.PutUint32(prefix[copy(prefix[:], digestDomain):], uint32(len(payload)))
	h := sha256.New()
	h.Write(prefix[:])
	h.Write(payload)
	h.Sum(d[:0])
	return d
}

// ID returns the digest of a record that is within the limits, as any decoded one is.
func ID(r Record) Digest { return DigestOf(MustEncode(r)) }

// Compare orders keys as signer lists are ordered.
func (k Key) Compare(other Key) int { return bytes.Compare(k[:], other[:]) }

func (d Digest) String() string    { return hex.EncodeToString(d[:]) }
func (k Key) String() string       { return hex.EncodeToString(k[:]) }
func (n NetworkID) String() string { return hex.EncodeToString(n[:]) }

// MarshalText writes the digest in hex.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// MarshalText writes the key in hex.
func (k Key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// MarshalText writes the id in hex.
func (n NetworkID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, n[:]), nil }

// UnmarshalText reads 64 hex digits.
func (d *Digest) UnmarshalText(text []byte) error { return unhex((*[32]byte)(d), "digest", text) }

// UnmarshalText reads 64 hex digits.
func (k *Key) UnmarshalText(text []byte) error { return unhex((*[32]byte)(k), "key", text) }

// UnmarshalText reads 64 hex digits.
func (n *NetworkID) UnmarshalText(text []byte) error {
	return unhex((*[32]byte)(n), "network id", text)
}

// Without these, the CBOR library reflects on each byte, which was most of the cost of a record.

func (d *Digest) MarshalBinary() ([]byte, error)    { return d[:], nil }
func (k *Key) MarshalBinary() ([]byte, error)       { return k[:], nil }
func (s *Signature) MarshalBinary() ([]byte, error) { return s[:], nil }
func (n *NetworkID) MarshalBinary() ([]byte, error) { return n[:], nil }
func (s *SpaceID) MarshalBinary() ([]byte, error)   { return s[:], nil }

func (d *Digest) UnmarshalBinary(b []byte) error    { return fill(d[:], b) }
func (k *Key) UnmarshalBinary(b []byte) error       { return fill(k[:], b) }
func (s *Signature) UnmarshalBinary(b []byte) error { return fill(s[:], b) }
func (n *NetworkID) UnmarshalBinary(b []byte) error { return fill(n[:], b) }
func (s *SpaceID) UnmarshalBinary(b []byte) error   { return fill(s[:], b) }

func fill(dst, src []byte) error {
	if copy(dst, src); len(src) != len(dst) {
		return fmt.Errorf("%d bytes in place of %d", len(src), len(dst))
	}
	return nil
}

func unhex(dst *[32]byte, what string, text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) != len(dst) {
		return fmt.Errorf("%.80q is not a %s: that is 64 hex digits", text, what)
	}
	copy(dst[:], b)
	return nil
}
