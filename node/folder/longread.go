package folder

import (
	"context"
	"os"
	"sync"

	"github.com/copse-p2p/copse/internal/disk"
)

// longReads hash very large files beside the mirror, one at a time, so that they delay
// no save. The scan puts such a file off, and looks at it again until its reading is there.
type longReads struct {
	byPath  map[string]*longRead
	turn    sync.Mutex
	workers sync.WaitGroup
}

type longRead struct {
	stat   disk.Stat
	cancel context.CancelFunc
	done   chan struct{}
	reading
}

// readsLong reports whether f is left to a long read. One that may be a missing
// file under another name, or an old copy, is needed at once.
func (s *scan) readsLong(f *sighting) bool {
	if f.stat.Size <= longBytes || f.stat.Size > maxFileSize {
		return false
	}
	return s.long.byPath[f.path()] != nil || len(s.missing) == 0 && !s.mayBeOld(f.slot, false)
}

// readLong gives f its reading, or a time to wait for it.
func (s *scan) readLong(f *sighting, d *disk.Dir) {
	path := f.path()
	r := s.long.byPath[path]
	if r != nil && r.stat != f.stat {
		s.long.drop(path)
		r = nil
	}
	if r == nil && len(s.long.byPath) < maxLongReads {
		file, err := f.open(d)
		if f.err = err; file == nil {
			return
		}
		r = s.long.start(s.ctx, path, file, f.stat)
	}
	var done chan struct{}
	if r != nil {
		done = r.done
	}
	select {
	case <-done:
		f.reading = r.reading
		s.long.drop(path)
	default:
		f.wait, f.underway = quietUnknown, true
	}
}

func (l *longReads) start(ctx context.Context, path string, file *os.File, stat disk.Stat) *longRead {
	r := &longRead{stat: stat, done: make(chan struct{})}
	ctx, r.cancel = context.WithCancel(ctx)
	if l.byPath == nil {
		l.byPath = map[string]*longRead{}
	}
	l.byPath[path] = r
	l.workers.Go(func() {
		defer close(r.done)
		defer file.Close()
		l.turn.Lock()
		defer l.turn.Unlock()
		var err error
		r.reading, err = readFile(ctx, file, stat, nil)
		r.err = err
	})
	return r
}

func (l *longReads) drop(path string) {
	l.byPath[path].cancel()
	delete(l.byPath, path)
}

// keepOnly drops the reads of files that no scan will come back to.
func (l *longReads) keepOnly(postponed map[string]postponement) {
	for path := range l.byPath {
		if _, wanted := postponed[path]; !wanted {
			l.drop(path)
		}
	}
}

func (l *longReads) close() {
	l.keepOnly(nil)
	l.workers.Wait()
}
