package main

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSharePrintsTheCommandThatJoins(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(files{"notes/today.md": "milk\n", "run.sh": "#!/bin/sh\n", "empty/": "", "nothing": ""})
	check(t, os.Chmod(ana.path("run.sh"), 0o755))
	ana.serve("share", "folder")

	command, err := ana.daemon.AwaitLine(patient(t), "copse join ")
	check(t, err)
	ben.serve(strings.Fields(command)[1:]...)
	converge(ana, ben)

	key, err := os.Stat(regexp.MustCompile(`/.*/recovery-.*\.key`).FindString(ana.daemon.Stderr()))
	if err != nil || key.Mode().Perm() != 0o600 {
		t.Errorf("the founder was not shown a private recovery key (%v):\n%s", err, ana.daemon.Stderr())
	}
}

func TestChangesFlowByThemselves(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"list.txt": "one\n"})
	cleo := ana.admit("cleo")
	everyone := []*device{ana, ben, cleo}
	step := func(want files) {
		t.Helper()
		for _, d := range everyone {
			d.receives(want)
		}
	}

	for _, d := range everyone {
		text := "one\nand one from " + d.name + "\n"
		d.write(files{"list.txt": text})
		step(files{"list.txt": text})

		d.write(files{"new/deep/file": d.name})
		step(files{"list.txt": text, "new/deep/file": d.name})

		d.move("new/deep/file", "new/deep/renamed")
		step(files{"list.txt": text, "new/deep/renamed": d.name})

		d.move("new", "moved")
		step(files{"list.txt": text, "moved/deep/renamed": d.name})

		d.remove("moved")
		step(files{"list.txt": text})
	}
	for _, d := range everyone {
		if f := d.awaitState("synced"); f.Conflicts != 0 || len(f.Problems) != 0 {
			t.Errorf("%s: %+v", d.name, f)
		}
	}
}

// Ben and Cleo never run at the same time, so all that passes between them passes through Ana.
func TestChangesReachAThirdDeviceThroughTheSecond(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"save.txt": "old\n", "rename.txt": "renamed\n", "delete.txt": "deleted\n"})
	ben.stop()
	cleo := ana.admit("cleo")
	cleo.stop()

	ben.start()
	ben.write(files{"save.txt": "new\n", "create.txt": "created\n"})
	ben.move("rename.txt", "dir/renamed.txt")
	ben.remove("delete.txt")
	want := files{"save.txt": "new\n", "create.txt": "created\n", "dir/renamed.txt": "renamed\n"}
	ana.receives(want)
	ben.stop()

	cleo.start()
	cleo.receives(want)
	want["reply.txt"] = "seen\n"
	cleo.write(files{"reply.txt": "seen\n"})
	ana.receives(want)
	cleo.stop()

	ben.start()
	ben.receives(want)
}

func TestEditsAndAMoveMadeWhileStoppedMerge(t *testing.T) {
	t.Parallel()
	const middle = "The middle stays\nas it was.\n"
	ana, ben := pair(t, files{"drafts/plan.md": "top\n" + middle + "bottom\n"})
	ana.stop()
	ben.stop()

	ana.write(files{"drafts/plan.md": "a new top\n" + middle + "bottom\n"})
	ana.move("drafts", "archive/2026")
	ben.write(files{"drafts/plan.md": "top\n" + middle + "bottom, extended\n"})

	ana.start()
	ben.start()
	for _, d := range []*device{ana, ben} {
		d.receives(files{"archive/2026/plan.md": "a new top\n" + middle + "bottom, extended\n"})
		if conflicts := d.conflicts(); conflicts == nil || len(conflicts) != 0 {
			t.Errorf("%s lists %+v, want an empty list", d.name, conflicts)
		}
	}
}

func TestADirectoryMovedToTwoPlacesExistsOnce(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"photos/cat.jpg": "\x00cat", "left/": "", "right/": ""})
	apart(func() {
		ana.move("photos", "left/photos")
		ben.move("photos", "right/photos")
	}, ana, ben)

	var conflict conflictJSON
	for _, d := range []*device{ana, ben} {
		d.holds(files{"photos/cat.jpg": "\x00cat", "left/": "", "right/": ""})
		conflicts := d.conflicts()
		if len(conflicts) != 1 || conflicts[0].Kind != "move" || conflicts[0].Path != "photos" || d.folder().Conflicts != 1 {
			t.Fatalf("%s lists %+v, want the move of photos", d.name, conflicts)
		}
		conflict = conflicts[0]
	}
	choice := func(place string) int {
		return 1 + slices.IndexFunc(conflict.Choices, func(text string) bool { return strings.Contains(text, place) })
	}
	if choice("left/photos") == 0 || choice("right/photos") == 0 {
		t.Fatalf("the choices %q lack a destination", conflict.Choices)
	}

	// With no daemon, the command opens the node itself.
	ben.stop()
	ben.fails(exitFailed, "choice", "resolve", conflict.ID, "--choice", "9")
	ben.must("resolve", "folder/photos", "--choice", strconv.Itoa(choice("right/photos")))
	ben.start()
	for _, d := range []*device{ana, ben} {
		d.receives(files{"right/photos/cat.jpg": "\x00cat", "left/": ""})
		d.awaitState("synced")
		d.fails(exitFailed, "no such conflict", "resolve", conflict.ID, "--choice", "1")
	}
}

func TestSyncNeedsNoDaemonButAQuorum(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(files{"a": "1"})
	ticket := decode[struct{ Ticket string }](ana, "share", ana.dir, "--no-run").Ticket
	ben.fails(exitNoAnswer, "no quorum", "join", ticket, ben.dir)

	ana.start()
	ana.timesOut("0 of 1", "sync", ana.dir, "--copies", "1")
	ben.fetch(ticket)
	ben.holds(files{"a": "1"})

	ana.stop()
	ben.write(files{"b": "2"})
	ben.fails(exitNoAnswer, "no quorum", "sync", ben.dir)
	if f := ben.awaitState("offline"); !strings.Contains(f.Cause, "no quorum") {
		t.Errorf("status does not say why: %+v", f)
	}

	ana.start()
	ben.must("sync", ben.dir, "--copies", "1")
	ana.holds(files{"a": "1", "b": "2"})
}

func TestANewFileOutlivesTheDeletionOfItsLookalike(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"old/LICENSE": "free\n", "old/__init__.py": "", "logo": "\x001"})
	apart(func() {
		ana.write(files{"new/LICENSE": "free\n", "new/__init__.py": "", "art/logo": "\x001"})
		ana.remove("old")
		ana.remove("logo")
		ben.remove("old")
		ben.write(files{"logo": "\x002"})
	}, ana, ben)
	ben.holds(files{"new/LICENSE": "free\n", "new/__init__.py": "", "art/logo": "\x002"})
	ben.lists("delete new/LICENSE")
}
