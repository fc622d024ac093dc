package wire

import (
	"errors"
	"fmt"
)

func init() {
	register[Vote]("Vote")
	register[QC]("QC")
	register[NewView]("NewView")
	register[Node]("Node")
	register[Command]("Command")
	register[Wish]("WISH")
	register[Checkpoint]("Checkpoint")
}

// A Phase is one of the three rounds of votes in a view.
type Phase uint8

// The phases, in the order in which a view passes through them.
const (
	Prepare Phase = iota
	PreCommit
	Commit
)

func (p Phase) String() string {
	if p > Commit {
		return fmt.Sprintf("phase %d", uint8(p))
	}
	return [...]string{"Prepare", "PreCommit", "Commit"}[p]
}

// A Vote is a replica's word for one node in one phase of one view.
type Vote struct {
	_     struct{} `cbor:",toarray"`
	Scope Scope
	View  View
	Phase Phase
	Node  Digest
}

// Kind is 11.
func (Vote) Kind() Kind { return 11 }

func (v Vote) validate() error {
	switch {
	case v.Phase > Commit:
		return fmt.Errorf("there is no %v", v.Phase)
	case v.View == 0:
		return errors.New("nobody votes in view 0")
	}
	return nil
}

// A QC is a quorum's signatures on one vote. The genesis QC has neither vote nor signatures.
type QC struct {
	_          struct{} `cbor:",toarray"`
	Scope      Scope
	Vote       *[]byte // an encoded Vote
	Signatures []Pair
}

// Kind is 12.
func (QC) Kind() Kind { return 12 }

// Identity is the digest of the QC without its signatures, so every proof of one vote has the same.
func (qc QC) Identity() Digest {
	bare, _ := marshal(&QC{Scope: qc.Scope, Vote: qc.Vote}) // fails only for a type outside the profile
	return DigestOf(bare)
}

func (qc QC) validate() error {
	if len(qc.Signatures) > Voters {
		return errors.New("it has more signatures than there are voters")
	}
	if _, err := qc.statement(); err != nil {
		return err
	}
	return checkSorted(qc.Signatures)
}

// statement returns the embedded vote, which is zero in the genesis QC.
func (qc QC) statement() (Vote, error) {
	if qc.Vote == nil {
		if len(qc.Signatures) > 0 {
			return Vote{}, errors.New("the genesis QC carries signatures")
		}
		return Vote{}, nil
	}
	vote, err := Decode[Vote](*qc.Vote)
	if err == nil && vote.Scope != qc.Scope {
		err = errors.New("the QC and its vote differ in scope")
	}
	return vote, err
}

// A NewView tells the leader of a view the highest Prepare QC that a replica held on entering it.
type NewView struct {
	_      struct{} `cbor:",toarray"`
	Scope  Scope
	View   View
	HighQC Digest // the QC's identity
}

// Kind is 13.
func (NewView) Kind() Kind { return 13 }

// A Node is one proposal. In the genesis, view and height are zero and the three digests null.
type Node struct {
	_           struct{} `cbor:",toarray"`
	Scope       Scope
	View        View
	Height      Height
	Parent      *Digest
	Command     *Digest
	EvaluatedAt Millis  // the only time that execution sees
	Justify     *Digest // the identity of a Prepare QC from an earlier view
}

// Kind is 14.
func (Node) Kind() Kind { return 14 }

func (n Node) validate() error {
	genesis := n.View == 0
	if genesis != (n.Height == 0) || genesis != (n.Parent == nil) || genesis != (n.Command == nil) || genesis != (n.Justify == nil) {
		return errors.New("a node has a view, height, parent, command and justification, and the genesis has none")
	}
	return nil
}

// A Command is the batch of signed requests that a node orders. The empty one is inert: it only
// finishes a prepared branch.
type Command struct {
	_        struct{} `cbor:",toarray"`
	Requests [][]byte
}

// Kind is 15.
func (Command) Kind() Kind { return 15 }

// Size is the bytes of its requests.
func (c Command) Size() (size int) {
	for _, r := range c.Requests {
		size += len(r)
	}
	return size
}

func (c Command) validate() error {
	if size := c.Size(); len(c.Requests) > MaxBatch || size > MaxCommandBytes {
		return fmt.Errorf("%d requests of %d bytes is over the limit of %d and %d", len(c.Requests), size, MaxBatch, MaxCommandBytes)
	}
	return nil
}

// A Wish asks the synchroniser for a view.
type Wish struct {
	_     struct{} `cbor:",toarray"`
	Scope Scope
	View  View
}

// Kind is 16.
func (Wish) Kind() Kind { return 16 }

// A Checkpoint states the whole applied state at a committed node. Three signatures certify it.
type Checkpoint struct {
	_           struct{} `cbor:",toarray"`
	Scope       Scope
	Height      Height
	Node        Digest
	EvaluatedAt Millis
	StateDigest Digest
	TreeSize    uint64 // of the history
	TreeRoot    Digest
	Terminal    *Digest // of the Succession, if the epoch ends here
}

// Kind is 45.
func (Checkpoint) Kind() Kind { return 45 }
