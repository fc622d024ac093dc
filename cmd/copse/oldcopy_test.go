package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderRestoredFromABackupRollsNothingBack(t *testing.T) {
	t.Parallel()
	for _, inPlace := range []bool{false, true} {
		ana, ben := pair(t, files{"edited": "old\n", "deleted": "d"})
		backup := filepath.Join(ben.base, "backup")
		check(t, os.CopyFS(backup, os.DirFS(ben.dir)))
		both(writes(files{"edited": "new\n", "added": "a"}), removes("deleted"))(ana)
		meet(ana, ben)

		ben.stop()
		if inPlace {
			both(writes(files{"edited": "old\n", "deleted": "d"}), removes("added"))(ben)
			check(t, os.Rename(filepath.Join(backup, ".copse", "folder.json"), ben.path(".copse/folder.json")))
		} else {
			check(t, os.RemoveAll(ben.dir))
			check(t, os.Rename(backup, ben.dir))
		}
		ben.write(files{"own": "o"})
		ben.start()
		meet(ben, ana)
		ana.holds(files{"edited": "new\n", "added": "a", "own": "o"})
	}
}

func TestAMovedFolderKeepsWhatWasDoneInIt(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"edited": "old\n", "deleted": "d", "renamed": "r"})
	ana.stop()
	check(t, os.Rename(ana.dir, ana.dir+"2"))
	ana.dir += "2"
	both(writes(files{"edited": "new\n"}), removes("deleted"), moves("renamed", "anew"))(ana)
	ana.share()
	ben.receives(files{"edited": "new\n", "anew": "r"})
}

func TestAnOldCopyIsMatchedThroughMergesAndReusedNames(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"drafts/one": "1", "drafts/two": "2", "m": "a\n\nb\n", "n": "a\n\nb\n", ".copseignore": ".*\n"})
	apart(func() {
		ana.write(files{"m": "A\n\nb\n", "n": "A\n\nb\n"})
		ben.write(files{"m": "a\n\nB\n", "n": "a\n\nB\n"})
	}, ana, ben)
	both(removes("drafts/two"), removes("m"), moves("drafts", "2026"), writes(files{"drafts/three": "3", "n": "A\n\nB\nC\n"}))(ana)
	ana.sync()

	cleo := newDevice(t, "cleo")
	cleo.write(files{"drafts/one": "1", "drafts/two": "2", "m": "A\n\nB\n", "n": "A\n\nB\n", ".env": "secret"})
	cleo.join(ana.invite())
	cleo.sync()
	want := files{"2026/one": "1", "drafts/three": "3", "n": "A\n\nB\nC\n", ".copseignore": ".*\n"}
	meet(ana, ben)
	ben.holds(want)
	ana.fails(exitFailed, "no such thing", "log", ana.path(".env"))
	want[".env"] = "secret"
	cleo.receives(want)
}
