package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newReplicas returns four homes that each have a replica's key, and their cards.
func newReplicas(t *testing.T) (replicas []*device, cards []string) {
	for i := range 4 {
		r := newDevice(t, fmt.Sprint("replica ", i))
		replicas, cards = append(replicas, r), append(cards, r.must("replica", "init"))
	}
	return replicas, cards
}

// operate has the device found a network on four replica processes, and returns them.
func (d *device) operate() []*device {
	d.t.Helper()
	replicas, cards := newReplicas(d.t)
	token := d.must(append([]string{"network", "create"}, cards...)...)
	for _, r := range replicas {
		r.vote("--network", token)
	}
	return replicas
}

func (d *device) vote(flags ...string) {
	d.t.Helper()
	d.serve(append([]string{"replica", "run", "--clock", "host"}, flags...)...)
}

type replicaJSON struct {
	Key, State, Cause, Clock        string
	Epoch, View, Height, Checkpoint *uint64
	Peers                           []struct{ Reachable bool }
	Evidence                        []string
}

func (d *device) replicaStatus() replicaJSON {
	d.t.Helper()
	return decode[replicaJSON](d, "replica", "status")
}

func TestFourReplicaProcessesCarryAFolder(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	replicas := ana.operate()
	ana.write(files{"a": "1"})
	ana.share()
	ben := ana.admit("ben")
	ben.holds(files{"a": "1"})
	if networks := ana.status().Networks; len(networks) != 1 || networks[0].Embedded {
		t.Errorf("share did not use the network: %+v", networks)
	}
	eventually(t, func() error { // The other three may have gone ahead of it.
		if s := replicas[0].replicaStatus(); s.State != "voting" || *s.Height == 0 || *s.View == 0 || *s.Epoch != 0 ||
			s.Checkpoint == nil || s.Clock == "" || len(s.Peers) != 3 || s.Evidence == nil {
			return fmt.Errorf("replica status: %+v", s)
		}
		return nil
	})
	replicas[0].fails(exitFailed, "another process is running", "replica", "run", "--clock", "host")

	// With one down all goes on, and the founder's device is not needed either.
	dead := replicas[0].replicaStatus().Key
	replicas[0].kill()
	cleo := ana.admit("cleo")
	ana.stop()
	ben.write(files{"b": "2"})
	cleo.receives(files{"a": "1", "b": "2"})
	if health := decode[struct{ Answered []string }](ben, "network", "check"); len(health.Answered) != 3 || slices.Contains(health.Answered, dead) {
		t.Errorf("%s is dead, and these answered: %q", dead, health.Answered)
	}

	// With two down nothing is certified, and it all merges later.
	replicas[1].stop()
	if s := replicas[1].replicaStatus(); s.State != "stopped" || *s.Height == 0 {
		t.Errorf("replica status: %+v", s)
	}
	ben.write(files{"c": "3"})
	ben.timesOut("no quorum", "sync", ben.dir)
	cleo.holds(files{"a": "1", "b": "2"})
	replicas[0].vote()
	cleo.receives(files{"a": "1", "b": "2", "c": "3"})
}

func TestAQuarantinedReplicaExitsWithFive(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	r := ana.operate()[0]
	ana.must("network", "check")
	r.stop()
	check(t, os.Truncate(filepath.Join(r.Home, "replica", "signer", "journal"), 100))

	for range 2 {
		r.fails(exitQuarantined, "quarantined", "replica", "run", "--clock", "host")
	}
	if s := r.replicaStatus(); s.State != "halted" || !strings.Contains(s.Cause, "quarantined") {
		t.Errorf("replica status: %+v", s)
	}
	ana.must("network", "check")
}

func TestOperatorsMistakesGetClearErrors(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	replicas, cards := newReplicas(t)
	if again := replicas[0].must("replica", "init"); again != cards[0] {
		t.Errorf("the card changed from %s to %s", cards[0], again)
	}
	replicas[0].fails(exitFailed, "has no network yet", "replica", "run", "--clock", "host")
	replicas[0].fails(exitFailed, "this is a card, and a token is needed", "replica", "run", "--clock", "host", "--network", cards[1])
	ana.fails(exitFailed, "copse replica init", "replica", "run", "--clock", "host")
	ana.fails(exitFailed, "copse replica init", "replica", "status")
	ana.fails(exitFailed, "cards 1 and 4 are of one replica", "network", "create", cards[0], cards[1], cards[2], cards[0])
	ana.fails(exitFailed, "card 2: the card is mistyped", "network", "create", cards[0], cards[1][:40], cards[2], cards[3])
	if _, err := os.Stat(ana.Home); err == nil {
		t.Error("a refusal made a home")
	}
	ana.fails(exitFailed, "is in no network", "network", "token")
	if token := ana.must(append([]string{"network", "create"}, cards...)...); ana.must("network", "token") != token {
		t.Error("network token prints another token")
	}
	ana.fails(exitNoAnswer, "no quorum", "network", "check")
}
