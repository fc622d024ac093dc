package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/epoch"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A dyingDisk fails at a chosen write or sync of a file, and at all that follow.
type dyingDisk struct {
	store.Disk
	left      int  // writes and syncs before that
	powerCut  bool // what was not synced is lost
	syncs     int
	unwritten []func()
}

type dyingFile struct {
	store.File
	disk *dyingDisk
}

var errDead = errors.New("killed")

func (d *dyingDisk) Open(name string) (store.File, error) {
	f, err := d.Disk.Open(name)
	return dyingFile{f, d}, err
}

func (f dyingFile) WriteAt(b []byte, at int64) (int, error) {
	d := f.disk
	if d.left--; d.left < 0 {
		b = b[:len(b)/2]
	}
	b = slices.Clone(b)
	write := func() { _, _ = f.File.WriteAt(b, at) }
	if d.powerCut {
		d.unwritten = append(d.unwritten, write)
	} else if d.left >= -1 {
		write()
	}
	if d.left < 0 {
		return 0, errDead
	}
	return len(b), nil
}

func (f dyingFile) Sync() error {
	d := f.disk
	if d.left--; d.left < 0 {
		return errDead
	}
	for _, write := range d.unwritten {
		write()
	}
	d.unwritten = nil
	d.syncs++
	return nil
}

func countSpaces(t *testing.T, admin *device) (count int) {
	for _, record := range must(admin.Audit(t.Context()))(t).Records {
		if _, isSpace := record.(wire.Space); isSpace {
			count++
		}
	}
	return count
}

func TestAMutationRunsExactlyOnceWhereverTheClientDies(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d, healthy, spaces := n.founder, n.founder.disk, 1
	for _, powerCut := range []bool{false, true} {
		for steps, finished := 0, false; !finished; steps++ {
			disk := &dyingDisk{Disk: healthy, left: 100, powerCut: powerCut}
			d.disk = disk
			d.restart()
			sent := false
			d.route(tapped(n.ingress, func(_ context.Context, _ wire.SubmitCall, honest func() (wire.Answer, error)) (wire.Answer, error) {
				sent = true
				return honest()
			}))
			disk.left, disk.syncs = steps, 0
			_, err := d.CreateSpace(ctx, "founder")
			if finished = err == nil; !finished {
				is(t, err, errDead)
				is(t, failure(d.Heads(ctx, n.space)), errDead)
			} else if disk.syncs != 2 {
				t.Errorf("a mutation takes %d syncs, want one before it and one after", disk.syncs)
			}

			d.disk = healthy
			d.restart()
			if sent || d.Status().Outstanding {
				spaces++
			}
			ok(t, d.CheckStream(ctx))
			ok(t, d.SetRole(ctx, n.space, d.Key(), wire.Admin))
			if got := countSpaces(t, d); got != spaces {
				t.Fatalf("dead after %d steps, power cut %v: %d spaces, want %d", steps, powerCut, got, spaces)
			}
		}
	}
}

func TestARetryAfterARestartIsTheSameMutation(t *testing.T) {
	n := startNetwork(t)
	for i, delivered := range []bool{true, false} {
		call := n.interrupt(n.founder, wire.CreateSpace{DeviceName: "again"}, delivered)
		space := must(n.founder.CreateSpace(t.Context(), "again"))(t)
		must(wire.Expect[wire.Reply](n.ingress.Answer(t.Context(), n.founder.Key(), call)))(t)
		if wire.Digest(space) != must(wire.ParseRequest(call.Request))(t).Challenge.Intent || countSpaces(t, n.founder) != 2+i {
			t.Errorf("delivered %v: the retry is a mutation of its own", delivered)
		}
	}
}

func TestAnOldRevocationDoesNotStandForANewOne(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d, ticket := n.admit(wire.Reader), n.invite(wire.Reader)
	n.interrupt(n.founder, wire.Revoke{Space: n.space, Devices: []wire.Key{d.Key()}}, true)
	must(d.Join(ctx, ticket, "back"))(t)
	ok(t, n.founder.Revoke(ctx, n.space, d.Key()))
	is(t, failure(d.Heads(ctx, n.space)), ErrRevoked)
}

func TestAMutationThatWasTurnedAwayDoesNotRunLater(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d := n.stranger()
	refused(t, failure(d.CreateSpace(ctx, "refused")), wire.CodeStranger)
	ok(t, n.founder.Grant(ctx, wire.Terms{Subject: d.Key(), Access: wire.NetworkAccess(d.Network(), wire.ActionCreateSpace), NotAfter: wire.Never}))
	d.restart()
	must(d.CreateSpace(ctx, "granted"))(t)
	if spaces := countSpaces(t, n.founder); spaces != 2 {
		t.Errorf("there are %d spaces, want the founder's and one more", spaces)
	}
}

func TestARestoredDeviceStopsUntilItFences(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	for name, notice := range map[string]func(*device) error{
		"a mutation": func(d *device) error { return d.Leave(ctx, n.space) },
		"a check":    func(d *device) error { return d.CheckStream(ctx) },
	} {
		d := n.admit(wire.Writer)
		restore := backUp(t, d.cfg.Dir)
		head := must(d.Publish(ctx, header(d, n.space, wire.Head{})))(t).Feeds[0]
		ok(t, d.Close())
		restore()
		d.restart()

		is(t, notice(d), ErrRestored)
		if d.restart(); !d.Status().Restored {
			t.Errorf("what %s showed is lost at a restart", name)
		}
		next := header(d, n.space, head)
		is(t, failure(d.Publish(ctx, next)), ErrRestored)
		ok(t, d.Fence(ctx))
		ok(t, d.CheckStream(ctx))
		must(d.Publish(ctx, next))(t)
	}
}

func TestAFenceTellsTheFateOfWhatItClosed(t *testing.T) {
	n, ctx := startNetwork(t), t.Context()
	d, op := n.founder, wire.CreateSpace{DeviceName: "x"}
	n.interrupt(d, op, true)
	ok(t, d.Fence(ctx))

	late := n.interrupt(d, op, false)
	ok(t, d.Fence(ctx))
	must(wire.Expect[wire.Reply](n.ingress.Answer(ctx, d.Key(), late)))(t)

	n.interrupt(d, op, true)
	restore := backUp(t, d.cfg.Dir)
	n.invite(wire.Reader)
	ok(t, d.Close())
	restore()
	d.restart()
	ok(t, d.Fence(ctx))

	var fates []Fate
	for _, closed := range d.Status().Closed {
		fates = append(fates, closed.Fate)
	}
	if !slices.Equal(fates, []Fate{Applied, NotApplied, MayHaveApplied}) || countSpaces(t, d) != 3 {
		t.Errorf("the fates are %v, with %d spaces", fates, countSpaces(t, d))
	}
}

func TestAFloorThatCannotBeTrustedIsRefused(t *testing.T) {
	n := startNetwork(t)
	d := n.admit(wire.Reader)
	good, journal := *d.ledger.read(), filepath.Join(d.cfg.Dir, journalFile)
	ok(t, d.Close())
	restore := backUp(t, d.cfg.Dir)
	appended := func(change func(*entry)) func() {
		return func() {
			j, records, err := store.OpenJournal(d.disk, journalFile)
			ok(t, err)
			e := good
			e.Number = uint64(len(records))
			change(&e)
			ok(t, errors.Join(j.Append(wire.MustEncode(e)), j.Close()))
		}
	}
	for name, damage := range map[string]func(){
		"missing":            func() { ok(t, os.Remove(journal)) },
		"cut short":          func() { ok(t, os.Truncate(journal, 4096)) },
		"with a gap":         appended(func(e *entry) { e.Number++ }),
		"lowered":            appended(func(e *entry) { e.Floor, e.Witness = wire.Floor{}, nil }),
		"raised by no proof": appended(func(e *entry) { e.Floor.History.Size++ }),
	} {
		restore()
		damage()
		if _, err := Open(d.cfg); !errors.Is(err, ErrFloorLost) {
			t.Errorf("%s: %v", name, err)
		}
	}

	restore()
	appended(func(*entry) {})()
	other := d.cfg
	other.Signer = wire.GenerateSigner()
	if _, err := Open(other); err == nil {
		t.Error("another key opens the floor")
	}
	first := must(Open(d.cfg))(t)
	if _, err := Open(d.cfg); err == nil {
		t.Error("two clients have the floor open")
	}
	ok(t, first.Close())
}

func TestTheJournalStaysItsSize(t *testing.T) {
	dir := t.TempDir()
	token := must(replica.Found(t.TempDir(), wire.Key{1}, wire.Key{2}, nil))(t)
	reopen := func() *ledger { return must(openLedger(store.Dir(dir), wire.Key{}, epoch.NewChain(token)))(t) }
	l := reopen()
	ok(t, l.update(func(e *entry) error { e.Body = make([]byte, journalRoom/8); return nil }))
	for generation := range uint64(30) {
		ok(t, l.restrict(generation))
	}
	ok(t, l.close())
	l = reopen()
	size := must(os.Stat(filepath.Join(dir, journalFile)))(t).Size()
	if ok(t, l.close()); l.read().Floor.Generation != 29 || size > 3*journalRoom {
		t.Errorf("the generation is %d, in %d bytes", l.read().Floor.Generation, size)
	}
}

func TestAMutationIsOutstandingOnlyOnceItsCallHasEnded(t *testing.T) {
	t.Parallel()
	n := startNetwork(t)
	d := n.founder
	ctx, cancel := context.WithCancel(t.Context())
	d.route(tapped(n.ingress, func(context.Context, wire.SubmitCall, func() (wire.Answer, error)) (wire.Answer, error) {
		if d.Status().Outstanding {
			t.Error("a mutation that is under way is reported as lost")
		}
		cancel()
		return nil, errors.New("lost")
	}))
	if is(t, failure(d.CreateSpace(ctx, "founder")), ErrNoQuorum); !d.Status().Outstanding {
		t.Error("a lost mutation is not reported")
	}
}
