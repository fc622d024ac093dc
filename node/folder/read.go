package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

var (
	errBeingWritten = errors.New("another program is writing it")
	errTooLarge     = fmt.Errorf("it is larger than %d bytes", maxFileSize)
)

// A reading is a file's content at one moment, or why there is none.
type reading struct {
	form    form
	content content
	data    []byte        // of text
	blocks  []space.Block // to store with a version that is not an edit
	racy    bool

	wait time.Duration // before it is worth reading
	err  error
}

// readAll reads a batch on every core.
func (s *scan) readAll(batch []*sighting) {
	// Files are taken in runs, since neighbours share a directory.
	var taken atomic.Int64
	run := min(16, len(batch)/fewFiles+1)
	next := func(yield func(*sighting) bool) {
		for {
			end := int(taken.Add(int64(run)))
			for i := end - run; i < end; i++ {
				if i >= len(batch) || !yield(batch[i]) {
					return
				}
			}
		}
	}
	work := func() {
		var dir *entry
		var d *disk.Dir
		var err error
		for f := range next {
			if e := f.entry; f.wait > 0 {
				continue
			} else if e != nil && e.moved && !e.Racy && f.stat.Renamed(e.Stat) {
				f.form, f.content = e.Form, e.Content
				continue
			}
			if f.dir != dir {
				if d != nil {
					d.Close()
				}
				dir = f.dir
				d, err = openEntry(s.root, dir)
			}
			if f.err = err; err == nil {
				f.err = f.read(s.ctx, d, &s.memory)
			}
		}
		if d != nil {
			d.Close()
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(batch)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

func (f *sighting) read(ctx context.Context, d *disk.Dir, memory *arena) error {
	if f.stat.Kind == disk.Link {
		target, err := d.Readlink(f.name)
		f.form = formLink
		f.content, f.blocks = cut([]byte(filepath.ToSlash(target)))
		return changedIfAbsent(err)
	}
	if f.stat.Size > maxFileSize {
		return errTooLarge
	}
	file, err := d.Read(f.name)
	if err != nil {
		return changedIfAbsent(err)
	}
	defer file.Close()
	if f.wait = f.unsettled(file); f.wait > 0 {
		return nil
	}
	f.reading, err = readFile(ctx, file, f.stat, memory)
	return err
}

func changedIfAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errChanged
	}
	return err
}

// unsettled is how long to leave a file alone that may be half written.
func (f *sighting) unsettled(file *os.File) time.Duration {
	age := time.Since(f.stat.Touched()).Abs()
	var quiet time.Duration
	switch disk.Writers(file) {
	case disk.Open:
		// Closing sends no event, so ask again soon, and then less often. A log or a
		// database is never closed, but one that has shrunk is being written anew.
		again := min(quietOpen, max(age/2, debounce))
		if f.entry != nil && f.stat.Size < f.entry.Content.Size {
			return again
		}
		return min(quietOpen-age, again)
	case disk.Unknown:
		if quiet = quietUnknown; f.stat.Size > maxText {
			quiet = quietOpen
		}
	}
	if f.stat.Size == 0 && f.entry != nil && f.entry.Content.Size > 0 {
		quiet = max(quiet, quietEmptied)
	}
	if quiet == 0 {
		return 0
	}
	return quiet - age
}

// readFile fails with errChanged unless the file is as stat says from start to end.
func readFile(ctx context.Context, file *os.File, stat disk.Stat, memory *arena) (r reading, err error) {
	r.racy = stat.Racy(time.Now())
	if stat.Size > maxText {
		r.content, r.blocks, err = cutFile(file, stat.Size, ctx.Err)
	} else {
		data := memory.take(int(stat.Size))
		_, err = file.ReadAt(data, 0)
		r.content, r.blocks = cut(data)
		if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
			r.form, r.data = formText, data
		} else {
			r.blocks = r.content.lists(r.blocks)
		}
	}
	if after, statErr := disk.StatFile(file); statErr == nil && after != stat {
		return reading{}, errChanged
	} else if err = errors.Join(err, statErr); err != nil {
		return reading{}, err
	}
	return r, nil
}
