package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/copse-p2p/copse/internal/bell"
)

// maxKqueueFiles bounds the watcher on macOS and the BSDs, where it holds a
// descriptor for every file. A larger folder is polled there.
const maxKqueueFiles = 2000

// watcher collects the paths that may have changed. It only saves time: a scan
// of the whole folder finds the same.
type watcher struct {
	root   string
	notify *fsnotify.Watcher // nil after a failure
	ready  bell.Bell
	done   sync.WaitGroup
	failed error // why the folder is polled instead

	mu         sync.Mutex
	paths      map[string]struct{}
	overflowed bool
}

func newWatcher(root string) *watcher {
	w := &watcher{root: root, ready: bell.New()}
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		w.fail(err)
		return w
	}
	w.notify = notify
	w.done.Go(func() { w.collect(notify) })
	return w
}

func (w *watcher) collect(notify *fsnotify.Watcher) {
	wake := time.AfterFunc(time.Hour, func() { w.ready.Ring() })
	defer wake.Stop()
	var last time.Time
	var burst int
	for {
		var event fsnotify.Event
		var open bool
		select {
		case event, open = <-notify.Events:
		case _, open = <-notify.Errors: // events were lost
		}
		if !open {
			return
		}
		path, _ := filepath.Rel(w.root, event.Name) // none if events were lost
		if w.note(filepath.ToSlash(path)) {
			wake.Reset(debounce)
		}

		// The few writes of a save are looked at without delay; a stream of them is gathered.
		if burst++; time.Since(last) > burstGap {
			burst = 0
		}
		if last = time.Now(); burst < burstEvents && event.Has(fsnotify.Write) {
			w.ready.Ring()
		}
	}
}

// note adds a path, or with none, that some were missed. It reports whether that is the first news.
func (w *watcher) note(path string) (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if first = w.paths == nil; first {
		w.paths = map[string]struct{}{}
	}
	if path == "" || len(w.paths) >= maxEvents {
		w.overflowed = true
	} else {
		w.paths[path] = struct{}{}
	}
	return first
}

// take returns the paths seen since the last call, and whether others were missed.
func (w *watcher) take() (paths map[string]struct{}, overflowed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths, overflowed = w.paths, w.overflowed
	w.paths, w.overflowed = nil, false
	return paths, overflowed
}

// pending reports whether anything has happened since the last take.
func (w *watcher) pending() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.paths != nil
}

// watch covers one directory, of a folder with about so many files.
func (w *watcher) watch(dir *entry, files int) {
	dir.watched = true
	if w.notify == nil {
		return
	}
	if runtime.GOOS != "linux" && runtime.GOOS != "windows" && files > maxKqueueFiles {
		w.fail(fmt.Errorf("this system watches at most %d files", maxKqueueFiles))
		return
	}
	switch err := w.notify.Add(filepath.Join(w.root, dir.path())); {
	case errors.Is(err, syscall.ENOSPC):
		w.fail(errors.New("out of watches: raise fs.inotify.max_user_watches and restart"))
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission):
		w.fail(err)
	}
}

// forget ends the watches at and below dir. They go by path, so a move needs new ones.
func (w *watcher) forget(dir *entry) {
	for _, child := range dir.children {
		w.forget(child)
	}
	if dir.watched && w.notify != nil {
		_ = w.notify.Remove(filepath.Join(w.root, dir.path())) // it may have ended with its directory
	}
	dir.watched = false
}

func (w *watcher) fail(cause error) {
	w.close()
	w.failed = fmt.Errorf("changes are found by a scan every %v, since the folder cannot be watched: %w", pollEvery, cause)
}

func (w *watcher) close() {
	if w.notify != nil {
		w.notify.Close()
		w.notify = nil
	}
	w.done.Wait()
}
