package main

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// candidates starts four replicas that wait to succeed the committee, and returns the command that hands over.
func (d *device) candidates() (replicas []*device, replace []string) {
	d.t.Helper()
	replicas, cards := newReplicas(d.t)
	token := d.must("network", "token")
	for _, r := range replicas {
		r.vote("--network", token)
	}
	return replicas, append([]string{"committee", "replace"}, cards...)
}

func (d *device) awaitReplica(state string) {
	d.t.Helper()
	eventually(d.t, func() error {
		if s := d.replicaStatus(); s.State != state {
			return fmt.Errorf("%s is not %s: %+v", d.name, state, s)
		}
		return nil
	})
}

func TestTwoReplacementsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"start": ""})
	away := ana.admit("away")
	away.stop()
	ticket := ana.invite()

	want, done := files{"start": ""}, make(chan struct{})
	var load sync.WaitGroup
	load.Go(func() {
		for i := 0; ; i++ {
			name := fmt.Sprint("file", i)
			want[name] = name
			if err := os.WriteFile([]*device{ana, ben}[i%2].path(name), []byte(name), 0o644); err != nil {
				t.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(25 * time.Millisecond):
			}
		}
	})
	stopLoad := sync.OnceFunc(func() { close(done); load.Wait() })
	defer stopLoad()

	first, replace := ana.candidates()
	first[0].awaitReplica("candidate")
	first[3].stop()
	if p := ana.try(replace...); p.ExitCode() == 0 {
		t.Fatal("it handed over to a candidate that is not running")
	}
	first[3].vote()
	ben.fails(exitRefused, "ask an admin", replace...)
	ana.must(append(replace, "--dry-run")...)
	if net := ana.status().Networks[0]; *net.Epoch != 0 || !net.Embedded {
		t.Fatalf("it has handed over already: %+v", net)
	}
	ana.must(replace...)
	ben.sync()

	first[0].kill()
	second, replace := ana.candidates()
	ana.must(replace...)
	first[1].awaitReplica("retired")
	second[0].awaitReplica("voting")
	stopLoad()

	// A device that slept through both follows on, and a ticket from before both still works.
	away.start()
	late := newDevice(t, "late")
	late.join(ticket)
	for _, d := range []*device{ana, ben, away, late} {
		d.receives(want)
		d.sync()
		if net := d.status().Networks[0]; *net.Epoch != 2 || net.Embedded {
			t.Errorf("%s is at %+v", d.name, net)
		}
	}

	// Neither the founder nor the first four are needed any more, even after a restart.
	ana.stop()
	for _, r := range first[1:] {
		r.stop()
	}
	ben.kill()
	ben.start()
	want["end"] = ""
	ben.write(files{"end": ""})
	late.receives(want)
}

func TestAnIdleMemberFollowsAHandover(t *testing.T) {
	t.Parallel()
	// Ben is alone in his folder, so he has no member to hear it from, or to ask the committee about.
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	old := ana.operate()
	ana.must("grant", ben.status().Device.ID, "network", "create-space")
	ben.write(files{"a": "1"})
	ben.serve("share", ben.dir, "--network", ana.must("network", "token"))
	ben.sync()

	_, replace := ana.candidates()
	ana.must(replace...)
	eventually(t, func() error {
		if net := ben.status().Networks[0]; *net.Epoch != 1 {
			return fmt.Errorf("ben is at %+v", net)
		}
		return nil
	})
	for _, r := range old {
		r.kill()
	}
	ben.sync()
}
