package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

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

// heedPermissions has the programs that this test starts obey file modes, even under root.
// The test must not be parallel: a thread's end kills all that other tests have started from it.
func heedPermissions(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test, and takes its lesser rights along.
	if os.Geteuid() == 0 {
		for _, capability := range []uintptr{unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH} {
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
				t.Skip("root cannot give up reading every file here:", err)
			}
		}
	}
}

func TestAnUnreadableSubtreeIsNoDeletion(t *testing.T) {
	heedPermissions(t)
	tree := files{"locked/a": "1", "locked/dir/b": "2", "note": "n"}
	ana, ben := pair(t, tree)
	ben.stop()
	check(t, os.Chmod(ben.path("locked"), 0))
	ben.start()
	ben.fails(exitFailed, "permission denied", "sync", ben.dir)
	ben.awaitProblem("locked", "permission denied")

	tree["locked/a"], tree["note"] = "by ana", "by ben"
	ana.write(files{"locked/a": "by ana"})
	ben.write(files{"note": "by ben"})
	ana.receives(tree)
	check(t, os.Chmod(ben.path("locked"), 0o755))
	meet(ana, ben)
	ben.holds(tree)
}

// mountExFAT puts on dir the file system of most memory sticks. It ignores case, and
// has no links, no modes, no lasting inode numbers and no atomic exchange of names.
func mountExFAT(t *testing.T, dir string) (remount func()) {
	if _, err := os.Stat("/dev/fuse"); err != nil || os.Getenv("COPSE_ROOT") == "" {
		t.Skip("mounts exFAT through FUSE: run as root with COPSE_ROOT=1, exfat-fuse and exfatprogs")
	}
	run := func(name string, args ...string) string {
		out, err := rig.Output(exec.Command(name, args...))
		check(t, err)
		return strings.TrimSpace(out)
	}
	image := filepath.Join(t.TempDir(), "image")
	check(t, errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, 32<<20), os.MkdirAll(dir, 0o755)))
	run("mkfs.exfat", image)
	loop := run("losetup", "--find", "--show", image)
	t.Cleanup(func() { run("losetup", "--detach", loop) })
	run("mount.exfat-fuse", loop, dir)
	t.Cleanup(func() { run("umount", dir) })
	return func() {
		run("umount", dir)
		run("mount.exfat-fuse", loop, dir)
	}
}

func TestRootAFileSystemThatIgnoresCaseHarmsNobody(t *testing.T) {
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	remount := mountExFAT(t, ben.dir)
	tree := files{"README": "upper", "script": "#!/bin/sh\n", "dir/note": "one\n\ntwo\n"}
	ana.write(tree)
	check(t, os.Chmod(ana.path("script"), 0o755))
	ana.share()
	ben.join(ana.invite())
	ben.receives(tree)
	before := readTree(t, ana.dir)

	ana.write(files{"readme": "lower", "DIR/other": "o", "what?": "q"})
	ben.awaitProblem("readme", "differs only in case")
	ben.awaitProblem("DIR", "differs only in case")
	ben.awaitProblem("what?", "cannot hold that name")
	ben.stop()
	ben.move("dir/note", "dir/NOTE")
	ben.write(files{"script": "#!/bin/sh\ntrue\n", "README": "upper, by ben"})
	ana.write(files{"dir/note": "one\n\nthree\n"})
	ben.start()
	tree = files{"README": "upper, by ben", "script": "#!/bin/sh\ntrue\n", "dir/NOTE": "one\n\nthree\n"}
	ben.receives(tree)
	maps.Copy(tree, files{"readme": "lower", "DIR/other": "o", "what?": "q"})
	ana.receives(tree)
	for name, entry := range readTree(t, ana.dir) {
		if was, known := before[name]; known && entry.Mode != was.Mode {
			t.Errorf("%s has the mode %v, and had %v", name, entry.Mode, was.Mode)
		}
	}

	// Neither a mode that cannot be kept nor a name that finds a file twice may come back to the others.
	check(t, os.Chmod(ana.path("script"), 0o644))
	ben.write(files{"Notes": "n"})
	tree["Notes"] = "n"
	ana.receives(tree)
	delete(tree, "Notes")
	ben.move("Notes", "notes")
	tree["notes"] = "n"
	ana.receives(tree)
	ben.try("sync", ben.dir)
	ana.sync()
	log := ana.log(".", "--deleted")
	if info, err := os.Stat(ana.path("script")); err != nil || info.Mode().Perm() != 0o644 || len(log) > 0 {
		t.Errorf("the script is %v, %v, and deleted are %+v", info.Mode(), err, log)
	}

	ana.move("readme", "lower")
	ana.move("DIR", "DIR2")
	ana.move("what?", "what")
	ana.move("script", "Script")
	tree, err := ana.read()
	check(t, err)
	ben.receives(tree)

	ben.stop()
	remount()
	ben.remove("lower")
	ben.start()
	delete(tree, "lower")
	ana.receives(tree)
	ben.sync()
	ben.holds(tree)
	ana.lists()
}
