package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// This file is the harness of the end-to-end tests. A device is a home and a
// folder, and all that it does goes through the real binary, on loopback.

// patience bounds every wait. It is only ever reached by a failing test.
const patience = 90 * time.Second

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "copse-binary-")
	if err == nil {
		// Under go test -race, the daemons are checked too.
		var flags []string
		if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			flags = append(flags, "-race")
		}
		binary, err = rig.Build(context.Background(), dir, flags...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually waits until condition holds.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	check(t, rig.Until(patient(t), 10*time.Millisecond, condition))
}

// files are texts by slash-separated path. A path that ends in a slash is an empty directory.
type files map[string]string

type device struct {
	rig.Device
	t      *testing.T
	name   string
	base   string // the working directory of its commands, which holds the other two
	dir    string // its folder
	daemon *rig.Process
}

// newDevice returns a device whose home and folder do not exist yet.
func newDevice(t *testing.T, name string) *device {
	base, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return &device{
		Device: rig.Device{Binary: binary, Home: filepath.Join(base, "home")},
		t:      t, name: name, base: base, dir: filepath.Join(base, "folder"),
	}
}

// pair returns two running devices that both hold the files. Ana has shared
// them, so her daemon holds the committee.
func pair(t *testing.T, initial files) (ana, ben *device) {
	t.Helper()
	ana = newDevice(t, "ana")
	ana.write(initial)
	ana.share()
	return ana, ana.admit("ben")
}

// apart stops the devices, lets edit change their folders, and has them meet again.
// The first device is the sharer. Each has recorded its edits before it sees another's.
func apart(edit func(), devices ...*device) {
	devices[0].t.Helper()
	for _, d := range devices {
		d.stop()
	}
	edit()
	for _, d := range devices[1:] {
		d.fails(exitNoAnswer, "no quorum", "sync", d.dir)
	}
	devices[0].sync()
	for _, d := range devices {
		d.start()
	}
	meet(devices...)
}

// meet syncs the running devices until each has the others' changes, and requires equal trees.
func meet(devices ...*device) {
	devices[0].t.Helper()
	for range 2 {
		for _, d := range devices {
			d.sync()
		}
	}
	converge(devices...)
}

// converge waits until the folders are equal, and asks nothing of the daemons.
func converge(devices ...*device) {
	first := devices[0]
	first.t.Helper()
	eventually(first.t, func() error {
		tree, err := rig.ReadTree(first.dir)
		for _, d := range devices[1:] {
			if err == nil {
				err = tree.Check(d.dir)
			}
		}
		return err
	})
}

// Commands.

// launch starts a command, which the test's end kills if nothing else has ended it.
func (d *device) launch(args ...string) *rig.Process {
	d.t.Helper()
	cmd := d.Command(context.Background(), args...)
	cmd.Dir = d.base
	p, err := rig.Start(cmd)
	check(d.t, err)
	d.t.Cleanup(p.Kill)
	return p
}

// try runs a command to its end.
func (d *device) try(args ...string) *rig.Process {
	d.t.Helper()
	p := d.launch(args...)
	defer time.AfterFunc(patience, p.Kill).Stop()
	p.ExitCode()
	return p
}

// must runs a command that has to succeed, and returns its output, trimmed.
func (d *device) must(args ...string) string {
	d.t.Helper()
	p := d.try(args...)
	check(d.t, p.Wait())
	return strings.TrimSpace(p.Stdout())
}

// fails runs a command that has to exit with code, print no result, and give the cause.
func (d *device) fails(code int, cause string, args ...string) {
	d.t.Helper()
	if p := d.try(args...); p.ExitCode() != code || p.Stdout() != "" || !strings.Contains(p.Stderr(), cause) {
		d.t.Fatalf("copse %q: want exit code %d and %q, got %d:\n%s%s", args, code, cause, p.ExitCode(), p.Stdout(), p.Stderr())
	}
}

// timesOut runs a command that can only wait, until it has had long enough to say for what.
func (d *device) timesOut(cause string, args ...string) {
	d.t.Helper()
	for timeout := 250 * time.Millisecond; ; timeout *= 2 {
		p := d.try(slices.Concat(args, []string{"--timeout", timeout.String()})...)
		if p.ExitCode() != exitNoAnswer || p.Stdout() != "" || timeout > patience/3 {
			d.t.Fatalf("copse %q: want exit code %d and %q, got %d:\n%s%s", args, exitNoAnswer, cause, p.ExitCode(), p.Stdout(), p.Stderr())
		}
		if strings.Contains(p.Stderr(), cause) {
			return
		}
	}
}

func decode[T any](d *device, args ...string) (result T) {
	d.t.Helper()
	check(d.t, d.JSON(patient(d.t), &result, args...))
	return result
}

// serve starts a command that stays as the daemon, and waits until it is ready.
func (d *device) serve(args ...string) {
	d.t.Helper()
	daemon := d.launch(args...)
	d.daemon = daemon
	d.t.Cleanup(func() {
		if d.daemon == daemon {
			if err := daemon.Stop(); err != nil {
				d.t.Error(err)
			}
		}
		if d.t.Failed() {
			d.t.Logf("%s's daemon:\n%s", d.name, daemon.Stderr())
		}
	})
	_, err := daemon.AwaitLine(patient(d.t), "ready")
	check(d.t, err)
}

func (d *device) start() { d.t.Helper(); d.serve("run") }
func (d *device) share() { d.t.Helper(); d.serve("share", d.dir, "--name", d.name) }
func (d *device) sync()  { d.t.Helper(); d.must("sync", d.dir) }

// join leaves the daemon running, and does not wait for the files.
func (d *device) join(ticket string) { d.t.Helper(); d.serve("join", ticket, d.dir, "--name", d.name) }

// fetch joins, gets the files and exits. Such a join gives up on a transfer that stalls, and resumes when run again.
func (d *device) fetch(ticket string) {
	d.t.Helper()
	eventually(d.t, func() error {
		p := d.try("join", ticket, d.dir, "--no-run")
		if check(d.t, p.Wait()); strings.Contains(p.Stderr(), "Not up to date yet") {
			return errors.New(p.Stderr())
		}
		return nil
	})
}

func (d *device) invite(flags ...string) string {
	d.t.Helper()
	return d.must(append([]string{"invite", d.dir}, flags...)...)
}

// admit returns a new, running device that has joined and synced. The flags are invite's.
func (d *device) admit(name string, flags ...string) *device {
	d.t.Helper()
	joiner := newDevice(d.t, name)
	joiner.join(d.invite(flags...))
	joiner.sync()
	return joiner
}

// stop ends the daemon, which has to exit with 0.
func (d *device) stop() {
	d.t.Helper()
	daemon := d.daemon
	d.daemon = nil
	check(d.t, daemon.Stop())
}

// kill is kill -9.
func (d *device) kill() {
	d.daemon.Kill()
	d.daemon = nil
}

// The JSON that scripts depend on. It is spelt out here, so that a renamed key fails a test.
type (
	statusJSON struct {
		Device struct {
			ID, Name  string
			Addresses []string
		}
		Networks []struct {
			ID        string
			Epoch     *uint64
			Height    uint64
			Embedded  bool
			Ingresses []linkJSON
		}
		Folders  []folderJSON
		Warnings []string
	}
	folderJSON struct {
		Path, Space, Role, State, Cause string
		Conflicts                       int
		Links                           []linkJSON
		Problems                        []struct{ Path, Cause string }
		BytesSent                       int64 `json:"bytes_sent"`
		BytesReceived                   int64 `json:"bytes_received"`
		BytesRemaining                  int64 `json:"bytes_remaining"`
	}
	linkJSON     struct{ ID, Name, Via, Relay, Transport, Address string }
	conflictJSON struct {
		ID, Kind, Path string
		Choices        []string
	}
	memberJSON struct {
		ID, Name, Role string
		LastSeen       *time.Time `json:"last_seen"`
		Behind         *uint64
	}
)

func (d *device) status() statusJSON { d.t.Helper(); return decode[statusJSON](d, "status") }

// folder is the status of the device's first folder.
func (d *device) folder() folderJSON { d.t.Helper(); return d.status().Folders[0] }

func (d *device) awaitState(want string) (f folderJSON) {
	d.t.Helper()
	eventually(d.t, func() error {
		if f = d.folder(); f.State != want {
			return fmt.Errorf("%s is not %s: %+v", d.name, want, f)
		}
		return nil
	})
	return f
}

func (d *device) conflicts() []conflictJSON {
	d.t.Helper()
	return decode[[]conflictJSON](d, "conflicts", d.dir)
}

func (d *device) members() []memberJSON {
	d.t.Helper()
	return decode[[]memberJSON](d, "members", d.dir)
}

// Files.

func (d *device) path(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

// write makes or overwrites the files, in place, with the directories that they need.
func (d *device) write(texts files) {
	d.t.Helper()
	for name, text := range texts {
		check(d.t, os.MkdirAll(d.path(name[:strings.LastIndex(name, "/")+1]), 0o755))
		if !strings.HasSuffix(name, "/") {
			check(d.t, os.WriteFile(d.path(name), []byte(text), 0o644))
		}
	}
}

func (d *device) move(from, to string) {
	d.t.Helper()
	check(d.t, os.MkdirAll(filepath.Dir(d.path(to)), 0o755))
	check(d.t, os.Rename(d.path(from), d.path(to)))
}

func (d *device) remove(name string) { d.t.Helper(); check(d.t, os.RemoveAll(d.path(name))) }

// read returns all that the folder holds.
func (d *device) read() (files, error) {
	tree, err := rig.ReadTree(d.dir)
	if err != nil {
		return nil, err
	}
	texts := files{}
	for _, name := range tree.Paths() {
		delete(texts, name[:strings.LastIndex(name, "/")+1])
		switch entry := tree[name]; entry.Mode.Type() {
		case fs.ModeDir:
			texts[name+"/"] = ""
		case fs.ModeSymlink:
			texts[name] = "-> " + entry.Content
		default:
			text, err := os.ReadFile(d.path(name))
			if err != nil {
				return nil, err
			}
			texts[name] = string(text)
		}
	}
	return texts, nil
}

func (d *device) compare(want files) error {
	got, err := d.read()
	if err == nil && !maps.Equal(got, want) {
		err = fmt.Errorf("%s holds\n%.200q, want\n%.200q", d.name, got, want)
	}
	return err
}

// holds requires that the folder has exactly these files now.
func (d *device) holds(want files) { d.t.Helper(); check(d.t, d.compare(want)) }

// receives waits until the folder has exactly these files.
func (d *device) receives(want files) {
	d.t.Helper()
	eventually(d.t, func() error { return d.compare(want) })
}

func readTree(t *testing.T, dir string) rig.Tree {
	t.Helper()
	tree, err := rig.ReadTree(dir)
	check(t, err)
	return tree
}
