package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/node/client"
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
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &device{open(t, t.TempDir(), loopback), t, ctx, t.TempDir()}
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

func (p *device) save(name, text string) {
	p.t.Helper()
	check(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
	check(p.t, p.folder().Sync(p.ctx, 0))
}

// has syncs, and requires exactly these files, each of which holds its own name.
func (p *device) has(names ...string) {
	p.t.Helper()
	check(p.t, p.folder().Sync(p.ctx, 0))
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

	ben.Node = open(t, ben.Home(), loopback)
	_, err := ben.Recover(ben.ctx, key, nil)
	check(t, err)
	ben.save("after", "after")
	members, err := ben.folder().Members(ben.ctx)
	check(t, err)
	for _, m := range members {
		if m.Self != (m.Role == "admin") || !m.Self && m.Role != "none" {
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
