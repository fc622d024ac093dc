package wire

import (
	"errors"
	"fmt"
)

func init() {
	register[ExecutedResult]("ExecutedResult")
	register[OperationResult]("OperationResult")
	register[ResultStatement]("ResultStatement")
	register[Certificate]("Certificate")
	register[Completion]("Completion")
	register[Consistency]("Consistency")
}

// An Outcome is what the authority decided. The zero one permits nothing.
type Outcome uint8

const (
	// Refuse is a decision against.
	Refuse Outcome = iota
	// Permit is a decision for.
	Permit
	// Pending is no decision yet. Like Refuse, it permits nothing.
	Pending
)

// An OperationResult is the answer to an operation.
type OperationResult struct {
	_       struct{} `cbor:",toarray"`
	Outcome Outcome
	Code    Code   // why, unless the outcome is Permit
	Value   []byte // the encoded record that a permitted operation returns, if any
}

// Kind is 24.
func (OperationResult) Kind() Kind { return 24 }

func (r OperationResult) validate() error {
	switch {
	case r.Outcome > Pending:
		return fmt.Errorf("there is no outcome %d", r.Outcome)
	case (r.Outcome == Permit) != (r.Code == CodeNone), r.Outcome != Permit && len(r.Value) > 0:
		return errors.New("a permit has no code, and nothing else has a value")
	}
	return nil
}

// A Completion says what became of the mutation in one slot, and holds nothing protected.
type Completion struct {
	_      struct{} `cbor:",toarray"`
	Slot   Slot
	Intent Digest
	Code   Code // CodeNone if it took effect
	Epoch  Epoch
	Height Height // where it was first executed
}

// Kind is 28.
func (Completion) Kind() Kind { return 28 }

// An ExecutedResult is the answer to one OrderedRequest. Through the three digests it binds the
// operation and both floors, and the recipient's session, nonce and consent. The statement that
// includes it binds the policy, the committed position and the evaluation time.
type ExecutedResult struct {
	_         struct{} `cbor:",toarray"`
	Request   Digest
	Intent    Digest
	Challenge Digest
	Requester Key
	Recipient Key
	NotBefore Millis      // the latest among the credentials used
	ExpiresAt Millis      // zero unless the outcome is Permit
	Stream    *Completion // answering a fresh mutation: the stream's last, which may be this one's
	Result    OperationResult
}

// Kind is 23.
func (ExecutedResult) Kind() Kind { return 23 }

func (r ExecutedResult) validate() error { return r.Result.validate() }

// A ResultStatement is the one thing that a replica signs about a node that it has durably applied.
type ResultStatement struct {
	_           struct{} `cbor:",toarray"`
	Scope       Scope
	Height      Height
	Node        Digest
	EvaluatedAt Millis
	State       Digest // after the node, as Generation is
	Generation  uint64
	HistorySize uint64 // with the node
	HistoryRoot Digest
	ResultCount uint64
	ResultsRoot Digest
}

// Kind is 25.
func (ResultStatement) Kind() Kind { return 25 }

// Floor returns the floor that the statement establishes, once it is certified.
func (s ResultStatement) Floor() Floor {
	return Floor{History: Prefix{Size: s.HistorySize, Root: s.HistoryRoot}, Generation: s.Generation}
}

// A Certificate proves one result to anyone who knows the committee.
type Certificate struct {
	_          struct{} `cbor:",toarray"`
	Statement  ResultStatement
	Signatures []Pair // over the encoded Statement
	Result     []byte // an encoded ExecutedResult
	Index      uint64 // of Result among the node's
	Path       []Digest
}

// Kind is 26.
func (Certificate) Kind() Kind { return 26 }

// A Consistency is an RFC 9162 proof that a history of To nodes extends one of From.
type Consistency struct {
	_        struct{} `cbor:",toarray"`
	From, To uint64
	Path     []Digest
}

// Kind is 29.
func (Consistency) Kind() Kind { return 29 }
