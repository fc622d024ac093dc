package folder

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

var (
	errNoRoom    = errors.New("there is not enough room on the disk")
	errCancelled = errors.New("it is no longer needed")
)

// An assembly runs one batch of jobs. Each chunk is taken from the nearest place
// that has it: a half-fetched file, the store, the folder's files, or a peer.
type assembly struct {
	*transfers
	flushEach bool
	order     []space.Digest
	targets   map[space.Digest][]target
	buf       []byte

	mu       sync.Mutex
	unstored []space.Block
	gathered *[storeBytes]byte // their bytes, from the first on
	used     int
	storeErr error
}

var gatherings = sync.Pool{New: func() any { return new([storeBytes]byte) }}

// A target is where a chunk belongs.
type target struct {
	job    *job
	offset int64
	size   uint32
}

func (t *transfers) run(ctx context.Context, batch []*job) {
	a := &assembly{transfers: t, flushEach: len(batch) <= fewFiles || !disk.CanFlushAll, targets: map[space.Digest][]target{}}
	var authors []string
	for _, j := range batch {
		wanted := len(a.order)
		if j.err = a.plan(ctx, j); len(a.order) > wanted {
			authors = append(authors, j.author)
		}
	}
	err := ErrIncomplete
	if len(a.order) > 0 {
		missing, failed := t.space.Fetch(ctx, a.order, func(d space.Digest, data []byte) error {
			if a.deliver(d, data, a.targets[d], false); len(batch) == 1 {
				return batch[0].failure()
			}
			return nil
		}, authors...)
		if failed != nil && !errors.Is(failed, space.ErrUnavailable) {
			err = failed
		} else if len(missing) > 0 && batch[0].large() {
			batch[0].lacked = []space.Digest{missing[0]}
		}
	}
	if a.store(); a.gathered != nil {
		gatherings.Put(a.gathered)
	}
	flushed := a.storeErr
	if !a.flushEach && flushed == nil {
		flushed = t.staging.FlushAll()
	}
	for _, j := range batch {
		if j.file != nil {
			j.file.Close()
		}
		if j.err == nil && j.written < j.content.Size+int64(len(j.blocks)) {
			j.err = err
		}
		if j.err == nil {
			j.err = flushed
		}
		if j.err != nil && j.blocks == nil && (!j.large() || errors.Is(j.err, syscall.ENOSPC)) {
			_ = t.staging.Remove(j.name) // the room is for the files that fit; a sweep takes what is left
		}
		j.file, j.data = nil, nil
	}
}

func (j *job) failure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil && j.cancelled.Load() {
		j.err = errCancelled
	}
	return j.err
}

// plan writes what this device has of a job, and lists the rest.
func (a *assembly) plan(ctx context.Context, j *job) error {
	if err := j.failure(); err != nil {
		return err
	}
	for _, d := range j.blocks {
		a.want(d, target{job: j})
	}
	if j.blocks != nil {
		return nil
	}
	if j.data != nil || j.content.Size == 0 {
		a.write(target{job: j, size: uint32(len(j.data))}, j.data)
		return j.err
	}
	if a.stillLacks(ctx, j) {
		return ErrIncomplete
	}
	partial, err := a.makeRoom(j)
	if err != nil {
		return err
	}
	chunks, err := j.content.chunks(a.space)
	if err != nil {
		return err
	}
	var offset int64
	for _, c := range chunks {
		at := target{j, offset, c.Size}
		offset += int64(c.Size)
		if offset <= partial && a.resumed(c, at) {
			continue
		}
		if data, stored, ok := a.nearby(c.Digest, j.form); ok {
			a.deliver(c.Digest, data, []target{at}, stored)
		} else {
			a.want(c.Digest, at)
		}
		if err := errors.Join(ctx.Err(), j.failure()); err != nil {
			return err
		}
	}
	return j.err
}

// stillLacks asks for one chunk, so that a retry does not hash all that it has only to find nobody there.
func (a *assembly) stillLacks(ctx context.Context, j *job) bool {
	if j.lacked == nil {
		return false
	}
	if _, _, near := a.nearby(j.lacked[0], j.form); near {
		return false
	}
	missing, _ := a.space.Fetch(ctx, j.lacked, func(space.Digest, []byte) error { return nil }, j.author)
	return len(missing) > 0
}

// makeRoom fails unless a large file fits, and says how long its part in staging is.
func (a *assembly) makeRoom(j *job) (partial int64, err error) {
	if !j.large() {
		return 0, nil
	}
	if j.heir {
		a.inherit(j)
	}
	stat, err := a.staging.Look(j.name)
	switch {
	case err != nil:
		return 0, err
	case j.content.Size-stat.Size > a.staging.Room():
		return 0, errNoRoom
	case stat.Size <= j.content.Size:
		return stat.Size, nil
	}
	if j.file, err = a.staging.Write(j.name, 0); err != nil {
		return 0, err
	}
	return j.content.Size, j.file.Truncate(j.content.Size)
}

// inherit goes on from what was fetched of an earlier version. A file that changes more
// often than it takes to fetch would otherwise never arrive.
func (a *assembly) inherit(j *job) {
	names, _ := a.staging.Names() // this only saves fetching
	family := j.family()
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, family) }); i >= 0 && !slices.Contains(names, j.name) {
		_ = disk.Move(a.staging, names[i], a.staging, j.name)
	}
}

func (a *assembly) want(d space.Digest, at target) {
	if a.targets[d] == nil {
		a.order = append(a.order, d)
	}
	a.targets[d] = append(a.targets[d], at)
}

// resumed reports whether an earlier run left this chunk in place.
func (a *assembly) resumed(c chunk, at target) bool {
	a.buf = append(a.buf[:0], make([]byte, c.Size)...)
	if a.staging.ReadAt(at.job.name, a.buf, at.offset) != nil || space.Sum(a.buf) != c.Digest {
		return false
	}
	a.write(at, nil)
	return true
}

func (a *assembly) nearby(d space.Digest, f form) (data []byte, stored, ok bool) {
	if f != formBinary {
		if data, err := a.space.Block(d); err == nil {
			return data, true, true
		}
	}
	if data, ok = a.local(d, a.buf); ok {
		a.buf = data
	}
	return data, false, ok && space.Sum(data) == d
}

// deliver puts a verified chunk where it belongs. It may run concurrently.
func (a *assembly) deliver(d space.Digest, data []byte, targets []target, stored bool) {
	for _, at := range targets {
		if !stored && (at.job.form != formBinary || at.job.blocks != nil) {
			stored = true
			a.keep(d, data)
		}
		a.write(at, data)
	}
}

// keep has a chunk stored, along with others.
func (a *assembly) keep(d space.Digest, data []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.gathered == nil {
		a.gathered = gatherings.Get().(*[storeBytes]byte)
	}
	if a.used+len(data) > storeBytes {
		a.store()
	}
	// A list of chunks can be larger than the room, and then gets memory of its own.
	a.unstored = append(a.unstored, space.Block{Digest: d, Data: append(a.gathered[a.used:a.used], data...)})
	a.used += len(data)
}

func (a *assembly) store() {
	if len(a.unstored) > 0 && a.storeErr == nil {
		a.storeErr = a.space.PutBlocks(a.unstored)
	}
	a.unstored, a.used = a.unstored[:0], 0
}

// write adds a chunk to a job's file, and completes the file with the last one.
// With no data, the chunk is there already.
func (a *assembly) write(at target, data []byte) {
	j := at.job
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.err != nil:
		return
	case j.blocks != nil:
		j.written++
		return
	case data != nil && len(data) != int(at.size):
		j.err = errMalformed
	case j.form == formLink:
		j.err = a.staging.Symlink(filepath.FromSlash(string(data)), j.name)
	default:
		j.err = a.writeAt(j, data, at.offset)
	}
	if j.err != nil {
		return
	}
	a.count(j, int64(at.size))
	if j.written += int64(at.size); j.written == j.content.Size {
		j.err = a.complete(j)
	}
}

func (a *assembly) writeAt(j *job, data []byte, offset int64) (err error) {
	if j.file == nil {
		perm := fs.FileMode(0o666)
		if j.exec {
			perm = 0o777
		}
		if j.file, err = a.staging.Write(j.name, perm); err != nil {
			return err
		}
	}
	if _, err = j.file.WriteAt(data, offset); err == nil && j.large() && len(data) > 0 {
		disk.StartFlush(j.file, offset, int64(len(data)))
	}
	return err
}

func (a *assembly) complete(j *job) (err error) {
	if file := j.file; file != nil {
		j.file = nil
		err = a.staging.Chtimes(j.name, j.date, j.date)
		if err == nil && a.flushEach {
			err = file.Sync()
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	j.stat, err = a.staging.Look(j.name)
	if err == nil && j.stat.Kind == disk.File && j.stat.Size != j.content.Size {
		err = errors.Join(errChanged, a.staging.Remove(j.name))
	}
	return err
}
