//go:build browser

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/copse-p2p/copse/internal/rig"
)

// This file is the harness of the page's tests. It acts through real mouse and key events.

// A tab is a device's page in a Chromium of its own. An exception, or anything that
// the content security policy blocks, fails the test.
type tab struct {
	*rod.Page
	t *testing.T
}

func startChromium(t *testing.T) *rod.Browser {
	t.Helper()
	profile, err := os.MkdirTemp("", "copse-chromium-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) }) // Its children may write there a moment longer.
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--lang=en-US", "--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	chromium, err := rig.Start(exec.Command("chromium", args...))
	check(t, err)
	t.Cleanup(chromium.Kill)
	var endpoint []string
	eventually(t, func() error {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort"))
		if endpoint = strings.Fields(string(text)); len(endpoint) != 2 {
			return fmt.Errorf("chromium has not started: %s", chromium.Stderr())
		}
		return nil
	})
	browser := rod.New().ControlURL("ws://127.0.0.1:" + endpoint[0] + endpoint[1]).NoDefaultDevice()
	check(t, browser.Connect())
	t.Cleanup(func() { _ = browser.Close() }) // It may be gone before it answers.
	return browser
}

// browse opens the page as `copse web` does: by the file that leads to its link.
func (d *device) browse() tab {
	t := d.t
	t.Helper()
	page, err := startChromium(t).Page(proto.TargetCreateTarget{})
	check(t, err)
	p := tab{page.Context(t.Context()), t}
	var watching sync.WaitGroup
	watching.Go(p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			t.Errorf("the page threw %s", e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source != proto.LogLogEntrySourceNetwork && e.Entry.Level == proto.LogLogEntryLevelError {
				t.Errorf("the browser logged %s", e.Entry.Text)
			}
		}))
	t.Cleanup(watching.Wait)
	p.resize(1180, 760)
	check(t, p.Navigate("file://"+decode[struct{ File string }](d, "web").File))
	p.sees(".self", "")
	return p
}

func (p tab) resize(width, height int) {
	check(p.t, p.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// await waits until a function in the page gives something true.
func (p tab) await(function string, args ...any) {
	p.t.Helper()
	eventually(p.t, func() error {
		result, err := p.Eval(`(...args) => (`+function+`)(...args) ? '' : 'it shows:\n' + document.body.innerText`, args...)
		if err == nil && result.Value.Str() != "" {
			err = fmt.Errorf("not %s for %q; %s", function, args, result.Value.Str())
		}
		return err
	})
}

func (p tab) number(expression string) int {
	p.t.Helper()
	result, err := p.Eval(`() => ` + expression)
	check(p.t, err)
	return result.Value.Int()
}

const findJS = `(selector, text) => [...document.querySelectorAll(selector)].find((e) => e.checkVisibility() && e.textContent.includes(text))`

// sees waits for a visible element that has the text.
func (p tab) sees(selector, text string) { p.t.Helper(); p.await(findJS, selector, text) }

func (p tab) lacks(selector, text string) {
	p.t.Helper()
	p.await(`(...args) => !(`+findJS+`)(...args)`, selector, text)
}

// hover puts the mouse on such an element, and follows it until it is there: the page is live, and things move.
func (p tab) hover(selector, text string) {
	p.t.Helper()
	var last proto.Point
	p.sees(selector, text)
	eventually(p.t, func() error {
		result, err := p.Eval(`(...args) => {
			const element = (`+findJS+`)(...args);
			element.scrollIntoView({block: 'nearest'});
			const box = element.getBoundingClientRect(), x = box.x + Math.min(box.width / 2, 120), y = box.y + box.height / 2;
			return element.contains(document.elementFromPoint(x, y)) && {x, y};
		}`, selector, text)
		var at proto.Point
		if err == nil {
			err = result.Value.Unmarshal(&at)
		}
		if err == nil && at != last {
			last, err = at, errors.Join(p.Mouse.MoveLinear(at, 3), fmt.Errorf("%s %q keeps moving", selector, text))
		}
		return err
	})
}

// aimJS keeps the mouse's button from all but such an element, and notes the last event that reached one.
const aimJS = `(selector, text) => {
	const aim = window.aim = new AbortController();
	for (const type of ['mousedown', 'click']) {
		addEventListener(type, (event) => {
			if (event.composedPath().some((e) => e.matches?.(selector) && e.textContent.includes(text))) {
				aim.reached = type;
			} else {
				event.preventDefault();
				event.stopPropagation();
			}
		}, {capture: true, signal: aim.signal});
	}
}`

// aim uses the mouse's button until the event reaches such an element, which may move or be drawn
// again at any moment. A miss has no effect on the page.
func (p tab) aim(selector, text, event string, use func() error) {
	p.t.Helper()
	eventually(p.t, func() error {
		p.hover(selector, text)
		_, err := p.Eval(aimJS, selector, text)
		check(p.t, errors.Join(err, use()))
		result, err := p.Eval(`() => { aim.abort(); return aim.reached ?? ''; }`)
		if check(p.t, err); result.Value.Str() != event {
			return fmt.Errorf("no %s reached %s %q", event, selector, text)
		}
		return nil
	})
}

func (p tab) click(selector, text string) {
	p.t.Helper()
	p.aim(selector, text, "click", func() error { return p.Mouse.Click(proto.InputMouseButtonLeft, 1) })
}

// grab leaves the button down on such an element.
func (p tab) grab(selector, text string) {
	p.t.Helper()
	p.aim(selector, text, "mousedown", func() error {
		err := p.Mouse.Down(proto.InputMouseButtonLeft, 1)
		if err == nil && p.number(`+!aim.reached`) == 1 {
			err = p.Mouse.Up(proto.InputMouseButtonLeft, 1)
		}
		return err
	})
}

func (p tab) press(keys ...input.Key) { p.t.Helper(); check(p.t, p.Keyboard.Type(keys...)) }

// spell types a word with no pause in it, however slow the machine is.
func (p tab) spell(word string) {
	p.t.Helper()
	at := proto.TimeSinceEpoch(time.Now().Unix())
	for _, letter := range word {
		check(p.t, proto.InputDispatchKeyEvent{Type: proto.InputDispatchKeyEventTypeKeyDown, Key: string(letter), Timestamp: at}.Call(p))
	}
}

func (p tab) text(selector string) string {
	p.t.Helper()
	p.sees(selector, "")
	result, err := p.Eval(`(selector) => document.querySelector(selector).textContent`, selector)
	check(p.t, err)
	return result.Value.Str()
}

func treeRow(path string) string { return fmt.Sprintf(".row[data-path=%q]", path) }
