package folder

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// A mirror is one run of a folder, from reading its index to the first failure.
// One goroutine owns it.
type mirror struct {
	Config
	ctx      context.Context
	stamp    stamp
	root     *disk.Dir
	folds    bool // the file system finds a file by other spellings of its name
	staging  *disk.Dir
	dirs     map[*entry]*disk.Dir // open during a step
	editing  *dag.Store           // during an edit
	writable bool

	feed      feed
	version   space.Version // that the model has reached
	model     *model
	index     *index
	texts     []*history // most recently used last
	ignores   ignores
	watcher   *watcher
	transfers *transfers
	trash     trash
	report    report
	requests  []*request
	failed    error // of an edit that a request made
	collectAt time.Time
	wake      time.Time

	// For the scanner.
	joining   bool // no whole scan is saved: files are matched to any past version
	rules     ruleState
	rescan    bool
	early     bool // files were missed before this device had caught up, and so knew what to do about it
	rescanAt  time.Time
	scannedAt time.Time            // when the last whole scan began
	due       map[string]time.Time // paths to look at again
	postponed map[string]postponement
	long      longReads
	missing   map[*entry]time.Time // and when each counts as deleted

	// For the writer.
	backlog   backlog
	waiting   map[*node]error
	jobs      map[*node][]*job
	merges    map[*node]merge
	contested *node               // whose merge was the last to have several sides
	replaced  []*earlier          // that still hold their text, oldest first
	husks     map[*entry]struct{} // directories to remove once they are empty
	spent     []string            // texts in staging that were replaced since the index was saved
	announced bool                // intents are stored, and the index is not
	littered  bool                // staging may hold files that no job owns
	retryAt   time.Time
	backoff   time.Duration
}

// openMirror takes over the feed and the watcher.
func openMirror(ctx context.Context, config Config, news feed, w *watcher) (_ *mirror, err error) {
	m := &mirror{
		Config: config, ctx: ctx, writable: config.Space.Writable(), feed: news, watcher: w,
		model: newModel(config.Space.Origin()), dirs: map[*entry]*disk.Dir{},
		rescan: true, postponed: map[string]postponement{}, due: map[string]time.Time{}, missing: map[*entry]time.Time{},
		waiting: map[*node]error{}, jobs: map[*node][]*job{}, merges: map[*node]merge{},
		husks: map[*entry]struct{}{}, littered: true, collectAt: time.Now().Add(min(firstCollection, config.Keep.Age)),
		report: report{scans: map[string]error{}, writes: map[*node]problem{}, conflicts: map[*node][]conflict{}},
	}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if m.stamp.Marker, err = readMarker(m.Path); err != nil {
		return nil, err
	}
	if m.stamp.Marker.Space != m.Space.Origin().String() {
		return nil, errors.New("the directory now belongs to another shared folder; put this one back at its path")
	}
	if m.root, err = disk.OpenFolder(m.Path); err != nil {
		return nil, err
	}
	upper, _ := m.root.Look(strings.ToUpper(StateDir))
	m.folds = upper.Kind != disk.Absent || runtime.GOOS == "darwin" // which ignores Unicode forms even where it heeds case
	if m.staging, err = openPrivate(m.root, stagingPath); err != nil {
		return nil, err
	}
	if m.trash.dir, err = openPrivate(m.root, trashPath); err != nil {
		return nil, err
	}
	if err := m.loadIndex(); err != nil {
		return nil, err
	}
	source := func(d space.Digest, buf []byte) ([]byte, bool) { return m.index.readChunk(m.root, d, buf) }
	m.Space.ServeFrom(source)
	m.transfers = startTransfers(ctx, m.Space, m.staging, source)
	m.report.busy.Store(true)
	return m, nil
}

// loadIndex waits for a space that has lost changes to get them back, since the
// index is worth more than a fresh match: it knows what was moved and deleted since.
func (m *mirror) loadIndex() error {
	caughtUp := m.Space.CaughtUp()
	var stored map[uint64]*entry
	var reading errgroup.Group
	reading.Go(func() (err error) { stored, err = readEntries(m.ctx, m.Index); return err })
	m.readOps()
	fits, err := m.readStamp()
	if err = errors.Join(err, reading.Wait()); err != nil {
		return err
	}
	x, state := buildIndex(stored, fits, m.Space, m.model)
	if state.ahead && !caughtUp {
		return errors.New("this device has lost part of the folder's history, and waits for another to send it")
	}
	m.index, m.joining = x, !state.complete
	for _, e := range state.husks {
		m.husks[e] = struct{}{}
	}
	m.recoverSwaps()
	if err := m.recoverArrivals(fits); err != nil {
		return err
	}
	return m.saveIndex() // or a second crash would leave evidence that builds on the first's
}

func (m *mirror) close() {
	m.Space.ServeFrom(nil)
	m.watcher.close()
	m.long.close()
	m.feed.Close()
	if m.transfers != nil {
		m.transfers.close()
		if !m.joining {
			_ = m.turn() // if it fails, only a backup of this run passes for the folder
		}
	}
	for _, dir := range []*disk.Dir{m.trash.dir, m.staging, m.root} {
		if dir != nil {
			dir.Close()
		}
	}
}

func (m *mirror) run(requests <-chan *request) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-m.ctx.Done():
			return m.ctx.Err()
		case r := <-requests:
			m.requests = append(m.requests, r)
		case <-m.feed.Ready():
			// A peer may have come, or have got what is missing here.
			if soon := time.Now().Add(minRetry); soon.Before(m.retryAt) {
				m.retryAt = soon
			}
		case <-m.watcher.ready:
		case <-m.transfers.ready:
		case <-timer.C:
		}
		m.wake = time.Now().Add(rescanEvery)
		if err := m.step(); err != nil {
			return err
		}
		m.requests = slices.DeleteFunc(m.requests, m.answer)
		if m.failed != nil {
			return m.failed
		}
		m.schedule()
		timer.Reset(time.Until(m.wake))
	}
}

func (m *mirror) answer(r *request) bool {
	r.asking.Lock()
	defer r.asking.Unlock()
	if r.ctx.Err() != nil {
		return true
	}
	done, err := r.ask(m)
	if done {
		r.answer <- err
	}
	return done
}

// step brings both sides forward. The disk is read first, so that the writer
// seldom meets a file that has changed under it.
func (m *mirror) step() error {
	defer m.closeDirs()
	if err := m.checkRoot(); err != nil {
		return err
	}
	informed := m.joining && m.informed()
	if m.writable != m.Space.Writable() {
		return errReopen
	}
	if m.readOps(); m.joining && !m.prepareJoin(informed) {
		return nil
	}
	if m.early && m.Space.CaughtUp() {
		m.early, m.rescan = false, true
	}
	if err := m.scan(); err != nil {
		return err
	}
	if err := m.joinEqualMoves(); err != nil {
		return err
	}
	if err := m.write(); err != nil {
		return err
	}
	if err := m.collect(); err != nil {
		return err
	}
	if err := m.saveIndex(); err != nil {
		return err
	}
	if err := m.ctx.Err(); err != nil {
		return err // the writer has stopped short
	}
	m.forgetMerges()
	m.sweep()
	if m.dropTeamRules() || m.joining || m.stamp.Rules != m.ignores.rules {
		m.stamp.Rules = m.ignores.rules
		if err := m.turn(); err != nil {
			return err
		}
		m.joining = false
	}
	if len(m.waiting)+len(m.backlog) == 0 {
		m.Space.Holding(m.version)
	}
	m.report.busy.Store(len(m.waiting)+len(m.backlog)+len(m.missing)+len(m.long.byPath) > 0)
	return nil
}

// checkRoot fails if a path no longer leads to the directory that is open for it, or the marker has changed.
func (m *mirror) checkRoot() error {
	for path, dir := range map[string]*disk.Dir{".": m.root, stagingPath: m.staging, trashPath: m.trash.dir} {
		if !dir.IsAt(filepath.Join(m.Path, path)) {
			return errReopen
		}
	}
	if now, err := readMarker(m.Path); err != nil || now != m.stamp.Marker {
		return errReopen
	}
	return nil
}

func (m *mirror) readOps() {
	var objects []dag.Object
	if objects, m.version = m.feed.Take(); len(objects) == 0 {
		return
	}
	m.report.busy.Store(true)
	m.Space.View(func(store *dag.Store) {
		for _, object := range objects {
			if object.Kind == dag.KindKv {
				m.model.refresh(store, object.Origin)
			}
		}
	})
}

func (m *mirror) wakeBy(t time.Time) {
	if t.Before(m.wake) {
		m.wake = t
	}
}

func (m *mirror) schedule() {
	if m.joining {
		m.wakeBy(time.Now().Add(reopen))
		return
	}
	if m.rescan || len(m.model.dirty) > 0 {
		m.wakeBy(time.Now())
	}
	m.wakeBy(m.rescanAt)
	m.wakeBy(m.collectAt)
	if len(m.waiting) > 0 {
		m.wakeBy(m.retryAt)
	}
	for _, t := range m.due {
		m.wakeBy(t)
	}
	for _, t := range m.missing {
		m.wakeBy(t)
	}
}

// errChanged means that the disk is not as the index has it. The next scan takes that in.
var errChanged = errors.New("it changed on disk while it was being synced")

// open gives a directory's handle, until the step ends or trimDirs is called.
func (m *mirror) open(dir *entry) (*disk.Dir, error) {
	if dir == m.index.root {
		return m.root, nil
	}
	if d, ok := m.dirs[dir]; ok {
		return d, nil
	}
	d, err := openEntry(m.root, dir)
	if err == nil {
		m.dirs[dir] = d
	}
	return d, err
}

// openEntry fails unless the path leads to the very directory that was indexed,
// which rules out one that was replaced by a link.
func openEntry(root *disk.Dir, dir *entry) (*disk.Dir, error) {
	d, err := root.OpenDir(dir.path())
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, errChanged
	}
	if self, err := d.Self(); err != nil || dir.parent != nil && self.ID != dir.Stat.ID {
		d.Close()
		return nil, errChanged
	}
	return d, nil
}

func (m *mirror) trimDirs() {
	if len(m.dirs) > openDirs {
		m.closeDirs()
	}
}

func (m *mirror) closeDirs() {
	for _, d := range m.dirs {
		d.Close()
	}
	clear(m.dirs)
}
