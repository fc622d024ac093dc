//go:build browser

package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
)

const tourText = `# Opening hours

The reading room opens at nine and closes at six.
On Saturdays it closes at one.

## Keys

Whoever leaves last locks the side door, and puts the key in the box.
Spare keys are with the caretaker.

## Visitors

Visitors sign the book at the front desk.
`

// TestPageTour visits each view and each state, in both themes and in a narrow window, where
// nothing may need scrolling sideways. With COPSE_SCREENSHOTS it saves them in that directory.
func TestPageTour(t *testing.T) {
	ana := newDevice(t, "office")
	shots := os.Getenv("COPSE_SCREENSHOTS")
	ana.dir = filepath.Join(cmp.Or(shots, ana.base), "handbook")
	check(t, os.MkdirAll(filepath.Dir(ana.dir), 0o755))
	check(t, os.Mkdir(ana.dir, 0o755))
	t.Cleanup(func() { check(t, os.RemoveAll(ana.dir)) })
	ana.start()
	p := ana.browse()
	look := func(name, selector, text string) {
		t.Helper()
		p.sees(selector, text)
		for _, v := range []struct {
			suffix, scheme string
			width          int
		}{{"-narrow", "light", 380}, {"-dark", "dark", 1180}, {"", "light", 1180}} {
			p.resize(v.width, 760)
			check(t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: v.scheme}}}.Call(p))
			p.await(`() => [...document.querySelectorAll('html, main, dialog, .card')].every((e) => e.scrollWidth <= e.clientWidth)`)
			if shots != "" {
				png, err := p.Screenshot(false, nil)
				check(t, err)
				check(t, os.WriteFile(filepath.Join(shots, name+v.suffix+".png"), png, 0o644))
			}
		}
	}
	look("welcome", ".empty", "No folders yet")
	ana.must("share", ana.dir, "--name", ana.name)
	look("empty", ".empty", "Nothing here yet")

	ana.write(files{
		"hours.md": tourText, "README.md": "# Handbook\n", "budget.csv": strings.Repeat("rent,1200\n", 900), "floor plan.png": "\x00" + strings.Repeat("p", 412_000),
		"archive/2025/minutes.md": "Minutes", "drafts/welcome letter.md": strings.Repeat("Welcome. ", 300), "drafts/newsletter.md": strings.Repeat("News. ", 900),
		"policies/leave.md": "Leave", "events/fair.md": "Fair", "outreach/schools.md": "Schools", "rota.txt": "Rota",
	})
	ben := ana.admit("laptop")
	ana.admit("kiosk", "--role", "reader").stop()
	meet(ana, ben)
	apart(func() {
		ana.write(files{"hours.md": strings.NewReplacer("at six", "at seven", "front desk", "front desk, and wear a badge").Replace(tourText), "floor plan.png": "\x00" + strings.Repeat("q", 415_000)})
		ben.write(files{"hours.md": strings.NewReplacer("at six", "at five", "the caretaker", "the caretaker and the chair").Replace(tourText), "floor plan.png": "\x00" + strings.Repeat("r", 398_000)})
		ana.move("budget.csv", "archive/budget.csv")
		ben.move("budget.csv", "policies/budget.csv")
		ana.move("events", "outreach/events")
		ben.move("outreach", "events/outreach")
		ben.remove("rota.txt")
		look("gone", ".empty", "Copse has stopped")
	}, ana, ben)
	check(t, p.Navigate(decode[webLinkJSON](ana, "web").URL))
	p.sees(".strip", "5 conflicts")
	p.click(treeRow("drafts"), "")
	look("files", treeRow("drafts/newsletter.md"), "")
	p.click(".chip", "hours.md")
	look("conflict", ".diff mark", "seven")
	p.click("a", "History")
	p.click(".versions button", "Edited by laptop")
	look("history", ".diff mark", "chair")
	p.click(".chip", "floor plan.png")
	look("binary", ".diff", "cannot be compared")
	p.click(".chip", "budget.csv")
	look("frozen", ".picker "+treeRow("policies"), "")
	p.click(".tabs a", "Deleted")
	look("deleted", "tr", "rota.txt")
	p.click(".tabs a", "Members")
	p.click("button", "Invite")
	look("invite", "dialog", "Make a ticket")
	p.click("dialog button", "Make a ticket")
	look("ticket", ".ticket", "copse-ticket-")
	p.press(input.Escape)
	look("members", "[data-ticket]", "Writer")
	p.click("[data-member=laptop] button", "Revoke")
	look("revoke", "dialog", "This will not")
	p.press(input.Escape)
	p.click(".tabs a", "Committee")
	p.sees(".figures", "4 of 4")
	look("committee", ".verdict", "One failure domainAll four replicas run on this device")
	p.click("[data-key=warnings]", "")
	look("warnings", "dialog", "sole admin")
	p.press(input.Escape)
	p.click("button", "Pause")
	p.lacks(".strip", "")
	p.click(".tabs a", "Files")
	look("paused", ".empty", "This folder is paused")
	p.click("button", "Resume")
	p.sees(treeRow("hours.md"), "Conflict")

	// A transfer, slow enough to look at.
	film := make([]byte, 48<<20)
	rand.Read(film)
	ana.write(files{"open day.mp4": string(film)})
	meet(ana, ben)
	slow := newDevice(t, "tablet")
	slow.serve("join", ana.invite(), slow.dir, "--name", slow.name, "--max-download", "256KiB")
	eventually(t, func() error {
		if slow.folder().BytesRemaining == 0 {
			return errors.New("the transfer has not begun")
		}
		return nil
	})
	check(t, p.Navigate(decode[webLinkJSON](slow, "web").URL))
	p.sees(".facts", "B/s")
	look("transfer", ".transfer", "open day.mp4")

	// A member's own view, as the committee's host goes away.
	check(t, p.Navigate(decode[webLinkJSON](ben, "web").URL))
	p.sees(".strip", "")
	p.click(".tabs a", "Committee")
	p.sees(".verdict", "run on device "+ana.status().Device.ID[:12])
	p.sees(".figures", "4 of 4")
	ana.stop()
	ben.write(files{"new.md": "apart"})
	p.sees(".figures", "0 of 4")
	look("offline", ".title", "Offline")

	_, err := p.Eval(`() => localStorage.clear()`)
	check(t, err)
	look("locked", ".empty", "needs a new link")
}
