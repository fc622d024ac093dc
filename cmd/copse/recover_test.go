package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (d *device) recoveryKey() string {
	d.t.Helper()
	found, err := filepath.Glob(filepath.Join(d.Home, "recovery-*.key"))
	if len(found) != 1 {
		d.t.Fatalf("the recovery keys are %q: %v", found, err)
	}
	return found[0]
}

func TestAMemberRecoversALostNetwork(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "one\n"})
	cleo := ana.admit("cleo")
	cleo.write(files{"a": "two\n", "c": "3"})
	meet(ana, ben, cleo)
	ana.kill()
	cleo.write(files{"offline": "4"})

	ben.fails(exitFailed, "the recovery key of none", "network", "recover", "--key", filepath.Join(ben.Home, "device.key"))
	ben.must("network", "recover", "--key", ana.recoveryKey())
	ben.write(files{"b": "2"})
	ben.sync()
	if ben.memberNames() != "ben" || ben.folder().Role != "admin" {
		t.Errorf("an old role survives: %+v", ben.members())
	}
	cleo.fails(exitNoAnswer, "no quorum", "sync", cleo.dir)

	cleo.must("network", "accept", ben.invite())
	dan := ben.admit("dan")
	for _, d := range []*device{ben, cleo, dan} {
		d.receives(files{"a": "two\n", "b": "2", "c": "3", "offline": "4"})
	}
	if versions := decode[[]struct{ Version string }](dan, "log", dan.path("a")); len(versions) != 2 {
		t.Errorf("the history of a is %+v", versions)
	}
}

func TestAFounderWhoseCommitteeIsDamagedAcceptsAMembersRecovery(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.stop()
	journals, _ := filepath.Glob(filepath.Join(ana.Home, "committee-*", "*", "journal"))
	for _, journal := range journals {
		check(t, os.Remove(journal))
	}
	ana.fails(exitQuarantined, "quarantined", "run")
	ben.must("network", "recover", "--key", ana.recoveryKey())
	ben.write(files{"b": "2"})

	ticket := ben.invite()
	ana.must("network", "accept", ben.must("network", "token"))
	ana.must("status") // The home opens, though a folder is still in the lost network.
	ana.must("network", "accept", ticket)
	ana.start()
	ana.receives(files{"a": "1", "b": "2"})
}

func TestARestoredCommitteeHaltsWhenAMemberShowsANewerFloor(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.stop()
	backup := t.TempDir()
	check(t, os.CopyFS(backup, os.DirFS(ana.Home)))
	ana.start()
	for i := range 5 {
		ben.write(files{"b": fmt.Sprint(i)})
		ben.sync()
	}
	ana.receives(files{"a": "1", "b": "4"}) // An older b of hers would rival his in the new network.
	ana.stop()

	check(t, os.RemoveAll(ana.Home))
	check(t, os.CopyFS(ana.Home, os.DirFS(backup)))
	ana.start()
	eventually(t, func() error {
		ben.try("sync", ben.dir, "--timeout", "1s")
		if text := ana.must("status"); !strings.Contains(text, "quarantined") {
			return fmt.Errorf("the committee goes on:\n%s", text)
		}
		return nil
	})
	ana.stop()
	ana.fails(exitQuarantined, "quarantined", "run")

	ana.must("network", "recover", "--key", ana.recoveryKey())
	ana.start()
	ben.must("network", "accept", ana.invite())
	meet(ana, ben)
	ana.holds(files{"a": "1", "b": "4"})
}
