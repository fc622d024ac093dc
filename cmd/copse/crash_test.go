package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

func TestKillingTheReceiverDuringATransferLosesNothing(t *testing.T) {
	t.Parallel()
	testKillDuringTransfer(t, func(_, receiver *device) *device { return receiver })
}

func TestKillingTheSharerDuringATransferLosesNothing(t *testing.T) {
	t.Parallel()
	testKillDuringTransfer(t, func(sharer, _ *device) *device { return sharer })
}

func testKillDuringTransfer(t *testing.T, choose func(sharer, receiver *device) *device) {
	ana, ben := pair(t, files{"before.txt": "here all along\n"})
	victim := choose(ana, ben)

	// On a busy machine a transfer can be over before the signal is sent. That proves
	// nothing, so the test then takes a larger one.
	for round, interrupted := 0, false; !interrupted; round++ {
		if round == 3 {
			t.Fatal("no kill came during a transfer")
		}
		batch := fmt.Sprint("batch", round)
		total := writeBatch(t, filepath.Join(ana.base, batch), 96<<round, round)
		want := readTree(t, ana.base+"/"+batch)
		check(t, os.Rename(filepath.Join(ana.base, batch), ana.path(batch)))

		check(t, rig.Until(patient(t), time.Millisecond, func() error {
			if found, _ := filepath.Glob(ben.path(batch + "/*.bin")); len(found) == 0 {
				return errors.New("no file has arrived")
			}
			return nil
		}))
		victim.kill()
		if victim == ana {
			ben.awaitState("offline")
			ben.stop() // This holds the folder still, and starts its count of bytes anew.
		}

		var arrived int64
		for path, entry := range readTree(t, ben.path(batch)) {
			if entry != want[path] {
				t.Errorf("%s has its name, and not its content", path)
			}
			arrived += entry.Size
		}
		interrupted = arrived < total

		ben.write(files{"meanwhile.txt": batch})
		if victim == ana {
			ana.start()
		}
		ben.start()
		eventually(t, func() error { return want.Check(ben.path(batch)) })
		meet(ana, ben)
		check(t, want.Check(ana.path(batch)))
		if text, _ := os.ReadFile(ana.path("meanwhile.txt")); string(text) != batch {
			t.Errorf("the edit made during the outage is %q", text)
		}
		if f := ben.folder(); f.BytesReceived > total-arrived+batchFileSize/2 || f.Conflicts > 0 {
			t.Errorf("with %d of %d bytes there, it went on like this: %+v", arrived, total, f)
		}
	}
}

const batchFileSize = 1 << 20

// writeBatch writes n files of one size that share no chunk, and returns their total size.
func writeBatch(t *testing.T, dir string, n, round int) int64 {
	check(t, os.MkdirAll(dir, 0o755))
	for i := range n {
		check(t, rig.WriteRandom(filepath.Join(dir, fmt.Sprintf("%03d.bin", i)), batchFileSize, uint64(round<<16|i)))
	}
	return int64(n) * batchFileSize
}

func TestShareAndJoinCanBeRunAgain(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(files{"a": "1"})
	ana.share()
	ticket := ana.invite()
	ben.join(ticket)
	ben.receives(files{"a": "1"})
	before := ana.status()
	ana.kill()
	ben.kill()

	ben.join(ticket) // Ana is off, so this has no quorum.
	ana.share()
	ben.write(files{"b": "2"})
	ana.receives(files{"a": "1", "b": "2"})

	// Beside a daemon, both return.
	ben.must("join", ticket, ben.dir)
	if out := ana.must("share", ana.dir); !strings.Contains(out, "copse join ") {
		t.Errorf("sharing again gave no ticket:\n%s", out)
	}
	after := ana.status()
	if len(after.Networks) != 1 || len(after.Folders) != 1 || after.Folders[0].Space != before.Folders[0].Space ||
		after.Device.Addresses[0] != before.Device.Addresses[0] || len(ana.members()) != 2 {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestAFolderThatIsGoneIsNoDeletion(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	want := files{"dir/a": "1", "b": "2"}
	ana.write(want)
	ana.share()
	ticket := ana.invite()
	ben.must("join", ticket, ben.dir, "--no-run")

	check(t, os.RemoveAll(ben.dir))
	check(t, os.Mkdir(ben.dir, 0o755))
	ben.fails(exitFailed, "missing", "sync", ben.dir)
	ben.join(ticket)
	ben.receives(want)

	// Ana's folder turns up elsewhere, and as an older copy.
	ana.stop()
	old := ana.dir
	ana.dir += "-moved"
	check(t, errors.Join(os.CopyFS(ana.dir, os.DirFS(old)), os.RemoveAll(old)))
	ana.remove("b")
	ana.share()
	meet(ana, ben)
	ana.holds(want)
	if folders := ana.status().Folders; len(folders) != 1 || folders[0].Path != ana.dir {
		t.Errorf("the folder was not followed: %+v", folders)
	}
}
