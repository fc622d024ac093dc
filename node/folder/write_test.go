package folder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// A save that lands after the scan and before the writer is the one that a sync tool loses.
func TestASaveThatNoScanHasSeenIsNotOverwritten(t *testing.T) {
	t.Parallel()
	for name, remote := range map[string]func(*device){
		"edit":   func(d *device) { d.write("f", "\x00remote") },
		"delete": func(d *device) { check(t, os.Remove(filepath.Join(d.dir, "f"))) },
	} {
		ana, ben := pair(t)
		ana.write("f", "\x00before")
		ben.receives("f", "\x00before")
		ben.sync()
		ben.inside(func(m *mirror) {
			n := m.index.root.children["f"].Views[0].node
			remote(ana)
			ana.sync()
			check(t, m.Space.Pull(ben.ctx))
			// It is of the same size. To keep the name it must be dated later, by a clock with long ticks.
			pulled := time.Now()
			check(t, rig.Until(ben.ctx, time.Millisecond, func() error {
				if ben.write("f", "\x00unseen"); !must(os.Stat(filepath.Join(ben.dir, "f"))).ModTime().After(pulled) {
					return errors.New("the file system's clock stands still")
				}
				return nil
			}))
			m.readOps()
			m.writeAll(ben)
			if got, _ := os.ReadFile(filepath.Join(ben.dir, "f")); string(got) != "\x00unseen" || !errors.Is(m.waiting[n], errChanged) {
				t.Errorf("after a remote %s the file holds %q, and waits for %v", name, got, m.waiting[n])
			}
		})
		if t.Failed() {
			return
		}
		ana.receives("f", "\x00unseen")
	}
}

func TestASaveAfterACrashInMidWriteIsNotDoubled(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ana.write("f", "top\n")
	ben.receives("f", "top\n")
	ben.sync()
	ben.inside(func(m *mirror) {
		ana.write("f", "top\nby ana\n")
		ana.sync()
		check(t, m.Space.Pull(ben.ctx))
		m.readOps()
		m.writeAll(ben)
		ben.write("f", "top\nby ana\nby ben\n")
		m.failed = errReopen // before the index is saved
	})
	ben.sync()
	ana.sync()
	if got := must(os.ReadFile(filepath.Join(ana.dir, "f"))); string(got) != "top\nby ana\nby ben\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAFileMovedAfterACrashInMidWriteIsNotDoubled(t *testing.T) {
	testCrashAfterAnArrival(t, "g", func(d *device) {
		check(t, os.Rename(filepath.Join(d.dir, "f"), filepath.Join(d.dir, "g")))
		d.write("g", "wholly new\n")
	})
}

func TestAFileDeletedAfterACrashInMidWriteStaysDeleted(t *testing.T) {
	testCrashAfterAnArrival(t, "", func(d *device) { check(t, os.Remove(filepath.Join(d.dir, "f"))) })
}

func TestAFileThatHadYetToLeaveStagingIsNotDeleted(t *testing.T) {
	testCrashAfterAnArrival(t, "f", func(d *device) {
		m, _ := d.current()
		staged := must(get[[]arrival](m, arrivalsKey))[0].Staged
		check(t, os.Rename(filepath.Join(d.dir, "f"), filepath.Join(d.dir, stagingPath, staged)))
	})
}

func testCrashAfterAnArrival(t *testing.T, want string, meanwhile func(*device)) {
	t.Parallel()
	ana, ben := pair(t)
	ben.inside(func(m *mirror) {
		ana.write("f", "one\n")
		ana.sync()
		check(t, m.Space.Pull(ben.ctx))
		m.readOps()
		m.writeAll(ben)
		meanwhile(ben)
		m.failed = errReopen // before the index is saved
	})
	ben.sync()
	ana.sync()
	if names := ana.names(); !slices.Equal(names, strings.Fields(want)) {
		t.Errorf("the folder holds %q", names)
	}
}

// writeAll runs the writer alone until nothing is on its way. A fetch is tried again, since two
// devices that have dialled each other give up one link, perhaps in the middle of it.
func (m *mirror) writeAll(d *device) {
	check(d.t, rig.Until(d.ctx, time.Millisecond, func() error {
		for check(d.t, m.write()); m.transfers.busy(); check(d.t, m.write()) {
			<-m.transfers.ready
		}
		if _, incomplete := m.report.incomplete(); incomplete {
			return ErrIncomplete
		}
		return nil
	}))
}

func TestADirectoryReplacedByALinkIsNotWrittenThrough(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	for _, dir := range []string{"dir", "other"} {
		check(t, os.Mkdir(filepath.Join(ana.dir, dir), 0o755))
	}
	ana.sync()
	ben.sync()
	ben.inside(func(m *mirror) {
		check(t, os.Mkdir(filepath.Join(ana.dir, "dir", "new"), 0o755))
		ana.sync()
		check(t, m.Space.Pull(ben.ctx))
		check(t, errors.Join(os.Remove(filepath.Join(ben.dir, "dir")), os.Symlink("other", filepath.Join(ben.dir, "dir"))))
		m.readOps()
		check(t, m.write())
		if names := ben.names(); !slices.Equal(names, []string{"dir", "other"}) {
			t.Errorf("the folder holds %q", names)
		}
	})
}

func TestAWatcherThatFailsFallsBackOnScanning(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ana.inside(func(m *mirror) {
		m.watcher.fail(errors.New("out of watches"))
		check(t, m.step())
		if problems := ana.Status().Problems; len(problems) != 1 || time.Until(m.rescanAt) > pollEvery {
			t.Errorf("the next scan is at %v, and the problems are %v", m.rescanAt, problems)
		}
		ana.write("f", "unwatched")
		m.rescanAt = time.Now()
	})
	ben.receives("f", "unwatched")
}

func TestAWatcherThatOverflowsScansEverything(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ana.inside(func(m *mirror) {
		m.watcher.forget(m.index.root)
		ana.write("f", "its event was lost")
		m.watcher.notify.Errors <- errors.New("queue overflow")
	})
	ben.receives("f", "its event was lost")
}
