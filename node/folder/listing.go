package folder

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// A listing is one directory's names, in the order in which they are shown.
type listing struct {
	dirs, files []string

	stat disk.Stat // of the directory, before they were read
	read time.Time
	took time.Duration
}

// current reports whether the names can be shown again. A directory that keeps
// changing rests for ten times as long as it took to read, within a limit.
func (l *listing) current(stat disk.Stat) bool {
	return stat == l.stat && !stat.Racy(l.read) || time.Since(l.read) < l.took+min(10*l.took, listingRest)
}

// listings keeps the names of the directories that somebody is looking at, so that
// looking again costs one stat for each, however many files it has.
type listings struct {
	mu     sync.Mutex
	byPath map[string]*listing
	expiry *time.Timer
}

func (c *listings) get(root *disk.Dir, path string) (*listing, error) {
	dir, err := root.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	stat, err := dir.Self()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expiry == nil {
		c.expiry = time.AfterFunc(listingLife, c.forget)
	}
	c.expiry.Reset(listingLife)
	if l := c.byPath[path]; l != nil && l.current(stat) {
		return l, nil
	}
	l, err := readListing(dir, stat)
	if err != nil {
		return nil, err
	}
	if c.byPath == nil || len(c.byPath) > 2*maxOpen {
		c.byPath = map[string]*listing{}
	}
	c.byPath[path] = l
	return l, nil
}

func (c *listings) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byPath = nil
}

func readListing(dir *disk.Dir, stat disk.Stat) (*listing, error) {
	l := &listing{stat: stat, read: time.Now()}
	// Opened through its root, it would stat every entry. The dot refuses all but a directory.
	file, err := os.Open(dir.Name() + "/.")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if opened, err := disk.StatFile(file); err != nil || opened.ID != stat.ID {
		return nil, cmp.Or(err, errChanged)
	}
	for {
		var batch []fs.DirEntry
		if batch, err = file.ReadDir(batchFiles); len(batch) == 0 {
			break
		}
		for _, e := range batch {
			switch {
			case reserved(e.Name()):
			case e.IsDir():
				l.dirs = append(l.dirs, e.Name())
			default:
				l.files = append(l.files, e.Name())
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	sortNames(l.dirs)
	sortNames(l.files)
	l.took = time.Since(l.read)
	return l, nil
}

// sortNames puts names in the order of the alphabet, whatever their case.
func sortNames(names []string) {
	keyed := make([][2]string, len(names))
	for i, name := range names {
		keyed[i] = [2]string{strings.ToLower(name), name}
	}
	slices.SortFunc(keyed, func(a, b [2]string) int { return cmp.Or(strings.Compare(a[0], b[0]), strings.Compare(a[1], b[1])) })
	for i := range keyed {
		names[i] = keyed[i][1]
	}
}
