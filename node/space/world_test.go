package space

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/replicatest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for permits and heartbeats, so more of them can
	// run at once than there are processors.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// world is a real embedded committee with one space. Its founder is an admin
// that never opens the space, so any other device can be stopped.
type world struct {
	t       testing.TB
	ctx     context.Context
	token   wire.Token
	ingress client.Ingress
	admin   *client.Client
	id      wire.SpaceID
}

// must is for calls that only a broken machine fails.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorld(t testing.TB) *world {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	w := &world{t: t, ctx: ctx}
	founder := wire.GenerateSigner()
	h := p2ptest.Host(t, founder.PrivateKey())
	w.token, w.ingress = replicatest.Start(t, founder, h)
	w.admin = must(client.Open(client.Config{Signer: founder, Token: w.token, Dir: t.TempDir(), Host: h, Ingress: w.ingress}))
	t.Cleanup(func() { w.ok(w.admin.Close()) })
	w.id = must(w.admin.CreateSpace(ctx, "founder"))
	return w
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) is(err, want error) {
	w.t.Helper()
	if !errors.Is(err, want) {
		w.t.Fatalf("got %v, want %v", err, want)
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for tick := time.Tick(2 * time.Millisecond); !done(); {
		if !bell.Wait(w.ctx, tick) {
			w.t.Fatal("timed out until", what)
		}
	}
}

// briefly is for a call that is expected to run out of time.
func (w *world) briefly() context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, 300*time.Millisecond)
	w.t.Cleanup(cancel)
	return ctx
}

// device is a home that can be stopped and started, each time on a new port.
type device struct {
	*Space
	w      *world
	name   string
	signer wire.Signer
	dir    string
	hidden bool // it does not listen
	// line, if set, replaces the network as its way to the committee.
	line *line

	host   host.Host
	client *client.Client
	data   *faultyData
	x      *Exchange
}

func hidden(d *device)   { d.hidden = true }
func withLine(d *device) { d.line = &line{Ingress: d.w.ingress} }

// device starts a device that is a member of nothing.
func (w *world) device(name string, options ...func(*device)) *device {
	d := &device{w: w, name: name, signer: wire.GenerateSigner(), dir: w.t.TempDir()}
	for _, option := range options {
		option(d)
	}
	d.boot()
	w.t.Cleanup(d.stop)
	return d
}

// member starts a device, and has it join and open the world's space.
func (w *world) member(name string, role wire.Role, options ...func(*device)) *device {
	d := w.device(name, options...)
	d.Space = d.join(w.id, role)
	return d
}

func (d *device) join(id wire.SpaceID, role wire.Role) *Space {
	must(d.client.Join(d.w.ctx, must(d.w.admin.Invite(d.w.ctx, id, role, time.Hour)), d.name))
	s := d.open(id)
	must(s.Members(d.w.ctx))
	return s
}

func (d *device) boot() {
	listen := p2p.Config{Listen: p2p.Loopback()}
	if d.hidden {
		listen.Listen = nil
	}
	d.host = unrelayed{must(p2p.NewHost(d.signer.PrivateKey(), listen))}
	cfg := client.Config{Signer: d.signer, Token: d.w.token, Dir: filepath.Join(d.dir, "client"), Host: d.host}
	if d.line != nil {
		cfg.Ingress = d.line
	}
	d.client = must(client.Open(cfg))
	d.data = &faultyData{Batching: must(store.Open(filepath.Join(d.dir, "data")))}
	var log *slog.Logger
	if _, ok := d.w.t.(*testing.T); ok {
		log = slog.New(slog.NewTextHandler(d.w.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("device", d.name)
	}
	d.x = must(NewExchange(d.host, log))
}

// An unrelayed host dials no circuit, so that nobody reaches a hidden device, and no test's stream
// is on a circuit when a direct connection replaces it.
type unrelayed struct{ host.Host }

func (h unrelayed) Connect(ctx context.Context, to peer.AddrInfo) error {
	to.Addrs = slices.DeleteFunc(slices.Clone(to.Addrs), func(a ma.Multiaddr) bool {
		_, err := a.ValueForProtocol(ma.P_CIRCUIT)
		return err == nil
	})
	return h.Host.Connect(ctx, to)
}

func (d *device) open(id wire.SpaceID) *Space {
	return must(d.x.Open(Config{ID: id, Client: d.client, Data: d.data}))
}

func (d *device) start() {
	d.boot()
	d.Space = d.open(d.w.id)
}

func (d *device) stop() {
	if d.x == nil {
		return
	}
	if err := d.x.Close(); err != nil && !errors.Is(err, errDisk) {
		d.w.t.Error(err)
	}
	d.x = nil
	d.w.ok(errors.Join(d.client.Close(), d.host.Close(), d.data.Close()))
}

func (d *device) key() wire.Key { return d.signer.Key() }

func (d *device) tryPut(name string) error {
	return d.Edit(func(objects *dag.Store) { objects.Kv(d.Origin()).Put(dag.String(name), dag.Bool(true)) })
}

// put makes one change for each name.
func (d *device) put(names ...string) {
	d.w.t.Helper()
	for _, name := range names {
		d.w.ok(d.tryPut(name))
	}
}

func (d *device) publish(names ...string) {
	d.w.t.Helper()
	d.put(names...)
	d.w.ok(d.Flush(d.w.ctx))
}

func (d *device) names() (names []string) {
	d.View(func(objects *dag.Store) {
		if kv, ok := objects.LookupKv(d.Origin()); ok {
			for _, key := range kv.Keys() {
				name, _ := key.AsString()
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}

func (d *device) has(names ...string) bool {
	return slices.Equal(d.names(), slices.Sorted(slices.Values(names)))
}

// sees waits until the device has exactly these names.
func (d *device) sees(names ...string) {
	d.w.t.Helper()
	d.w.eventually(d.name+" has the edits", func() bool { return d.has(names...) })
}

// linked waits for the device's link to another. Two that dial each other have
// a link that is about to be replaced, so it also waits for their dials to end.
func (d *device) linked(to *device) (l *link) {
	d.w.t.Helper()
	settled := func(from, to *device) *link {
		from.mu.Lock()
		defer from.mu.Unlock()
		if l := from.links[to.key()]; l != nil && l.heard && l.ctx.Err() == nil && !l.contact.dialling {
			return l
		}
		return nil
	}
	d.w.eventually(d.name+" is linked to "+to.name, func() bool {
		l = settled(d, to)
		return l != nil && (to.ctx.Err() != nil || settled(to, d) != nil) && l == settled(d, to)
	})
	return l
}

func (d *device) store(data string) Digest {
	b := Block{Sum([]byte(data)), []byte(data)}
	d.w.ok(d.PutBlocks([]Block{b}))
	return b.Digest
}

// fetches reports whether Fetch gets a block.
func (d *device) fetches(want Digest) bool {
	var got atomic.Bool
	missing := must(d.Fetch(d.w.ctx, []Digest{want}, func(_ Digest, data []byte) error {
		got.Store(Sum(data) == want)
		return nil
	}))
	return got.Load() && missing == nil
}

// gets waits until the device fetches a block. On a busy machine any one permit can come too late.
func (d *device) gets(want Digest) {
	d.w.t.Helper()
	d.w.eventually(d.name+" is served", func() bool { return d.fetches(want) })
}

// line is a way to the committee that can be cut.
type line struct {
	client.Ingress
	cut      atomic.Bool
	requests atomic.Int64
}

func (l *line) Answer(ctx context.Context, caller wire.Key, call wire.Call) (wire.Answer, error) {
	if _, ok := call.(wire.SubmitCall); ok {
		l.requests.Add(1)
	}
	if l.cut.Load() {
		return nil, errors.New("the line is cut")
	}
	return l.Ingress.Answer(ctx, caller, call)
}

var errDisk = errors.New("the disk has failed")

// faultyData counts writes. Once told to, it lets so many entries through and
// fails from then on, as a crash in the middle of a batch would.
type faultyData struct {
	ds.Batching
	mu      sync.Mutex
	writes  int
	failing bool
	left    int
}

func (f *faultyData) failAfter(entries int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failing, f.left = entries >= 0, entries
}

func (f *faultyData) written() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writes
}

func (f *faultyData) write() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writes++
	if f.left--; f.failing && f.left < 0 {
		return errDisk
	}
	return nil
}

func (f *faultyData) Batch(ctx context.Context) (ds.Batch, error) {
	b, err := f.Batching.Batch(ctx)
	return faultyBatch{b, f}, err
}

type faultyBatch struct {
	ds.Batch
	data *faultyData
}

func (b faultyBatch) Put(ctx context.Context, key ds.Key, value []byte) error {
	if err := b.data.write(); err != nil {
		return err
	}
	return b.Batch.Put(ctx, key, value)
}

func (b faultyBatch) Delete(ctx context.Context, key ds.Key) error {
	if err := b.data.write(); err != nil {
		return err
	}
	return b.Batch.Delete(ctx, key)
}
