package client

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestAPermitIsForOneChallengeOnce(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	holder, other, access := n.admit(wire.Reader), n.admit(wire.Reader), wire.ReadAccess(n.space)
	challenge, answer := authorised(holder, n.founder, access)
	elsewhere := wire.ReadAccess(must(n.founder.CreateSpace(ctx, "founder"))(t))

	for name, err := range map[string]error{
		"another holder":    failure(other.Authorise(ctx, challenge.Bytes, n.founder.Key(), access)),
		"another access":    failure(holder.Authorise(ctx, challenge.Bytes, n.founder.Key(), elsewhere)),
		"another recipient": failure(holder.Authorise(ctx, challenge.Bytes, other.Key(), access)),
	} {
		if err == nil {
			t.Errorf("a challenge is answered for %s", name)
		}
	}
	is(t, failure(other.Accept(ctx, must(other.Challenge(ctx, holder.Key(), access))(t), answer)), permit.ErrOtherChallenge)
	is(t, failure(n.founder.Accept(ctx, must(n.founder.Challenge(ctx, holder.Key(), access))(t), answer)), permit.ErrOtherChallenge)
	must(n.founder.Accept(ctx, challenge, answer))(t)
	is(t, failure(n.founder.Accept(ctx, challenge, answer)), ErrUsed)

	consent := wire.Digest{7}
	challenge = must(n.founder.challengeWithConsent(ctx, holder.Key(), access, &consent))(t)
	consented := must(holder.Authorise(ctx, challenge.Bytes, n.founder.Key(), access))(t)
	must(n.founder.Accept(ctx, challenge, consented.Bytes))(t)
	if terms := challenge.issued.Record; *terms.Consent != consent || consented.RenewIn <= 0 || consented.RenewIn > 1750*time.Millisecond {
		t.Errorf("the consent is %v, and the permit is to be renewed in %v", terms.Consent, consented.RenewIn)
	}

	challenge = must(n.founder.Challenge(ctx, holder.Key(), elsewhere))(t)
	refused(t, failure(holder.Authorise(ctx, challenge.Bytes, n.founder.Key(), elsewhere)), wire.CodeNotMember)
}

func TestAPermitEndsWithASuspensionOrARestart(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	holder, access := n.admit(wire.Reader), wire.ReadAccess(n.space)
	p := permitted(holder, n.founder, access)
	challenge, answer := authorised(holder, n.founder, access)
	n.founder.sleep(5 * time.Second)
	is(t, p.Check(), permit.ErrExpired)
	is(t, failure(n.founder.Accept(ctx, challenge, answer)), permit.ErrExpired)

	challenge, answer = authorised(holder, n.founder, access)
	n.founder.restart()
	is(t, failure(n.founder.Accept(ctx, challenge, answer)), permit.ErrOtherSession)
}

func TestAKnownRevocationEndsAPermitAtOnce(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	access := wire.ReadAccess(n.space)
	for name, learn := range map[string]func(server, holder *device){
		"a head certificate": func(server, _ *device) {
			must(server.VerifyHeads(must(n.founder.Heads(ctx, n.space))(t)[0].Bytes))(t)
		},
		"a read": func(server, _ *device) { must(server.Members(ctx, n.space))(t) },
		"a refusal of its own": func(server, _ *device) {
			refused(t, failure(server.Invites(ctx, n.space)), wire.CodeDenied)
		},
		"the holder's refusal": func(server, holder *device) {
			challenge := must(server.Challenge(ctx, holder.Key(), access))(t)
			r := must(newRequest(holder.Network(), holder.Key(), wire.Authorise{Access: access}))(t)
			d := must(holder.submit(ctx, r, challenge.issued.Record, challenge.issued.Encoded, new(server.signer.Sign(challenge.issued.Encoded))))(t)
			_, err := server.Accept(ctx, challenge, wire.MustEncode(d.reply))
			if is(t, err, permit.ErrNotPermitted); errors.Is(err, ErrRevoked) {
				t.Error("the server takes the holder's revocation for its own")
			}
		},
	} {
		server, holder := n.admit(wire.Reader), n.admit(wire.Reader)
		p := permitted(holder, server, access)
		challenge, answer := authorised(holder, server, access)
		ok(t, n.founder.Revoke(ctx, n.space, holder.Key()))
		ok(t, p.Check())

		learn(server, holder)
		is(t, p.Check(), permit.ErrSuperseded)
		is(t, failure(server.Accept(ctx, challenge, answer)), permit.ErrSuperseded)
		if server.restart(); server.Generation() != n.founder.Generation() {
			t.Errorf("what %s showed is lost at a restart", name)
		}
	}
}

func TestAServiceGuardsAnIrreversibleEffect(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	service, user, access := n.stranger(), n.stranger(), wire.ApplicationAccess("printer", "print")
	ok(t, n.founder.Register(ctx, "printer", []string{"print"}, []wire.Key{service.Key()}))
	ok(t, n.founder.Grant(ctx, wire.Terms{Subject: user.Key(), Access: access, NotAfter: wire.Never}))
	job, printed := wire.Digest{1}, 0
	printing := func() error { printed++; return nil }

	var crash func()
	p := permitted(user, service, access)
	ok(t, p.Perform(job, func() error { crash = backUp(t, service.cfg.Dir); return printing() }))
	is(t, p.Perform(wire.Digest{2}, printing), ErrUsed)
	ok(t, service.Close())
	crash()
	if service.restart(); !slices.Equal(service.Status().Claims, []wire.Digest{job}) {
		t.Fatalf("after a crash in the effect the claims are %v", service.Status().Claims)
	}
	is(t, permitted(user, service, access).Perform(job, printing), ErrMayHaveApplied)
	ok(t, service.ReleaseClaim(job))

	p = permitted(user, service, access)
	service.sleep(5 * time.Second)
	if is(t, p.Perform(job, printing), permit.ErrExpired); printed != 1 || len(service.Status().Claims) > 0 {
		t.Errorf("printed %d times, with the claims %v", printed, service.Status().Claims)
	}

	service.restart() // the committee's clock has not slept
	ok(t, user.CheckAccess(ctx, access))
	ok(t, n.founder.Withdraw(ctx, "printer", new(service.Key())))
	refused(t, failure(user.Authorise(ctx, must(service.Challenge(ctx, user.Key(), access))(t).Bytes, service.Key(), access)), wire.CodeRecipient)
	ok(t, n.founder.RevokeGrant(ctx, user.Key(), access))
	refused(t, user.CheckAccess(ctx, access), wire.CodeGrantInactive)
}
