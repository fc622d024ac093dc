package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// drop puts n files of 1 MiB in the device's folder, all at once.
func (d *device) drop(name string, n, round int) rig.Tree {
	d.t.Helper()
	staged := filepath.Join(d.base, name)
	writeBatch(d.t, staged, n, round)
	tree := readTree(d.t, staged)
	check(d.t, os.Rename(staged, d.path(name)))
	return tree
}

func TestBandwidthLimitsAreRememberedAndLifted(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.fails(exitUsage, "at least 64 KiB", "run", "--max-upload", "1kB")
	for round, c := range []struct {
		limited *device
		flag    string
	}{{ana, "--max-upload"}, {ben, "--max-download"}} {
		c.limited.stop()
		c.limited.serve("run", c.flag, "2MiB/s")
		c.limited.stop()
		c.limited.start()

		// Only a lower bound can be timed on a busy machine.
		name, start := fmt.Sprint("batch", round), time.Now()
		want := ana.drop(name, 3, round)
		eventually(t, func() error { return want.Check(ben.path(name)) })
		if took := time.Since(start); took < 1400*time.Millisecond {
			t.Errorf("with %s 2MiB/s, 3 MiB took %v", c.flag, took)
		}
		c.limited.stop()
		c.limited.serve("run", c.flag, "none")
	}
}

// The server here is not the admin who revokes. The whole download would take 32 s.
// This revoked device is honest; node/space tests one that goes on asking.
func TestARevocationEndsALargeDownload(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	cleo := ana.admit("cleo")
	meet(ana, ben, cleo)
	ana.must("pause", ana.dir) // It then holds none of the content.
	ben.stop()
	ben.serve("run", "--max-upload", "2MiB")
	const size = 64
	ben.drop("large", size, 0)
	check(t, rig.Until(patient(t), 10*time.Millisecond, func() error {
		if cleo.folder().BytesReceived < batchFileSize {
			return errors.New("the download has not begun")
		}
		return nil
	}))

	ana.must("revoke", "cleo", ana.dir)
	before := cleo.folder().BytesReceived
	cleo.awaitState("revoked") // with no command on it or on the server
	ben.write(files{"secret": "published afterwards"})
	ben.sync()
	cleo.fails(exitRefused, "revoked", "sync", cleo.dir)
	after := cleo.folder().BytesReceived
	if allowed := int64(5 * 2 * batchFileSize); after-before > allowed || after >= size*batchFileSize {
		t.Errorf("it had %d bytes at its revocation, and %d in the end", before, after)
	}
	if _, err := os.Stat(cleo.path("secret")); err == nil {
		t.Error("it has a file that was published after its revocation")
	}
}

// slowly starts a device whose downloads are limited, and waits until it has the start of the folder.
func (d *device) slowly(name string, limit string, remaining int64) *device {
	d.t.Helper()
	joiner := newDevice(d.t, name)
	joiner.serve("join", d.invite(), joiner.dir, "--name", name, "--max-download", limit)
	eventually(d.t, func() error {
		if f := joiner.folder(); f.BytesRemaining == 0 || f.BytesRemaining > remaining {
			return fmt.Errorf("%d bytes remain", f.BytesRemaining)
		}
		return nil
	})
	return joiner
}

func TestALargeFileComesFromSeveralPeersAndResumes(t *testing.T) {
	t.Parallel()
	const size = 48 << 20
	ana := newDevice(t, "ana")
	ana.write(files{"note": ""})
	check(t, rig.WriteRandom(ana.path("large"), size, 1))
	ana.share()
	ben := ana.admit("ben")

	before := []int64{ana.folder().BytesSent, ben.folder().BytesSent}
	cleo := ana.slowly("cleo", "8MiB", size*2/3)
	cleo.kill()
	cleo.holds(files{"note": ""})
	cleo.serve("run", "--max-download", "32MiB")
	meet(cleo, ana)
	if got := cleo.folder().BytesReceived; got > size*3/4 {
		t.Errorf("%d of %d bytes were fetched after the restart", got, size)
	}
	for i, d := range []*device{ana, ben} {
		if sent := d.folder().BytesSent - before[i]; sent < 1<<20 {
			t.Errorf("%s sent only %d bytes", d.name, sent)
		}
	}
}
