package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

const (
	// Every device adds a line to the guest book, and moves the prize elsewhere, before it sees another do so.
	guestBook = "guest book.txt"
	prize     = "prize.txt"
	// maxRounds bounds the rounds of sync. One publishes and the next fetches; then devices may publish what a merge leaves them to settle.
	maxRounds = 4
)

// Many devices edit and move the same files and directories at once.
var convergeCase = script{
	replicas: standBy("join", "paused", "resume", "last gesture", "converged"),
	founder: func(x *instance) {
		d := openDevice(x, node.Settings{})
		for i := range x.IntParam("files") {
			d.write(fmt.Sprintf("dir%d/file%d.txt", i%x.IntParam("directories"), i), title(i)+"\n")
		}
		d.write(guestBook, "Guests\n")
		d.write(prize, prize+"\n")
		d.share()
		d.meet("join")
		d.collaborate()
	},
	devices: func(x *instance) {
		d, ticket := invited(x, node.Settings{})
		d.meet("join")
		d.timed("join and sync", func() {
			d.join(ticket)
			d.sync()
		})
		d.collaborate()
	},
}

// title is the first line of one of the founder's files, by which it is known wherever it goes.
func title(file int) string { return fmt.Sprintf("This is file %d.", file) }

// An editor makes one device's gestures, and remembers the lines that it has written.
type editor struct {
	*device
	rand  *rand.Rand
	lines []string
	moves int
}

func (d *device) collaborate() {
	d.gauge("conflicts", func() float64 { return float64(d.folder.Status().Conflicts) })
	e := &editor{device: d, rand: rand.New(rand.NewPCG(uint64(d.IntParam("seed")), uint64(d.GlobalSeq)))}

	// However the machine schedules the devices, these two gestures are concurrent.
	d.check(d.folder.Pause(d.ctx))
	d.wait("paused")
	d.check(e.addLine(guestBook, 0))
	d.check(os.Rename(filepath.Join(d.root, prize), filepath.Join(d.root, d.name()+" has the "+prize)))
	d.meet("resume")
	d.check(d.folder.Resume(d.ctx))

	d.do("editing")
	for pace, made := d.duration("pace"), 0; made < d.IntParam("gestures"); {
		time.Sleep(time.Duration(e.rand.Float64() * 2 * float64(pace)))
		// The folder changes underfoot, so a path may be gone by the time that it is used.
		if err := e.gesture(); !errors.Is(err, fs.ErrNotExist) {
			d.check(err)
			made++
		}
	}
	d.meet("last gesture")
	d.timed("from the last gesture to equal folders", d.converge)
	d.meet("converged")
	e.requireNothingLost()
	d.figure("moves", float64(e.moves))
	d.figure("lines written", float64(len(e.lines)))
	d.wait("done")
}

// gesture edits or moves one of the founder's files, moves a directory, or makes a file.
func (e *editor) gesture() error {
	files, dirs := []string{}, []string{"."}
	err := fs.WalkDir(os.DirFS(e.root), ".", func(at string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case at == ".copse":
			return fs.SkipDir
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "dir"):
			dirs = append(dirs, at)
		case strings.HasPrefix(entry.Name(), "file") && !isConflictCopy(at):
			files = append(files, at)
		}
		return nil
	})
	if err != nil || len(files) == 0 || len(dirs) == 1 {
		return fs.ErrNotExist
	}
	file, into := files[e.rand.IntN(len(files))], dirs[e.rand.IntN(len(dirs))]
	switch n := e.rand.IntN(10); {
	case n < 5:
		return e.addLine(file, 0)
	case n < 8:
		return e.move(file, into)
	case n < 9:
		return e.move(dirs[1+e.rand.IntN(len(dirs)-1)], into)
	}
	return e.addLine(path.Join(into, fmt.Sprintf("note %d of %s.txt", len(e.lines), e.name())), os.O_CREATE)
}

func (e *editor) addLine(file string, flags int) error {
	f, err := os.OpenFile(filepath.Join(e.root, file), os.O_WRONLY|os.O_APPEND|flags, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	line := fmt.Sprintf("Line %d of %s, %x.", len(e.lines), e.name(), e.rand.Uint32())
	if _, err := f.WriteString(line + "\n"); err != nil {
		return err
	}
	// Nothing is promised of a write to a file that was replaced while it was open.
	written, err1 := f.Stat()
	named, err2 := os.Stat(f.Name())
	if err1 != nil || err2 != nil || !os.SameFile(written, named) {
		return fs.ErrNotExist
	}
	e.lines = append(e.lines, line)
	return nil
}

func (e *editor) move(from, into string) error {
	to := path.Join(into, path.Base(from))
	if _, err := os.Lstat(filepath.Join(e.root, to)); err == nil || strings.HasPrefix(to, from+"/") {
		return fs.ErrNotExist // There is no such move.
	}
	err := os.Rename(filepath.Join(e.root, from), filepath.Join(e.root, to))
	if err == nil {
		e.moves++
	}
	return err
}

func isConflictCopy(file string) bool { return strings.Contains(path.Base(file), ".conflict-") }

// converge syncs until all devices have one tree and one list of conflicts.
func (d *device) converge() {
	everyone := d.sizes[founder] + d.sizes[devices]
	for round := 1; ; round++ {
		d.sync()
		var view wire.Digest
		if round > 1 {
			view = d.view()
		}
		topic := fmt.Sprintf("round %d", round)
		tell(d.instance, topic, view)
		views := gather[wire.Digest](d.instance, topic, everyone)
		if round > 1 && len(slices.Compact(views)) == 1 {
			d.figure("rounds of sync", float64(round))
			return
		}
		d.require(round < maxRounds, "the folders differ after %d rounds of sync; compare their tree.json and conflicts.json", round)
	}
}

func (d *device) view() wire.Digest {
	conflicts := d.conflicts()
	keep(d.instance, "conflicts.json", conflicts)
	return fingerprint(d.instance, [2]wire.Digest{fingerprint(d.instance, d.tree()), fingerprint(d.instance, conflicts)})
}

func (d *device) conflicts() []node.Conflict {
	conflicts, err := d.folder.Conflicts(d.ctx)
	d.check(err)
	return conflicts
}

// requireNothingLost requires that each of the founder's files and each of this device's lines is in the folder, and only once.
func (e *editor) requireNothingLost() {
	found, inCopies := map[string][]string{}, map[string]bool{}
	for file, entry := range e.tree() {
		if entry.Mode.IsDir() {
			continue
		}
		content, err := os.ReadFile(filepath.Join(e.root, file))
		e.check(err)
		for line := range strings.SplitSeq(string(content), "\n") {
			if isConflictCopy(file) {
				inCopies[line] = true
			} else {
				found[line] = append(found[line], file)
			}
		}
	}
	wanted := append(slices.Clone(e.lines), prize)
	for i := range e.IntParam("files") {
		wanted = append(wanted, title(i))
	}
	for _, line := range wanted {
		e.require(len(found[line]) > 0 || inCopies[line], "the line %q is lost", line)
		e.require(len(found[line]) <= 1, "the line %q is duplicated, in %q", line, found[line])
	}
	e.require(slices.Equal(found[e.lines[0]], []string{guestBook}), "its line of the guest book was not merged")
	contested := func(c node.Conflict) bool { return c.Kind == "move" && c.Path == prize }
	e.require(slices.Equal(found[prize], []string{prize}) && slices.ContainsFunc(e.conflicts(), contested),
		"the file that all moved is at %q, and should be where it was, listed as a conflict", found[prize])
	problems := e.folder.Status().Problems
	e.require(len(problems) == 0, "the folder has problems: %v", problems)
}
