package folder

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/node/space"
)

var errUnpublished = errors.New("changed here and not published, since this device may only read the folder")

// A change is an entry that needs ops, with what they will say.
type change struct {
	*entry
	saves []save // one a view, or one for a new file
	chmod bool
	carry bool // its move was guessed from its bytes
}

// record reads what the scan collected and makes ops of it, a batch at a time, so
// that other devices can begin to fetch before a large tree is read to its end.
func (s *scan) record() error {
	s.followRenames()
	if err := s.drain(); err != nil {
		return err
	}
	if err := s.recordDirectories(); err != nil {
		return err
	}
	if len(s.files) == 0 {
		return nil
	}
	s.report.busy.Store(true)
	s.doubtSuccessors()
	defer s.memory.free()
	vanished := s.vanished()
	// Other devices can fetch the rest while the largest are read.
	slices.SortStableFunc(s.files, func(a, b *sighting) int { return cmp.Compare(a.stat.Size/longBytes, b.stat.Size/longBytes) })
	for files := s.files; len(files) > 0; {
		n := batchLength(files, func(f *sighting) int64 { return f.stat.Size })
		s.readAll(files[:n])
		if err := s.ctx.Err(); err != nil {
			return err
		}
		var changes []change
		var blocks []space.Block
		for _, f := range files[:n] {
			c, err := s.absorb(f, vanished)
			if err != nil {
				return err
			}
			if c.entry != nil {
				changes = append(changes, c)
			}
			blocks = append(blocks, f.blocks...)
			f.reading = reading{}
		}
		if err := s.commit(changes, blocks); err != nil {
			return err
		}
		s.memory.reuse()
		clear(files[:n])
		files = files[n:]
	}
	return nil
}

func (s *scan) recordDirectories() error {
	var changes []change
	for _, e := range s.dirs {
		changes = append(changes, change{entry: e})
	}
	s.dirs = nil
	return s.commit(changes, nil)
}

// batchLength is how many of the items, at least one, make the next batch.
func batchLength[T any](items []T, size func(T) int64) int {
	n, total := 1, size(items[0])
	for ; n < min(len(items), batchFiles); n++ {
		if total += size(items[n]); total > batchBytes {
			break
		}
	}
	return n
}

// absorb takes a reading into the index. It leaves in f the blocks to store.
func (s *scan) absorb(f *sighting, vanished vanished) (change, error) {
	if f.wait = max(f.wait, 0); f.wait > 0 || f.err != nil {
		s.postpone(f)
		return change{entry: f.entry}, nil
	}
	guessed := false
	if f.entry == nil {
		if known := s.match(vanished, f); known != nil {
			s.follow(f, known)
			guessed = known.moved
		} else {
			f.entry = s.index.add(f.dir, f.name, f.stat)
			if f.entry.created = true; !s.whole {
				f.entry.born = time.Now().UnixMilli()
			}
		}
	}
	e := f.entry
	fresh := e.created
	differs := fresh || !e.Content.equal(f.content)
	adopted := differs && s.adopt(f)
	c := change{entry: e, chmod: !fresh && f.stat.Exec() != e.Stat.Exec() && f.stat.Exec() != e.Exec}
	c.carry = guessed && !differs
	if e.edited = differs && !adopted || c.chmod; e.edited && !s.writable {
		f.blocks = nil
		return c, nil
	}
	if c.chmod || fresh {
		e.Exec = f.stat.Exec()
	}
	e.Racy = f.racy
	s.index.setStat(e, f.stat)
	if !differs {
		f.blocks = nil
		return c, nil
	}
	if f.form == formBinary && f.blocks != nil {
		// The index reads the list of chunks back, to serve them.
		if err := s.Space.PutBlocks(f.blocks); err != nil {
			return c, err
		}
		f.blocks = nil
	}
	if !adopted {
		c.saves = s.saves(f)
	}
	s.index.setContent(e, f.form, f.content)
	return c, nil
}

// A postponement is about a file that could not be read yet.
type postponement struct {
	since    time.Time
	oldCopy  bool
	underway bool
}

func (s *scan) postpone(f *sighting) {
	p := f.path()
	if f.wait == 0 && !errors.Is(f.err, errChanged) {
		s.report.scanned(p, unreadable{f.err})
		return
	}
	s.due[p] = time.Now().Add(cmp.Or(f.wait, quietUnknown))
	if first, known := s.postponed[p]; !known || f.underway || first.underway {
		s.postponed[p] = postponement{time.Now(), s.mayBeOld(f.slot, false), f.underway}
	} else if time.Since(first.since) > quietEmptied {
		s.report.scanned(p, unreadable{errBeingWritten})
	}
}

// commit stores the blocks, and then the ops that name them.
func (s *scan) commit(changes []change, blocks []space.Block) error {
	changes = slices.DeleteFunc(changes, func(c change) bool {
		if c.moved = c.moved && !c.created; c.moved {
			s.noteMove(c.entry)
		}
		if c.unrecorded() && !s.writable {
			s.report.scanned(c.path(), errUnpublished)
		}
		return !c.unrecorded() || !s.writable
	})
	if len(blocks) > 0 {
		if err := s.Space.PutBlocks(blocks); err != nil {
			return err
		}
	}
	return editInBatches(s.mirror, changes, s.apply)
}

func (s *scan) apply(g *gestures, c change) {
	e := c.entry
	switch {
	case e.isDir() && e.created:
		s.container(g, e)
	case e.created:
		s.index.show(e, view{node: g.create(s.container(g, e.parent), e.Name)})
		c.chmod = e.Exec
	case e.moved:
		s.relink(g, e)
	default:
		s.revive(g, e.parent)
	}
	for i, v := range e.Views {
		if c.saves != nil {
			v.Heads, v.Among = c.saves[i].put(g, v.node), nil
			s.index.show(e, v)
		}
		if c.carry && len(v.Heads) == 1 && v.Among == nil {
			v.Heads = g.carry(v.node, v.Heads[0])
			s.index.show(e, v)
		}
		if c.chmod {
			g.setExec(v.node, e.Exec)
		}
	}
	e.created, e.moved, e.edited = false, false, false
	s.index.unsaved[e.key] = e
}

// relink moves all that e shows to where e now is.
func (s *scan) relink(g *gestures, e *entry) {
	detached := e.view(s.model.detached) != nil
	if detached {
		s.index.hide(e, s.model.detached)
		s.model.soil(s.model.detached) // it may be needed still
	}
	dir := s.container(g, e.parent)
	for _, v := range e.Views {
		v.Places = g.move(v.node, dir, e.Name, v.Places)
		if v.node.dir != nil && v.node.deleted() {
			v.Heads = g.put(v.node, present, v.Heads)
		}
		s.index.show(e, v)
	}
	e.Aside = false
	if detached { // no op made that directory, so one is made, and its contents move one by one
		s.container(g, e)
		for _, child := range e.sortedChildren() {
			s.relink(g, child)
		}
	}
}

// container is the node in which to put what appears in dir. It makes one if need be.
func (s *scan) container(g *gestures, dir *entry) *node {
	s.revive(g, dir)
	for _, v := range dir.Views {
		if v.node != s.model.detached {
			return v.node
		}
	}
	v := g.createDirectory(s.container(g, dir.parent), dir.Name)
	s.index.show(dir, v)
	dir.created = false
	return v.node
}

// revive settles a conflict: a user who works in a directory that outlived its
// deletion wants it.
func (s *scan) revive(g *gestures, dir *entry) {
	for _, v := range dir.Views {
		if v.node.deleted() && slices.Equal(v.Heads, v.node.headIDs()) {
			g.revive(v.node)
		}
	}
}
