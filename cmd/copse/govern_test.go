package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

func names[T any](list []T, name func(T) string) string {
	var all []string
	for _, item := range list {
		all = append(all, name(item))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (d *device) memberNames() string {
	d.t.Helper()
	return names(d.members(), func(m memberJSON) string { return m.Name })
}

func TestARevokedDeviceNeitherReceivesNorSends(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	cleo := ana.admit("cleo")
	ben.write(files{"before": "stays"})
	meet(ana, ben, cleo)

	ben.fails(exitRefused, "ask an admin", "revoke", "cleo", ben.dir)
	ana.fails(exitRefused, "no admin", "revoke", "ana", ana.dir)
	ana.fails(exitFailed, "no member is called", "revoke", "bob", ana.dir)
	ana.must("revoke", ben.status().Device.ID[:8], ana.dir)

	ana.write(files{"secret": "after"})
	ben.write(files{"after": "reaches nobody"})
	ben.fails(exitRefused, "revoked", "sync", ben.dir)
	ben.awaitState("revoked")
	meet(ana, cleo)
	cleo.holds(files{"a": "1", "before": "stays", "secret": "after"})
	ben.holds(files{"a": "1", "before": "stays", "after": "reaches nobody"})

	// A new ticket lets it back in, with what it wrote meanwhile.
	ben.must("join", ana.invite(), ben.dir)
	meet(ana, ben, cleo)
	cleo.holds(files{"a": "1", "before": "stays", "secret": "after", "after": "reaches nobody"})
}

func TestRevokeCascadesAndSpansFolders(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.must("role", "ben", "admin", ana.dir)
	ana.must("grant", "ben", "network", "admin")
	cleo, dan := newDevice(t, "cleo"), newDevice(t, "dan")
	cleo.must("join", ben.invite(), cleo.dir, "--no-run", "--name", "cleo")
	unused := ben.invite()
	second := filepath.Join(ana.base, "second")
	ben.must("join", decode[struct{ Ticket string }](ana, "share", second).Ticket, filepath.Join(ben.base, "second"))

	ben.must("leave", ben.dir) // This must not save those that it let in.

	type revoked struct {
		Name, Folder string
		Grant        struct{ Action string }
	}
	revoke := func(flags ...string) string {
		list := decode[[]revoked](ana, append([]string{"revoke", "ben", "--all-folders", "--cascade"}, flags...)...)
		return names(list, func(r revoked) string { return r.Name + "@" + cmp.Or(r.Grant.Action, filepath.Base(r.Folder)) })
	}
	const want = "ben@admin ben@second cleo@folder"
	if got := revoke("--dry-run"); got != want || ana.memberNames() != "ana cleo" {
		t.Errorf("a dry run gave %q, and left %q", got, ana.memberNames())
	}
	if got := revoke(); got != want || ana.memberNames() != "ana" {
		t.Errorf("it revoked %q, and left %q", got, ana.memberNames())
	}
	dan.fails(exitRefused, "ticket", "join", unused, dan.dir)
	cleo.fails(exitRefused, "revoked", "sync", cleo.dir)
	ben.fails(exitRefused, "revoked", "permit", "ask", "network", "admin")
	ana.fails(exitFailed, "nothing to revoke", "revoke", "ben", ana.dir, "--cascade")
}

func TestAChosenNameDoesNotAttractAnothersRights(t *testing.T) {
	t.Parallel()
	ana, guest := newDevice(t, "ana"), newDevice(t, "guest")
	ana.share()
	id := guest.status().Device.ID
	for _, name := range []string{id[:8], id} {
		impostor := newDevice(t, name)
		impostor.must("join", ana.invite(), impostor.dir, "--no-run", "--name", name)
	}
	ana.fails(exitFailed, "give a whole id", "grant", id[:8], "network", "admin")
	for _, args := range [][]string{{"grant", id, "network", "admin"}, {"block", id}} {
		if got := decode[struct{ ID string }](ana, args...); got.ID != id {
			t.Errorf("%s went to %s, and not to %s", args[0], got.ID, id)
		}
	}
}

func TestBlockingNeedsNoQuorumAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.stop()
	ben.must("block", "ana")
	ben.stop()
	ben.start()
	ana.start()
	ben.write(files{"b": "2"})
	ben.sync()
	ana.timesOut("nobody online has the changes of ben", "sync", ana.dir)
	ana.holds(files{"a": "1"})

	ben.must("unblock", "ana")
	ana.receives(files{"a": "1", "b": "2"})
	ben.fails(exitFailed, "names 0 blocked devices", "unblock", "ana")
}

func TestAReadersEditsStayOnItsDiskUntilItMayWrite(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	ana.write(files{"a": "1"})
	ana.share()
	ben := ana.admit("ben", "--role", "reader")
	ben.write(files{"b": "2"})
	ben.try("sync", ben.dir)
	if problems := ben.folder().Problems; len(problems) != 1 || problems[0].Path != "b" {
		t.Errorf("the edit is not marked as unpublished: %+v", problems)
	}
	ana.sync()
	ana.holds(files{"a": "1"})

	ben.fails(exitRefused, "ask an admin", "role", "ben", "writer", ben.dir)
	ana.must("role", "ben", "writer", ana.dir)
	ana.receives(files{"a": "1", "b": "2"})
}

func TestOfTwoDevicesThatRaceForATicketOneWins(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	ana.share()
	ticket := ana.invite()
	var racers []*rig.Process
	for _, name := range []string{"ben", "cleo"} {
		d := newDevice(t, name)
		racers = append(racers, d.launch("join", ticket, d.dir, "--no-run"))
	}
	if codes := names(racers, func(p *rig.Process) string { return fmt.Sprint(p.ExitCode()) }); codes != "0 3" || len(ana.members()) != 2 {
		t.Errorf("they exited with %s, and the members are %+v", codes, ana.members())
	}
}

func TestAPauseOutlastsARestartAndThenMerges(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ben.must("pause", ben.dir)
	if out := ben.try("join", ana.invite(), ben.dir).Stdout(); !strings.Contains(out, "Joined") {
		t.Errorf("a new ticket gave %q", out)
	}
	ben.stop()
	ben.start()
	ben.write(files{"b": "2"})
	ana.write(files{"c": "3"})
	ana.timesOut("0 of 1", "sync", ana.dir, "--copies", "1")
	ben.fails(exitFailed, "paused", "sync", ben.dir)
	ben.awaitState("paused")
	ana.holds(files{"a": "1", "c": "3"})
	ben.holds(files{"a": "1", "b": "2"})

	ben.must("resume", ben.dir)
	for _, d := range []*device{ana, ben} {
		d.receives(files{"a": "1", "b": "2", "c": "3"})
	}
}

func TestLeavingKeepsTheFilesAndAllowsAReturn(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ben.write(files{"b": "2"})
	meet(ana, ben)
	ben.must("leave", ben.dir)
	ben.holds(files{"a": "1", "b": "2"})
	if _, err := os.Stat(ben.path(".copse")); err == nil || len(ben.status().Folders) > 0 || ana.memberNames() != "ana" {
		t.Errorf("it has not left: %+v, %q", ben.status(), ana.memberNames())
	}

	ana.remove("b")
	ana.sync()
	ben.write(files{"c": "3"})
	ben.must("join", ana.invite(), ben.dir)
	meet(ana, ben)
	ana.holds(files{"a": "1", "c": "3"})

	ana.fails(exitRefused, "add --force", "leave", ana.dir)
	ana.must("leave", ana.dir, "--force")
	ana.holds(files{"a": "1", "c": "3"})
	ben.sync() // The committee stays.
}

func TestAPermitGuardsAnotherService(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, nil)
	door, guest := newDevice(t, "door"), newDevice(t, "guest")
	token := ana.must("network", "token")
	door.must("network", "accept", token)
	guest.must("network", "accept", token)
	doorID, guestID := door.status().Device.ID, guest.status().Device.ID
	door.fails(exitFailed, "start `copse run`", "permit", "challenge", guestID, "door", "open")
	door.start()

	ben.fails(exitRefused, "ask an admin", "register", "door", "open")
	ana.must("register", "door", "open", "lock", "--service", doorID)
	ana.must("grant", "ben", "door", "open", "--delegable", "--expires", "2h")
	ben.fails(exitRefused, "", "grant", guestID, "door", "open", "--expires", "3h")
	ben.must("grant", guestID, "door", "open", "--expires", "1h")
	guest.fails(exitRefused, "do not allow", "permit", "ask", "door", "lock")
	guest.start()

	// Three commands may take longer than a challenge lives. The service then makes another.
	var challenge, permit string
	eventually(t, func() error {
		challenge = door.must("permit", "challenge", guestID, "door", "open")
		asked := guest.try("permit", "ask", "door", "open", "--service", doorID, "--challenge", challenge)
		if asked.ExitCode() == exitNoAnswer {
			return asked.Wait()
		}
		check(t, asked.Wait())
		permit = strings.TrimSpace(asked.Stdout())
		checked := door.try("permit", "check", challenge, permit)
		if !strings.Contains(checked.Stderr(), "the permit has expired") {
			check(t, checked.Wait())
		}
		return checked.Wait()
	})
	door.fails(exitRefused, "has been used", "permit", "check", challenge, permit)
	door.fails(exitRefused, "", "permit", "check", door.must("permit", "challenge", guestID, "door", "open"), permit)

	// The guest's grant dies with Ben's, and Ben's own would not survive a withdrawal.
	ana.must("grant", "ben", "door", "open", "--revoke")
	guest.fails(exitRefused, "revoked", "permit", "ask", "door", "open")
	ana.must("grant", "ben", "door", "open")
	ben.must("permit", "ask", "door", "open")
	ana.must("withdraw", "door")
	ana.must("register", "door", "open")
	ben.fails(exitRefused, "revoked", "permit", "ask", "door", "open")
}

func TestNetworkGrantsAllowAuditsAndSpaces(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, nil)
	own, network := filepath.Join(ben.base, "own"), ana.status().Networks[0].ID[:8]
	ben.fails(exitRefused, "ask an admin", "network", "audit")
	ben.fails(exitRefused, "ask an admin", "share", own, "--network", network)
	ana.must("grant", "ben", "network", "inspect-audit")
	ana.must("grant", "ben", "network", "create-space")
	ben.must("share", own, "--network", network)

	count := map[string]int{}
	for _, r := range decode[[]struct{ Record string }](ben, "network", "audit") {
		count[r.Record]++
	}
	if count["Voter"] != 4 || count["Space"] != 2 || count["Member"] != 3 || count["Grant"] != 3 {
		t.Errorf("the audit holds %v", count)
	}
}

func TestARestoredDeviceStopsAndThenLosesNothing(t *testing.T) {
	t.Parallel()
	t.Run("with an edit", func(t *testing.T) { testRestoredDevice(t, files{"since": "4"}) })
	t.Run("with nothing to publish", func(t *testing.T) { testRestoredDevice(t, nil) })
}

func testRestoredDevice(t *testing.T, since files) {
	t.Parallel()
	ana, ben := pair(t, files{"kept": "1", "deleted": "2", "edited": "old\n"})
	ben.stop()
	backup := t.TempDir()
	check(t, os.CopyFS(backup, os.DirFS(ben.base)))
	ben.start()
	ben.remove("deleted")
	ben.write(files{"edited": "new\n", "later": "3"})
	meet(ana, ben)
	ben.stop()

	check(t, os.RemoveAll(ben.base))
	check(t, os.CopyFS(ben.base, os.DirFS(backup)))
	ben.write(since)
	ben.start()
	eventually(t, func() error {
		if f := ben.folder(); f.State != "stopped" || !strings.Contains(f.Cause, "copse network accept") {
			return fmt.Errorf("it does not say what to do: %+v", f)
		}
		return nil
	})
	ben.must("network", "accept", ana.must("network", "token"))
	meet(ana, ben)
	want := files{"kept": "1", "edited": "new\n", "later": "3"}
	maps.Copy(want, since)
	ana.holds(want)
}

func TestADeviceWhoseFloorIsLostGoesOnOnceItAccepts(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ben.write(files{"b": "2"})
	meet(ana, ben)
	ben.stop()
	check(t, os.Remove(filepath.Join(ben.Home, "networks", ana.status().Networks[0].ID, "floor")))

	ben.fails(exitFailed, "copse network accept", "run")
	ben.fails(exitFailed, "copse network accept", "network", "accept", "nonsense")
	ben.must("network", "accept", ana.invite())
	ben.write(files{"c": "3"})
	ben.start()
	ana.receives(files{"a": "1", "b": "2", "c": "3"})
}
