package wire

import "fmt"

func init() {
	register[SubmitCall]("SubmitCall")
	register[Reply]("Reply")
	register[TimeCall]("TimeCall")
	register[TimeAnswer]("TimeAnswer")
	register[ClockReading]("ClockReading")
	register[ProofCall]("ProofCall")
	register[AddressCall]("AddressCall")
	register[AddressAnswer]("AddressAnswer")
	register[TokenCall]("TokenCall")
	register[Rejection]("Rejection")
}

// RequestProtocol is the libp2p protocol between a device and an ingress. A stream carries one
// frame with a Call, then one with its Answer, any number of times. A reset abandons a call.
const RequestProtocol = "/copse/request/1"

// A Call is what a device sends to an ingress.
type Call interface {
	Record
	isCall()
}

// An Answer is what a Call asks for, or a Rejection.
type Answer interface {
	Record
	isAnswer()
}

// DecodeCall parses a call of any kind.
func DecodeCall(b []byte) (Call, error) { return decodeAs[Call](b, "a call") }

// DecodeAnswer parses an answer of any kind.
func DecodeAnswer(b []byte) (Answer, error) { return decodeAs[Answer](b, "an answer") }

// Expect returns the outcome of a call as the answer A, or else as an error, which may be a Rejection.
func Expect[A Answer](answer Answer, err error) (A, error) {
	wanted, ok := answer.(A)
	if rejection, rejected := answer.(Rejection); rejected {
		err = rejection
	} else if err == nil && !ok {
		err = fmt.Errorf("an ingress answered with %T", answer)
	}
	return wanted, err
}

func (SubmitCall) isCall()  {}
func (TimeCall) isCall()    {}
func (ProofCall) isCall()   {}
func (AddressCall) isCall() {}
func (TokenCall) isCall()   {}

func (Reply) isAnswer()         {}
func (TimeAnswer) isAnswer()    {}
func (Consistency) isAnswer()   {}
func (AddressAnswer) isAnswer() {}
func (Token) isAnswer()         {}
func (Rejection) isAnswer()     {}

// A SubmitCall asks for a request to be ordered, and for its Reply.
type SubmitCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Request []byte // signed
}

func (SubmitCall) Kind() Kind { return 30 }

// A Reply is a certified result, with a proof from each of its request's floors that it extends.
type Reply struct {
	_           struct{} `cbor:",toarray"`
	Certificate Certificate
	Proofs      []Consistency
}

func (Reply) Kind() Kind { return 31 }

// A TimeCall asks for a TimeAnswer.
type TimeCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Nonce   [32]byte
}

func (TimeCall) Kind() Kind { return 32 }

// A TimeAnswer holds a signed ClockReading from each voter that the ingress speaks for.
type TimeAnswer struct {
	_        struct{} `cbor:",toarray"`
	Readings []Envelope
}

func (TimeAnswer) Kind() Kind { return 33 }

// A ClockReading is a replica's healthy clock, read after it saw Nonce.
type ClockReading struct {
	_     struct{} `cbor:",toarray"`
	Scope Scope
	Nonce [32]byte
	Now   Millis
}

func (ClockReading) Kind() Kind { return 34 }

// A ProofCall asks for a Consistency. A device needs one when its floor rose while it was waiting
// for a reply.
type ProofCall struct {
	_        struct{} `cbor:",toarray"`
	Network  NetworkID
	From, To uint64
}

func (ProofCall) Kind() Kind { return 35 }

// An AddressCall tells where the caller listens, and asks for an AddressAnswer.
type AddressCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Space   SpaceID
	Addrs   []Address
}

func (AddressCall) Kind() Kind        { return 36 }
func (c AddressCall) validate() error { return Card{Addresses: c.Addrs}.validate() }

// An AddressAnswer says where a space's members and the network's ingresses listen. It is a hint.
type AddressAnswer struct {
	_         struct{} `cbor:",toarray"`
	Members   []Card
	Ingresses []Card
}

func (AddressAnswer) Kind() Kind { return 37 }

func (a AddressAnswer) validate() error {
	if err := validateIngresses(a.Ingresses); err != nil {
		return err
	}
	return validateCards(a.Members)
}

// A TokenCall asks for the Token whose descriptor has the digest Anchor.
type TokenCall struct {
	_      struct{} `cbor:",toarray"`
	Anchor Digest
}

func (TokenCall) Kind() Kind { return 38 }

// A Rejection is one ingress's word that it will not serve a call. It certifies nothing.
//
//nolint:errname // It is a record first.
type Rejection struct {
	_    struct{} `cbor:",toarray"`
	Code Code
}

func (Rejection) Kind() Kind      { return 39 }
func (r Rejection) Error() string { return r.Code.String() }
