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

func TestALargeFileComesFromSeveralPeersAndResumes(t *testing.T) {
	t.Parallel()
	const size = 48 << 20
	ana, ben := pair(t, files{"note": ""})
	cleo := newDevice(t, "cleo")
	cleo.serve("join", ana.invite(), cleo.dir, "--name", cleo.name, "--max-download", "4MiB")
	cleo.sync()

	// A file comes from the members that are linked, and have it, when its transfer begins.
	cleo.must("pause", cleo.dir)
	staged := filepath.Join(ana.base, "large")
	check(t, rig.WriteRandom(staged, size, 1))
	check(t, os.Rename(staged, ana.path("large")))
	ana.sync()
	ben.sync()
	eventually(t, func() error {
		if f := cleo.folder(); len(f.Links) < 2 {
			return fmt.Errorf("cleo has the links %+v", f.Links)
		}
		return nil
	})
	before := map[*device]int64{ana: ana.folder().BytesSent, ben: ben.folder().BytesSent}
	cleo.must("resume", cleo.dir)

	var remaining int64
	eventually(t, func() error {
		for d, was := range before {
			if sent := d.folder().BytesSent - was; sent < 1<<20 {
				return fmt.Errorf("%s sent only %d bytes", d.name, sent)
			}
		}
		if remaining = cleo.folder().BytesRemaining; remaining == 0 || remaining > size-6<<20 {
			return fmt.Errorf("%d bytes remain", remaining)
		}
		return nil
	})
	cleo.kill()
	cleo.holds(files{"note": ""})
	cleo.serve("run", "--max-download", "none")
	meet(cleo, ana)
	if got := cleo.folder().BytesReceived; got > remaining+1<<20 {
		t.Errorf("%d bytes were fetched after the restart, when %d remained", got, remaining)
	}
}
