package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/protocol/wire"
)

// view returns the root and the number of the governance records.
func (s State) view(scope wire.Scope) (wire.Digest, uint64) {
	digest, total := s.root.under(governance).summary()
	return wire.RecordsRoot(scope, digest), total
}

func refOf(record wire.Record, encoded []byte) wire.VersionRef {
	ref := wire.VersionRef{Kind: record.Kind(), Digest: wire.DigestOf(encoded)}
	ref.ID = []byte(strings.TrimPrefix(keyOf(record), key(record.Kind())))
	switch r := record.(type) {
	case wire.Policy:
		ref.Version = r.Generation
	case wire.Member:
		ref.Version = r.Version
	case wire.Grant:
		ref.Version = r.Version
	case wire.Succession:
		ref.Version = uint64(r.Epoch)
	case wire.Application:
		ref.Version = r.Tenure
	}
	return ref
}

func (e *evaluation) authorityContext(op wire.AuthorityContext) (wire.Record, wire.Code) {
	if op.Grant != e.networkAccess(wire.ActionInspectAudit) {
		return nil, wire.CodeDenied
	}
	if code := e.needNetwork(wire.ActionInspectAudit); code != wire.CodeNone {
		return nil, code
	}
	order := cmp.Or(cmp.Compare(op.Minimum.Epoch, e.at.Scope.Epoch), cmp.Compare(op.Minimum.Height, e.at.Height))
	if order > 0 || order == 0 && op.Minimum.State != e.Digest() {
		return nil, wire.CodeFloorAhead
	}

	whole := wire.ContextPage{Name: wire.ContextName}
	p := &whole.Page
	p.Root, p.Total = e.view(e.at.Scope)
	if c := op.Cursor; c != nil {
		if c.Root != p.Root || c.Total != p.Total {
			return nil, wire.CodeChanged
		}
		if p.Start = c.Next; p.Start >= p.Total {
			return nil, wire.CodeNotFound
		}
	}
	records, size := e.root.under(governance), 0
	for i := p.Start; i < min(p.Total, p.Start+wire.MaxContextRecords) && size <= wire.MaxContextBytes; i++ {
		record := records.at(i).record
		encoded := wire.MustEncode(record)
		whole.Refs, p.Records = append(whole.Refs, refOf(record, encoded)), append(p.Records, encoded)
		size += len(encoded)
	}

	first := func(count int) wire.ContextPage {
		page := whole
		page.Refs, page.Page.Records = whole.Refs[:count], p.Records[:count]
		if next := p.Start + uint64(count); next < p.Total {
			page.Page.Next = &next
		}
		return page
	}
	for count := len(p.Records); count > 0; count-- {
		page := first(count)
		if len(wire.MustEncode(wire.OperationResult{Outcome: wire.Permit, Value: wire.MustEncode(page)})) <= wire.MaxContextBytes {
			return page, wire.CodeNone
		}
	}
	return nil, wire.CodeCapacity
}

// Assemble returns the governance records in pages, if those are all the pages of one view, in
// order. Anything less is no context at all.
func Assemble(scope wire.Scope, pages []wire.ContextPage) ([]wire.Record, error) {
	var records []wire.Record
	var encoded [][]byte
	var previous wire.VersionRef
	for _, page := range pages {
		if p := page.Page; p.Root != pages[0].Page.Root || p.Total != pages[0].Page.Total || p.Start != uint64(len(records)) {
			return nil, errors.New("the pages are not consecutive ones of one view")
		}
		for i, value := range page.Page.Records {
			record, err := wire.DecodeAny(value)
			if err != nil {
				return nil, err
			}
			ref := refOf(record, value)
			if !reflect.DeepEqual(ref, page.Refs[i]) || cmp.Or(cmp.Compare(previous.Kind, ref.Kind), bytes.Compare(previous.ID, ref.ID)) >= 0 {
				return nil, fmt.Errorf("record %d is out of order, or is not what its reference names", len(records))
			}
			records, encoded, previous = append(records, record), append(encoded, value), ref
		}
	}
	state, err := Load(slices.Values(encoded))
	if err != nil {
		return nil, err
	}
	if root, total := state.view(scope); len(pages) == 0 || root != pages[0].Page.Root || total != uint64(len(records)) || total != pages[0].Page.Total {
		return nil, errors.New("the records are not all those under their root")
	}
	return records, nil
}
