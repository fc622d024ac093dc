package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type eventJSON struct {
	Version, Device, Action, Path string
	Time                          time.Time
	Lost                          bool
}

func (d *device) log(name string, flags ...string) []eventJSON {
	d.t.Helper()
	return decode[[]eventJSON](d, append([]string{"log", d.path(name)}, flags...)...)
}

func (d *device) logs(name string, want ...string) []eventJSON {
	d.t.Helper()
	log := d.log(name)
	var got []string
	for _, e := range log {
		got = append(got, e.Device+" "+e.Action+" "+e.Path)
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("the log of %s is %q, want %q", name, got, want)
	}
	return log
}

func TestAFileIsRestoredThroughARenameAndADeletion(t *testing.T) {
	t.Parallel()
	for _, start := range []string{"text ", "\x00binary "} {
		ana, ben := pair(t, files{"dir/f": start + "one\n"})
		for _, step := range []func(){
			func() { ben.write(files{"dir/f": start + "two\n"}) },
			func() { ana.move("dir/f", "dir/g") },
			func() { ben.remove("dir") },
		} {
			step()
			meet(ana, ben)
		}
		want := []string{"ben delete dir/g", "ana move dir/g", "ben edit dir/f", "ana create dir/f"}
		log := ben.logs("dir/g", want...)
		ana.logs("dir/f", want...)
		if deleted := ana.log(".", "--deleted"); len(deleted) != 2 || deleted[1].Path != "dir/g" || deleted[1].Version != log[0].Version {
			t.Errorf("deleted are %+v", deleted)
		}

		// Ben replaced and deleted his own copies, so the binary ones come from Ana's trash.
		ben.must("restore", ben.path("dir/g"), "--version", log[0].Version)
		ben.holds(files{"dir/g": start + "two\n"})
		ben.must("restore", ben.path("dir/g"), "--version", " "+strings.ToUpper(log[3].Version))
		meet(ana, ben)
		ana.holds(files{"dir/g": start + "one\n"})
		ana.lists()
		ana.logs("dir/g", append([]string{"ben restore dir/g", "ben restore dir/g"}, want...)...)

		ana.fails(exitFailed, "no such thing", "restore", ana.path("dir/g"), "--version", "0123456789ab")
		ana.fails(exitFailed, "no such thing", "log", ana.path("never"))
		ana.fails(exitUsage, "give a time", "restore", ana.path("dir/g"), "--at", "01/02/2027")
	}
}

func TestADirectoryIsRestoredToATime(t *testing.T) {
	t.Parallel()
	before := files{"dir/edited": "old\n", "dir/sub/deleted": "d", "dir/moved/f": "m", "dir/same": "s", "outside": "old\n"}
	ana, ben := pair(t, before)
	then := time.Now()
	both(writes(files{"dir/edited": "new\n", "dir/added": "a", "outside": "new\n"}), removes("dir/sub"), moves("dir/moved", "away"))(ben)
	meet(ana, ben)

	ana.must("restore", ana.path("dir"), "--at", then.Format(time.RFC3339Nano))
	meet(ana, ben)
	before["dir/added"], before["outside"] = "a", "new\n"
	ben.holds(before)
	ben.lists()
}

func TestOldContentIsCollected(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"big": "\x00" + strings.Repeat("1", 1000), "text": "gone\n", "kept": "one\n"})
	both(writes(files{"big": "\x002", "kept": "one\ntwo\n"}), removes("text"))(ana)
	meet(ana, ben)
	trash := filepath.Join(ben.dir, ".copse", "trash")
	if kept, _ := os.ReadDir(trash); len(kept) != 2 || ana.log("big")[1].Lost || ana.log("text")[1].Lost {
		t.Fatalf("the trash holds %v, and the logs are %+v", kept, ana.log("."))
	}

	for _, d := range []*device{ana, ben} {
		d.stop()
		d.serve("run", "--keep", "1s")
	}
	eventually(t, func() error {
		if kept, _ := os.ReadDir(trash); len(kept) > 0 || !ana.log("big")[1].Lost || !ana.log("text")[1].Lost {
			return errors.New("old content is still held")
		}
		return nil
	})
	ana.fails(exitNoAnswer, "no reachable device", "restore", ana.path("big"), "--version", ana.log("big")[1].Version)

	// What a current version needs has stayed.
	ana.admit("cleo").holds(files{"big": "\x002", "kept": "one\ntwo\n"})
}

func TestARestoreKeepsBothSidesOfAMerge(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"dir/merged": "a\n\nb\n", "dir/other": "o"})
	apart(func() {
		ana.write(files{"dir/merged": "A\n\nb\n"})
		ben.write(files{"dir/merged": "a\n\nB\n"})
	}, ana, ben)
	want, then := files{"dir/merged": "A\n\nB\n", "dir/other": "o"}, time.Now().Format(time.RFC3339Nano)
	ana.holds(want)
	for _, mishap := range []func(*device){removes("dir/other"), removes("dir/merged"), writes(files{"dir/merged": "new\n"})} {
		mishap(ben)
		meet(ana, ben)
		ana.must("restore", ana.dir, "--at", then)
		meet(ana, ben)
		ben.holds(want)
	}
	ben.lists()
}

func TestAMergedFileComesBackWholeAndAFoldedOneStaysOne(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"merged": "a\n\nb\n"})
	apart(func() {
		ana.write(files{"merged": "A\n\nb\n", "folded": "same\n"})
		ben.write(files{"merged": "a\n\nB\n", "folded": "same\n"})
	}, ana, ben)
	both(removes("merged"), writes(files{"folded": "same\nand more\n"}))(ben)
	meet(ana, ben)
	ana.must("restore", ana.path("merged"), "--version", ana.log("merged")[0].Version)
	log := ana.log("folded")
	ana.must("restore", ana.path("folded"), "--version", log[len(log)-1].Version)
	meet(ana, ben)
	ben.holds(files{"merged": "A\n\nB\n", "folded": "same\n"})
	ben.lists()
}
