package folder

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// These are the only changes that Copse makes to a user's files. Each checks that
// the disk is as the index has it, is atomic, and updates the index.

var (
	errInTheWay = errors.New("something else has that name here, or one that differs only in case; rename either")
	errMounted  = errors.New("it lies on another file system than the folder's root, where nothing can be received; share that as a folder of its own")
)

// stale asks the scanner to look at a name that was not as expected.
func (p *pass) stale(at slot, err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		err = errInTheWay
	case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EILSEQ), errors.Is(err, syscall.ENAMETOOLONG):
		return errBadName
	case errors.Is(err, syscall.EXDEV):
		return errMounted
	case errors.Is(err, fs.ErrNotExist) && at.dir.children[at.name] == nil && !holds("windows", at.name):
		err = errBadName // as exFAT puts it
	case errors.Is(err, fs.ErrNotExist):
		err = errChanged
	case !errors.Is(err, errChanged):
		return err
	}
	p.due[at.path()] = time.Now()
	return err
}

// verify opens e's directory, and fails unless e is unchanged and nobody is writing it.
func (p *pass) verify(e *entry) (*disk.Dir, error) {
	d, err := p.open(e.parent)
	if err != nil {
		return nil, err
	}
	if stat, err := d.Look(e.Name); err != nil {
		return nil, err
	} else if stat != e.Stat {
		return nil, errChanged
	}
	if e.Stat.Kind != disk.File {
		return d, nil
	}
	file, err := d.Read(e.Name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if disk.Writers(file) == disk.Open {
		return nil, errBeingWritten // what it wrote next would go to a file with no name
	}
	if e.Racy {
		var memory arena
		defer memory.free()
		if r, err := readFile(p.ctx, file, e.Stat, &memory); err != nil {
			return nil, err
		} else if !r.content.equal(e.Content) {
			return nil, errChanged
		}
	}
	return d, nil
}

// placed notes a rename of a file that was as stat says.
func (p *pass) placed(e *entry, d *disk.Dir, stat disk.Stat) {
	p.touched[e.parent] = struct{}{}
	if now, err := d.Look(e.Name); err == nil && now.Renamed(stat) {
		stat = now
	}
	p.index.setStat(e, stat)
}

// vacate frees a name by parking the entry that has it, which is on its way elsewhere.
func (p *pass) vacate(at slot) (*disk.Dir, error) {
	if e := at.dir.children[at.name]; e != nil {
		if err := p.untouched(e); err != nil {
			return nil, err
		}
		if err := p.rename(e, slot{at.dir, parkedName()}); err != nil {
			return nil, err
		}
		p.model.soil(e.nodes()...)
	}
	return p.open(at.dir)
}

func (p *pass) rename(e *entry, to slot) error {
	if to.dir.within(e) {
		return errChanged // a directory above it has yet to move out
	}
	if e.isDir() {
		if err := p.checkExposure(e, to.path()); err != nil {
			return err
		}
	}
	if p.folds && e.parent == to.dir && alike(e.Name, to.name) { // it is in its own way
		if err := p.rename(e, slot{to.dir, parkedName()}); err != nil {
			return err
		}
	}
	target, err := p.vacate(to)
	if err != nil {
		return p.stale(to, err)
	}
	from := slot{e.parent, e.Name}
	source, err := p.open(from.dir)
	if err != nil {
		return p.stale(from, err)
	}
	if stat, err := source.Look(from.name); err != nil {
		return err
	} else if e.isDir() && directoryStat(stat) != e.Stat || !e.isDir() && stat != e.Stat {
		return p.stale(from, errChanged)
	}
	p.watcher.forget(e)
	if e.isDir() {
		defer func() { p.due[e.path()] = time.Now() }() // to be watched again
	}
	if err := disk.Move(source, from.name, target, to.name); err != nil {
		return p.stale(to, err)
	}
	p.touched[from.dir], p.touched[to.dir] = struct{}{}, struct{}{}
	p.index.move(e, to.dir, to.name)
	if e.isDir() {
		p.closeDirs()
	} else {
		p.placed(e, target, e.Stat)
	}
	return nil
}

func (p *pass) mkdir(at slot) (*entry, error) {
	// One that was deleted may hold ignored files, which would be stranded if it made way.
	if old := at.dir.children[at.name]; old != nil && old.isDir() && !old.shown() && p.untouched(old) == nil {
		return old, nil
	}
	d, err := p.vacate(at)
	if err == nil {
		err = d.Mkdir(at.name, 0o777)
	}
	if err != nil {
		return nil, p.stale(at, err)
	}
	stat, err := d.Look(at.name)
	if err != nil || stat.Kind != disk.Directory {
		return nil, p.stale(at, errChanged)
	}
	p.touched[at.dir], p.due[at.path()] = struct{}{}, time.Now() // to be watched
	return p.index.add(at.dir, at.name, directoryStat(stat)), nil
}

func (p *pass) create(at slot, j *job) (*entry, error) {
	d, err := p.vacate(at)
	if err == nil {
		err = disk.Move(p.staging, j.name, d, at.name)
	}
	if err != nil {
		return nil, p.stale(at, p.abandonIfMoved(j, err))
	}
	e := p.index.add(at.dir, at.name, j.stat)
	p.hold(e, d, j)
	return e, nil
}

// abandonIfMoved gives up a job whose file has left the staging directory.
func (p *pass) abandonIfMoved(j *job, err error) error {
	if stat, _ := p.staging.Look(j.name); stat.ID != j.stat.ID || stat.Kind == disk.Absent {
		p.needed = without(p.needed, j)
	}
	return err
}

func (p *pass) hold(e *entry, d *disk.Dir, j *job) {
	j.placed, p.needed = true, without(p.needed, j)
	e.Racy, e.Exec, e.adopted = false, j.exec, false
	p.placed(e, d, j.stat)
	p.index.setContent(e, j.form, j.content)
}

func (p *pass) replace(e *entry, w *want) error {
	at, j := slot{e.parent, e.Name}, w.job
	d, err := p.verify(e)
	if err != nil {
		return p.stale(at, err)
	}
	// A file that its user made private stays so.
	if perm := withExec(e.Stat.Perm, j.exec); e.Stat.Kind == disk.File && perm != j.stat.Perm && p.staging.Chmod(j.name, perm) == nil {
		if j.stat, err = p.staging.Look(j.name); err != nil {
			return err
		}
	}
	if j.intent == nil {
		name := swapName(j.stat, w.views[0].Heads)
		if err := disk.Move(p.staging, j.name, p.staging, name); err != nil {
			return p.abandonIfMoved(j, err)
		}
		j.name = name
	}
	if err := disk.Swap(p.staging, j.name, d, e.Name); err != nil {
		return p.stale(at, p.abandonIfMoved(j, err))
	}
	if !p.tookOut(e, j.name) {
		if err := disk.Swap(p.staging, j.name, d, e.Name); err != nil {
			p.discard(j.name, e)
		}
		return p.stale(at, p.abandonIfMoved(j, errChanged))
	}
	if e.Form == formBinary {
		p.discard(j.name, e)
	} else {
		if e.Form == formText {
			p.outgoing, _ = p.staging.ReadFile(j.name) // only a cache
		}
		p.spent = append(p.spent, j.name) // its history holds it
	}
	p.hold(e, d, j)
	return nil
}

// tookOut reports whether the file that was moved to staging is still e. A save
// can fall between the check and the rename.
func (p *pass) tookOut(e *entry, name string) bool {
	stat, err := p.staging.Look(name)
	return err == nil && (stat.Kind == disk.Absent || stat.Renamed(e.Stat))
}

func (p *pass) remove(e *entry) error {
	at, name := slot{e.parent, e.Name}, rand.Text()
	d, err := p.verify(e)
	if err == nil {
		err = disk.Move(d, e.Name, p.staging, name)
	}
	if err != nil {
		return p.stale(at, err)
	}
	if !p.tookOut(e, name) {
		if disk.Move(p.staging, name, d, e.Name) != nil {
			p.discard(name, e)
		}
		return p.stale(at, errChanged)
	}
	p.discard(name, e)
	p.touched[e.parent] = struct{}{}
	p.index.remove(e)
	return nil
}

func withExec(perm fs.FileMode, exec bool) fs.FileMode {
	if !exec {
		return perm &^ 0o111
	}
	if perm&0o100 != 0 {
		return perm
	}
	return perm | perm&0o444>>2 // whoever may read it may run it
}

func (p *pass) chmod(e *entry, exec bool) error {
	d, err := p.verify(e)
	if err != nil {
		return p.stale(slot{e.parent, e.Name}, err)
	}
	stat := e.Stat
	_ = d.Chmod(e.Name, withExec(stat.Perm, exec)) // Some file systems have no such bit, and not all of them say so.
	if now, err := d.Look(e.Name); err == nil && now.ID == stat.ID {
		stat.Perm = now.Perm
	}
	e.Exec = exec
	p.placed(e, d, stat)
	return nil
}

// removeHusks removes the directories that show nothing any more, from the bottom up.
func (p *pass) removeHusks() {
	for dir := range p.touched { // one that could not go before may have been emptied since
		if len(dir.children) == 0 && !dir.lifted() && !dir.shown() {
			p.husks[dir] = struct{}{}
		}
	}
	for dir := range p.husks {
		for e := dir; e != nil && p.removeHusk(e); e = e.parent {
			p.trimDirs()
		}
	}
}

func (p *pass) removeHusk(e *entry) bool {
	if _, husk := p.husks[e]; !husk || len(e.children) > 0 || p.untouched(e) != nil {
		return false
	}
	delete(p.husks, e)
	if e.shown() {
		return false
	}
	err := p.rmdir(e)
	switch {
	case err == nil:
		p.touched[e.parent] = struct{}{}
		delete(p.touched, e)
	case errors.Is(err, errChanged):
		p.husks[e] = struct{}{} // until a scan has found where it went
		return false
	case len(e.Views) > 0:
		return false // what is left in it is ignored, or new
	default:
		p.due[e.path()] = time.Now() // and then it is a directory of its own
	}
	p.watcher.forget(e)
	p.index.remove(e)
	return err == nil
}

func (p *pass) rmdir(e *entry) error {
	d, err := p.open(e)
	if err != nil {
		return err
	}
	names, err := d.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !litter.Match(name) || !p.ignores.has(slot{e, name}.path(), false) {
			return fs.ErrExist
		}
	}
	for _, name := range names {
		_ = d.Remove(name) // removing the directory reports it
	}
	p.closeDirs()
	if d, err = p.open(e.parent); err != nil {
		return err
	}
	return d.Remove(e.Name)
}

// flush makes this pass's renames durable, so that the index may say that they happened.
func (p *pass) flush() error {
	if len(p.touched) > fewFiles && disk.CanFlushAll {
		return p.root.FlushAll()
	}
	for dir := range p.touched {
		p.trimDirs()
		d, err := p.open(dir)
		if err == nil {
			err = d.Flush()
		}
		if err != nil && !errors.Is(err, errChanged) {
			return err
		}
	}
	return nil
}
