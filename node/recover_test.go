package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A device is a node with one folder.
type device struct {
	*Node
	t   *testing.T
	ctx context.Context
	dir string
}

func newDevice(t *testing.T) *device {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return &device{open(t, t.TempDir()), t, ctx, t.TempDir()}
}

func (p *device) folder() *Folder { return p.Folders()[0] }

func (p *device) ticket() Ticket {
	p.t.Helper()
	ticket, err := p.folder().Invite(p.ctx, Writer, time.Hour)
	check(p.t, err)
	return ticket
}

func (p *device) admit() *device {
	p.t.Helper()
	other := newDevice(p.t)
	_, err := other.Join(other.ctx, p.ticket(), other.dir, JoinOptions{})
	check(p.t, err)
	return other
}

func (p *device) sync() {
	p.t.Helper()
	p.insist(p.folder().Sync)
}

// insist repeats a sync that has no quorum: one that follows a restart may hear of an older failure.
func (p *device) insist(sync func(context.Context, int) error) {
	p.t.Helper()
	err := sync(p.ctx, 0)
	for tick := time.Tick(10 * time.Millisecond); errors.Is(err, ErrNoQuorum) && p.ctx.Err() == nil; <-tick {
		err = sync(p.ctx, 0)
	}
	check(p.t, err)
}

// handOver may outlast one call's patience, and is then taken up where it stands.
func (p *device) handOver(net *Network, to Cards) {
	p.t.Helper()
	p.insist(func(ctx context.Context, _ int) error { return net.ReplaceCommittee(ctx, to) })
}

func (p *device) save(name, text string) {
	p.t.Helper()
	check(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
	p.sync()
}

// has syncs, and requires exactly these files, each of which holds its own name.
func (p *device) has(names ...string) {
	p.t.Helper()
	p.sync()
	entries, err := os.ReadDir(p.dir)
	check(p.t, err)
	for _, name := range names {
		if text, err := os.ReadFile(filepath.Join(p.dir, name)); string(text) != name || len(entries) != len(names)+1 {
			p.t.Fatalf("%s holds %q, %v, among %v", name, text, err, entries)
		}
	}
}

// lose ends the network that p founded, and returns the path of its recovery key.
func (p *device) lose() string {
	key := p.Status().Networks[0].RecoveryKey
	check(p.t, p.Close())
	return key
}

func founder(t *testing.T) *device {
	t.Parallel()
	p := newDevice(t)
	_, err := p.Share(p.ctx, p.dir, ShareOptions{})
	check(t, err)
	return p
}

func TestARecoveredNetworkKeepsFilesAndRevivesNoRight(t *testing.T) {
	ana := founder(t)
	ben, cal := ana.admit(), ana.admit()
	ana.save("ana", "ana")
	cal.save("early", "early")
	ben.save("ben", "ben")
	ben.has("ana", "ben", "early")
	cal.has("ana", "ben", "early")
	check(t, ben.Close())
	cal.save("late", "late") // certified in the lost network, and unknown to the device that recovers it
	key := ana.lose()

	ben.Node = open(t, ben.Home())
	_, err := ben.Recover(ben.ctx, key, nil)
	check(t, err)
	ben.save("after", "after")
	members, err := ben.folder().Members(ben.ctx)
	check(t, err)
	for _, m := range members {
		if m.Self != (m.Role == Admin) || !m.Self && m.Role != NoRole {
			t.Errorf("%+v has a role", m)
		}
	}
	dot := ben.admit()
	dot.has("ana", "ben", "early", "after")

	ticket := ben.ticket()
	if _, err := cal.Join(cal.ctx, ticket, cal.dir, JoinOptions{}); !errors.Is(err, space.ErrOtherNetwork) {
		t.Fatalf("a join stands for acceptance: %v", err)
	}
	for range 2 {
		_, err = cal.Accept(cal.ctx, ticket.String())
		check(t, err)
	}
	for _, p := range []*device{cal, ben, dot} {
		p.has("ana", "ben", "early", "late", "after")
	}
	if networks := cal.Status().Networks; len(networks) != 1 || networks[0].ID != ben.Status().Networks[0].ID {
		t.Errorf("the member's networks are %+v", networks)
	}
	if _, err := ben.Recover(ben.ctx, key, nil); err == nil {
		t.Error("one device declares two successors")
	}
}

// operators makes four replicas, and returns their cards and the function that runs them.
func operators(t *testing.T) (cards [wire.Voters]Card, run func(wire.Token)) {
	var configs []replica.Config
	for i := range cards {
		dir := t.TempDir()
		key, err := replica.Init(dir)
		check(t, err)
		signer, err := replica.LoadKey(dir)
		check(t, err)
		h := p2ptest.Host(t, signer.PrivateKey())
		cards[i], configs = wire.NewCard(key, h.Addrs()), append(configs, replica.Config{Dir: dir, Host: h, Clock: clock.NewHost()})
	}
	return cards, func(token wire.Token) {
		for _, cfg := range configs {
			cfg.Token = token
			o, err := replica.Operate(cfg)
			check(t, err)
			t.Cleanup(func() { check(t, o.Close()) })
		}
	}
}

func TestAFounderRecoversOntoOperatorsWhoLaterHandOver(t *testing.T) {
	ana := founder(t)
	ben := ana.admit()
	ben.save("ben", "ben")
	ana.has("ben")
	key, committee := ana.lose(), ana.home.path(ana.home.read().Networks[0].Committee)
	for _, member := range []string{"0", "1"} {
		check(t, os.Remove(filepath.Join(committee, member, "journal")))
	}
	cfg := Config{Home: ana.Home(), Settings: loopback(ana.Home())}
	if _, err := Open(ana.ctx, cfg); !errors.Is(err, ErrQuarantined) {
		t.Fatalf("with two journals lost: %v", err)
	}
	cfg.Recover = true
	damaged, err := Open(ana.ctx, cfg)
	check(t, err)
	cards, run := operators(t)
	_, err = damaged.Recover(ana.ctx, key, &cards)
	check(t, errors.Join(err, damaged.Close()))

	ana.Node = open(t, ana.Home())
	net, err := ana.Network("")
	check(t, err)
	run(net.client.Token())
	ana.save("ana", "ana")
	cards, run = operators(t)
	run(net.client.Token())
	ana.handOver(net, cards)

	_, err = ben.Accept(ben.ctx, ana.ticket().String())
	check(t, err)
	ben.has("ana", "ben")
}

func TestAFounderRestoredFromBeforeAHandoverStopsAndRejoins(t *testing.T) {
	ana, backup := founder(t), t.TempDir()
	ben := ana.admit()
	ana.save("early", "early")
	ben.has("early")
	check(t, ana.Close())
	check(t, os.CopyFS(backup, os.DirFS(ana.Home())))
	ana.Node = open(t, ana.Home())
	net := ana.folder().network
	cards, run := operators(t)
	run(net.client.Token())
	ana.handOver(net, cards)
	token := wire.FormatText(net.client.Token())
	ana.save("lost", "lost")
	ben.has("early", "lost")
	check(t, errors.Join(ana.Close(), ben.Close(), os.RemoveAll(ana.Home()), os.CopyFS(ana.Home(), os.DirFS(backup))))

	ana.Node = open(t, ana.Home())
	for range 20 { // Its old committee serves it, on a branch of their own.
		ana.save("dead", "dead")
	}
	net = ana.folder().network
	if err := ana.perform(net, errInterrupted); !errors.Is(err, errInterrupted) {
		t.Fatal(err)
	}
	if err := net.client.Follow(ana.ctx, cards[:]); !errors.Is(err, client.ErrForked) {
		t.Fatalf("told of the handover: %v", err)
	}
	if answer, _ := ana.ingress.Answer(ana.ctx, ben.ID(), wire.SubmitCall{Network: net.client.Network()}); answer != (wire.Rejection{Code: wire.CodeHandover}) {
		t.Errorf("the old committee answers %v", answer)
	}
	if err := ana.folder().Sync(ana.ctx, 0); !errors.Is(err, client.ErrForked) {
		t.Errorf("a sync on the dead branch: %v", err)
	}

	ben.Node = open(t, ben.Home())
	if _, err := ana.Accept(ana.ctx, token); !errors.Is(err, ErrMayHaveApplied) {
		t.Fatalf("with a claim standing: %v", err)
	}
	check(t, net.ReleaseClaim(refund17))
	_, err := ana.Accept(ana.ctx, token)
	check(t, err)
	ana.has("early", "lost", "dead")
	ben.has("early", "lost", "dead")
}

func TestAnInterruptedRecoveryIsFinishedAndNotDeclaredAgain(t *testing.T) {
	ana := founder(t)
	lost := ana.folder().network
	key := lost.Status().RecoveryKey
	first, err := ana.Recover(ana.ctx, key, nil)
	check(t, errors.Join(err, ana.Close(), os.Remove(filepath.Join(lost.clientDir, "successor"))))
	ana.Node = open(t, ana.Home())
	again, err := ana.Recover(ana.ctx, key, nil)
	if check(t, err); again.client.Network() != first.client.Network() {
		t.Error("it declares a second network")
	}
}

func TestAForgedOrASecondDeclarationIsRefused(t *testing.T) {
	ana := founder(t)
	ben, cal, dot := ana.admit(), ana.admit(), ana.admit()
	lost := ana.Status().Networks[0].ID
	key := ana.lose()

	// A stranger's committee can claim the space, but cannot sign for the lost network.
	eve := newDevice(t)
	imports, err := wire.ChainImports([]wire.Import{{Space: dot.folder().ID(), DeviceName: "eve"}})
	check(t, err)
	forged, err := eve.found(nil, func(t wire.Token) wire.Token { return t.Recovering(lost, imports, wire.GenerateSigner()) }, imports...)
	check(t, err)
	lure, err := forged.client.Invite(eve.ctx, dot.folder().ID(), Writer, time.Hour)
	check(t, err)
	if _, err := dot.Accept(dot.ctx, lure.String()); err == nil || !strings.Contains(err.Error(), "recovery key") {
		t.Errorf("a forged declaration: %v", err)
	}

	for _, p := range []*device{ben, cal} {
		_, err := p.Recover(p.ctx, key, nil)
		check(t, err)
	}
	altered := ben.folder().network.client.Token()
	altered.Recovery.Key = eve.ID()
	altered.Descriptor.RecoveryPolicy = wire.ID(altered.Recovery)
	if _, err := dot.Accept(dot.ctx, wire.FormatText(altered)); err == nil {
		t.Error("a true declaration vouches for another recovery key")
	}
	_, err = dot.Accept(dot.ctx, ben.ticket().String())
	check(t, err)
	for _, p := range []*device{cal, ben} {
		if _, err := dot.Accept(dot.ctx, p.ticket().String()); !errors.Is(err, client.ErrRivalRecovery) {
			t.Errorf("with two declarations: %v", err)
		}
	}

	check(t, dot.folder().Forget(dot.ctx))
	if _, err := dot.Join(dot.ctx, lure, t.TempDir(), JoinOptions{}); !errors.Is(err, space.ErrOtherNetwork) {
		t.Errorf("a stranger's network opens what is stored of a folder: %v", err)
	}
}

func TestATicketFromTwoRecoveriesOnIsNotTakenForAccepted(t *testing.T) {
	ana := founder(t)
	ben, cal := ana.admit(), ana.admit()
	key := ana.lose()
	for range 2 {
		net, err := ben.Recover(ben.ctx, key, nil)
		check(t, err)
		key = net.Status().RecoveryKey
	}
	if _, err := cal.Accept(cal.ctx, ben.ticket().String()); err == nil || !strings.Contains(err.Error(), "a new --home") {
		t.Errorf("got %v", err)
	}
}

func TestANetworkThatNamesADeviceItsFounderIsNotThatDevicesOwn(t *testing.T) {
	ana, eve := newDevice(t), newDevice(t)
	lure, err := eve.found(nil, func(t wire.Token) wire.Token {
		t.Governance.Admin = ana.ID()
		t.Descriptor.GenesisGovernance = wire.ID(t.Governance)
		return t
	})
	check(t, err)
	_, err = ana.Accept(ana.ctx, wire.FormatText(lure.client.Token()))
	check(t, err)
	own, err := ana.FoundNetwork(ana.ctx)
	if check(t, err); own.client.Network() == lure.client.Network() {
		t.Error("a new folder would go to the stranger's committee")
	}
}

var refund17, errInterrupted = ClaimOf("refund 17"), errors.New("the bank hung up")

// perform has a network's admin give itself a permit, and spend it on an effect with that outcome.
func (p *device) perform(net *Network, outcome error) error {
	p.t.Helper()
	refund := Access{"till", "refund"}
	if net.CheckAccess(p.ctx, refund) != nil {
		check(p.t, net.Register(p.ctx, "till", []string{"refund"}, []Key{p.ID()}))
		check(p.t, net.Grant(p.ctx, p.ID(), refund, GrantOptions{}))
	}
	for {
		challenge, err := net.Challenge(p.ctx, p.ID(), refund)
		check(p.t, err)
		answer, err := net.Authorise(p.ctx, p.ID(), refund, challenge)
		var permit *Permit
		if err == nil {
			permit, err = net.Permit(p.ctx, challenge, answer)
		}
		if err == nil {
			err = permit.Perform(refund17, func() error { return outcome })
		}
		// A slow machine may outlast a challenge or a permit.
		if p.ctx.Err() != nil || !errors.Is(err, ErrLapsed) && !errors.Is(err, ErrNoQuorum) {
			return err
		}
	}
}

func TestAClaimOutlastsARecovery(t *testing.T) {
	t.Parallel()
	ana := newDevice(t)
	lost, err := ana.FoundNetwork(ana.ctx)
	check(t, err)
	if err := ana.perform(lost, errInterrupted); !errors.Is(err, errInterrupted) {
		t.Fatal(err)
	}
	net, err := ana.Recover(ana.ctx, ana.Status().Networks[0].RecoveryKey, nil)
	check(t, err)
	if err := ana.perform(net, nil); !errors.Is(err, ErrMayHaveApplied) || len(net.Claims()) != 1 {
		t.Fatalf("the effect was asked for again: %v, with the claims %v", err, net.Claims())
	}
	check(t, net.ReleaseClaim(refund17))
	check(t, ana.perform(net, nil))
}
