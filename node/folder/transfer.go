package folder

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// A job brings one file into the staging directory, whole and flushed, or else
// some blocks into the store.
type job struct {
	node    *node
	key     space.Digest
	name    string
	heir    bool   // no other version of its file is wanted
	author  string // of the version
	form    form
	content content
	data    []byte // its bytes, if they are derived
	exec    bool
	date    time.Time
	blocks  []space.Digest // instead of all that

	cancelled atomic.Bool
	uncounted atomic.Int64 // bytes that the progress still expects of it

	// The worker's, until the mirror has taken the job back.
	mu      sync.Mutex
	file    *os.File
	written int64
	stat    disk.Stat
	lacked  []space.Digest // a chunk of a large file that nobody had, at this try or the last
	err     error

	// The mirror's.
	intent                            *intent // nil if its name in staging is proof enough
	done, announced, reported, placed bool
}

// ready reports whether its file may be put in place.
func (j *job) ready() bool { return j.done && j.err == nil && (j.intent == nil || j.announced) }

func (j *job) status() error {
	if !j.done {
		return errInTransit
	}
	return j.err
}

func (j *job) large() bool { return j.content.Size > batchBytes }

// family starts the names in staging of a large file's versions.
func (j *job) family() string { return fmt.Sprintf("%.16s-%t-", j.node.origin, j.exec) }

// transfers runs jobs beside the mirror, so that a long download delays no save.
// Small files go in batches, several at a time, so that a long path stays full while
// one batch ends and is flushed. Large files have a lane of their own.
type transfers struct {
	space   Space
	staging *disk.Dir
	local   space.ChunkSource
	ready   bell.Bell // jobs have ended
	stop    context.CancelFunc
	workers sync.WaitGroup

	total, remaining atomic.Int64

	mu           sync.Mutex
	work         sync.Cond
	small, large []*job
	smallBytes   int64
	ended        []*job
	running      int // submitted and not taken back
}

func startTransfers(ctx context.Context, s Space, staging *disk.Dir, local space.ChunkSource) *transfers {
	t := &transfers{space: s, staging: staging, local: local, ready: bell.New()}
	t.work.L = &t.mu
	ctx, t.stop = context.WithCancel(ctx)
	for _, lane := range append(slices.Repeat([]*[]*job{&t.small}, batchesAtOnce), &t.large) {
		t.workers.Go(func() {
			for batch := t.next(ctx, lane); batch != nil; batch = t.next(ctx, lane) {
				t.run(ctx, batch)
				t.end(batch)
			}
		})
	}
	return t
}

func (t *transfers) close() {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.work.Broadcast()
	t.workers.Wait()
}

// submit queues a job. Until it fills a batch or start is called, it may wait for others.
func (t *transfers) submit(j *job) {
	if t.remaining.Load() == 0 && !t.busy() {
		t.total.Store(0)
	}
	j.uncounted.Store(j.content.Size)
	t.expect(j.content.Size)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.running++
	if j.large() {
		// A later run finds what this one fetched under the same name.
		j.name = fmt.Sprintf("%s%x", j.family(), j.key[:16])
		t.large = append(t.large, j)
	} else {
		t.small, t.smallBytes = append(t.small, j), t.smallBytes+j.content.Size
	}
	if j.large() || len(t.small) >= batchFiles || t.smallBytes >= batchBytes {
		t.start()
	}
}

func (t *transfers) start() { t.work.Broadcast() }

// cancel forgets a job in any state.
func (t *transfers) cancel(j *job) {
	j.cancelled.Store(true)
	if left := j.uncounted.Swap(0); left > 0 {
		t.expect(-left)
	}
}

// expect adds to the bytes that the progress counts.
func (t *transfers) expect(bytes int64) {
	t.total.Add(bytes)
	t.remaining.Add(bytes)
}

// full reports whether enough small files are waiting to keep the workers busy.
func (t *transfers) full() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.small) >= batchFiles || t.smallBytes >= 3*batchBytes
}

func (t *transfers) count(j *job, bytes int64) {
	if j.uncounted.Add(-bytes) >= 0 {
		t.remaining.Add(-bytes)
	}
}

func (t *transfers) next(ctx context.Context, lane *[]*job) []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(*lane) == 0 && ctx.Err() == nil {
		t.work.Wait()
	}
	if ctx.Err() != nil {
		return nil
	}
	n := batchLength(*lane, func(j *job) int64 { return j.content.Size + int64(len(j.blocks))*typicalBlock })
	batch := slices.Clone((*lane)[:n])
	for _, j := range batch {
		if !j.large() {
			t.smallBytes -= j.content.Size
		}
	}
	clear((*lane)[:n])
	*lane = (*lane)[n:]
	return batch
}

func (t *transfers) end(batch []*job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = append(t.ended, batch...)
	t.ready.Ring()
}

// take hands back jobs that have ended: a batch at most, so that the index is saved in between.
func (t *transfers) take() []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := min(len(t.ended), batchFiles)
	ended := slices.Clone(t.ended[:n])
	clear(t.ended[:n])
	if t.ended, t.running = t.ended[n:], t.running-n; len(t.ended) > 0 {
		t.ready.Ring()
	}
	return ended
}

func (t *transfers) busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.running > 0
}
