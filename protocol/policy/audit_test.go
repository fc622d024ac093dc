package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

func (n *network) context(cursor *wire.Cursor) wire.AuthorityContext {
	return wire.AuthorityContext{Name: wire.ContextName, Grant: n.state.networkAccess(wire.ActionInspectAudit), Cursor: cursor}
}

func (n *network) pages(auditor *device) (pages []wire.ContextPage) {
	for cursor := (*wire.Cursor)(nil); cursor != nil || pages == nil; cursor = pages[len(pages)-1].Cursor() {
		pages = append(pages, value[wire.ContextPage](n.t, n.ok(auditor, n.context(cursor))))
	}
	return pages
}

func TestAContextPageIsTheLargestThatFits(t *testing.T) {
	n := newNetwork(t)
	space := n.space()
	for range 70 {
		n.admit(space, wire.Reader)
	}
	for i := range 12 {
		op := wire.Register{Application: strings.Repeat("a", i+1), Actions: []string{"use"}}
		for k := range 20 * (i + 1) {
			op.Deployments = append(op.Deployments, wire.Key{byte(k)})
		}
		n.ok(n.founder, op)
	}
	size := func(page wire.ContextPage) int {
		return len(wire.MustEncode(wire.OperationResult{Outcome: wire.Permit, Value: wire.MustEncode(page)}))
	}
	pages, byCount, byBytes := n.pages(n.founder), 0, 0
	for i, page := range pages[:len(pages)-1] {
		if size(page) > wire.MaxContextBytes {
			t.Errorf("page %d takes %d bytes", i, size(page))
		}
		if len(page.Refs) == wire.MaxContextRecords {
			byCount++
			continue
		}
		byBytes++
		page.Refs, page.Page.Records = append(page.Refs, pages[i+1].Refs[0]), append(page.Page.Records, pages[i+1].Page.Records[0])
		if page.Page.Next = new(*page.Page.Next + 1); *page.Page.Next == page.Page.Total {
			page.Page.Next = nil
		}
		if size(page) <= wire.MaxContextBytes {
			t.Errorf("page %d has room for another record", i)
		}
	}
	// The policy, four voters, a space, its members and their tickets, a grant and the applications.
	if records, err := Assemble(n.at.Scope, pages); err != nil || len(records) != 1+4+1+71+70+1+12 || byCount == 0 || byBytes == 0 {
		t.Fatalf("%d records, %v; %d pages are full by count and %d by bytes", len(records), err, byCount, byBytes)
	}

	swapped, altered := slices.Clone(pages), slices.Clone(pages)
	swapped[0], swapped[1] = swapped[1], swapped[0]
	forged := wire.Policy{Network: n.at.Scope.Network, Generation: 9}
	altered[0].Page.Records = slices.Concat([][]byte{wire.MustEncode(forged)}, pages[0].Page.Records[1:])
	altered[0].Refs = slices.Concat([]wire.VersionRef{refOf(forged, wire.MustEncode(forged))}, pages[0].Refs[1:])
	for name, pages := range map[string][]wire.ContextPage{"no": nil, "the first": pages[:2], "the last": pages[1:], "swapped": swapped, "altered": altered} {
		if _, err := Assemble(n.at.Scope, pages); err == nil {
			t.Errorf("%s pages make a context", name)
		}
	}
}

func TestEachContinuationIsJudgedAfresh(t *testing.T) {
	n := newNetwork(t)
	space, auditor, audit := n.space(), n.device(), n.state.networkAccess(wire.ActionInspectAudit)
	var member *device
	for range 40 {
		member = n.admit(space, wire.Admin)
	}
	n.refused(wire.CodeDenied, member, n.context(nil))
	n.ok(n.founder, grant(auditor, audit))
	next := n.context(n.pages(auditor)[0].Cursor())

	n.ok(member, publish(n.next(member, space)))
	n.ok(auditor, next)
	for _, minimum := range []wire.Point{{Epoch: 1}, {Height: n.at.Height + 9}, {Height: n.at.Height + 3}} {
		next.Minimum = minimum
		n.refused(wire.CodeFloorAhead, auditor, next)
	}
	next.Minimum = wire.Point{Height: n.at.Height + 1, State: n.state.Digest()}
	n.ok(auditor, next)

	n.ok(n.founder, wire.SetRole{Space: space, Device: member.Key(), Role: wire.Reader})
	n.refused(12, auditor, next)
	n.ok(n.founder, wire.RevokeGrant{Subject: auditor.Key(), Access: audit})
	n.refused(wire.CodeGrantInactive, auditor, next)
}

func TestTenThousandMembersPageThrough(t *testing.T) {
	const members = 10_000
	n := newNetwork(t)
	space := n.space()
	crowd := draft{State: n.state, writes: map[string][]byte{}}
	for i := range members {
		crowd.put(wire.Member{Space: space, Device: sha256.Sum256(fmt.Append(nil, i)), Name: "device", Role: wire.Reader, Version: 1})
	}
	n.store(crowd.finish())
	if records, err := Assemble(n.at.Scope, n.pages(n.founder)); err != nil || len(records) != members+8 {
		t.Errorf("%d records, %v", len(records), err)
	}
}
