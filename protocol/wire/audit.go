package wire

import (
	"errors"
	"fmt"
)

func init() {
	register[AuthorityContext]("AuthorityContext")
	register[ContextPage]("ContextPage")
}

// ContextName is the Name in an AuthorityContext and in a ContextPage.
const ContextName = "AuthorityContext"

// A Point is a certified state.
type Point struct {
	_      struct{} `cbor:",toarray"`
	Epoch  Epoch
	Height Height
	State  Digest
}

// Point returns the state that the statement is about.
func (s ResultStatement) Point() Point {
	return Point{Epoch: s.Scope.Epoch, Height: s.Height, State: s.State}
}

// A Cursor continues a reading of the governance records, for as long as they do not change.
type Cursor struct {
	_     struct{} `cbor:",toarray"`
	Root  Digest
	Total uint64
	Next  uint64
}

// AuthorityContext asks for a ContextPage.
type AuthorityContext struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Grant   Access // names the requester's grant: ActionInspectAudit on the network
	Minimum Point
	Cursor  *Cursor // null for the first page
}

func (AuthorityContext) Kind() Kind   { return 200 }
func (AuthorityContext) Class() Class { return Read }

func (op AuthorityContext) validate() error {
	if op.Name != ContextName || op.Grant.Action != ActionInspectAudit {
		return fmt.Errorf("it must be named %s and rest on %s", ContextName, ActionInspectAudit)
	}
	return nil
}

// A VersionRef names one version of one governance record.
type VersionRef struct {
	_       struct{} `cbor:",toarray"`
	Kind    Kind
	ID      []byte
	Version uint64
	Digest  Digest
}

// A ContextPage is a run of governance records, in the order of their kinds and ids.
type ContextPage struct {
	_    struct{} `cbor:",toarray"`
	Name string
	Refs []VersionRef // one for each record
	Page struct {
		_       struct{} `cbor:",toarray"`
		Root    Digest
		Total   uint64
		Start   uint64
		Next    *uint64 // null exactly at Total
		Records [][]byte
	}
}

func (ContextPage) Kind() Kind { return 201 }

func (c ContextPage) validate() error {
	p := c.Page
	count := uint64(len(p.Records))
	switch end := p.Start + count; {
	case c.Name != ContextName || count == 0 || count > MaxContextRecords || len(c.Refs) != len(p.Records):
		return fmt.Errorf("it must be named %s and hold 1 to %d records, each with its reference", ContextName, MaxContextRecords)
	case end < p.Start || end > p.Total || (p.Next == nil) != (end == p.Total) || p.Next != nil && *p.Next != end:
		return errors.New("its indices are not contiguous")
	}
	return nil
}

// Cursor returns the one for the next page, or nil after the last.
func (c ContextPage) Cursor() *Cursor {
	if c.Page.Next == nil {
		return nil
	}
	return &Cursor{Root: c.Page.Root, Total: c.Page.Total, Next: *c.Page.Next}
}

// recordsView is only ever digested, which is how it can share a kind with AuthorityContext.
type recordsView struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Network struct {
		_           struct{} `cbor:",toarray"`
		ID          NetworkID
		Incarnation Digest
		Epoch       Epoch
	}
	Records Digest
}

func (recordsView) Kind() Kind { return 200 }

// RecordsRoot returns the Root of a ContextPage, given that of the tree over the governance records.
func RecordsRoot(scope Scope, records Digest) Digest {
	view := recordsView{Name: "AuthorityRecordsView", Records: records}
	view.Network.ID, view.Network.Incarnation, view.Network.Epoch = scope.Network, scope.Incarnation, scope.Epoch
	return ID(view)
}
