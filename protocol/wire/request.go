package wire

import (
	"errors"
	"fmt"
)

func init() {
	register[Intent]("Intent")
	register[Challenge]("Challenge")
	register[OrderedRequest]("OrderedRequest")
	register[Redemption]("Redemption")
}

// A Prefix names the first Size nodes of a network's history. Sizes run on through the epochs.
type Prefix struct {
	_    struct{} `cbor:",toarray"`
	Size uint64
	Root Digest
}

// A Floor is what a device knows to be certified. It accepts no result from before it.
type Floor struct {
	_          struct{} `cbor:",toarray"`
	History    Prefix
	Generation uint64 // of the policy
}

// A Slot is a mutation's place in its requester's stream. Sequence 0 of each generation after the
// first belongs to the Fence that opened it.
type Slot struct {
	_          struct{} `cbor:",toarray"`
	Generation uint64
	Sequence   uint64
}

// Next returns the slot of the mutation that follows s.
func (s Slot) Next() Slot { return Slot{Generation: s.Generation, Sequence: s.Sequence + 1} }

// Fence returns the slot of the Fence that closes the generation of s.
func (s Slot) Fence() Slot { return Slot{Generation: s.Generation + 1} }

// An Intent is the immutable identity of a request. It names neither a time nor an epoch, so it
// stays the same under every fresh challenge and through a change of committee.
type Intent struct {
	_         struct{} `cbor:",toarray"`
	Network   NetworkID
	Requester Key
	Slot      *Slot  // of a Mutation, and of nothing else
	Operation []byte // an encoded Operation
}

// Kind is 20.
func (Intent) Kind() Kind { return 20 }

// A Challenge is how the recipient of a result makes sure that it is fresh.
type Challenge struct {
	_         struct{} `cbor:",toarray"`
	Scope     Scope
	Intent    Digest
	Recipient Key
	Session   [16]byte // new at each start of the recipient
	Nonce     [32]byte
	CreatedAt Millis
	ExpiresAt Millis
	Floor     Floor   // the recipient's
	Consent   *Digest // of terms that only the recipient interprets
}

// Kind is 21.
func (Challenge) Kind() Kind { return 21 }

// An OrderedRequest is one attempt to have an intent decided. It travels in an Envelope that the
// requester alone has signed, and that signature covers the intent.
type OrderedRequest struct {
	_           struct{}   `cbor:",toarray"`
	Intent      []byte     // encoded
	Challenge   []byte     // encoded
	ByRecipient *Signature // over Challenge; null when the requester is the recipient
	Floor       Floor      // the requester's
	ExpiresAt   Millis     // the requested expiry
}

// Kind is 22.
func (OrderedRequest) Kind() Kind { return 22 }

// A Redemption is what a ticket's secret signs. It names the device, so whoever sees it cannot
// use it for another.
type Redemption struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Space   SpaceID
	Device  Key
}

// Kind is 27.
func (Redemption) Kind() Kind { return 27 }

// A Request is a signed OrderedRequest, parsed. Its parts agree with each other, but its
// signatures are good only once its Claims have been verified.
type Request struct {
	Bytes     []byte // the envelope
	Digest    Digest // of the OrderedRequest, so it does not cover the requester's signature
	Intent    Intent
	Operation Operation
	Challenge Challenge
	Floor     Floor
	ExpiresAt Millis

	ChallengeDigest Digest
	claims          []Claim
}

// SignRequest returns the request that the requester's signature makes of o.
func SignRequest(o OrderedRequest, requester Signer) (*Request, error) {
	envelope, err := Seal(o, requester)
	if err != nil {
		return nil, err
	}
	signed, err := Encode(envelope)
	if err != nil {
		return nil, err
	}
	return assembleRequest(signed, envelope, o)
}

// ParseRequest parses a signed request, and keeps signed, which must not change, as its Bytes.
func ParseRequest(signed []byte) (*Request, error) {
	envelope, err := view[Envelope](signed)
	if err != nil {
		return nil, err
	}
	o, err := view[OrderedRequest](envelope.Payload)
	if err != nil {
		return nil, err
	}
	return assembleRequest(signed, envelope, o)
}

func assembleRequest(signed []byte, envelope Envelope, o OrderedRequest) (*Request, error) {
	if len(signed) > MaxRequestBytes {
		return nil, malformed("a request of %d bytes is over the limit of %d", len(signed), MaxRequestBytes)
	}
	r := &Request{
		Bytes: signed, Digest: DigestOf(envelope.Payload), Floor: o.Floor, ExpiresAt: o.ExpiresAt,
		ChallengeDigest: DigestOf(o.Challenge), claims: envelope.Claims(),
	}
	var err error
	if r.Intent, err = view[Intent](o.Intent); err != nil {
		return nil, err
	}
	if r.Challenge, err = Decode[Challenge](o.Challenge); err != nil {
		return nil, err
	}
	if r.Operation, err = DecodeOperation(r.Intent.Operation); err != nil {
		return nil, err
	}
	if err := r.coherent(o); err != nil {
		return nil, malformed("request: %w", err)
	}
	if o.ByRecipient != nil {
		r.claims = append(r.claims, Claim{o.Challenge, Pair{Key: r.Challenge.Recipient, Signature: *o.ByRecipient}})
	}
	if join, ok := r.Operation.(Join); ok {
		redemption := Redemption{Network: r.Intent.Network, Space: join.Space, Device: r.Requester()}
		r.claims = append(r.claims, Claim{MustEncode(redemption), Pair{Key: join.Ticket, Signature: join.Proof}})
	}
	return r, nil
}

func (r *Request) coherent(o OrderedRequest) error {
	slot, ownChallenge := r.Intent.Slot, r.Challenge.Recipient == r.Requester()
	_, isFence := r.Operation.(Fence)
	_, isAuthorise := r.Operation.(Authorise)
	switch {
	case len(r.claims) != 1 || r.claims[0].Key != r.Requester():
		return errors.New("its requester is not its one signer")
	case r.Challenge.Intent != DigestOf(o.Intent) || r.Challenge.Scope.Network != r.Intent.Network:
		return errors.New("its challenge is for another intent")
	case ownChallenge != (o.ByRecipient == nil):
		return errors.New("a challenge has its own signature exactly when it is another key's")
	case !ownChallenge && !isAuthorise:
		return fmt.Errorf("%v has no recipient but its requester", r.Operation.Kind())
	case (slot != nil) != (r.Operation.Class() == Mutation):
		return errors.New("a mutation has a slot, and nothing else has")
	case slot != nil && isFence != (slot.Sequence == 0):
		return errors.New("a fence has sequence number 0, and nothing else has")
	}
	return nil
}

// Requester returns the key that asks.
func (r *Request) Requester() Key { return r.Intent.Requester }

// Account returns the key whose queue the request belongs in. That of a Join is its ticket, whose
// holder can make any number of device keys.
func (r *Request) Account() Key {
	if join, ok := r.Operation.(Join); ok {
		return join.Ticket
	}
	return r.Requester()
}

// Claims lists the signatures that must verify: the requester's, and a recipient's or a ticket's.
func (r *Request) Claims() []Claim { return r.claims }

// Floors lists the distinct sizes of history that a reply must be shown to extend.
func (r *Request) Floors() []uint64 {
	requester, recipient := r.Floor.History.Size, r.Challenge.Floor.History.Size
	if requester == recipient {
		return []uint64{requester}
	}
	return []uint64{requester, recipient}
}

// decodeAs parses a record of any kind that implements T.
func decodeAs[T Record](b []byte, what string) (T, error) {
	r, err := DecodeAny(b)
	t, ok := r.(T)
	if err == nil && !ok {
		err = malformed("%v is not %s", r.Kind(), what)
	}
	return t, err
}
