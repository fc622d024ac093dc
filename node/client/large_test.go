package client

import (
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// enrol has a new key redeem a ticket of admin's, without the cost of a client for it.
func (n *testNetwork) enrol(admin *device) error {
	ticket, err := admin.Invite(n.t.Context(), n.space, wire.Writer, time.Hour)
	if err != nil {
		return err
	}
	signer, now := wire.GenerateSigner(), n.now()
	intent := wire.Intent{Network: admin.Network(), Requester: signer.Key(), Operation: wire.MustEncode(ticket.Redeem(admin.Network(), signer.Key(), "member"))}
	challenge := wire.Challenge{
		Scope: n.token.Descriptor.Committee().Scope, Intent: wire.ID(intent), Recipient: signer.Key(), CreatedAt: now, ExpiresAt: now + permit.Lifetime(wire.Join{}),
	}
	request, err := wire.SignRequest(wire.OrderedRequest{Intent: wire.MustEncode(intent), Challenge: wire.MustEncode(challenge), ExpiresAt: challenge.ExpiresAt}, signer)
	if err == nil {
		_, err = wire.Expect[wire.Reply](n.ingress.Answer(n.t.Context(), signer.Key(), wire.SubmitCall{Network: admin.Network(), Request: request.Bytes}))
	}
	return err
}

// With -v it reports what a Publish costs among ten members and among ten thousand.
func TestLargeAuditOfTenThousandMembers(t *testing.T) {
	if os.Getenv("COPSE_LARGE") == "" {
		t.Skip("set COPSE_LARGE=1")
	}
	const admins, each = 100, 99
	small, large := startNetwork(t), startNetwork(t)
	for range 9 {
		small.admit(wire.Writer)
	}
	var enrolling sync.WaitGroup
	for range admins {
		admin := large.admit(wire.Admin)
		enrolling.Go(func() {
			for range each {
				if err := large.enrol(admin); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	enrolling.Wait()

	var heads [2]wire.Head
	var took [2][]time.Duration
	for range 500 {
		for i, n := range []*testNetwork{small, large} {
			start := time.Now()
			heads[i] = must(n.founder.Publish(t.Context(), header(n.founder, n.space, heads[i])))(t).Feeds[0]
			took[i] = append(took[i], time.Since(start))
		}
	}
	slices.Sort(took[0])
	slices.Sort(took[1])

	if took[1][250] > 2*took[0][250] {
		t.Error("a Publish costs over twice as much among ten thousand")
	}
	start, audited := time.Now(), 0
	records := must(large.founder.Audit(t.Context()))(t).Records
	t.Logf("median Publish: %v among 10, %v among 10,001; an audit of %d records: %v", took[0][250], took[1][250], len(records), time.Since(start))
	for _, record := range records {
		if _, isMember := record.(wire.Member); isMember {
			audited++
		}
	}
	if listed := len(must(large.founder.Members(t.Context(), large.space))(t)); audited != 1+admins*(1+each) || listed != audited {
		t.Errorf("the audit has %d members, and the list %d", audited, listed)
	}
}
