// Package folder keeps a directory and a space in step: it turns what users do
// to files into ops, and ops into files.
//
// It holds two trees. The model is what the ops say; the index is what this
// device last wrote to or read from the disk, with the op heads that each name
// showed then. A scan compares the disk with the index and records the difference
// over those heads, so it is concurrent with whatever had not reached the disk. The
// writer compares the model with the index and changes the disk.
//
// These hold throughout:
//   - Only an op deletes a file. A missing root, an unreadable directory or a
//     lost index never does, here or elsewhere.
//   - A file that differs from its index entry is never replaced or removed.
//   - A file appears by the rename of flushed data, and the index is saved after
//     the names that it describes are durable.
//   - The tree on disk is a function of the ops, so devices with equal ops agree.
//   - No outcome depends on the order of a map, so the model test's seeds repeat.
package folder

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/ipfs/go-datastore/keytransform"

	"github.com/copse-p2p/copse/node/space"
)

var (
	// ErrIncomplete means that no reachable device has some file's content.
	ErrIncomplete = errors.New("no reachable device has the content; try again when one that has is online")
	// ErrClosed is the error of a call on a folder that was closed.
	ErrClosed = space.ErrClosed

	errReopen = errors.New("the folder is being read afresh")
)

// Config says what to keep in step.
type Config struct {
	Path   string // absolute, and marked by Claim
	Space  Space
	Index  *keytransform.Datastore // a namespace of the space's datastore, for this folder alone
	Device string                  // the name on this device's conflict copies
	Keep   Retention
	Log    *slog.Logger
}

// Folder is a directory that is being synced. It is safe for concurrent use.
type Folder struct {
	config   Config
	requests chan *request
	stop     context.CancelFunc
	closed   chan struct{}
	listings listings

	mu      sync.Mutex
	mirror  *mirror // nil while it is starting or stopped
	stopped error
}

// A request is asked in the mirror's goroutine after each step, until it is done.
type request struct {
	ctx    context.Context
	ask    func(*mirror) (done bool, err error)
	answer chan error
	asking sync.Mutex
}

// Open starts to sync. A directory that is missing is no error: the folder is
// stopped until it is back, and Status says so.
func Open(config Config) (*Folder, error) {
	if config.Space == nil || config.Index == nil {
		return nil, errors.New("a folder needs a space and a store for its index")
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	config.Keep = config.Keep.orDefault()
	ctx, stop := context.WithCancel(context.Background())
	f := &Folder{config: config, requests: make(chan *request), stop: stop, closed: make(chan struct{})}
	go f.run(ctx)
	return f, nil
}

// Close stops syncing. It leaves the space open.
func (f *Folder) Close() error {
	f.stop()
	<-f.closed
	return nil
}

// run starts afresh from what is durable after any failure, exactly as after a crash.
func (f *Folder) run(ctx context.Context) {
	defer close(f.closed)
	var pending []*request
	for {
		m, err := openMirror(ctx, f.config, f.config.Space.Subscribe(), newWatcher(f.config.Path))
		if err == nil {
			f.set(m, nil)
			m.requests = pending
			err = m.run(f.requests)
			pending = m.requests
			m.close()
		}
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errReopen) {
			continue
		}
		f.set(nil, err)
		for _, r := range pending {
			r.answer <- err
		}
		pending = nil
		select {
		case <-ctx.Done():
			return
		case r := <-f.requests:
			pending = append(pending, r)
		case <-time.After(reopen):
		}
	}
}

func (f *Folder) set(m *mirror, stopped error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if stopped != nil && (f.stopped == nil || f.stopped.Error() != stopped.Error()) {
		f.config.Log.Warn("folder stopped", "path", f.config.Path, "cause", stopped)
	}
	f.mirror, f.stopped = m, stopped
}

func (f *Folder) current() (*mirror, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mirror, f.stopped
}

// await returns only when ask is not running and never will again, so ask may set its caller's variables.
func (f *Folder) await(ctx context.Context, ask func(*mirror) (bool, error)) error {
	r := &request{ctx: ctx, ask: ask, answer: make(chan error, 1)}
	for send := f.requests; ; send = nil {
		select {
		case send <- r:
		case err := <-r.answer:
			return err
		case <-ctx.Done():
			r.asking.Lock()
			defer r.asking.Unlock()
			return context.Cause(ctx)
		case <-f.closed:
			return ErrClosed
		}
	}
}
