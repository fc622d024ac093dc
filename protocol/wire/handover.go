package wire

import (
	"errors"
	"slices"
)

func init() {
	register[Nominate]("Nominate")
	register[Reconfigure]("Reconfigure")
	register[Nomination]("Nomination")
	register[Succession]("Succession")
	register[Ready]("Ready")
	register[Handover]("Handover")
	register[EpochCall]("EpochCall")
	register[HandoverCall]("HandoverCall")
	register[TransferCall]("TransferCall")
	register[FloorCall]("FloorCall")
}

// Nominate admits four fresh keys as the next committee, in place of any nominated before.
type Nominate struct {
	_      struct{} `cbor:",toarray"`
	Voters [Voters]Key
}

func (Nominate) Kind() Kind   { return 73 }
func (Nominate) Class() Class { return Mutation }
func (op Nominate) validate() error {
	return Descriptor{Voters: op.Voters, Protocol: Protocol}.validate()
}

// A Nomination is the state that Nominate leaves.
type Nomination struct {
	_      struct{} `cbor:",toarray"`
	Voters [Voters]Key
}

func (Nomination) Kind() Kind { return 108 }

// A Succession names the committee of an epoch after the first. The state keeps the latest.
type Succession struct {
	_     struct{} `cbor:",toarray"`
	Epoch Epoch
	Cards [Voters]Card // in the order of their keys
}

func (Succession) Kind() Kind { return 109 }

func (s Succession) validate() error {
	return errors.Join(validateCards(s.Cards[:]), Nominate{Voters: s.Voters()}.validate())
}

// NewSuccession puts cards in order.
func NewSuccession(epoch Epoch, cards [Voters]Card) (Succession, error) {
	slices.SortFunc(cards[:], func(a, b Card) int { return a.Key.Compare(b.Key) })
	s := Succession{Epoch: epoch, Cards: cards}
	return s, s.validate()
}

// Voters returns the keys of the cards.
func (s Succession) Voters() (keys [Voters]Key) {
	for i, card := range s.Cards {
		keys[i] = card.Key
	}
	return keys
}

// Reconfigure is the terminal declaration: it ends the epoch before that of Next, whose keys must
// be the nominated ones. Nothing after it is executed in that epoch.
type Reconfigure struct {
	_    struct{} `cbor:",toarray"`
	Next Succession
}

func (Reconfigure) Kind() Kind         { return 74 }
func (Reconfigure) Class() Class       { return Mutation }
func (op Reconfigure) validate() error { return op.Next.validate() }

// Ready is a successor's word that it has durably installed the state of a handoff.
type Ready struct {
	_       struct{} `cbor:",toarray"`
	Scope   Scope    // the new one
	Handoff Digest   // of the terminal Checkpoint
}

func (Ready) Kind() Kind { return 130 }

// A Handover is one link in the chain of a network's epochs. With the old committee's quorum it is
// a handoff, and with the new one's too it is complete. Since each quorum signs for the other's
// descriptor, a complete one can be checked from either end.
type Handover struct {
	_          struct{} `cbor:",toarray"`
	From       Descriptor
	Handoff    Checkpoint // whose Terminal is the digest of Next
	Signatures []Pair     // of From's voters, over Handoff
	Path       []Digest   // shows the terminal node to be the last of Handoff's history
	Next       Succession
	Readies    []Pair // of Next's voters, over Ready
}

func (Handover) Kind() Kind { return 131 }

func (h Handover) validate() error { return errors.Join(h.From.validate(), h.Next.validate()) }

// To derives the next descriptor, so that a handover can change nothing but the voters.
func (h Handover) To() Descriptor {
	next := h.From
	next.Epoch, next.Voters, next.BootstrapTime = h.Next.Epoch, h.Next.Voters(), h.Handoff.EvaluatedAt
	return next
}

// Ready returns what the successors sign.
func (h Handover) Ready() Ready {
	return Ready{Scope: h.To().Committee().Scope, Handoff: ID(h.Handoff)}
}

// Complete reports whether a verified handover has its ready quorum.
func (h Handover) Complete() bool { return len(h.Readies) >= Quorum }

// History returns the history that the next epoch starts with.
func (h Handover) History() Prefix { return Prefix{Size: h.Handoff.TreeSize, Root: h.Handoff.TreeRoot} }

// An EpochCall asks for the complete Handover that ended an epoch.
type EpochCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Epoch   Epoch
}

func (EpochCall) Kind() Kind { return 132 }

// A HandoverCall tells a successor of a handoff that the caller can serve, and of the Readies so
// far. Its answer is the Handover as the successor then holds it.
type HandoverCall struct {
	_        struct{} `cbor:",toarray"`
	Handover Handover
}

func (HandoverCall) Kind() Kind        { return 133 }
func (c HandoverCall) validate() error { return c.Handover.validate() }

// A TransferCall is a successor's request for state. With no Page it asks for a CertifiedCheckpoint,
// and then for that one's HistoryPages and StatePages, which Page names as a repair does.
type TransferCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Page    []byte
}

func (TransferCall) Kind() Kind { return 134 }

// A FloorCall shows a committee a ResultStatement that it certified and seems to have forgotten.
// Its answer is a Rejection.
type FloorCall struct {
	_       struct{} `cbor:",toarray"`
	Network NetworkID
	Witness Envelope
}

func (FloorCall) Kind() Kind { return 135 }

func (EpochCall) isCall()    {}
func (HandoverCall) isCall() {}
func (TransferCall) isCall() {}
func (FloorCall) isCall()    {}

func (Handover) isAnswer()            {}
func (CertifiedCheckpoint) isAnswer() {}
func (HistoryPage) isAnswer()         {}
func (StatePage) isAnswer()           {}
