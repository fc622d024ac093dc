package wire

import "errors"

func init() {
	register[HealthCall]("HealthCall")
	register[HealthAnswer]("HealthAnswer")
}

// A HealthCall is a question by a member of Space, which a HealthAnswer answers.
type HealthCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Space   SpaceID
}

func (HealthCall) Kind() Kind { return 170 }
func (HealthCall) isCall()    {}

// A HealthAnswer says how the replicas that an ingress speaks for are doing. It is for people
// to read, and certifies nothing.
type HealthAnswer struct {
	_        struct{} `cbor:",toarray"`
	Replicas []Health
}

func (HealthAnswer) Kind() Kind { return 171 }
func (HealthAnswer) isAnswer()  {}

func (a HealthAnswer) validate() error {
	if len(a.Replicas) > Voters {
		return errors.New("it speaks for more replicas than a committee has")
	}
	return nil
}

// Health is one replica's word about itself.
type Health struct {
	_        struct{} `cbor:",toarray"`
	Key      Key
	State    string
	Epoch    Epoch
	Height   Height
	Now      Millis // zero without a healthy clock
	Clock    string // how its error is bounded, or why it is not
	Evidence uint64 // how many proofs of misbehaviour it holds
}
