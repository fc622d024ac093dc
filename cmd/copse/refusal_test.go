package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/node"
)

func TestATicketWorksOnce(t *testing.T) {
	t.Parallel()
	ana, ben, eve := newDevice(t, "ana"), newDevice(t, "ben"), newDevice(t, "eve")
	ana.write(files{"a": "1"})
	ana.share()

	used := ana.invite()
	// As a mail program might pass it on.
	ben.must("join", strings.ToUpper(used[:40])+"\n "+used[40:], ben.dir, "--no-run")
	eve.fails(exitRefused, "has been used", "join", used, eve.dir)

	cancelled := decode[struct{ Ticket, ID string }](ana, "invite", ana.dir, "--role", "reader", "--expires", "1.5d")
	if list := ana.invite("--list"); !strings.Contains(list, cancelled.ID[:12]+"  reader") {
		t.Errorf("the ticket is not listed:\n%s", list)
	}
	ana.invite("--cancel", cancelled.ID[:12])
	eve.fails(exitRefused, "cancelled", "join", cancelled.Ticket, eve.dir)

	guessed, err := node.ParseTicket(ana.invite())
	check(t, err)
	guessed.Secret[0]++
	eve.fails(exitRefused, "ticket", "join", guessed.String(), eve.dir)

	if _, err := os.Stat(eve.dir); err == nil {
		t.Error("a refused join made its directory")
	}
	if _, err := os.Stat(eve.Home); err == nil {
		t.Errorf("a refused join left a new home: %q", readTree(t, eve.Home).Paths())
	}
	id := eve.status().Device.ID // Someone may be told this one.
	eve.fails(exitRefused, "has been used", "join", used, eve.dir)
	if s := eve.status(); s.Device.ID != id || len(s.Networks)+len(s.Folders) > 0 || len(ana.members()) != 2 {
		t.Errorf("a refused join left a trace: %+v, %+v", s, ana.members())
	}
	ben.fails(exitRefused, "ask an admin", "invite", ben.dir)
}

func TestBadInputGetsAClearErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(files{"sub/a": "1"})
	ana.share()
	ticket := ana.invite()
	mistyped := ticket[:30] + map[bool]string{true: "b", false: "a"}[ticket[30] == 'a'] + ticket[31:]

	file, link := filepath.Join(ben.base, "file"), filepath.Join(ben.base, "link")
	check(t, os.WriteFile(file, []byte("precious"), 0o644))
	check(t, os.Symlink(ana.path("sub"), link))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	inUse := fmt.Sprintf("--listen=/ip4/127.0.0.1/tcp/%d", taken.Addr().(*net.TCPAddr).Port)
	anas := "--listen=" + ana.status().Device.Addresses[0]
	before, shared := readTree(t, ben.base), readTree(t, ana.dir)

	ben.fails(exitFailed, "mistyped", "join", mistyped, ben.dir)
	ben.fails(exitFailed, "mistyped", "join", ticket[:len(ticket)-5], ben.dir)
	ben.fails(exitFailed, "not a ticket", "join", ben.dir, ticket)
	for _, command := range [][]string{{"share"}, {"join", ticket}} {
		for cause, args := range map[string][]string{
			"is a file":                 {file},
			"not a directory":           {filepath.Join(file, "below")},
			"DIR is empty":              {""},
			"is a shared folder of":     {ana.dir},
			"inside the shared folder":  {ana.path("sub/new")},
			"sub lies inside the":       {link},
			"holds the shared folder":   {ana.base},
			"holds this device's home":  {ben.base},
			"inside this device's home": {filepath.Join(ben.Home, "files")},
			"address already in use":    {ben.dir, inUse},
			"already in use; stop the":  {ben.dir, anas},
		} {
			ben.fails(exitFailed, cause, append(command, args...)...)
		}
	}
	ben.fails(exitFailed, "address already in use", "run", inUse)
	check(t, before.Check(ben.base))

	ana.fails(exitFailed, "inside the shared folder", "share", ana.path("sub"))
	ana.fails(exitFailed, "does not exist", "invite", ana.path("photos"))
	ana.fails(exitFailed, "does not exist", "pause", ana.path("photos"))
	ben.fails(exitFailed, "holds the home", "share", ana.Home)
	ben.fails(exitFailed, "would get its keys", "run", "--home", ana.path("home"))
	ben.fails(exitFailed, "would get its keys", "replica", "init", "--home", ana.path("home"))
	ana.fails(exitFailed, "already has the ticket's folder", "join", ticket, ben.dir)
	ana.fails(exitFailed, "is not the id of one", "share", ben.dir, "--network", "nonsense")
	ana.fails(exitFailed, "the daemon runs with other", "share", ben.dir, "--announce", "/ip4/127.0.0.1/tcp/1")
	ana.fails(exitFailed, "a daemon already serves", "run")
	ana.fails(exitFailed, "not in a shared folder; name one of "+ana.dir, "sync")
	check(t, before.Check(ben.base))
	check(t, shared.Check(ana.dir))

	// No refusal has spent the ticket, and a port in use is not remembered.
	ben.fetch(ticket)
	ben.holds(files{"sub/a": "1"})
	home := readTree(t, ben.Home)
	ben.fails(exitFailed, "address already in use", "run", inUse)
	check(t, home.Check(ben.Home))
}

func TestARefusedJoinLeavesWhatWasInItsHome(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.share()
	ticket := ana.invite()
	newDevice(t, "cleo").fetch(ticket)
	check(t, os.MkdirAll(filepath.Join(ben.Home, "data", "precious"), 0o755))
	before := readTree(t, ben.Home)
	ben.fails(exitFailed, `would take over its "data"`, "join", ticket, ben.dir)
	check(t, before.Check(ben.Home))
}

func TestSharingADirectoryThatWasMadeAgainGivesNoTicketToTheOldOne(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	ana.write(files{"old": "1"})
	ana.share()
	ana.stop()
	ana.remove(".")
	ana.write(files{"new": "2"})
	ana.fails(exitFailed, "has been replaced", "share", ana.dir, "--no-run")
	ana.must("leave", ana.dir, "--force")
	ana.share()
	ana.admit("ben").receives(files{"new": "2"})
}

func TestSharingAgainDoesNotWaitForAMemberWhoIsAway(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ana.must("pause", ana.dir)
	ben.write(files{"photo": "\x00only ben has it"})
	ben.sync()
	ben.stop()
	ana.must("resume", ana.dir)
	if p := ana.try("share", ana.dir); p.ExitCode() != 0 || !strings.Contains(p.Stderr(), "Not up to date yet") {
		t.Errorf("it exited with %d:\n%s", p.ExitCode(), p.Stderr())
	}
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "ana")
	for cause, args := range map[string]string{
		"Did you mean":            "stauts",
		"unknown flag":            "status --jsno",
		"accepts 2 arg(s)":        "join ticket",
		"reader, writer or admin": "invite --role boss",
		"above zero":              "invite --expires 0d",
		"90s, 10m":                "sync --timeout 99999999999d",
		"none of the others":      "invite --list --role reader",
		"invalid argument":        "sync --copies -1",
		"counted from 1":          "resolve abc",
		"an address looks like":   "run --listen 127.0.0.1:4100",
		"cannot be a name":        "share dir --name a\x1bb",
		"a kv or a seq":           "inspect object map 00",
		"unknown command":         "inspect nothing",
		"has 4 voters":            "inspect record 00 --voters 00",
	} {
		d.fails(exitUsage, cause, strings.Fields(args)...)
	}
	if tree := readTree(t, d.base); len(tree) > 0 {
		t.Errorf("wrong usage made %q", tree.Paths())
	}
}
