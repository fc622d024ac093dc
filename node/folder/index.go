package folder

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// An entry is one name on disk, as this device last wrote or read it.
type entry struct {
	record
	key      uint64
	parent   *entry
	children map[string]*entry

	// What the user did here, while no op says so. The writer leaves such an entry alone.
	created, moved, edited bool

	era     uint32
	born    int64 // in Unix milliseconds, if this run saw a user make it
	adopted bool  // a file whose history, which its next edit needs, may not be stored here
	watched bool  // a directory that has been listed since its watch was set
}

// record is the stored part of an entry.
type record struct {
	_       struct{} `cbor:",toarray"`
	Parent  uint64
	Name    string
	Stat    disk.Stat
	Racy    bool // Stat does not prove that the content is unchanged
	Form    form
	Content content
	Exec    bool // as the ops say, which a file system without the bit cannot show
	Aside   bool // it stands under a conflict name
	Views   []view
	Earlier []*earlier // what sync has replaced here since this device's last save, oldest first
}

// A view says which state of a node an entry shows. An entry has several where
// directories of one name, or files of one name and equal bytes, fold.
type view struct {
	_      struct{} `cbor:",toarray"`
	Origin dag.ID
	Heads  []dag.ID
	Places []dag.ID
	// Among is set if its text borrows edits from other sides of a conflict: it is all the heads then.
	Among []dag.ID
	node  *node
}

func (v view) equal(other view) bool {
	return v.node == other.node && slices.Equal(v.Heads, other.Heads) && slices.Equal(v.Places, other.Places) && slices.Equal(v.Among, other.Among)
}

func (e *entry) isDir() bool { return e.Stat.Kind == disk.Directory }

func (e *entry) unrecorded() bool { return e.created || e.moved || e.edited }

// path is slash-separated, and "." for the root.
func (e *entry) path() string {
	var names []string
	for ; e.parent != nil; e = e.parent {
		names = append(names, e.Name)
	}
	return joinReversed(names)
}

func joinReversed(names []string) string {
	if len(names) == 0 {
		return "."
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

func (e *entry) within(dir *entry) bool {
	for e != nil && e != dir {
		e = e.parent
	}
	return e != nil
}

// walk visits e and all below it, children first. visit may remove what it is given.
func (e *entry) walk(visit func(*entry)) {
	for _, child := range e.sortedChildren() {
		child.walk(visit)
	}
	visit(e)
}

func (e *entry) sortedChildren() []*entry {
	if len(e.children) == 0 {
		return nil
	}
	children := slices.AppendSeq(make([]*entry, 0, len(e.children)), maps.Values(e.children))
	slices.SortFunc(children, byAge)
	return children
}

func byAge(a, b *entry) int { return cmp.Compare(a.key, b.key) }

func (e *entry) view(n *node) *view {
	for i := range e.Views {
		if e.Views[i].node == n {
			return &e.Views[i]
		}
	}
	return nil
}

func (e *entry) nodes() []*node {
	nodes := make([]*node, len(e.Views))
	for i, v := range e.Views {
		nodes[i] = v.node
	}
	return nodes
}

func (e *entry) shown() bool {
	return slices.ContainsFunc(e.Views, func(v view) bool { return v.node.shown })
}

// named lists the nodes, deleted or not, that the ops put under a name in this directory.
func (e *entry) named(name string) (nodes []*node) {
	for _, v := range e.Views {
		if v.node.dir != nil {
			nodes = append(nodes, v.node.dir.children[name]...)
		}
	}
	return nodes
}

// shownAs is named, without the deleted ones.
func (e *entry) shownAs(name string) []*node {
	return slices.DeleteFunc(e.named(name), func(n *node) bool { return !n.shown })
}

// headsOnDisk lists the versions of n that this device's user can have seen.
func (n *node) headsOnDisk() (heads []dag.ID) {
	for _, e := range n.entries {
		heads = append(heads, e.view(n).Heads...)
	}
	return heads
}

// index is the tree of entries. Only the mirror's goroutine changes it, and it
// holds mu to change what others read: names, parents and chunks.
type index struct {
	mu      sync.RWMutex
	root    *entry
	trash   *entry // no child of the root. Its entries have content, and nothing else
	byID    map[disk.ID]*entry
	chunks  map[space.Digest][]extent
	space   Space
	unsaved map[uint64]*entry // nil for one that is gone
	lastKey uint64
}

// An extent is where a chunk lies in the folder's files.
type extent struct {
	entry  *entry
	offset int64
	size   uint32
	era    uint32 // of the entry's content; in a later one the extent is stale
}

func (at extent) stale() bool { return at.era != at.entry.era }

func (x *index) add(dir *entry, name string, stat disk.Stat) *entry {
	x.lastKey++
	e := &entry{key: x.lastKey}
	x.move(e, dir, name)
	x.setStat(e, stat)
	return e
}

// move names e anew. An entry that had the name must have been lifted or moved.
func (x *index) move(e, dir *entry, name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e.lift()
	e.parent, e.Parent, e.Name = dir, dir.key, name
	if dir.children == nil {
		dir.children = map[string]*entry{}
	}
	dir.children[name] = e
	x.unsaved[e.key] = e
}

// lift frees e's name, and leaves it its last path.
func (e *entry) lift() {
	if !e.lifted() {
		delete(e.parent.children, e.Name)
	}
}

func (e *entry) lifted() bool { return e.parent == nil || e.parent.children[e.Name] != e }

func (x *index) remove(e *entry) {
	e.lift()
	x.setStat(e, disk.Stat{})
	x.setContent(e, formBinary, content{})
	for _, n := range e.nodes() {
		x.hide(e, n)
	}
	x.unsaved[e.key] = nil
}

func (x *index) setStat(e *entry, stat disk.Stat) {
	if x.byID[e.Stat.ID] == e {
		delete(x.byID, e.Stat.ID)
	}
	if stat.ID != (disk.ID{}) {
		x.byID[stat.ID] = e
	}
	e.Stat = stat
	x.unsaved[e.key] = e
}

func (x *index) setContent(e *entry, f form, c content) {
	old := x.servable(e)
	e.Form, e.Content = f, c
	chunks := x.servable(e)

	x.mu.Lock()
	defer x.mu.Unlock()
	e.era++
	for _, c := range old {
		// Trimming only the ends keeps the deletion of many equal files linear.
		rest := x.chunks[c.Digest]
		for len(rest) > 0 && rest[0].stale() {
			rest = rest[1:]
		}
		for len(rest) > 0 && rest[len(rest)-1].stale() {
			rest = rest[:len(rest)-1]
		}
		if x.chunks[c.Digest] = rest; len(rest) == 0 {
			delete(x.chunks, c.Digest)
		}
	}
	var offset int64
	for _, c := range chunks {
		if known := x.chunks[c.Digest]; len(known) == 0 || known[len(known)-1].entry != e {
			x.chunks[c.Digest] = append(known, extent{e, offset, c.Size, e.era})
		}
		offset += int64(c.Size)
	}
	x.unsaved[e.key] = e
}

// servable lists the chunks that only this file holds here.
func (x *index) servable(e *entry) []chunk {
	if e.Form != formBinary {
		return nil
	}
	chunks, _ := e.Content.chunks(x.space) // without its list, a file is merely not served
	return chunks
}

// show records what e shows of one node.
func (x *index) show(e *entry, v view) {
	v.Origin = v.node.origin
	switch old := e.view(v.node); {
	case old == nil:
		e.Views = append(e.Views, v)
		v.node.entries = append(v.node.entries, e)
	case old.equal(v):
		return
	default:
		*old = v
	}
	x.unsaved[e.key] = e
}

func (x *index) hide(e *entry, n *node) {
	e.Views = slices.DeleteFunc(slices.Clone(e.Views), func(v view) bool { return v.node == n })
	n.entries = without(n.entries, e)
	x.unsaved[e.key] = e
}

// readChunk reads what the files last held under a digest. It is safe for
// concurrent use, and hashing the result is the caller's job.
func (x *index) readChunk(root *disk.Dir, d space.Digest, buf []byte) ([]byte, bool) {
	for i := 0; ; i++ {
		x.mu.RLock()
		if i >= len(x.chunks[d]) {
			x.mu.RUnlock()
			return nil, false
		}
		at, last := x.chunks[d][i], i == len(x.chunks[d])-1
		path, stale := at.entry.path(), at.stale()
		x.mu.RUnlock()

		buf = slices.Grow(buf[:0], int(at.size))[:at.size]
		if !stale && root.ReadAt(path, buf, at.offset) == nil && (last || space.Sum(buf) == d) {
			return buf, true
		}
	}
}
