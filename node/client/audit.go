package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/wire"
)

// pagePrefix starts the names of the files that hold the pages of an unfinished audit.
const pagePrefix = "audit-"

// An Audit is all of a network's governance records as they stood at one point.
type Audit struct {
	Point   wire.Point
	Records []wire.Record // wire.Policy, Voter, Space, Member, Invitation, SpentTicket, Grant, Application
}

// Audit reads the governance records, which takes a network admin or a grant of inspect-audit. It
// goes on from the pages that an interrupted call left, and starts again if the records change.
func (c *Client) Audit(ctx context.Context) (*Audit, error) {
	c.files.Lock()
	defer c.files.Unlock()
	for attempt := 1; ; attempt++ {
		audit, err := c.audit(ctx)
		if errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrClosed) {
			return nil, err
		}
		if err := c.dropPages(); err != nil {
			return nil, err
		}
		if refusal, refused := errors.AsType[*Refusal](err); err == nil || attempt == auditAttempts || refused && refusal.Code != wire.CodeChanged {
			return audit, err
		}
	}
}

func (c *Client) audit(ctx context.Context) (*Audit, error) {
	pages, floor := c.keptPages(), c.ledger.read()
	op := wire.AuthorityContext{Name: wire.ContextName, Grant: wire.NetworkAccess(c.Network(), wire.ActionInspectAudit)}
	if floor.Witness != nil {
		op.Minimum = floor.Witness.Statement.Point()
	}
	for {
		if len(pages) > 0 {
			op.Cursor = pages[len(pages)-1].Cursor()
		}
		page, d, err := read[wire.ContextPage](ctx, c, op)
		if err != nil {
			return nil, err
		}
		if page.Page.Total > maxAuditRecords {
			return nil, fmt.Errorf("the network has %d records, and an audit holds at most %d", page.Page.Total, maxAuditRecords)
		}
		op.Minimum = d.Statement.Point()
		if pages = append(pages, page); page.Cursor() == nil {
			break
		}
		// The last page is never kept, so every audit ends with a fresh check of the grant and the root.
		if err := store.Put(c.ledger.disk, pagePrefix+strconv.Itoa(len(pages)-1), d.Result.Value); err != nil {
			return nil, err
		}
	}
	records, err := policy.Assemble(c.ledger.read().Scope, pages)
	if err != nil {
		return nil, fmt.Errorf("audit: %w", err)
	}
	if p, ok := records[0].(wire.Policy); !ok || p.Generation < floor.Floor.Generation {
		return nil, ErrForked
	}
	return &Audit{Point: op.Minimum, Records: records}, nil
}

// keptPages stops at the first that it cannot read: that one is simply asked for again.
func (c *Client) keptPages() (pages []wire.ContextPage) {
	for {
		value, err := store.ReadAll(c.ledger.disk, pagePrefix+strconv.Itoa(len(pages)))
		if err != nil {
			return pages
		}
		page, err := wire.Decode[wire.ContextPage](value)
		if err != nil {
			return pages
		}
		pages = append(pages, page)
	}
}

func (c *Client) dropPages() error {
	names, err := c.ledger.disk.List()
	for _, name := range names {
		if strings.HasPrefix(name, pagePrefix) {
			err = errors.Join(err, c.ledger.disk.Remove(name))
		}
	}
	return err
}
