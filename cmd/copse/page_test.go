//go:build browser

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
)

// agreeOn waits until both devices hold exactly the files, with no conflict.
func agreeOn(want files, devices ...*device) {
	for _, d := range devices {
		d.t.Helper()
		d.receives(want)
		d.sync()
		if left := d.conflicts(); len(left) > 0 {
			d.t.Fatalf("%s still has %+v", d.name, left)
		}
	}
}

func TestPageReplacesFrozenAndDetachedItems(t *testing.T) {
	ana, ben := pair(t, files{"plan.md": "plan", "memo.md": "memo", "a/1": "1", "b/2": "2", "x/": "", "y/": "", "far/away/": "", "taken/plan.md": "other"})
	apart(func() {
		for _, name := range []string{"plan.md", "memo.md"} {
			ana.move(name, "x/"+name)
			ben.move(name, "y/"+name)
		}
		ana.move("a", "b/a")
		ben.move("b", "a/b")
	}, ana, ben)
	p := ben.browse()
	p.sees(".strip", "4 conflicts need a decision")
	p.sees(treeRow("plan.md"), "Frozen")
	drag := func(name string, over ...string) {
		t.Helper()
		p.grab(".chip bdi", name)
		for _, dir := range over {
			p.hover(treeRow(dir), "")
			p.sees(treeRow(dir)+".target", "")
		}
		check(t, p.Mouse.Up(proto.InputMouseButtonLeft, 1))
	}

	// A name that is taken is refused, and nothing moves.
	drag("plan.md", "taken")
	p.sees(".toast.bad", `"taken/plan.md" is taken`)

	// One drag, to a directory that neither device chose and that opens on the way.
	drag("plan.md", "far", "far/away")
	p.sees(treeRow("far/away/plan.md"), "")
	p.sees(".strip", "3 conflicts")

	// The keyboard alone, from a fresh page: the first chip is the detached directory a.
	check(t, p.Reload())
	p.sees(".strip", "3 conflicts")
	for range 20 {
		if p.number(`+document.activeElement.matches('.chip')`) == 0 {
			p.press(input.Tab)
		}
	}
	p.press(input.Enter)
	p.sees(".picker "+treeRow("far"), "")
	p.press('f', input.ArrowRight, input.ArrowDown, input.Enter)
	p.sees(".outline:not(.picker)", "")

	// An offered choice.
	p.sees(".strip", "1 conflict needs")
	p.click(".chip", "memo.md")
	p.click(".choices button", "Move it to x/memo.md")
	agreeOn(files{"far/away/plan.md": "plan", "x/memo.md": "memo", "far/away/a/1": "1", "far/away/a/b/2": "2", "y/": "", "taken/plan.md": "other"}, ana, ben)
	p.lacks(".strip", "")
}

func TestPageSettlesATextConflictAndRestores(t *testing.T) {
	const text = "We meet on %s.\n\nBring %s.\n"
	first := fmt.Sprintf(text, "Monday", "tea")
	ana, ben := pair(t, files{"plan.md": first, "old/gone.txt": "kept"})
	apart(func() {
		ana.write(files{"plan.md": fmt.Sprintf(text, "Tuesday", "cake")})
		ben.write(files{"plan.md": fmt.Sprintf(text, "Friday", "tea")})
		ben.remove("old")
	}, ana, ben)
	p := ana.browse()
	p.click(".chip", "plan.md")
	p.sees(".diff mark", "Tuesday")
	p.sees(".diff mark", "Friday")
	p.lacks(".diff mark", "cake")
	column, tint := 1, ".old"
	if strings.HasPrefix(p.text(".diff th"), "ana") {
		column, tint = 2, ".new"
	}
	p.sees(".diff "+tint+" mark", "Friday")
	p.click(fmt.Sprintf(".diff th:nth-child(%d) button", column), "Keep this version")
	agreeOn(files{"plan.md": fmt.Sprintf(text, "Friday", "cake")}, ana, ben)

	// Each version shows its author's own change, though the two were made apart.
	p.lacks(".strip", "")
	p.click(treeRow("plan.md"), "")
	p.click(".versions button", "Edited by ben")
	p.sees(".diff .old mark", "Monday")
	p.sees(".diff .new mark", "Friday")
	p.lacks(".diff", "cake")
	p.click(".versions button", "Created by ana")
	p.click(".segments button", "Beside the file now")
	p.sees(".diff .old mark", "cake")
	p.sees(".diff .new mark", "Monday")
	p.click("button", "Restore this version")
	p.sees(".versions li:first-child", "Restored by ana")
	ben.receives(files{"plan.md": first})

	p.click(".tabs a", "Deleted")
	p.sees("tr", "old/gone.txt")
	p.click("tr:first-child button", "Restore")
	p.sees(".empty", "Nothing has been deleted")
	agreeOn(files{"plan.md": first, "old/gone.txt": "kept"}, ana, ben)
}

func TestPageInvitesAndRevokes(t *testing.T) {
	ana, ben := pair(t, files{"a": "1"})
	p := ana.browse()
	p.click(".tabs a", "Members")
	p.sees("[data-member=ben]", "Connected directly by TCP")
	invite := func() {
		p.click("button", "Invite")
		p.click("dialog label", "Reader")
		p.click("dialog button", "Make a ticket")
		p.click("dialog button", "Copy the ticket")
		p.sees("dialog button", "Copied")
	}
	invite()
	check(t, proto.BrowserGrantPermissions{Permissions: []proto.BrowserPermissionType{
		proto.BrowserPermissionTypeClipboardReadWrite, proto.BrowserPermissionTypeClipboardSanitizedWrite,
	}}.Call(p.Browser()))
	copied, err := p.Eval(`() => navigator.clipboard.readText()`)
	check(t, err)
	p.click("dialog button", "Done")
	cat := newDevice(t, "cat")
	cat.join(copied.Value.Str())
	cat.receives(files{"a": "1"})
	p.sees("[data-member=cat] select:has([value=reader]:checked)", "")
	p.lacks("[data-ticket=reader]", "")

	invite()
	cancelled := p.text(".ticket")
	p.click("dialog button", "Done")
	p.click("[data-ticket=reader] button", "Cancel")
	p.lacks("[data-ticket=reader]", "")
	dan := newDevice(t, "dan")
	dan.fails(exitRefused, "ticket", "join", cancelled, dan.dir, "--no-run")

	_, err = p.Eval(`() => document.querySelector('[data-member=cat] select').focus()`)
	check(t, err)
	p.press('w')
	p.click("[data-member=cat] button", "Apply")
	p.lacks("[data-member=cat] button", "Apply")

	p.click("[data-member=ben] button", "Revoke")
	p.sees("dialog", "Take back the files")
	p.click("dialog footer button", "Revoke")
	p.lacks("[data-member=ben]", "")
	ben.awaitState("revoked")
	cat.sync()
	cat.write(files{"b": "2"})
	meet(ana, cat)
	ben.holds(files{"a": "1"})
	ben.browse().sees(".notice", "no longer sends or receives")
}

func TestPageShowsNamesAndContentsAsText(t *testing.T) {
	// No name can hold the slash of a closing tag, but a path can.
	const dir, name = `<script>window.ran=1<`, `script><img src=x onerror="window.ran=1">`
	const content = "<script>window.ran=1</script>\n"
	ana := newDevice(t, "ana")
	ana.write(files{dir + "/" + name: content, "gpj\u202e.exe": ""})
	ana.share()
	ben := ana.admit(`<b id=bold>ben`)
	apart(func() {
		ana.write(files{dir + "/" + name: strings.Replace(content, "1", "2", 1)})
		ben.write(files{dir + "/" + name: strings.Replace(content, "1", "3", 1)})
	}, ana, ben)
	p := ana.browse()
	inert := func() {
		t.Helper()
		if p.number(`(window.ran ?? 0) + document.querySelectorAll('body script, main img, #bold').length`) != 0 {
			t.Fatal("a peer's text became markup")
		}
	}
	p.sees(".strip", "")
	p.sees(".row", `gpj\u202e.exe`)
	p.click(".row", dir)
	p.sees(".row", name)
	inert()
	p.click(".chip", name)
	p.sees("h2", dir+"/"+name)
	p.sees(".diff", "<script>window.ran=3</script>")
	p.sees(".diff th", ben.name)
	inert()
	p.click("a", "History")
	p.sees(".diff", strings.TrimSpace(content))
	inert()
	p.click(".tabs a", "Members")
	p.sees("tr", ben.name)
	inert()

	// The pass has left the address, and the key is in no cookie.
	entries, err := p.GetNavigationHistory()
	check(t, err)
	for _, entry := range entries.Entries {
		if strings.Contains(entry.URL, "pass=") {
			t.Errorf("the tab's history has %s", entry.URL)
		}
	}
	if cookies, err := p.Cookies(nil); err != nil || len(cookies) > 0 {
		t.Errorf("got cookies %v, %v", cookies, err)
	}
}

func TestPageWindowsAVeryLargeDirectory(t *testing.T) {
	const count = 100_000
	ana := newDevice(t, "ana")
	ana.write(files{"first": ""})
	ana.share()
	p := ana.browse()
	staged := ana.base + "/many"
	check(t, os.Mkdir(staged, 0o755))
	for i := range count {
		check(t, os.WriteFile(fmt.Sprintf("%s/%06d", staged, i), nil, 0o644))
	}
	check(t, os.Rename(staged, ana.path("many")))

	// The daemon is still reading them.
	p.click(treeRow("many"), "")
	p.sees(treeRow("many/000000"), "")
	p.spell("076543")
	p.sees(treeRow("many/076543")+"[aria-selected=true]", "")
	p.press(input.End)
	p.sees(treeRow("first")+"[aria-selected=true]", "")
	p.sees(treeRow("many/099999"), "")
	ana.write(files{"many/099998b": "new"})
	p.sees(treeRow("many/099998b"), "3 B")
	p.hover(treeRow("many/099999"), "")
	check(t, p.Mouse.Scroll(0, -34*50_000, 1))
	p.sees(`.row[data-path^="many/0499"]`, "")

	if elements := p.number(`document.querySelectorAll('*').length`); elements > 1000 {
		t.Errorf("the page has %d elements", elements)
	}
	if largest := p.number(`Math.max(...performance.getEntriesByType('resource').map((e) => e.decodedBodySize))`); largest > 40_000 {
		t.Errorf("one answer had %d bytes", largest)
	}
}

func TestPageShowsWhichOperatorsAnswer(t *testing.T) {
	ana := newDevice(t, "ana")
	replicas := ana.operate()
	ana.write(files{"a": "1"})
	ana.share()
	p := ana.browse()
	p.click(".tabs a", "Committee")
	p.sees(".verdict", "One failure domainSeveral replicas are at one address")
	p.sees(".figures", "4 of 4")
	p.sees(".replica", "directly by TCP")
	dead := replicas[2].replicaStatus().Key
	replicas[2].kill()
	p.sees(".replica", dead[:12]+"No answer")
	p.sees(".figures", "3 of 4")
}

func TestPageSettlesNameAndDeleteConflicts(t *testing.T) {
	ana, ben := pair(t, files{"kept.txt": "first\n", "old/a": "1"})
	apart(func() {
		ana.write(files{"logo.bin": "\x00hers", "notes": "a file"})
		ben.write(files{"logo.bin": "\x00his own", "notes/a": "in a directory", "kept.txt": "second\n", "old/b": "2"})
		ana.remove("kept.txt")
		ana.remove("old")
	}, ana, ben)
	p := ana.browse()
	p.sees(".strip", "4 conflicts need a decision")

	p.click(".chip", "logo.bin")
	p.sees(".diff th", "8 B")
	column := 1
	if strings.HasPrefix(p.text(".diff th"), "ana") {
		column = 2
	}
	p.click(fmt.Sprintf(".diff th:nth-child(%d) button", column), "Keep this version")
	p.sees(".strip", "3 conflicts")

	p.click(".chip[data-kind=name]", "notes")
	p.click(".choices button", "Keep only the directory")
	p.sees(".strip", "2 conflicts")

	p.click(".chip[data-kind=delete]", "kept.txt")
	p.click(".choices button", "Keep the file, as changed by ben")
	p.sees(".strip", "1 conflict needs")

	p.click(".chip[data-kind=delete]", "old")
	p.click(".choices button", "Delete it, with all that is in it")
	agreeOn(files{"logo.bin": "\x00his own", "notes/a": "in a directory", "kept.txt": "second\n"}, ana, ben)
	p.lacks(".strip", "")
}
