package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// An outcome is what two devices do while apart, and what all must hold once they meet.
type outcome struct {
	before     files
	one, other func(*device)
	// after lists the acceptable trees. ONE and OTHER in a name stand for the devices' names.
	after     []files
	conflicts []string // "kind path"
}

func writes(texts files) func(*device)    { return func(d *device) { d.write(texts) } }
func moves(from, to string) func(*device) { return func(d *device) { d.move(from, to) } }
func removes(name string) func(*device)   { return func(d *device) { d.remove(name) } }

// earlier does the same, with an older date: of two versions, the later keeps the plain name.
func earlier(texts files) func(*device) {
	return func(d *device) {
		d.write(texts)
		for name := range texts {
			check(d.t, os.Chtimes(d.path(name), time.Time{}, time.Now().Add(-time.Hour)))
		}
	}
}

func both(steps ...func(*device)) func(*device) {
	return func(d *device) {
		for _, step := range steps {
			step(d)
		}
	}
}

var same = both(writes(files{"edit": "x = 2\n"}), moves("move", "dir/moved"), moves("from", "to"), removes("delete"))

var outcomes = map[string]outcome{
	"edits of two passages": {
		before: files{"f": "one\ntwo\nthree\n"},
		one:    writes(files{"f": "ONE\ntwo\nthree\n"}), other: writes(files{"f": "one\ntwo\nTHREE\n"}),
		after: []files{{"f": "ONE\ntwo\nTHREE\n"}},
	},
	"lines added at one place": {
		before: files{"f": "top\nend\n"},
		one:    writes(files{"f": "top\na1\na2\nend\n"}), other: writes(files{"f": "top\nab\nb2\nend\n"}),
		after: []files{{"f": "top\na1\na2\nab\nb2\nend\n"}, {"f": "top\nab\nb2\na1\na2\nend\n"}},
	},
	"the same edit, move and delete": {
		before: files{"edit": "x = 1\n", "move": "m", "delete": "d", "from/f": "f", "dir/": ""},
		one:    same, other: both(writes(files{"dir/first": "1"}), same),
		after: []files{{"edit": "x = 2\n", "dir/moved": "m", "to/f": "f", "dir/first": "1"}},
	},
	"one word changed twice": {
		before: files{"f.txt": "x = 1\n"},
		one:    writes(files{"f.txt": "x = 2\n"}), other: earlier(files{"f.txt": "x = 3\n"}),
		after:     []files{{"f.txt": "x = 2\n", "f.conflict-OTHER.txt": "x = 3\n"}},
		conflicts: []string{"text f.txt"},
	},
	"one word changed twice, among other edits": {
		before: files{"f": "top\nx = 1\nend\n"},
		one:    writes(files{"f": "TOP\nx = 2\nend\n"}), other: earlier(files{"f": "top\nx = 3\nEND\n"}),
		after:     []files{{"f": "TOP\nx = 2\nEND\n", "f.conflict-OTHER": "TOP\nx = 3\nEND\n"}},
		conflicts: []string{"text f"},
	},
	"a merge that would not parse": {
		before: files{"f.json": "{\n}\n"},
		one:    writes(files{"f.json": "{\n\"a\": 1\n}\n"}), other: earlier(files{"f.json": "{\n\"b\": 2\n}\n"}),
		after:     []files{{"f.json": "{\n\"a\": 1\n}\n", "f.conflict-OTHER.json": "{\n\"b\": 2\n}\n"}},
		conflicts: []string{"text f.json"},
	},
	"a binary file changed twice": {
		before: files{"f.png": "\x00old"},
		one:    writes(files{"f.png": "\x00one"}), other: earlier(files{"f.png": "\x00other"}),
		after:     []files{{"f.png": "\x00one", "f.conflict-OTHER.png": "\x00other"}},
		conflicts: []string{"content f.png"},
	},
	"moves beside edits": {
		before: files{"file": "old\n", "dir/kept": "k"},
		one:    both(moves("file", "renamed"), moves("dir", "new/place")), other: writes(files{"file": "new\n", "dir/added": "a"}),
		after: []files{{"renamed": "new\n", "new/place/kept": "k", "new/place/added": "a"}},
	},
	"moves to two places": {
		before: files{"f": "f", "x/": "", "y/": ""},
		one:    moves("f", "x/f"), other: moves("f", "y/g"),
		after:     []files{{"f": "f", "x/": "", "y/": ""}},
		conflicts: []string{"move f"},
	},
	"two new names in one directory": {
		before: files{"f": "f"},
		one:    moves("f", "x"), other: moves("f", "y"),
		after:     []files{{"f": "f"}},
		conflicts: []string{"move f"},
	},
	"moves into each other": {
		before: files{"a/1": "1", "b/2": "2"},
		one:    moves("a", "b/a"), other: moves("b", "a/b"),
		after:     []files{{"_detached/a/1": "1", "_detached/b/2": "2"}},
		conflicts: []string{"cycle _detached/a", "cycle _detached/b"},
	},
	"a deleted file edited": {
		before: files{"f": "old\n"},
		one:    removes("f"), other: writes(files{"f": "new\n"}),
		after:     []files{{"f": "new\n"}},
		conflicts: []string{"delete f"},
	},
	"a deleted directory added to": {
		before: files{"dir/gone": "g", "dir/sub/gone": "g"},
		one:    removes("dir"), other: writes(files{"dir/sub/new": "n"}),
		after:     []files{{"dir/sub/new": "n"}},
		conflicts: []string{"delete dir"},
	},
	"directories of one name": {
		one: writes(files{"new/a": "a", "new/sub/1": "1"}), other: writes(files{"new/b": "b", "new/sub/2": "2"}),
		after: []files{{"new/a": "a", "new/b": "b", "new/sub/1": "1", "new/sub/2": "2"}},
	},
	"files of one name": {
		one: writes(files{"equal": "e", "f.md": "one"}), other: earlier(files{"equal": "e", "f.md": "other"}),
		after:     []files{{"equal": "e", "f.md": "one", "f.conflict-OTHER.md": "other"}},
		conflicts: []string{"name f.md"},
	},
	"a file and a directory of one name": {
		one: writes(files{"x/inside": "i"}), other: writes(files{"x": "file"}),
		after:     []files{{"x/inside": "i", "x.conflict-OTHER": "file"}},
		conflicts: []string{"name x"},
	},
	"names exchanged beside edits": {
		before: files{"a": "first\n", "b": "second\n"},
		one:    both(moves("a", "t"), moves("b", "a"), moves("t", "b")), other: writes(files{"a": "first\nedited\n"}),
		after: []files{{"b": "first\nedited\n", "a": "second\n"}},
	},
	"a directory set aside for a new one": {
		before: files{"a/1": "1", "b/2": "2", "c/3": "3"},
		one:    both(moves("a", "z"), moves("b", "b-old"), moves("c", "0"), writes(files{"a/": "", "b/": "", "c/": ""})),
		other:  writes(files{"a/new": "a", "b/new": "b", "c/new": "c"}),
		after:  []files{{"z/1": "1", "z/new": "a", "b-old/2": "2", "b-old/new": "b", "0/3": "3", "0/new": "c", "a/": "", "b/": "", "c/": ""}},
	},
	"files that only share a name": {
		before:    files{"p/README": "about one thing\n", "p/plan": "first\nsecond\nthird\n"},
		one:       both(removes("p/README"), removes("p/plan"), writes(files{"q/README": "wholly different\n", "q/plan": "zeroth\nfirst\nsecond\nthird\n"})),
		other:     writes(files{"p/README": "about one thing\nmore\n", "p/plan": "first\nsecond\nthird\nlast\n"}),
		after:     []files{{"p/README": "about one thing\nmore\n", "q/README": "wholly different\n", "q/plan": "zeroth\nfirst\nsecond\nthird\nlast\n"}},
		conflicts: []string{"delete p/README"},
	},
	"a save by rename beside a move": {
		before: files{"f": "old\n"},
		one:    both(writes(files{"f.tmp": "new\n"}), moves("f", "f.bak"), moves("f.tmp", "f"), removes("f.bak")), other: moves("f", "g"),
		after: []files{{"g": "new\n"}},
	},
}

// play runs an outcome, and returns the devices with "one" first.
func (o outcome) play(t *testing.T, swapped bool, bystanders ...string) []*device {
	ana, ben := pair(t, o.before)
	devices := []*device{ana, ben}
	for _, name := range bystanders {
		devices = append(devices, ana.admit(name))
	}
	one, other := ana, ben
	if swapped {
		one, other = ben, ana
	}
	apart(func() { o.one(one); o.other(other) }, devices...)
	return append([]*device{one, other}, devices[2:]...)
}

func (d *device) lists(want ...string) {
	d.t.Helper()
	var got []string
	for _, c := range d.conflicts() {
		got = append(got, c.Kind+" "+c.Path)
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("%s lists the conflicts %q, want %q", d.name, got, want)
	}
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	for i, name := range slices.Sorted(maps.Keys(outcomes)) {
		o := outcomes[name]
		for _, swapped := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/swapped=", swapped), func(t *testing.T) {
				t.Parallel()
				if (swapped || i%4 != 0) && os.Getenv("COPSE_LARGE") == "" {
					t.Skip("set COPSE_LARGE=1 for every row, and for the other order with a third device")
				}
				var bystanders []string
				if swapped {
					bystanders = append(bystanders, "cleo")
				}
				devices := o.play(t, swapped, bystanders...)
				named := strings.NewReplacer("ONE", devices[0].name, "OTHER", devices[1].name)
				got, err := devices[0].read()
				check(t, err)
				if !slices.ContainsFunc(o.after, func(after files) bool {
					want := files{}
					for name, text := range after {
						want[named.Replace(name)] = text
					}
					return maps.Equal(got, want)
				}) {
					t.Fatalf("they hold %q, want one of %q", got, o.after)
				}
				for _, d := range devices {
					d.lists(o.conflicts...)
				}
			})
		}
	}
}

// chooses resolves the first conflict by the choice that has these words.
func chooses(words string) func(*device) {
	return func(d *device) {
		c := d.conflicts()[0]
		i := slices.IndexFunc(c.Choices, func(text string) bool { return strings.Contains(text, words) })
		if i < 0 {
			d.t.Fatalf("no choice of %q has %q", c.Choices, words)
		}
		d.must("resolve", c.ID, "--choice", fmt.Sprint(i+1))
	}
}

func TestConflictsAreSettledEverywhere(t *testing.T) {
	t.Parallel()
	ways := map[string]struct {
		outcome string
		settle  func(*device)
		after   files
	}{
		"choose a text":        {"one word changed twice", chooses("from ben"), files{"f.txt": "x = 3\n"}},
		"delete the copy":      {"one word changed twice", removes("f.conflict-ben.txt"), files{"f.txt": "x = 2\n"}},
		"edit the word":        {"one word changed twice", writes(files{"f.txt": "x = 5\n"}), files{"f.txt": "x = 5\n"}},
		"choose a passage":     {"one word changed twice, among other edits", chooses("from ben"), files{"f": "TOP\nx = 3\nEND\n"}},
		"drop a passage":       {"one word changed twice, among other edits", removes("f.conflict-ben"), files{"f": "TOP\nx = 2\nEND\n"}},
		"save binary data":     {"a binary file changed twice", writes(files{"f.png": "\x00third"}), files{"f.png": "\x00third"}},
		"delete the first":     {"a binary file changed twice", removes("f.png"), files{"f.png": "\x00other"}},
		"move the copy over":   {"a binary file changed twice", moves("f.conflict-ben.png", "f.png"), files{"f.png": "\x00other"}},
		"rename the copy":      {"a binary file changed twice", moves("f.conflict-ben.png", "g.png"), files{"f.png": "\x00one", "g.png": "\x00other"}},
		"move a frozen file":   {"moves to two places", moves("f", "x/h"), files{"x/h": "f", "y/": ""}},
		"leave a frozen file":  {"moves to two places", chooses("leave"), files{"f": "f", "x/": "", "y/": ""}},
		"move out of a cycle":  {"moves into each other", moves("_detached/a", "a"), files{"a/1": "1", "a/b/2": "2"}},
		"move back of a cycle": {"moves into each other", chooses("back"), files{"a/1": "1", "a/b/2": "2"}},
		"keep a deleted file":  {"a deleted file edited", chooses("keep"), files{"f": "new\n"}},
		"edit a deleted file":  {"a deleted file edited", writes(files{"f": "newer\n"}), files{"f": "newer\n"}},
		"delete it again":      {"a deleted file edited", removes("f"), files{}},
		"work in a directory":  {"a deleted directory added to", writes(files{"dir/more": "m"}), files{"dir/sub/new": "n", "dir/more": "m"}},
		"delete a directory":   {"a deleted directory added to", chooses("delete it"), files{}},
		"keep both names":      {"files of one name", chooses("them all"), files{"equal": "e", "f.md": "one", "f.conflict-ben.md": "other"}},
		"keep one name":        {"files of one name", chooses("from ben"), files{"equal": "e", "f.md": "other"}},
		"edit what folded":     {"files of one name", both(writes(files{"equal": "E"}), moves("f.md", "g.md")), files{"equal": "E", "g.md": "one", "f.md": "other"}},
		"move what folded":     {"directories of one name", both(moves("new", "old"), removes("old/sub")), files{"old/a": "a", "old/b": "b"}},
	}
	for i, name := range slices.Sorted(maps.Keys(ways)) {
		c := ways[name]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if i%4 != 0 && os.Getenv("COPSE_LARGE") == "" {
				t.Skip("set COPSE_LARGE=1 for every row")
			}
			devices := outcomes[c.outcome].play(t, false)
			c.settle(devices[1])
			meet(devices...)
			for _, d := range devices {
				d.holds(c.after)
				d.lists()
			}
		})
	}
}

func TestJoiningWithACopyTransfersNextToNothing(t *testing.T) {
	t.Parallel()
	tree := files{"text": strings.Repeat("a line\n", 50_000), "dir/binary": strings.Repeat("\x00\x01\x02", 200_000), "empty/": ""}
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(tree)
	ben.write(tree)
	ana.share()
	ana.sync()
	ben.join(ana.invite())
	meet(ana, ben)
	ben.holds(tree)
	ben.lists()
	// That is less than any chunk of these files, and room for the permits that a slow run renews.
	if got := ben.folder().BytesReceived + ana.folder().BytesReceived; got > 50_000 {
		t.Errorf("%d bytes were transferred", got)
	}
}

func TestJoiningWithAnOldCopyBringsNothingBack(t *testing.T) {
	t.Parallel()
	old := files{"edited": "v1\n", "deleted/file": "d", "moved/file": "m", "renamed": "r", "binary": "\x001", "both": "top\n\nend\n"}
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.write(old)
	ana.share()
	ana.sync()
	both(writes(files{"edited": "v2\n", "binary": "\x002", "both": "top\n\nmiddle\n\nend\n"}), removes("deleted"), moves("moved", "there"), moves("renamed", "anew"))(ana)
	ana.sync()

	ben.write(old)
	ben.write(files{"own": "o", "both": "top\n\nmiddle\n\nend\n"})
	ben.join(ana.invite())
	meet(ana, ben)
	want := files{"edited": "v2\n", "there/file": "m", "anew": "r", "binary": "\x002", "own": "o", "both": "top\n\nmiddle\n\nend\n"}
	ben.holds(want)

	// A text that was here before its history merges like any other.
	apart(func() {
		ana.write(files{"both": "TOP\n\nmiddle\n\nend\n"})
		ben.write(files{"both": "top\n\nmiddle\n\nEND\n"})
	}, ana, ben)
	want["both"] = "TOP\n\nmiddle\n\nEND\n"
	ben.holds(want)
	ben.lists()
}
