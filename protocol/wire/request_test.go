package wire

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/multiformats/go-multiaddr"
)

var requester, recipient = NewSigner([32]byte{1}), NewSigner([32]byte{2})

// requestParts are those of a coherent request, until a test changes one.
type requestParts struct {
	intent    Intent
	challenge Challenge
	order     OrderedRequest
	signers   []Signer
}

func partsOf(op Operation, to Signer) *requestParts {
	p := &requestParts{intent: Intent{Requester: requester.Key(), Operation: MustEncode(op)}, signers: []Signer{requester}}
	if _, fence := op.(Fence); fence {
		p.intent.Slot = new(Slot{}.Fence())
	} else if op.Class() == Mutation {
		p.intent.Slot = new(Slot{}.Next())
	}
	p.challenge = Challenge{Intent: ID(p.intent), Recipient: to.Key()}
	if to.Key() != requester.Key() {
		p.order.ByRecipient = new(to.Sign(MustEncode(p.challenge)))
	}
	return p
}

func (p *requestParts) signed() []byte {
	p.order.Intent, p.order.Challenge = MustEncode(p.intent), MustEncode(p.challenge)
	envelope, _ := Seal(p.order, p.signers...)
	return MustEncode(envelope)
}

func exampleTicket() Ticket {
	card := NewCard(recipient.Key(), []multiaddr.Multiaddr{multiaddr.StringCast("/ip4/192.0.2.7/tcp/4001")})
	return Ticket{Anchor: Digest{1}, Space: SpaceID{2}, Role: Writer, Secret: [16]byte{3}, Ingresses: []Card{card}}
}

func exampleOperations() []Operation {
	access := ApplicationAccess("printer", "print")
	first := FeedHeader{Seq: 1}
	var cards [Voters]Card
	for i := range cards {
		cards[i] = Card{Key: NewSigner([32]byte{byte(i)}).Key(), Addresses: []Address{{1}}}
	}
	next, _ := NewSuccession(1, cards)
	return []Operation{
		CreateSpace{DeviceName: "laptop"}, Invite{Role: Reader}, CancelInvite{}, exampleTicket().Redeem(NetworkID{}, requester.Key(), "laptop"),
		Publish{Headers: []FeedHeader{first, {Seq: 2, Previous: first.Digest()}}}, SetRole{Role: Admin}, Revoke{Devices: make([]Key, MaxRevokeDevices)},
		Leave{}, Fence{}, IssueGrant{Terms: Terms{Access: access, NotAfter: Never}}, RevokeGrant{Access: access},
		Register{Application: "printer", Actions: []string{"print"}, Deployments: make([]Key, MaxDeployments)}, Withdraw{Application: "printer"},
		Authorise{Access: access}, ReadHeads{}, ReadMembers{}, ReadInvitations{}, StreamStatus{},
		Nominate{Voters: next.Voters()}, Reconfigure{Next: next},
		Import{DeviceName: "laptop", Feeds: slices.Repeat([]ImportedFeed{{Name: strings.Repeat("a", MaxNameBytes)}}, MaxImportFeeds)},
		AuthorityContext{Name: ContextName, Grant: NetworkAccess(NetworkID{}, ActionInspectAudit), Cursor: &Cursor{}},
	}
}

func TestEveryOperationTravelsInARequest(t *testing.T) {
	for _, op := range exampleOperations() {
		r, err := ParseRequest(partsOf(op, requester).signed())
		if err != nil || !reflect.DeepEqual(r.Operation, op) || !verifyAll(r.Claims()) {
			t.Errorf("%v: %v", op.Kind(), err)
		}
	}
}

func TestARequestsPartsMustAgree(t *testing.T) {
	authorise := Authorise{Access: ReadAccess(SpaceID{})}
	rebind := func(p *requestParts) { p.challenge.Intent = ID(p.intent) }
	for name, c := range map[string]struct {
		parts  *requestParts
		change func(*requestParts)
	}{
		"another signer":                  {partsOf(Leave{}, requester), func(p *requestParts) { p.signers[0] = recipient }},
		"a second signer":                 {partsOf(Leave{}, requester), func(p *requestParts) { p.signers = append(p.signers, recipient) }},
		"another intent's challenge":      {partsOf(Leave{}, requester), func(p *requestParts) { p.intent.Slot.Sequence++ }},
		"another network's challenge":     {partsOf(Leave{}, requester), func(p *requestParts) { p.challenge.Scope.Network[0]++ }},
		"an unsigned challenge":           {partsOf(authorise, recipient), func(p *requestParts) { p.order.ByRecipient = nil }},
		"a read for another recipient":    {partsOf(ReadHeads{}, recipient), func(*requestParts) {}},
		"a mutation with no slot":         {partsOf(Leave{}, requester), func(p *requestParts) { p.intent.Slot = nil; rebind(p) }},
		"a read with a slot":              {partsOf(ReadHeads{}, requester), func(p *requestParts) { p.intent.Slot = &Slot{Sequence: 1}; rebind(p) }},
		"a mutation in a fence's slot":    {partsOf(Leave{}, requester), func(p *requestParts) { *p.intent.Slot = Slot{}.Fence(); rebind(p) }},
		"a fence in a mutation's slot":    {partsOf(Fence{}, requester), func(p *requestParts) { *p.intent.Slot = Slot{}.Next(); rebind(p) }},
		"a record that is no operation":   {partsOf(ReadHeads{}, requester), func(p *requestParts) { p.intent.Operation = MustEncode(Policy{}); rebind(p) }},
		"an operation of unknown version": {partsOf(ReadHeads{}, requester), func(p *requestParts) { p.intent.Operation[3]++; rebind(p) }},
	} {
		c.change(c.parts)
		if _, err := ParseRequest(c.parts.signed()); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARequestClaimsEverySignatureInIt(t *testing.T) {
	forged := partsOf(Authorise{Access: ReadAccess(SpaceID{})}, recipient)
	forged.challenge.Nonce[0]++
	stolen := partsOf(exampleTicket().Redeem(NetworkID{}, recipient.Key(), "thief"), requester)
	for name, parts := range map[string]*requestParts{"a changed challenge": forged, "another device's redemption": stolen} {
		if r, err := ParseRequest(parts.signed()); err != nil || verifyAll(r.Claims()) {
			t.Errorf("%s verifies, or does not parse: %v", name, err)
		}
	}
}

func TestBadOperationsAreNotEncoded(t *testing.T) {
	first := FeedHeader{Seq: 1}
	for _, op := range []Operation{
		CreateSpace{}, CreateSpace{DeviceName: "a\x1b[2J"}, CreateSpace{DeviceName: "a\u202eb"}, CreateSpace{DeviceName: "\xff"},
		CreateSpace{DeviceName: strings.Repeat("a", MaxNameBytes+1)}, Invite{Role: NoRole}, SetRole{Role: Admin + 1}, Revoke{},
		Publish{}, Publish{Headers: []FeedHeader{{}}}, Publish{Headers: []FeedHeader{{Seq: 2}}}, Publish{Headers: []FeedHeader{first, first}},
		Publish{Headers: []FeedHeader{first, {Space: SpaceID{1}, Seq: 2, Previous: first.Digest()}}},
		Publish{Headers: []FeedHeader{first, {Author: Key{1}, Seq: 2, Previous: first.Digest()}}},
		IssueGrant{Terms: Terms{Access: Access{Action: "a"}}}, Register{Application: "a", Actions: []string{""}},
	} {
		if _, err := Encode(op); !errors.Is(err, ErrMalformed) {
			t.Errorf("%+v: %v", op, err)
		}
	}
}

func TestATicketSurvivesPastingAndTellsATypo(t *testing.T) {
	ticket := exampleTicket()
	text := ticket.String()
	if len(text) > 256 {
		t.Errorf("a ticket with one address takes %d characters", len(text))
	}
	pasted := "  " + strings.ToUpper(text[:70]) + "\r\n\t" + text[70:] + "\u00a0\n"
	if got, err := ParseTicket(pasted); err != nil || !reflect.DeepEqual(got, ticket) {
		t.Fatalf("a pasted ticket reads as %v, %v", got, err)
	}
	for i := len("copse-ticket-"); i < len(text); i++ {
		typo := "a"
		if text[i] == 'a' {
			typo = "b"
		}
		for _, mistyped := range []string{text[:i], text[:i] + text[i+1:], text[:i] + typo + text[i+1:]} {
			if _, err := ParseTicket(mistyped); err == nil || !strings.Contains(err.Error(), "mistyped") {
				t.Fatalf("a slip at character %d: %v", i, err)
			}
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	for _, op := range exampleOperations() {
		f.Add(partsOf(op, requester).signed())
	}
	f.Fuzz(func(t *testing.T, signed []byte) {
		r, err := ParseRequest(signed)
		if err == nil && (ID(r.Intent) != r.Challenge.Intent || ID(r.Challenge) != r.ChallengeDigest || ID(r.Operation) != DigestOf(r.Intent.Operation)) {
			t.Fatalf("%x parses to parts that are not its own", signed)
		}
	})
}

func FuzzParseTicket(f *testing.F) {
	f.Add(MustEncode(exampleTicket()))
	f.Fuzz(func(t *testing.T, payload []byte) {
		text := formatText(Ticket{}.Kind(), payload) // past the checksum, which a fuzzer cannot guess
		if ticket, err := ParseTicket(text); err == nil && ticket.String() != text {
			t.Fatalf("%s reads as %v", text, ticket)
		}
	})
}
