package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/copse-p2p/copse/internal/rig"
)

func needRoom(t *testing.T) {
	if os.Getenv("COPSE_LARGE") == "" {
		t.Skip("set COPSE_LARGE=1 to run the tests that take minutes, or write gigabytes")
	}
}

func TestLargeTreeArrivesByteForByte(t *testing.T) {
	needRoom(t)
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	source, err := rig.GoSource(t.Context())
	check(t, err)
	check(t, os.CopyFS(ana.dir, os.DirFS(source)))
	ana.write(files{"empty/": "", "net/also/empty/": ""})
	check(t, os.Chmod(ana.path("make.bash"), 0o755)) // A toolchain from the module cache has no such bit.
	want := readTree(t, ana.dir)
	ana.share()

	screen := ben.onTerminal("join", ana.invite(), ben.dir, "--no-run")
	check(t, want.Check(ben.dir))
	check(t, want.Check(ana.dir))
	if !strings.Contains(screen, "\rReceiving") || !strings.Contains(screen, "% |") {
		t.Errorf("there was no progress bar:\n%q", screen)
	}
	if conflicts := ben.conflicts(); len(conflicts) > 0 {
		t.Errorf("conflicts: %+v", conflicts)
	}
}

func TestLargeFileIsNeverHeldInMemory(t *testing.T) {
	needRoom(t)
	const size, limit = 1 << 30, 192 << 20
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	check(t, os.Mkdir(ana.dir, 0o755))
	check(t, rig.WriteRandom(filepath.Join(ana.dir, "large.bin"), size, 1))
	want := readTree(t, ana.dir)
	ana.share()
	ben.join(ana.invite())
	ben.sync()

	check(t, want.Check(ben.dir))
	if !strings.Contains(ben.daemon.Stderr(), "Receiving") {
		t.Errorf("no progress was shown:\n%s", ben.daemon.Stderr())
	}
	for _, d := range []*device{ana, ben} {
		peak, err := d.daemon.PeakRSS()
		check(t, err)
		t.Logf("%s peaked at %d MiB", d.name, peak>>20)
		if peak > limit {
			t.Errorf("%s went over %d MiB", d.name, limit>>20)
		}
	}
}

// onTerminal runs a command that has to succeed, and returns all that it wrote to its terminal.
func (d *device) onTerminal(args ...string) string {
	d.t.Helper()
	cmd := d.Command(patient(d.t), args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	check(d.t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	if err := cmd.Wait(); err != nil {
		d.t.Fatalf("%v:\n%s", err, screen)
	}
	return string(screen)
}

func TestLargeFileBeingReadDelaysNoSave(t *testing.T) {
	needRoom(t)
	ana, ben := pair(t, files{"note": "one"})
	check(t, os.WriteFile(filepath.Join(ana.base, "huge"), nil, 0o644))
	check(t, os.Truncate(filepath.Join(ana.base, "huge"), 1<<40)) // A hole, which would take a quarter of an hour.
	check(t, os.Rename(filepath.Join(ana.base, "huge"), ana.path("huge")))
	ana.awaitState("syncing")
	ana.write(files{"note": "two"})
	ben.receives(files{"note": "two"})

	ana.remove("huge")
	check(t, rig.WriteRandom(ana.path("large"), 300<<20, 1))
	ana.sync()
	ben.sync()
	check(t, readTree(t, ana.dir).Check(ben.dir))
}
