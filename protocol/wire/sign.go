package wire

import (
	stded "crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519/extra/cache"
)

// ErrSignature reports a signature that its key did not make over that payload.
var ErrSignature = errors.New("a signature does not verify")

// acceptance is the one Ed25519 rule: the cofactored equation, under which batch and single
// verification always agree, with canonical encodings only and no key of small order.
var acceptance = &ed25519.Options{Verify: &ed25519.VerifyOptions{AllowSmallOrderR: true}}

// recentKeys keeps the keys that were last verified against in their expanded form, 1.5 kB each, since
// the same few sign again and again. It remembers no verdict.
var recentKeys = cache.NewVerifier(cache.NewLRUCache(512))

// A Signer is an Ed25519 key pair.
type Signer struct{ private ed25519.PrivateKey }

// NewSigner derives the key pair of a seed.
func NewSigner(seed [32]byte) Signer { return Signer{ed25519.NewKeyFromSeed(seed[:])} }

// GenerateSigner makes a key pair from the system's randomness.
func GenerateSigner() Signer { return NewSigner(Random()) }

// Random returns 32 unpredictable bytes.
func Random() (b [32]byte) {
	_, _ = rand.Read(b[:]) // documented never to fail
	return b
}

// Key returns the public key.
func (s Signer) Key() Key { return Key(s.private[32:]) }

// Seed returns the secret that NewSigner takes.
func (s Signer) Seed() [32]byte { return [32]byte(s.private[:32]) }

// PrivateKey returns the key pair as the standard library holds it.
func (s Signer) PrivateKey() stded.PrivateKey { return stded.PrivateKey(s.private) }

// String names the signer by its public key, which keeps the secret out of logs.
func (s Signer) String() string { return s.Key().String() }

// Sign signs an encoded record. The same payload always gives the same signature.
func (s Signer) Sign(payload []byte) Signature {
	return Signature(ed25519.Sign(s.private, preimage(payload, s.Key())))
}

// Pair signs an encoded record, and pairs the signature with the key.
func (s Signer) Pair(payload []byte) Pair { return Pair{Key: s.Key(), Signature: s.Sign(payload)} }

func preimage(payload []byte, k Key) []byte {
	b := make([]byte, 0, len(signatureDomain)+4+len(payload)+len(k))
	b = binary.BigEndian.AppendUint32(append(b, signatureDomain...), uint32(len(payload)))
	return append(append(b, payload...), k[:]...)
}

// usable reports whether any signature by k could be accepted.
func (k Key) usable() bool {
	compressed := curve.CompressedEdwardsY(k)
	point, err := curve.NewEdwardsPoint().SetCompressedY(&compressed)
	return err == nil && compressed.IsCanonicalVartime() && !point.IsSmallOrder()
}

// Verify reports whether k signed the encoded record.
func (k Key) Verify(payload []byte, sig Signature) bool {
	return recentKeys.VerifyWithOptions(k[:], preimage(payload, k), sig[:], acceptance)
}

// A Pair is a key and its signature.
type Pair struct {
	_         struct{} `cbor:",toarray"`
	Key       Key
	Signature Signature
}

// A Claim says that a key signed a payload.
type Claim struct {
	Payload []byte
	Pair
}

// A Verifier checks signatures in batches, and remembers those that were good: a replica meets a
// request at ingress and again in a proposal, and a vote alone and again in its certificate.
// The zero Verifier is ready, and safe for concurrent use. A nil one checks every claim afresh.
type Verifier struct {
	mu   sync.Mutex
	good [4096]Digest // direct-mapped; a collision only costs a second check
}

func (c Claim) fingerprint() (d Digest) {
	h := sha256.New()
	h.Write(c.Key[:])
	h.Write(c.Signature[:])
	h.Write(c.Payload)
	h.Sum(d[:0])
	return d
}

func (v *Verifier) slot(d Digest) *Digest {
	return &v.good[int(binary.BigEndian.Uint16(d[:]))%len(v.good)]
}

func (v *Verifier) knows(fingerprint Digest) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return *v.slot(fingerprint) == fingerprint
}

func (v *Verifier) remember(fingerprints ...Digest) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, d := range fingerprints {
		*v.slot(d) = d
	}
}

// Sign is s.Pair, and spares v from ever checking the result.
func (v *Verifier) Sign(s Signer, payload []byte) Pair {
	pair := s.Pair(payload)
	if v != nil {
		v.remember(Claim{payload, pair}.fingerprint())
	}
	return pair
}

// Verify reports whether every claim is true.
func (v *Verifier) Verify(claims ...Claim) bool {
	if v == nil {
		return verifyAll(claims)
	}
	fresh, fingerprints := make([]Claim, 0, len(claims)), make([]Digest, 0, len(claims))
	for _, c := range claims {
		if d := c.fingerprint(); !v.knows(d) {
			fresh, fingerprints = append(fresh, c), append(fingerprints, d)
		}
	}
	if !verifyAll(fresh) {
		return false
	}
	v.remember(fingerprints...)
	return true
}

func verifyAll(claims []Claim) bool {
	switch len(claims) {
	case 0:
		return true
	case 1:
		return claims[0].Key.Verify(claims[0].Payload, claims[0].Signature)
	}
	batch := ed25519.NewBatchVerifierWithCapacity(len(claims))
	for _, c := range claims {
		recentKeys.AddWithOptions(batch, c.Key[:], preimage(c.Payload, c.Key), c.Signature[:], acceptance)
	}
	return batch.VerifyBatchOnly(rand.Reader)
}
