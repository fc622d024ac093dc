package folder

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

var (
	errSpecial   = errors.New("sockets, pipes and devices are not synced")
	errUnmounted = errors.New("the file system that was mounted here is away, or another hides its files, so nothing below is synced")
	errTooDeep   = fmt.Errorf("it lies more than %d directories deep", maxDepth)
)

func rootUnreadable(cause error) error {
	return fmt.Errorf("the folder is unreadable, so nothing is synced until that ends: %w", cause)
}

// A scan compares some or all of the disk with the index. It follows directories
// at once, and collects the files that differ.
type scan struct {
	*mirror
	whole     bool
	former    *ignores            // if the rules have just changed
	replaced  []slot              // directories whose old selves may turn up elsewhere
	aliases   map[*entry][]*node  // all the directories that have had a new one's path
	patient   bool                // replaced ones are put off
	queue     []*entry            // directories to list
	listed    map[*entry]bool     // or queued
	spellings map[*entry][]string // the sorted names of directories, where they fold
	seen      map[slot]bool
	dirs      []*entry // created or moved, parents first
	files     []*sighting
	memory    arena                  // of the batch that is being read
	past      map[formerName][]*node // once a name has been looked for there
}

// A slot is a name in a directory on disk.
type slot struct {
	dir  *entry
	name string
}

func (s slot) path() string { return path.Join(s.dir.path(), s.name) }

// A sighting is a file or link that is not as the index has it.
type sighting struct {
	slot
	stat     disk.Stat
	entry    *entry // what it is a later state of, if anything
	followed bool   // it had another name
	reading
}

// scan records what users have done since the last one.
func (m *mirror) scan() error {
	now := time.Now()
	paths, overflowed := m.watcher.take()
	s := &scan{mirror: m, whole: m.rescan || overflowed || !now.Before(m.rescanAt), listed: map[*entry]bool{}, seen: map[slot]bool{}}
	s.patient, s.aliases, s.spellings = true, map[*entry][]*node{}, map[*entry][]string{}
	if paths == nil {
		paths = map[string]struct{}{}
	}
	for p, t := range m.due {
		if !now.Before(t) {
			paths[p] = struct{}{}
		}
	}
	if err := s.followRules(paths); err != nil {
		return err
	}
	if s.whole {
		m.report.busy.Store(true)
		m.report.clearScanned()
		clear(m.due)
		s.enqueue(m.index.root)
	} else {
		for p := range paths {
			delete(m.due, p)
			m.report.scanned(p, nil)
		}
		for _, p := range slices.Sorted(maps.Keys(paths)) {
			s.lookAt(p)
		}
	}
	// The move of a directory need not wait until all that is in it has been looked at, unless
	// one that has lost its name is yet to be found: other devices would fold the two meanwhile.
	if slices.ContainsFunc(s.dirs, func(e *entry) bool { return e.moved }) && !slices.ContainsFunc(s.missed(), (*entry).lifted) {
		if err := s.recordDirectories(); err != nil {
			return err
		}
	}
	if err := s.drain(); err != nil {
		return err
	}
	if err := s.record(); err != nil {
		return err
	}
	if s.whole {
		m.rescan, m.scannedAt, m.rescanAt = false, now, time.Now().Add(rescanEvery)
	}
	if failed, next := m.watcher.failed, time.Now().Add(pollEvery); failed != nil && next.Before(m.rescanAt) {
		m.report.scanned(".", failed)
		m.rescanAt = next
	}
	if m.rules.linked {
		m.report.scanned(sharedIgnore, m.rules.dangling)
	}
	if _, due := m.due[sharedIgnore]; !due && !m.rules.until.IsZero() {
		m.due[sharedIgnore] = m.rules.until
	}
	maps.DeleteFunc(m.postponed, func(p string, _ postponement) bool { _, due := m.due[p]; return !due })
	m.long.keepOnly(m.postponed)
	return s.recordDeletions(now)
}

// lookAt examines the deepest part of a path that lies in a known directory.
func (s *scan) lookAt(p string) {
	if p == "." {
		s.enqueue(s.index.root)
		return
	}
	s.trimDirs()
	at := slot{dir: s.index.root}
	for name := range strings.SplitSeq(p, "/") {
		if at.name != "" {
			child := at.dir.children[at.name]
			if child == nil || !child.isDir() {
				break
			}
			at.dir = child
		}
		at.name = name
	}
	s.lookAtSlot(at)
}

func (s *scan) lookAtSlot(at slot) {
	d, err := s.open(at.dir)
	for err != nil {
		at = slot{at.dir.parent, at.dir.Name}
		d, err = s.open(at.dir)
	}
	if s.listed[at.dir] || s.seen[at] {
		return
	}
	stat, err := d.Look(at.name)
	if stat.Kind != disk.Absent && s.maybeMisspelt(at, stat) {
		s.enqueue(at.dir) // only a listing tells
		return
	}
	s.seen[at] = true
	if dir := s.examine(at, stat, err); dir != nil {
		s.enqueue(dir)
	}
}

// maybeMisspelt reports whether what was found at a slot may really have another name there.
func (s *scan) maybeMisspelt(at slot, stat disk.Stat) bool {
	if s.folds {
		return at.dir.children[at.name] == nil
	}
	// One directory can ignore case by itself.
	twin := s.index.byID[stat.ID]
	return twin != nil && twin.parent == at.dir && twin.Name != at.name && alike(twin.Name, at.name)
}

func (s *scan) enqueue(dir *entry) {
	if !s.listed[dir] {
		s.listed[dir] = true
		s.queue = append(s.queue, dir)
	}
}

func (s *scan) drain() error {
	for len(s.queue)+len(s.replaced) > 0 {
		if len(s.queue) == 0 {
			s.acceptReplaced()
			continue
		}
		dir := s.queue[0]
		s.queue = s.queue[1:]
		s.trimDirs()
		switch err := s.list(dir); {
		case s.ctx.Err() != nil:
			return s.ctx.Err()
		case err == nil:
		case dir == s.index.root:
			return rootUnreadable(err)
		case errors.Is(err, errChanged):
			s.due[dir.path()] = time.Now().Add(grace)
		default:
			s.report.scanned(dir.path(), unreadable{err})
		}
	}
	return nil
}

// acceptReplaced takes each new directory for the one whose name it has, unless that has been found elsewhere.
func (s *scan) acceptReplaced() {
	replaced := s.replaced
	s.replaced, s.patient = nil, false
	for _, at := range replaced {
		s.trimDirs()
		if d, err := s.open(at.dir); err == nil {
			stat, err := d.Look(at.name)
			if dir := s.examine(at, stat, err); dir != nil {
				s.enqueue(dir)
			}
		}
	}
	s.patient = true
}

func (s *scan) list(dir *entry) error {
	d, err := s.open(dir)
	if err != nil {
		return err
	}
	// Watch first: what changes before the listing is listed, and what changes after is told.
	s.watcher.watch(dir, len(s.index.byID)+len(s.files))
	names, err := d.Names()
	if err != nil {
		dir.watched = false
		return err
	}
	for name, e := range dir.children {
		if _, there := slices.BinarySearch(names, name); !there {
			s.miss(e)
		}
	}
	if s.folds && len(s.seen) > 0 { // An event's name may have found a file that is now spelt otherwise.
		s.files = slices.DeleteFunc(s.files, func(f *sighting) bool {
			if f.dir != dir || f.followed {
				return false
			}
			_, there := slices.BinarySearch(names, f.name)
			return !there
		})
	}
	stats, errs := make([]disk.Stat, len(names)), make([]error, len(names))
	inParallel(len(names), statRun, func(start, end int) {
		for i := start; i < end; i++ {
			stats[i], errs[i] = d.Look(names[i])
		}
	})
	for i, name := range names {
		if at := (slot{dir, name}); !s.seen[at] {
			if child := s.examine(at, stats[i], errs[i]); child != nil && (s.whole || !child.watched) {
				s.enqueue(child)
			}
		}
	}
	return nil
}

// examine compares one name with its entry. It returns the entry of a directory.
func (s *scan) examine(at slot, stat disk.Stat, err error) *entry {
	e := at.dir.children[at.name]
	if e != nil && err == nil && stat == e.Stat && !e.Racy && !e.edited && !e.created {
		delete(s.missing, e)
		return nil
	}
	if stat.Kind == disk.Absent && err == nil {
		s.miss(e)
		return nil
	}
	p := at.path()
	switch {
	case reserved(at.name) || s.ignores.has(p, stat.Kind == disk.Directory):
	case err != nil:
		s.report.scanned(p, unreadable{err})
	case stat.Kind == disk.Special:
		s.report.scanned(p, errSpecial)
		s.miss(e)
	case strings.Count(p, "/") > maxDepth:
		s.report.scanned(p, unreadable{errTooDeep})
	case stat.Kind == disk.Directory:
		return s.directory(at, e, directoryStat(stat))
	default:
		if e != nil && e.Stat.Kind != stat.Kind {
			s.displace(e)
			e = nil
		}
		delete(s.missing, e)
		s.files = append(s.files, &sighting{slot: at, stat: stat, entry: e})
	}
	return nil
}

// directoryStat leaves out what changes with a directory's contents.
func directoryStat(stat disk.Stat) disk.Stat {
	return disk.Stat{Kind: disk.Directory, ID: stat.ID, Mount: stat.Mount}
}

func (s *scan) directory(at slot, e *entry, stat disk.Stat) *entry {
	known := s.index.byID[stat.ID]
	switch {
	case known != nil && known != e && known.isDir() && !at.dir.within(known) && s.isDirectory(known, at, e) && s.left(known):
		s.displace(e)
		e = known
		s.watcher.forget(e)
		s.index.move(e, at.dir, at.name)
		s.closeDirs()
		e.moved = true
		s.dirs = append(s.dirs, e)
	case e == nil || !e.isDir():
		s.displace(e)
		e = s.index.add(at.dir, at.name, stat)
		e.created = !s.adoptDirectory(e)
		s.dirs = append(s.dirs, e)
	case e.Stat.Mount != stat.Mount && len(e.children) > 0 && !s.holdsAny(at, e):
		s.report.scanned(at.path(), unreadable{errUnmounted})
		return nil
	case e.Stat.ID != stat.ID && s.patient:
		s.replaced = append(s.replaced, at)
		return nil
	case e.Stat != stat:
		s.watcher.forget(e)
		s.index.setStat(e, stat)
		s.closeDirs()
	case e.unrecorded():
		s.dirs = append(s.dirs, e)
	}
	delete(s.missing, e)
	return e
}

// isDirectory reports whether a directory with known's inode is known. Without
// birth times, a file system may hand out its numbers afresh at each mount.
func (s *scan) isDirectory(known *entry, at slot, occupant *entry) bool {
	return known.Stat.ID.Birth != 0 || occupant == nil && (len(known.children) == 0 || s.holdsAny(at, known))
}

// holdsAny reports whether the directory at a slot has any name that e had.
func (s *scan) holdsAny(at slot, e *entry) bool {
	for name := range e.children {
		if _, err := s.root.Lstat(path.Join(at.path(), name)); err == nil {
			return true
		}
	}
	return false
}

// left reports whether e's file is no longer at its path.
func (s *scan) left(e *entry) bool {
	_, missing := s.missing[e]
	return missing || s.vacated(slot{e.parent, e.Name}, e.Stat.ID)
}

// vacated reports whether a slot no longer holds a file.
func (s *scan) vacated(at slot, id disk.ID) bool {
	d, err := s.open(at.dir)
	if err != nil {
		return errors.Is(err, errChanged)
	}
	stat, err := d.Look(at.name)
	return err == nil && stat.ID != id
}

// miss notes that e is not at its path.
func (s *scan) miss(e *entry) {
	if _, known := s.missing[e]; e == nil || known {
		return
	}
	if s.watcher.forget(e); s.ignores.has(e.path(), e.isDir()) {
		e.walk(s.drop)
	} else {
		s.missing[e] = time.Now().Add(grace)
	}
}

// displace notes that something else has e's name. Unless this scan finds e elsewhere, it is deleted.
func (s *scan) displace(e *entry) {
	if e != nil {
		s.watcher.forget(e)
		s.missing[e] = time.Time{}
		e.lift()
	}
}
