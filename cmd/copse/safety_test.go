package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// awaitProblem waits until status names a path, with a cause that has these words.
func (d *device) awaitProblem(path, words string) {
	d.t.Helper()
	eventually(d.t, func() error {
		problems := d.folder().Problems
		for _, p := range problems {
			if p.Path == path && strings.Contains(p.Cause, words) {
				return nil
			}
		}
		return fmt.Errorf("%s has the problems %+v", d.name, problems)
	})
}

func TestAMissingRootIsNoDeletion(t *testing.T) {
	t.Parallel()
	tree := files{"a": "1", "dir/b": "2"}
	ana, ben := pair(t, tree)
	check(t, os.Rename(ben.dir, ben.dir+".away"))
	check(t, os.Mkdir(ben.dir, 0o755)) // as a mount point is left
	ben.fails(exitFailed, "missing", "sync", ben.dir)
	if f := ben.awaitState("stopped"); !strings.Contains(f.Cause, "missing") {
		t.Errorf("status does not say why: %+v", f)
	}
	tree["c"] = "3"
	ana.write(files{"c": "3"})
	ana.sync()
	ana.holds(tree)
	ben.holds(files{})

	check(t, os.Remove(ben.dir))
	check(t, os.Rename(ben.dir+".away", ben.dir))
	ben.receives(tree)
}

func TestAStaleEditorErasesNothing(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		ana, ben := pair(t, files{"f": "top\n\nend\n"})
		ana.write(files{"f": "top\nby ana\n\nend\n"})
		meet(ana, ben)
		if restart {
			ben.stop()
			ben.start()
		}
		for _, buffer := range []string{"top\n\nend\nby ben\n", "top\n\nend\nby ben\nand more\n"} {
			ben.write(files{"f": buffer})
			meet(ben, ana)
			ana.holds(files{"f": buffer, "f.conflict-ana": "top\nby ana\n\nend\n"})
			ana.lists("text f")
		}
	}
}

func TestADeviceHasOneConflictCopy(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"text": "a\n\nb\n", "binary": "\x00"})
	for round := range 2 {
		apart(func() {
			for d, write := range map[*device]func(files) func(*device){ana: writes, ben: earlier} {
				texts, err := d.read()
				check(t, err)
				write(files{
					"text":   strings.Replace(texts["text"], []string{"a\n", "b\n"}[round], d.name+"!\n", 1),
					"binary": fmt.Sprint("\x00", d.name, round),
				})(d)
			}
		}, ana, ben)
	}
	ana.holds(files{"text": "ana!\n\nana!\n", "text.conflict-ben": "ben!\n\nben!\n", "binary": "\x00ana1", "binary.conflict-ben": "\x00ben1"})
}

func TestSavesDuringAConflictAreTakenAsTheyAre(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"f": "x = 1\n\nend\n"})
	apart(func() {
		earlier(files{"f": "x = 2\n\nend\nteh line\n"})(ana) //nolint:misspell // Ben corrects it.
		ben.write(files{"f": "x = 3\n\nend\n"})
	}, ana, ben)
	for _, rest := range []string{"\nend\nthe line\n", "\nend\n"} {
		ben.write(files{"f": "x = 3\n" + rest})
		meet(ben, ana)
		ana.holds(files{"f": "x = 3\n" + rest, "f.conflict-ana": "x = 2\n" + rest})
		ana.lists("text f")
	}
	// Nor does the loser's save settle it.
	for _, rest := range []string{"\n\nend\nby ana\n", "\n\nend\n"} {
		ana.write(files{"f": "x = 3" + rest})
		meet(ana, ben)
		ben.lists("text f")
	}
	ben.write(files{"f.conflict-ana": "x = 2\n\nfin\n"})
	meet(ben, ana)
	chooses("f.conflict-")(ana)
	meet(ana, ben)
	ben.holds(files{"f": "x = 2\n\nfin\n"})
}

func TestAStumpIsNotPublishedAndSyncSaysSo(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"out": "good\n"})
	stump, err := os.Create(ana.path("out"))
	check(t, err)
	defer stump.Close()
	ana.fails(exitFailed, "another program is writing", "sync", ana.dir)
	ben.sync()
	ben.holds(files{"out": "good\n"})
}

func TestAFileThatIsOpenForWritingWaits(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"log": "one\n", "other": "1"})
	held, err := os.OpenFile(ben.path("log"), os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer held.Close()
	ana.write(files{"log": "zero\none\n", "other": "2"})
	ben.receives(files{"log": "one\n", "other": "2"})
	ben.awaitProblem("log", "another program")

	_, err = held.WriteString("two\n")
	check(t, errors.Join(err, held.Close()))
	ana.receives(files{"log": "zero\none\ntwo\n", "other": "2"})

	// Nor is it published half done.
	half, err := os.Create(ana.path("log"))
	check(t, err)
	defer half.Close()
	_, err = half.WriteString("ha")
	check(t, err)
	ana.write(files{"other": "3"})
	ben.receives(files{"log": "zero\none\ntwo\n", "other": "3"})
	_, err = half.WriteString("lf\n")
	check(t, errors.Join(err, half.Close()))
	ben.receives(files{"log": "half\n", "other": "3"})
}

func TestDatesModesAndLinks(t *testing.T) {
	t.Parallel()
	date := time.Date(2020, 2, 3, 4, 5, 6, 7, time.UTC)
	ana, ben := pair(t, files{"private": "one\n", "script": "#!/bin/sh\n"})
	check(t, os.Chmod(ben.path("private"), 0o600))
	apart(func() {
		ana.write(files{"private": "two\n", "script": "#!/bin/sh\ntrue\n"})
		check(t, os.Chtimes(ana.path("private"), date, date))
		check(t, os.Symlink("../outside", ana.path("link")))
		check(t, os.Chmod(ben.path("script"), 0o755))
	}, ana, ben)
	ben.holds(files{"private": "two\n", "script": "#!/bin/sh\ntrue\n", "link": "-> ../outside"})
	private, err := os.Stat(ben.path("private"))
	check(t, err)
	script, err := os.Stat(ana.path("script"))
	check(t, err)
	if !private.ModTime().Equal(date) || private.Mode() != 0o600 || script.Mode() != 0o755 {
		t.Errorf("the date is %v, and the modes are %v and %v", private.ModTime(), private.Mode(), script.Mode())
	}
}

func TestAReadersEditsStayUnpublished(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t, files{"a": "1\n", "b": "1\n"})
	reader := ana.admit("reader", "--role", "reader")
	reader.write(files{"a": "mine\n", "dir/new": "mine\n"})
	reader.awaitProblem("dir/new", "not published")
	ana.write(files{"a": "2\n", "b": "2\n"})
	ana.sync() // The two saves may be two changes, and that of b the first.
	reader.receives(files{"a": "mine\n", "b": "2\n", "dir/new": "mine\n"})
	reader.fails(exitFailed, "may not publish", "sync", reader.dir)
	ana.holds(files{"a": "2\n", "b": "2\n"})

	reader.remove("a")
	reader.receives(files{"a": "2\n", "b": "2\n", "dir/new": "mine\n"})
}

func TestIgnoredFilesAreNeitherSentNorDeleted(t *testing.T) {
	t.Parallel()
	// As Notepad saves it.
	const rules = "\uFEFFbuild/\r\n*.log\r\n!keep.log\r\n"
	shared := files{".copseignore": rules, "keep.log": "k", "dir/f": "f", "videos/v": "v", "later": "l"}
	ana := newDevice(t, "ana")
	ana.write(shared)
	ana.write(files{"build/out": "o", "a.log": "a", ".git/HEAD": "h", "dir/.DS_Store": "d", "f~": "b", ".obsidian/workspace.json": "w"})
	ana.share()
	ben := newDevice(t, "ben")
	ben.write(files{".copseignore.local": "videos\n", "dir/.DS_Store": "d"})
	ben.join(ana.invite())
	ana.sync()
	ben.sync()
	ben.holds(files{".copseignore": rules, ".copseignore.local": "videos\n", "keep.log": "k", "dir/f": "f", "dir/.DS_Store": "d", "later": "l", ".obsidian/": ""})

	ben.write(files{".copseignore.local": "later\n"})
	ben.sync()
	ben.remove("later")
	ana.remove("dir")
	ana.sync()
	ben.sync()
	ana.sync()
	ben.holds(files{".copseignore": rules, ".copseignore.local": "later\n", "keep.log": "k", "videos/v": "v", ".obsidian/": ""})

	// What moves to an ignored path leaves this disk, and what is no longer ignored comes back.
	ben.write(files{".copseignore.local": "archive/\n"})
	ben.sync()
	ana.move("videos", "archive/videos")
	ana.sync()
	ben.sync()
	ben.holds(files{".copseignore": rules, ".copseignore.local": "archive/\n", "keep.log": "k", "later": "l", ".obsidian/": ""})
	ben.remove(".copseignore.local")
	ben.receives(files{".copseignore": rules, "keep.log": "k", "later": "l", "archive/videos/v": "v", ".obsidian/": ""})
}

func TestTextAsPeopleSaveItRoundTrips(t *testing.T) {
	t.Parallel()
	first, second := files{}, files{}
	for name, text := range map[string]string{
		"crlf": "a\r\nb\r\n", "mark": "\uFEFFa\nb\n", "utf16": "\xff\xfea\x00\n\x00", "latin1": "caf\xe9\n", "unended": "a\nb",
		"mixed": "a\rb\r\n\n", "語 名": "中文\nعربى\n🙂\u0301\n", "esc\x1b[2J": "name\n",
	} {
		first[name], second[name] = text, text+text[len(text)/2:]+text
	}
	ana, ben := pair(t, first)
	ben.holds(first)
	ben.write(second)
	ana.receives(second)
	if out := ana.must("log", ana.dir); strings.Contains(out, "\x1b") {
		t.Errorf("a control character reached the terminal: %q", out)
	}
}

func TestRenamesAndCopiesTransferNoContent(t *testing.T) {
	t.Parallel()
	var numbers strings.Builder
	for i := range 1_500_000 {
		fmt.Fprint(&numbers, "\x00", i*i)
	}
	big := numbers.String()
	ana, ben := pair(t, files{"Big": big})
	before := ben.folder().BytesReceived

	ana.move("Big", "big")
	ana.write(files{"copy": big, "grown": big[:5<<20] + "inserted" + big[5<<20:]})
	meet(ana, ben)
	if got := ben.folder().BytesReceived - before; got > 2<<20 {
		t.Errorf("%d bytes were transferred for three files of %d", got, len(big))
	}
	ben.logs("big", "ana move big", "ana create Big")
}

func TestALostIndexDeletesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	tree := files{"a": "1", "dir/b": "\x002"}
	ana, ben := pair(t, tree)
	ben.write(files{"own": "3"})
	meet(ben, ana)
	ben.stop()
	stores, err := filepath.Glob(filepath.Join(ben.Home, "*", "*", "MANIFEST"))
	if err != nil || len(stores) != 1 {
		t.Fatalf("the stores are %q, %v", stores, err)
	}
	check(t, os.RemoveAll(filepath.Dir(stores[0])))
	ana.remove("a")
	ben.start()
	meet(ana, ben)
	ben.holds(files{"dir/b": "\x002", "own": "3"})
	if log := ana.log("."); slices.ContainsFunc(log, func(e eventJSON) bool { return e.Device == "ben" && e.Path != "own" }) {
		t.Errorf("ben made changes of his own: %+v", log)
	}
}
