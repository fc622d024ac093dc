package folder

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/namespace"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/replicatest"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// The tests of whole behaviours are in cmd/copse. These reach where a user cannot.

type device struct {
	*Folder
	t   testing.TB
	ctx context.Context
	dir string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair returns two members of one space, under a real committee.
func pair(t testing.TB) (ana, ben *device) {
	ctx, cancel := context.WithTimeout(t.Context(), patience(t))
	t.Cleanup(cancel)
	var token wire.Token
	var ticket wire.Ticket
	start := func(name string) *device {
		signer := wire.GenerateSigner()
		config := client.Config{Signer: signer, Token: token, Dir: t.TempDir(), Host: p2ptest.Host(t, signer.PrivateKey())}
		if name == "ana" {
			token, config.Ingress = replicatest.Start(t, signer, config.Host)
			config.Token = token
		}
		c := must(client.Open(config))
		t.Cleanup(func() { check(t, c.Close()) })
		if name == "ana" {
			ticket = must(c.Invite(ctx, must(c.CreateSpace(ctx, name)), wire.Writer, time.Hour))
		} else {
			must(c.Join(ctx, ticket, name))
		}
		db := must(store.Open(t.TempDir()))
		t.Cleanup(func() { check(t, db.Close()) })
		exchange := must(space.NewExchange(config.Host, nil))
		t.Cleanup(func() { check(t, exchange.Close()) })
		s := must(exchange.Open(space.Config{ID: ticket.Space, Client: c, Data: db}))

		d := &device{t: t, ctx: ctx, dir: filepath.Join(t.TempDir(), "folder")}
		check(t, Claim(d.dir, s.Origin()))
		d.Folder = must(Open(Config{Path: d.dir, Space: s, Index: namespace.Wrap(db, ds.NewKey("folder")), Device: name}))
		t.Cleanup(func() { check(t, d.Close()) })
		d.sync()
		return d
	}
	return start("ana"), start("ben")
}

func patience(t testing.TB) time.Duration {
	if _, benchmark := t.(*testing.B); benchmark {
		return time.Hour
	}
	return 90 * time.Second
}

func (d *device) sync() { d.t.Helper(); check(d.t, d.Sync(d.ctx)) }

func (d *device) write(name, text string) {
	d.t.Helper()
	check(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o644))
}

func (d *device) receives(name, text string) {
	d.t.Helper()
	check(d.t, rig.Until(d.ctx, 200*time.Microsecond, func() error {
		if got, _ := os.ReadFile(filepath.Join(d.dir, name)); string(got) != text {
			return fs.ErrNotExist
		}
		return nil
	}))
}

// inside runs f in the mirror's goroutine, so that no scan comes between its steps.
func (d *device) inside(f func(*mirror)) {
	d.t.Helper()
	check(d.t, d.await(d.ctx, func(m *mirror) (bool, error) { f(m); return true, nil }))
}

func (d *device) names() []string {
	return slices.DeleteFunc(must(rig.ReadTree(d.dir)).Paths(), func(name string) bool { return name == "." })
}
