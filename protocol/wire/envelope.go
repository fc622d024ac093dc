package wire

import (
	"errors"
	"slices"
)

// An Envelope is an encoded record with signatures over it, in the order of their keys.
type Envelope struct {
	_          struct{} `cbor:",toarray"`
	Payload    []byte
	Signatures []Pair
}

// Kind is 0.
func (Envelope) Kind() Kind { return 0 }

func init() { register[Envelope]("Envelope") }

func (e Envelope) validate() error {
	if len(e.Signatures) == 0 {
		return errors.New("it has no signature")
	}
	return checkSorted(e.Signatures)
}

func checkSorted(pairs []Pair) error {
	for i := 1; i < len(pairs); i++ {
		if pairs[i-1].Key.Compare(pairs[i].Key) >= 0 {
			return errors.New("its signers are repeated or out of order")
		}
	}
	return nil
}

// SortPairs puts signatures in the order that records hold them.
func SortPairs(pairs []Pair) {
	slices.SortFunc(pairs, func(a, b Pair) int { return a.Key.Compare(b.Key) })
}

// Seal encodes r and has each signer sign it.
func Seal(r Record, signers ...Signer) (Envelope, error) {
	payload, err := Encode(r)
	if err != nil {
		return Envelope{}, err
	}
	e := Envelope{Payload: payload}
	for _, s := range signers {
		e.Signatures = append(e.Signatures, s.Pair(payload))
	}
	SortPairs(e.Signatures)
	return e, e.validate()
}

// Claims lists what the envelope asserts, for a Verifier.
func (e Envelope) Claims() []Claim {
	claims := make([]Claim, len(e.Signatures))
	for i, pair := range e.Signatures {
		claims[i] = Claim{e.Payload, pair}
	}
	return claims
}

// Open decodes the payload as T and then verifies every signature. Whose they must be is for the
// caller to check. v may be nil.
func Open[T Record](v *Verifier, e Envelope) (T, error) {
	var zero T
	r, err := Decode[T](e.Payload)
	if err != nil {
		return zero, err
	}
	if e.validate() != nil || !v.Verify(e.Claims()...) {
		return zero, ErrSignature
	}
	return r, nil
}
