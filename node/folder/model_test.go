//go:build unix

package folder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/namespace"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/internal/teamwork"
	"github.com/copse-p2p/copse/node/space"
)

// TestRandomTeamwork steps real mirrors over real directories on a simulated clock.
// The seed says when each takes a step, hears of changes, goes apart or stops, and
// where inside a step its user acts or it is killed. It gives the ids too, so a
// seed repeats: -v prints a digest of each story.
func TestRandomTeamwork(t *testing.T) {
	teamwork.Each(t, 20, func(t *testing.T, seed int) {
		simulate(t, seed, (*office).play)
	})
}

func simulate(t *testing.T, seed int, play func(*office)) {
	// Pooled compressors hold channels of the bubble, and two collections empty a pool.
	defer runtime.GC()
	defer runtime.GC()
	cryptotest.SetGlobalRandom(t, uint64(seed))
	synctest.Test(t, func(t *testing.T) { play(newOffice(t, seed)) })
}

func TestAFileThatMovesBehindTheScanIsNotTakenForItsSuccessor(t *testing.T) {
	simulate(t, 1, moveBehindTheScan)
}

func moveBehindTheScan(o *office) {
	t, d := o.t, o.desks[0]
	from, to := filepath.Join(d.dir, "dir", "f"), filepath.Join(d.dir, "g")
	check(t, errors.Join(os.Mkdir(filepath.Dir(from), 0o755), os.WriteFile(from, []byte("first\n"), 0o644)))
	d.start()
	m := d.mirror
	check(t, m.step())
	first := m.index.root.children["dir"].children["f"].Views[0].node

	m.rescan, m.ctx = true, interrupting{context.Background(), sync.OnceFunc(func() { // the root has been listed
		check(t, errors.Join(os.Rename(from, to), os.WriteFile(from, []byte("second\n"), 0o644)))
		m.watcher.note("g")
		m.watcher.note("dir/f")
	})}
	check(t, errors.Join(m.step(), m.step()))
	if at, _ := m.model.path(first); at != "g" {
		t.Errorf("the file that was moved is at %s", at)
	}
}

func TestADirectoryThatTakesAnothersNameIsNeverFoldedWithIt(t *testing.T) {
	simulate(t, 1, rotateDirectories)
}

// rotateDirectories has a device that hears one change at a time, with ignored files in both directories.
func rotateDirectories(o *office) {
	t, ana, ben := o.t, o.desks[0], o.desks[1]
	in := func(d *desk, name string) string { return filepath.Join(d.dir, name) }
	for _, dir := range []string{"now", "next"} {
		check(t, errors.Join(os.Mkdir(in(ana, dir), 0o755), os.WriteFile(in(ana, dir+"/f"), []byte(dir), 0o644)))
	}
	o.meet()
	for _, dir := range []string{"now", "next"} {
		check(t, os.WriteFile(in(ben, dir+"/.git"), []byte(dir), 0o644))
	}

	check(t, errors.Join(os.Mkdir(in(ana, "past"), 0o755), os.Rename(in(ana, "now"), in(ana, "past/now")), os.Rename(in(ana, "next"), in(ana, "now"))))
	for _, name := range []string{"past", "now", "next"} {
		ana.mirror.watcher.note(name)
	}
	for ana.step(); ben.space.hear(ana.space, 1) > 0; {
		ben.step()
		ben.step()
	}
	for name, want := range map[string]string{"now/f": "next", "now/.git": "next", "past/now/f": "now", "past/now/.git": "now"} {
		if got, err := os.ReadFile(in(ben, name)); string(got) != want {
			t.Errorf("%s holds %q and not %q: %v", name, got, want, err)
		}
	}
}

func TestTheEmptiedDetachedDirectoryIsSharedUnderAnotherName(t *testing.T) {
	simulate(t, 1, func(o *office) {
		ana, ben := o.desks[0], o.desks[1]
		check(o.t, errors.Join(os.Mkdir(filepath.Join(ana.dir, "a"), 0o755), os.Mkdir(filepath.Join(ana.dir, "b"), 0o755)))
		o.meet()
		ana.move("a", "b/a")
		ana.step()
		ben.move("b", "a/b")
		ben.step()
		o.meet()
		ana.move("_detached/a", "a")
		ana.move("_detached/b", "b")
		ana.move("_detached", "kept")
		o.meet()
		must(os.Stat(filepath.Join(ben.dir, "kept")))
	})
}

func TestADirectoryThatWasMadeBeforeACrashIsKnownAfterItsMove(t *testing.T) {
	simulate(t, 1, func(o *office) {
		ana, ben := o.desks[0], o.desks[1]
		check(o.t, os.WriteFile(filepath.Join(ana.dir, "f"), []byte("f"), 0o644))
		o.meet()
		ben.stop()
		for _, d := range []*desk{ana, ben} { // Ben's writer got this far, and saved no index.
			check(o.t, errors.Join(os.Mkdir(filepath.Join(d.dir, "old"), 0o755), os.Rename(filepath.Join(d.dir, "f"), filepath.Join(d.dir, "old/f"))))
		}
		ana.mirror.rescan = true
		ana.step()
		ana.move("old", "new")
		ana.step()
		o.meet()
		if paths := must(rig.ReadTree(ben.dir)).Paths(); !slices.Equal(paths, []string{"new", "new/f"}) {
			o.t.Errorf("ben has %q", paths)
		}
	})
}

type office struct {
	*teamwork.Team
	t      *testing.T
	fate   *rand.Rand // of interruptions and dates
	desks  []*desk
	shared sync.Mutex
	held   map[disk.ID]bool
	calm   bool // nobody works, and nothing is killed
}

// A desk is one device.
type desk struct {
	*office
	name, dir string
	space     *modelSpace
	mirror    *mirror // nil while it is off
	apart     bool
	stepping  bool
}

func newOffice(t *testing.T, seed int) *office {
	o := &office{Team: teamwork.New(t, seed), t: t, fate: rand.New(rand.NewPCG(uint64(seed), 1)), held: map[disk.ID]bool{}, calm: true}
	base := t.TempDir()
	for _, name := range o.Names() {
		d := &desk{office: o, name: name, dir: filepath.Join(base, name)}
		d.space = &modelSpace{interrupt: d.interrupt, records: ds.NewMapDatastore(), shared: &o.shared, blocks: map[space.Digest][]byte{}, peers: d.peers}
		check(t, Claim(d.dir, d.space.Origin()))
		o.desks = append(o.desks, d)
		t.Cleanup(d.stop)
	}
	return o
}

func (o *office) play() {
	for _, name := range o.Furnish(o.desks[0].dir) {
		o.desks[0].date(name)
	}
	o.meet()
	o.calm = false
	for range 150 {
		time.Sleep([]time.Duration{time.Millisecond, time.Millisecond, 50 * time.Millisecond, grace, 2 * time.Second}[o.IntN(5)])
		d := o.desks[o.IntN(len(o.desks))]
		switch roll := o.IntN(40); {
		case roll < 13:
			d.work()
		case d.mirror == nil && roll < 22:
			d.start()
		case d.mirror == nil:
		case roll == 13:
			o.Note(d.name, "stop")
			d.stop()
		case roll == 14 || d.apart && roll < 19:
			d.setApart(!d.apart)
		default:
			for _, peer := range d.peers() {
				d.hear(peer, []int{0, 1, 3, math.MaxInt}[o.IntN(4)])
			}
			for range 1 + o.IntN(3) {
				d.step()
			}
		}
	}
	o.calm = true
	o.meet()
	o.Judge(o.desks[0].dir)
	o.settleConflicts()
}

// meet runs every device until none has anything left to do, and requires that they agree.
func (o *office) meet() {
	for round, busy := 0, true; busy; round++ {
		busy = false
		for _, d := range o.desks {
			if d.setApart(false); d.mirror == nil {
				d.start()
			}
			held := len(d.space.changes)
			for _, peer := range d.peers() {
				d.hear(peer, math.MaxInt)
			}
			d.mirror.retryAt = time.Now()
			d.step()
			m := d.mirror
			if len(d.space.changes) > held || !m.idle() || len(m.waiting)+len(m.missing)+len(m.due) > 0 {
				if busy = true; round > 100 {
					for n, cause := range m.waiting {
						o.t.Errorf("%s is waiting: %v", m.shownPath(n), cause)
					}
					o.t.Fatalf("%s never rests, with %v due", d.name, m.due)
				}
			}
		}
		time.Sleep(grace)
	}
	first := o.desks[0]
	tree := must(rig.ReadTree(first.dir))
	for _, d := range o.desks {
		check(o.t, tree.Check(d.dir))
		if got, want := d.folder().Conflicts(), first.folder().Conflicts(); !reflect.DeepEqual(got, want) {
			o.t.Fatalf("%s lists %q and not %q", d.name, lacking(want, got), lacking(got, want))
		}
		if problems := d.status().Problems; problems != nil {
			o.t.Fatalf("%s has problems: %+v", d.name, problems)
		}
	}
}

func lacking(list, from []Conflict) []Conflict {
	return slices.DeleteFunc(slices.Clone(from), func(c Conflict) bool {
		return slices.ContainsFunc(list, func(other Conflict) bool { return reflect.DeepEqual(c, other) })
	})
}

// settleConflicts takes random choices on random devices, until there are none.
func (o *office) settleConflicts() {
	for round := 0; !o.t.Failed(); round++ {
		d := o.desks[o.IntN(len(o.desks))]
		listed := d.folder().Conflicts()
		if len(listed) == 0 {
			return
		} else if round > 100 {
			o.t.Fatalf("choices do not settle %+v", listed)
		}
		chosen := listed[o.IntN(len(listed))]
		choice := o.IntN(len(chosen.Choices))
		o.Note(d.name, "resolve", chosen.Kind, chosen.Path+":", chosen.Choices[choice])
		check(o.t, d.mirror.edit(must(d.mirror.findConflict(chosen.ID)).choices[choice].take))
		if o.meet(); slices.ContainsFunc(d.folder().Conflicts(), func(c Conflict) bool { return c.ID == chosen.ID }) {
			o.t.Fatalf("%+v outlives its resolution", chosen)
		}
	}
}

func (d *desk) folder() *Folder { return &Folder{mirror: d.mirror} }
func (d *desk) status() Status  { return d.folder().Status() }

func (d *desk) peers() (linked []*modelSpace) {
	for _, other := range d.desks {
		if other != d && other.space.source != nil && other.apart == d.apart {
			linked = append(linked, other.space)
		}
	}
	return linked
}

func (d *desk) setApart(apart bool) {
	if apart != d.apart {
		d.Note(d.name, fmt.Sprint("apart: ", apart))
	}
	d.shared.Lock()
	defer d.shared.Unlock()
	d.apart = apart
}

func (d *desk) hear(from *modelSpace, n int) {
	if d.space.hear(from, n) > 0 {
		d.Note(d.name, "holds", fmt.Sprint(len(d.space.changes)), "changes")
	}
}

// work has the user do something, and tells the watcher.
func (d *desk) work() {
	d.holdInodes()
	trace := d.Work(d.name, d.dir)
	if trace.Saved != "" {
		d.date(trace.Saved)
	}
	for _, path := range trace.Touched {
		if d.mirror != nil {
			d.mirror.watcher.note(path)
		}
	}
}

func (d *desk) move(from, to string) {
	check(d.t, os.Rename(filepath.Join(d.dir, from), filepath.Join(d.dir, to)))
	d.mirror.watcher.note(from)
	d.mirror.watcher.note(to)
}

// date gives a save its time by the simulated clock, and never twice in one tick. If the
// file has conflict copies, it also lets the real clock tick, which tells that they came first.
func (d *desk) date(name string) {
	name, date := filepath.Join(d.dir, name), time.Now().Add(time.Duration(d.fate.IntN(1e6)))
	touch := func() int64 {
		check(d.t, os.Chtimes(name, date, date))
		file := must(os.Open(name))
		defer file.Close()
		return must(disk.StatFile(file)).Changed
	}
	for first, copies := touch(), must(filepath.Glob(name+".conflict-*")); copies != nil && touch() == first; {
		runtime.Gosched()
	}
}

// holdInodes keeps the indexed files open. The test is quick enough for an inode to be
// used again within one tick of the real clock, and the two files would have one ID.
func (d *desk) holdInodes() {
	if d.mirror == nil {
		return
	}
	for id, e := range d.mirror.index.byID {
		if d.held[id] {
			continue
		}
		if file, err := os.Open(filepath.Join(d.dir, e.path())); err == nil {
			d.held[must(disk.StatFile(file)).ID] = true
			d.t.Cleanup(func() { file.Close() })
		}
	}
}

var errKilled = errors.New("killed")

func (d *desk) interrupt() {
	if d.calm || !d.stepping {
		return
	}
	synctest.Wait() // for the transfers
	switch roll := d.fate.IntN(200); {
	case roll < 2:
		panic(errKilled)
	case roll < 8:
		d.Note(d.name, "in the middle of a step,")
		d.work()
	}
}

// interrupting is the mirror's context. The mirror asks it for an error between any two files.
type interrupting struct {
	context.Context
	interrupt func()
}

func (c interrupting) Err() error {
	c.interrupt()
	return nil
}

func (d *desk) start() {
	d.Note(d.name, "start")
	d.space.replay()
	config := Config{
		Path: d.dir, Space: d.space, Index: namespace.Wrap(d.space.records, ds.NewKey("folder")),
		Device: d.name, Keep: Retention{}.orDefault(), Log: slog.New(slog.DiscardHandler),
	}
	d.mirror = must(openMirror(interrupting{context.Background(), d.interrupt}, config, d.space, &watcher{}))
}

func (d *desk) stop() {
	if d.mirror != nil {
		d.space.ServeFrom(nil)
		d.mirror.close()
		d.mirror = nil
	}
}

func (d *desk) step() {
	if d.mirror == nil {
		return
	}
	defer func() {
		d.stepping = false
		d.holdInodes()
		if cause := recover(); cause == errKilled { //nolint:errorlint // the very value
			d.Note(d.name, "killed")
			d.mirror.joining = true // so that closing it writes nothing
			d.stop()
		} else if cause != nil {
			panic(cause)
		}
		synctest.Wait()
	}()
	if d.stepping = true; !d.calm {
		d.Note(d.name, "step")
	}
	check(d.t, d.mirror.step())
}
