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

	wait     time.Duration // before it is worth reading
	underway bool          // the wait is for a long read
	err      error
}

// inParallel splits the range [0, n) into runs of neighbours, for as many cores as have a run to do.
func inParallel(n, run int, do func(start, end int)) {
	var taken atomic.Int64
	work := func() {
		for end := int(taken.Add(int64(run))); end-run < n; end = int(taken.Add(int64(run))) {
			do(end-run, min(end, n))
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, (n-1)/run) {
		others.Go(work)
	}
	work()
	others.Wait()
}

func (s *scan) readAll(batch []*sighting) {
	var unread []*sighting
	var dirs []*disk.Dir
	// The batch's directories stay open until it is read.
	s.trimDirs()
	for _, f := range batch {
		if e := f.entry; e != nil && f.followed && !e.Racy && f.stat.Renamed(e.Stat) {
			f.form, f.content = e.Form, e.Content
		} else if f.wait <= 0 {
			d, err := s.open(f.dir)
			if f.err = err; err == nil && s.readsLong(f) {
				s.readLong(f, d)
			} else if err == nil {
				unread, dirs = append(unread, f), append(dirs, d)
			}
		}
	}
	inParallel(len(unread), 1, func(i, _ int) { unread[i].err = unread[i].read(s.ctx, dirs[i], &s.memory) })
}

func (f *sighting) read(ctx context.Context, d *disk.Dir, memory *arena) error {
	if f.stat.Kind == disk.Link {
		target, err := d.Readlink(f.name)
		f.form = formLink
		f.content, f.blocks = cut([]byte(filepath.ToSlash(target)))
		return changedIfAbsent(err)
	}
	file, err := f.open(d)
	if file != nil {
		defer file.Close()
		f.reading, err = readFile(ctx, file, f.stat, memory)
	}
	return err
}

// open gives no file, and sets the time to wait, if it may be half written.
func (f *sighting) open(d *disk.Dir) (*os.File, error) {
	if f.stat.Size > maxFileSize {
		return nil, errTooLarge
	}
	file, err := d.Read(f.name)
	if err != nil {
		return nil, changedIfAbsent(err)
	}
	if f.wait = f.unsettled(file); f.wait > 0 {
		return nil, file.Close()
	}
	return file, nil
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
	} else if f.stat.Size == 0 && f.entry == nil {
		quiet = quietUnknown // The kernel tells of a new file before its maker has it open.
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
