package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

func init() {
	register[Equivocation]("Equivocation")
	register[Conflict]("Conflict")
}

// A Step is one of the things that a replica signs at most once in a view.
type Step uint8

// The steps, in their order. The votes follow StepVote in the order of their phases.
const (
	StepNewView Step = iota
	StepProposal
	StepVote
	Steps = StepVote + Step(Commit) + 1
)

// Step returns the step of a vote in this phase.
func (p Phase) Step() Step { return StepVote + Step(p) }

// A Turn is one step of one view. Two different statements by one voter in one turn prove it faulty.
type Turn struct {
	View View
	Step Step
}

// Compare orders turns in time.
func (t Turn) Compare(other Turn) int {
	return cmp.Or(cmp.Compare(t.View, other.View), cmp.Compare(t.Step, other.Step))
}

// A Statement is a NewView, a proposed Node or a Vote, with one voter's verified signature.
type Statement struct {
	Turn
	Voter    int
	Record   Record
	Envelope Envelope
}

// OpenStatement checks that e holds a statement of this committee's scope, signed by one voter. v may be nil.
func (c *Committee) OpenStatement(v *Verifier, e Envelope) (Statement, error) {
	s, scope, err := readStatement(e)
	switch {
	case err != nil:
		return Statement{}, err
	case scope != c.Scope:
		return Statement{}, ErrScope
	case len(e.Signatures) != 1 || c.Index(e.Signatures[0].Key) < 0:
		return Statement{}, errors.New("a statement is signed by exactly one voter")
	case !v.Verify(e.Claims()...):
		return Statement{}, ErrSignature
	}
	s.Voter = c.Index(e.Signatures[0].Key)
	return s, nil
}

func readStatement(e Envelope) (s Statement, scope Scope, err error) {
	s.Envelope = e
	if s.Record, err = DecodeAny(e.Payload); err != nil {
		return s, scope, err
	}
	switch r := s.Record.(type) {
	case NewView:
		scope, s.Turn = r.Scope, Turn{r.View, StepNewView}
	case Node:
		scope, s.Turn = r.Scope, Turn{r.View, StepProposal}
	case Vote:
		scope, s.Turn = r.Scope, Turn{r.View, r.Phase.Step()}
	default:
		err = fmt.Errorf("%v is not a statement of a view", r.Kind())
	}
	return s, scope, err
}

// An Equivocation is two different statements by one voter in one turn.
type Equivocation struct {
	_             struct{} `cbor:",toarray"`
	First, Second Envelope
}

func (Equivocation) Kind() Kind { return 54 }

// VerifyEquivocation returns the first of the two statements, if they do prove its voter faulty.
func (c *Committee) VerifyEquivocation(v *Verifier, e Equivocation) (Statement, error) {
	first, err1 := c.OpenStatement(v, e.First)
	second, err2 := c.OpenStatement(v, e.Second)
	if err := cmp.Or(err1, err2); err != nil {
		return Statement{}, err
	}
	if first.Voter != second.Voter || first.Turn != second.Turn || bytes.Equal(e.First.Payload, e.Second.Payload) {
		return Statement{}, errors.New("the two statements do not contradict each other")
	}
	return first, nil
}

// A Conflict is two Commit QCs for nodes on different branches: more than one replica is faulty.
type Conflict struct {
	_              struct{} `cbor:",toarray"`
	Earlier, Later QC
	Ancestry       []Node // Later's node and its ancestors, as far as they are from views after Earlier's
	Fork           *QC    // what justifies the last of them, if there are any
}

func (Conflict) Kind() Kind { return 55 }

func (c Conflict) validate() error {
	errs := []error{c.Earlier.validate(), c.Later.validate()}
	for _, n := range c.Ancestry {
		errs = append(errs, n.validate())
	}
	if c.Fork != nil {
		errs = append(errs, c.Fork.validate())
	}
	return errors.Join(errs...)
}

// VerifyConflict checks that a decoded conflict is one.
func (c *Committee) VerifyConflict(v *Verifier, conflict Conflict) error {
	earlier, err1 := c.VerifyQC(v, conflict.Earlier)
	later, err2 := c.VerifyQC(v, conflict.Later)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	errNone := errors.New("the two QCs are not shown to commit different branches")
	id, view := later.Node, later.View
	for i, n := range conflict.Ancestry {
		if ID(n) != id || n.View <= earlier.View {
			return errNone
		}
		if id = *n.Parent; i == len(conflict.Ancestry)-1 {
			if conflict.Fork == nil || conflict.Fork.Identity() != *n.Justify {
				return errNone
			}
			fork, _ := conflict.Fork.statement()
			view = fork.View
		}
	}
	if earlier.Phase != Commit || later.Phase != Commit || later.View < earlier.View || view > earlier.View || id == earlier.Node {
		return errNone
	}
	return nil
}
