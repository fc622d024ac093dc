package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// An embeddedNetwork is a founder's device: a committee, its ingress and a client.
type embeddedNetwork struct {
	testing.TB
	dir       string
	founder   wire.Signer
	committee *Embedded
	ingress   *Ingress
	client    *client.Client
	next      wire.FeedHeader
}

func foundEmbedded(t testing.TB) *embeddedNetwork {
	n := &embeddedNetwork{TB: t, dir: t.TempDir(), founder: wire.GenerateSigner()}
	n.ingress = NewIngress(p2ptest.Host(t, n.founder.PrivateKey()))
	must(Found(n.dir, n.founder.Key(), wire.GenerateSigner().Key(), nil))
	n.open()
	t.Cleanup(func() { n.check(n.ingress.Close(), n.committee.Close()) })
	return n
}

func startEmbedded(t testing.TB) *embeddedNetwork {
	n := foundEmbedded(t)
	n.client = must(client.Open(client.Config{Signer: n.founder, Token: n.committee.Token(), Dir: t.TempDir(), Host: n.ingress.host, Ingress: n.ingress}))
	t.Cleanup(func() { n.check(n.client.Close()) })
	n.next = wire.FeedHeader{Space: must(n.client.CreateSpace(t.Context(), "founder")), Author: n.founder.Key(), Seq: 1}
	return n
}

func (n *embeddedNetwork) check(errs ...error) {
	n.Helper()
	if err := errors.Join(errs...); err != nil {
		n.Fatal(err)
	}
}

func (n *embeddedNetwork) open() {
	n.Helper()
	committee, err := OpenEmbedded(n.dir, nil)
	n.check(err)
	n.committee = committee
	n.ingress.Add(committee)
}

func (n *embeddedNetwork) publish(times int) {
	n.Helper()
	for range times {
		_, err := n.client.Publish(n.Context(), n.next)
		n.check(err)
		n.next.Seq, n.next.Previous = n.next.Seq+1, n.next.Digest()
	}
}

// level waits until every running replica votes at one height and has no work, and returns that height.
// A request whose result was slow is ordered again, so there can be work after the last reply.
func (n *embeddedNetwork) level() (height wire.Height) {
	n.Helper()
	ctx, cancel := context.WithTimeout(n.Context(), 2*time.Minute)
	defer cancel()
	n.check(rig.Until(ctx, 5*time.Millisecond, func() error {
		for i, r := range n.committee.replicas() {
			if busy, _ := ask(ctx, r, (*driver).hasWork); busy {
				return fmt.Errorf("replica %d has work", i)
			}
		}
		all := n.committee.Status()
		height = all[0].Height
		for _, s := range all {
			if s.State != Stopped && (s.State != Voting || s.Height != height) {
				return fmt.Errorf("%+v", all)
			}
		}
		return nil
	}))
	return height
}

// rest waits for the change of view that follows a request, as it does between a person's saves.
func (n *embeddedNetwork) rest() {
	for _, r := range n.committee.members {
		for settled := false; !settled; {
			settled, _ = ask(n.Context(), r, func(d *driver) bool {
				view := d.machine.View()
				_, leading := d.machine.Leading(wire.Millis(time.Now().UnixMilli()))
				return !d.hasWork() && view > d.machine.Committed().Node.View && (leading || wire.Leader(view) != d.self)
			})
		}
	}
}

func (n *embeddedNetwork) reopen(i int, disk store.Disk) {
	n.Helper()
	e := n.committee
	r, err := Open(Config{Dir: memberDir(n.dir, i), Token: e.members[i].token, Host: e.hosts[i], Clock: clock.NewHost(), disk: disk})
	n.check(err)
	e.members[i] = r
	n.ingress.Add(e)
}

// load has each actor publish, all at once.
func (n *embeddedNetwork) load(actors []*actor, each int) {
	var running sync.WaitGroup
	for _, a := range actors {
		running.Go(func() {
			for left := each; len(a.script) > 0 || left > 0; {
				if len(a.script) == 0 {
					a.plan(1)
					left--
				}
				r := a.sign(wire.Millis(time.Now().UnixMilli()))
				answer, _ := n.ingress.Answer(n.Context(), a.signer.Key(), wire.SubmitCall{Network: a.scope.Network, Request: r.Bytes})
				reply, certified := answer.(wire.Reply)
				if !certified {
					continue
				}
				switch code := must(wire.Decode[wire.ExecutedResult](reply.Certificate.Result)).Result.Code; code {
				case wire.CodeNone:
					a.advance(r, reply)
				case wire.CodeStale:
				default:
					n.Errorf("a request is refused: %v", code)
					return
				}
			}
		})
	}
	running.Wait()
}

func (n *embeddedNetwork) crowd(size int) []*actor {
	actors := cast(n.committee.Token().Descriptor.Committee().Scope, n.founder, size)
	n.load(actors[:1], 0)
	n.load(actors, 0)
	return actors
}

func TestEmbeddedCommitteeResumesAndSurvivesOneLostJournal(t *testing.T) {
	t.Parallel()
	n := startEmbedded(t)
	n.publish(3)
	if _, err := OpenEmbedded(n.dir, nil); !errors.Is(err, ErrInUse) {
		t.Errorf("a second committee on the same files: %v", err)
	}
	if _, err := Found(n.dir, n.founder.Key(), wire.Key{}, nil); err == nil {
		t.Error("a network is founded over another")
	}
	height := n.level()
	n.check(n.committee.Close())
	if s := must(ReadStatus(memberDir(n.dir, 0))); s.State != Stopped || s.Height != height {
		t.Errorf("stopped at height %d, its journal says %+v", height, s)
	}

	n.check(os.Remove(filepath.Join(memberDir(n.dir, 1), journalName)))
	must(Init(memberDir(n.dir, 1))) // which must not give the key a new journal
	n.open()
	n.publish(5)
	if s := n.committee.Status()[1]; s.State != Halted || must(ReadStatus(memberDir(n.dir, 1))).State != Halted {
		t.Errorf("without its journal a replica is %+v", s)
	}
	n.check(n.committee.Close())

	key := filepath.Join(memberDir(n.dir, 2), keyName)
	seed := must(os.ReadFile(key))
	seed[7] ^= 1
	n.check(os.WriteFile(key, seed, 0o600))
	if _, err := OpenEmbedded(n.dir, nil); !errors.Is(err, ErrQuarantined) {
		t.Errorf("with a second replica damaged: %v", err)
	}
}

func TestOnlyVotersAreHeard(t *testing.T) {
	t.Parallel()
	n, stranger := startEmbedded(t), p2ptest.Host(t, nil)
	before := n.level()
	target := n.committee.members[0]
	p2ptest.Connect(t, stranger, target.links.host)
	for _, id := range streamProtocols {
		s := must(stranger.NewStream(t.Context(), target.links.host.ID(), id))
		_ = s.SetDeadline(time.Now().Add(time.Minute))
		_ = p2p.WriteFrame(s, wire.MustEncode(wire.Reminder{}))
		if _, err := io.ReadAll(s); err == nil || os.IsTimeout(err) {
			t.Errorf("a stranger's %s stream ends with %v", id, err)
		}
	}
	silent := must(stranger.NewStream(t.Context(), target.links.host.ID(), repairProtocol.ID))
	_ = silent.SetDeadline(time.Now().Add(time.Minute))
	if refusal, _ := io.ReadAll(silent); len(refusal) == 0 {
		t.Error("a stranger that asks for nothing is given a place in the repair server")
	}
	tip, _ := ask(t.Context(), target, func(d *driver) wire.Digest { return d.machine.Committed().ID })
	take := func(repair.Digest, []byte) error { return nil }
	if err := repairProtocol.Chain(t.Context(), stranger, target.links.host.ID(), nil, tip, 0, take); !errors.Is(err, repair.ErrRefused) {
		t.Errorf("a stranger's repair gives %v", err)
	}
	n.check(repairProtocol.Chain(t.Context(), n.committee.hosts[1], target.links.host.ID(), nil, tip, 0, take))

	outsider := cast(target.driver.Committee.Scope, wire.GenerateSigner(), 1)[0]
	forged := cast(outsider.scope, n.founder, 1)[0].sign(1).Bytes
	forged[len(forged)-1] ^= 1
	for want, request := range map[wire.Code][]byte{wire.CodeStranger: outsider.sign(1).Bytes, wire.CodeMalformed: forged} {
		if answer, _ := n.ingress.Answer(t.Context(), wire.Key{}, wire.SubmitCall{Network: outsider.scope.Network, Request: request}); answer != (wire.Rejection{Code: want}) {
			t.Errorf("got %v, want %v", answer, want)
		}
	}
	if height := n.level(); height != before {
		t.Errorf("the height has gone from %d to %d: something was ordered", before, height)
	}
}

// catchUp has replica 3 miss some work, and then makes the committee depend on it.
func (n *embeddedNetwork) catchUp(actors []*actor, each int) (missed wire.Height, took time.Duration) {
	from := n.level()
	n.check(n.committee.members[3].Close())
	n.load(actors, each)
	n.check(n.committee.Close())
	began := time.Now()
	n.open()
	to := n.level()
	took = time.Since(began)
	n.check(n.committee.members[1].Close())
	n.load(actors, 2)
	n.reopen(1, nil)
	n.level()
	return to - from, took
}

func TestCatchingUpOverLibp2p(t *testing.T) {
	t.Parallel()
	n := foundEmbedded(t)
	actors := n.crowd(1)
	n.catchUp(actors, 10)
	n.catchUp(actors, int(2*productSizes.checkpointEvery+10))
	n.check(n.committee.Close()) // A journal that is read while it grows can look damaged.
	if base := must(sum(must(store.ReadJournal(store.Dir(memberDir(n.dir, 3)), journalName)))).Base; base.Checkpoint.Anchor.Height < 2*productSizes.checkpointEvery {
		t.Errorf("its journal begins at height %d, so it installed no checkpoint", base.Checkpoint.Anchor.Height)
	}
}

func TestLargeCatchUpAfter100000Requests(t *testing.T) {
	large(t)
	n := foundEmbedded(t)
	missed, took := n.catchUp(n.crowd(250), 400)
	t.Logf("it missed %d nodes, and was level %v after the start", missed, took)
}

func TestLargeMemoryAndDiskOverAMillionRequests(t *testing.T) {
	large(t)
	n := foundEmbedded(t)
	actors := n.crowd(250)
	var heaps, disks []int64
	for round := 1; round <= 10; round++ {
		n.load(actors, 400)
		height := n.level()
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		var archive, rest int64
		for _, entry := range must(os.ReadDir(memberDir(n.dir, 0))) {
			if size := must(entry.Info()).Size(); entry.Name() == archiveName {
				archive = size
			} else {
				rest += size
			}
		}
		t.Logf("%7d requests, height %5d: heap of all four %5.1f MiB; one replica's archive %4d KiB, other files %5.1f MiB",
			round*100_000, height, float64(memory.HeapAlloc)/(1<<20), archive>>10, float64(rest)/(1<<20))
		heaps, disks = append(heaps, int64(memory.HeapAlloc)), append(disks, rest)
	}
	// Both saw between checkpoints, so the halves are compared by their peaks.
	for what, samples := range map[string][]int64{"the heap": heaps, "the disk outside the archive": disks} {
		if early, late := slices.Max(samples[:5]), slices.Max(samples[5:]); late > early*3/2 {
			t.Errorf("%s grew from %d to %d bytes", what, early, late)
		}
	}
}

// A slowDisk takes 5 ms longer for each sync of a file.
type (
	slowDisk struct{ store.Dir }
	slowFile struct{ store.File }
)

func (d slowDisk) Open(name string) (store.File, error) {
	f, err := d.Dir.Open(name)
	return slowFile{f}, err
}

func (f slowFile) Sync() error {
	time.Sleep(5 * time.Millisecond)
	return f.File.Sync()
}

func BenchmarkEmbeddedPublish(b *testing.B) { benchmarkPublish(b, startEmbedded(b)) }

func BenchmarkSlowDisksPublish(b *testing.B) {
	n := startEmbedded(b)
	for i, r := range n.committee.members {
		n.check(r.Close())
		n.reopen(i, slowDisk{store.Dir(memberDir(n.dir, i))})
	}
	benchmarkPublish(b, n)
}

func benchmarkPublish(b *testing.B, n *embeddedNetwork) {
	b.ReportAllocs()
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		n.publish(1)
		took = append(took, time.Since(began))
		b.StopTimer()
		n.rest()
		b.StartTimer()
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2]), "median-ns")
}

func BenchmarkEmbeddedThroughput(b *testing.B) {
	n := foundEmbedded(b)
	actors := n.crowd(256)
	b.ResetTimer()
	n.load(actors, b.N/len(actors))
}
