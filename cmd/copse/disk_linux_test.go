package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

// mount puts a small, empty file system on dir, until the test ends.
func mount(t *testing.T, dir string) {
	if os.Getenv("COPSE_ROOT") == "" {
		t.Skip("mounts a file system: run as root with COPSE_ROOT=1")
	}
	check(t, os.MkdirAll(dir, 0o755))
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }) // the test may have done so
}

func TestRootAFullDiskStopsOneFile(t *testing.T) {
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	mount(t, ben.dir)
	ana.write(files{"small": "1"})
	check(t, errors.Join(rig.WriteRandom(ana.path("medium"), 3<<20, 1), rig.WriteRandom(ana.path("large"), 8<<20, 2)))
	ana.share()
	ben.join(ana.invite())
	ben.awaitProblem("medium", "no space")
	ben.awaitProblem("large", "not enough room")
	ana.write(files{"small": strings.Repeat("2", 1<<20)})
	ben.receives(files{"small": strings.Repeat("2", 1<<20)})

	check(t, syscall.Mount("tmpfs", ben.dir, "tmpfs", syscall.MS_REMOUNT, "size=32m"))
	meet(ana, ben)
}

func TestRootAnUnmountedSubtreeIsNoDeletion(t *testing.T) {
	ana := newDevice(t, "ana")
	mount(t, ana.path("disk"))
	tree := files{"disk/photo": "p", "note": "n"}
	ana.write(tree)
	ana.share()
	ben := ana.admit("ben")

	check(t, syscall.Unmount(ana.path("disk"), syscall.MNT_DETACH))
	ana.fails(exitFailed, "mounted here is away", "sync", ana.dir)
	tree["note"] = "later"
	ana.write(files{"note": "later"})
	ben.receives(tree)
	ben.sync()
	ben.holds(tree)
}

// bytesRead is all that a process has read from files and sockets.
func bytesRead(t *testing.T, p *rig.Process) int {
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID()))
	if err != nil {
		t.Skip("this kernel does not count what a process reads")
	}
	count, err := strconv.Atoi(string(regexp.MustCompile(`rchar: (\d+)`).FindSubmatch(counters)[1]))
	check(t, err)
	return count
}

func TestARestartReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	ana := newDevice(t, "ana")
	ana.write(files{"note": "old"})
	check(t, rig.WriteRandom(ana.path("large"), size, 1))
	ana.share()
	ben := ana.admit("ben")
	ben.stop()
	ben.write(files{"note": "new"})
	ben.move("large", "dir/renamed")
	ben.start()
	meet(ben, ana)
	if read := bytesRead(t, ben.daemon); read > size/4 {
		t.Errorf("the daemon read %d bytes", read)
	}
}
