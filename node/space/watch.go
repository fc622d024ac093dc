package space

import (
	"context"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
)

// Changes is the net effect of all edits since a watcher last looked.
type Changes struct {
	// Reset says to forget what was seen before: the rest describes the objects as if
	// they had been empty. So it is at first, and for a reader that has fallen far behind.
	Reset bool
	// Edited has one entry for each object that gained ops. Its splices ascend and apply
	// in turn, so the new elements are those that the Seq now has from Pos on.
	Edited []dag.Edit
	// Placed lists the objects whose placement may have changed.
	Placed []dag.Object
}

// A Watcher gathers changes for one reader. It never holds up an edit, and it takes
// bounded memory however long it goes unread.
type Watcher struct {
	space  *Space
	ready  bell.Bell
	ctx    context.Context
	cancel context.CancelFunc

	// backlog is nil if the next look is a reset. The space's ops guards it.
	backlog *backlog
}

// Watch starts a watcher. It costs nothing until its first Next.
func (s *Space) Watch() *Watcher {
	w := &Watcher{space: s, ready: bell.New()}
	w.ctx, w.cancel = context.WithCancel(s.ctx)
	w.reset()
	return w
}

// Close ends the watcher without waiting, so it may be called from within Next.
func (w *Watcher) Close() { w.cancel() }

// Next waits until there are changes, and runs read under the rules of [Space.Read], with
// the objects exactly as those changes left them. If read fails, the next look is a reset.
func (w *Watcher) Next(ctx context.Context, read func(*dag.Store, Changes) error) error {
	for {
		select {
		case <-w.ready:
		case <-ctx.Done():
			return ctx.Err()
		case <-w.ctx.Done():
			return ErrClosed
		}
		if looked, err := w.look(ctx, read); looked || err != nil {
			return err
		}
	}
}

func (w *Watcher) look(ctx context.Context, read func(*dag.Store, Changes) error) (looked bool, _ error) {
	s := w.space
	if err := s.enter(ctx); err != nil {
		w.ready.Ring()
		return false, err
	}
	defer s.ops.Unlock()
	if w.ctx.Err() != nil {
		return false, ErrClosed
	}
	s.watchers[w] = struct{}{}
	if !s.whole() || w.backlog != nil && w.backlog.size == 0 {
		return false, nil
	}
	changes := w.backlog.changes(s.objects)
	w.backlog = newBacklog()
	succeeded := false
	defer func() {
		if !succeeded {
			w.reset()
		}
	}()
	err := s.lend(func(objects *dag.Store) error { return read(objects, changes) })
	succeeded = err == nil
	return true, err
}

func (w *Watcher) reset() {
	w.backlog = nil
	w.ready.Ring()
}

// add takes in one change. The caller holds ops.
func (w *Watcher) add(changes dag.Changes) {
	switch {
	case w.ctx.Err() != nil:
		delete(w.space.watchers, w)
	case w.backlog != nil && w.backlog.size > maxBacklog:
		w.reset()
	case w.backlog != nil:
		w.backlog.add(changes)
		w.ready.Ring()
	}
}

// A backlog is the sum of some changes.
type backlog struct {
	Changes
	size   int                // of its objects, keys and splices
	edited map[dag.Object]int // where each stands in Edited
	placed map[dag.Object]bool
	keys   map[objectKey]bool
}

type objectKey struct {
	object int
	key    dag.Value
}

func newBacklog() *backlog {
	return &backlog{edited: map[dag.Object]int{}, placed: map[dag.Object]bool{}, keys: map[objectKey]bool{}}
}

func (b *backlog) add(changes dag.Changes) {
	for _, next := range changes.Edited {
		i, ok := b.edited[next.Object]
		if !ok {
			i, b.Edited = len(b.Edited), append(b.Edited, dag.Edit{Object: next.Object})
			b.edited[next.Object] = i
			b.size++
		}
		sum := &b.Edited[i]
		sum.Marked = sum.Marked || next.Marked
		b.size -= len(sum.Keys) + len(sum.Splices)
		for _, key := range next.Keys {
			if !b.keys[objectKey{i, key}] {
				b.keys[objectKey{i, key}], sum.Keys = true, append(sum.Keys, key)
			}
		}
		if len(next.Splices) > 0 {
			sum.Splices = compose(coarsen(sum.Splices), next.Splices)
		}
		b.size += len(sum.Keys) + len(sum.Splices)
	}
	for _, object := range changes.Placed {
		if !b.placed[object] {
			b.placed[object], b.Placed = true, append(b.Placed, object)
			b.size++
		}
	}
}

// changes returns the backlog, or if it is nil all that the objects hold.
func (b *backlog) changes(objects *dag.Store) Changes {
	if b != nil {
		return b.Changes
	}
	all := Changes{Reset: true}
	for object := range objects.Objects() {
		edit := dag.Edit{Object: object}
		if object.Kind == dag.KindKv {
			edit.Keys = objects.Kv(object.Origin).Keys()
		} else if seq := objects.Seq(object.Origin); seq.Len() > 0 {
			edit.Splices, edit.Marked = []dag.Splice{{Inserted: seq.Len()}}, len(seq.Marks()) > 0
		}
		all.Edited = append(all.Edited, edit)
		if objects.Placement(object).State != dag.Unplaced {
			all.Placed = append(all.Placed, object)
		}
	}
	return all
}

// compose returns the splices that do what first and then second do.
//
// It walks the sequence as it was between the two. There first has inserted some stretches
// and second removes some, and each run of stretches that touch becomes one splice.
func compose(first, second []dag.Splice) []dag.Splice {
	sum := make([]dag.Splice, 0, len(first)+len(second))
	shift := 0 // by how much the splices of second so far move what follows them
	for len(first)+len(second) > 0 {
		var start int
		if len(second) == 0 || len(first) > 0 && first[0].Pos < second[0].Pos-shift {
			start = first[0].Pos
		} else {
			start = second[0].Pos - shift
		}
		splice, end := dag.Splice{Pos: start + shift}, start
		for touching := true; touching; {
			switch {
			case len(first) > 0 && first[0].Pos <= end:
				end = max(end, first[0].Pos+first[0].Inserted)
				splice.Removed += first[0].Removed - first[0].Inserted
				first = first[1:]
			case len(second) > 0 && second[0].Pos-shift <= end:
				end = max(end, second[0].Pos-shift+second[0].Removed)
				growth := second[0].Inserted - second[0].Removed
				splice.Inserted, shift = splice.Inserted+growth, shift+growth
				second = second[1:]
			default:
				touching = false
			}
		}
		splice.Removed += end - start
		splice.Inserted += end - start
		if splice.Removed+splice.Inserted > 0 {
			sum = append(sum, splice)
		}
	}
	return sum
}

// coarsen halves a list of over maxSplices, by joining those with the least between them.
// Otherwise each edit would cost as much as all that a reader has yet to see.
func coarsen(splices []dag.Splice) []dag.Splice {
	if len(splices) <= maxSplices {
		return splices
	}
	gap := func(a, b dag.Splice) int { return b.Pos - a.Pos - a.Inserted }
	gaps := make([]int, len(splices)-1)
	for i := range gaps {
		gaps[i] = gap(splices[i], splices[i+1])
	}
	slices.Sort(gaps)
	widest, joined := gaps[len(gaps)-maxSplices/2], splices[:1]
	for _, next := range splices[1:] {
		last := &joined[len(joined)-1]
		if between := gap(*last, next); between <= widest {
			last.Removed += between + next.Removed
			last.Inserted += between + next.Inserted
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}
