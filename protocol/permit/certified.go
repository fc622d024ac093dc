package permit

import (
	"errors"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ErrBelowFloor means that a result was executed no later than a floor that its request named.
var ErrBelowFloor = errors.New("the result is from below the floor")

// Certified is a result that a quorum has signed for. It is history, and not yet permission.
type Certified struct {
	wire.ExecutedResult
	Statement  wire.ResultStatement
	Signatures []wire.Pair
}

// Verify checks that three of the committee signed a statement that includes the result. v may be nil.
func Verify(committee *wire.Committee, v *wire.Verifier, c *wire.Certificate) (*Certified, error) {
	if c.Statement.Scope != committee.Scope {
		return nil, wire.ErrScope
	}
	result, err := wire.Decode[wire.ExecutedResult](c.Result)
	if err != nil {
		return nil, err
	}
	if err := history.Includes(c); err != nil {
		return nil, err
	}
	if err := committee.VerifyQuorum(v, wire.MustEncode(c.Statement), c.Signatures); err != nil {
		return nil, err
	}
	return &Certified{ExecutedResult: result, Statement: c.Statement, Signatures: c.Signatures}, nil
}

// Extends checks, with one of proofs, that the result was executed after floor and in its history.
func (r *Certified) Extends(floor wire.Floor, proofs []wire.Consistency) error {
	reached := r.Statement.Floor()
	if reached.History.Size <= floor.History.Size || reached.Generation < floor.Generation {
		return ErrBelowFloor
	}
	for _, proof := range proofs {
		if proof.From == floor.History.Size {
			return history.Extends(reached.History, floor.History, proof)
		}
	}
	return history.ErrFork
}
