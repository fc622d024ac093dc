package folder

import (
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// trashStamp starts each name in the trash, which makes names sort by age.
const trashStamp = "20060102T150405.000000000Z"

// trash keeps the files that sync deleted or replaced, where a user can find
// them. Binary ones stay in the index, so that their versions can be restored.
type trash struct {
	dir   *disk.Dir
	added int64 // bytes since it was pruned
	last  time.Time
}

// discard takes a file that was e's from the staging directory. One that cannot be taken stays there.
func (m *mirror) discard(staged string, e *entry) {
	t := &m.trash
	// Names stay distinct on a clock with coarse ticks.
	if now := time.Now().UTC().Round(0); now.After(t.last) {
		t.last = now
	} else {
		t.last = t.last.Add(1)
	}
	was := e.Name
	if strings.HasPrefix(was, parkedPrefix) && checkName(e.Views[0].node.name) == nil {
		was = e.Views[0].node.name
	}
	name := clip(t.last.Format(trashStamp)+"-"+was, maxName)
	if disk.Move(m.staging, staged, t.dir, name) != nil {
		return
	}
	if e.Form == formBinary {
		m.index.setContent(m.index.add(m.index.trash, name, disk.Stat{}), e.Form, e.Content)
	}
	if t.added += e.Content.Size; t.added > m.Keep.Size/16 {
		m.pruneTrash()
	}
}

// pruneTrash removes what is too old, or does not fit beside the newer files.
func (m *mirror) pruneTrash() {
	m.trash.added = 0
	names, err := m.trash.dir.Names()
	if err != nil {
		return // what cannot be pruned now is pruned later
	}
	var size int64
	awaited := m.awaitedContent()
	for _, name := range slices.Backward(names) {
		stamp, _, _ := strings.Cut(name, "-")
		since, err := time.Parse(trashStamp, stamp)
		if err != nil {
			continue
		}
		if e := m.index.trash.children[name]; e != nil && len(awaited) > 0 && awaited[e.Content.sum()] {
			continue // It is being restored, and this may be its only copy.
		}
		stat, _ := m.trash.dir.Look(name)
		if size+stat.Size <= m.Keep.Size && time.Since(since) <= m.Keep.Age || m.trash.dir.Remove(name) != nil {
			size += stat.Size
		}
	}
	m.reindexTrash()
}

// reindexTrash forgets the files that have left the trash, which a user may empty too.
func (m *mirror) reindexTrash() {
	names, err := m.trash.dir.Names()
	for name, e := range m.index.trash.children {
		if _, there := slices.BinarySearch(names, name); !there && err == nil {
			m.index.remove(e)
		}
	}
}

// awaitedContent holds the sums of the versions that the writer has yet to put on disk.
func (m *mirror) awaitedContent() map[space.Digest]bool {
	awaited := map[space.Digest]bool{}
	for _, n := range m.model.nodes {
		if !m.unwritten(n) {
			continue
		}
		for _, h := range n.heads {
			if v := h.parse(); v != nil {
				awaited[v.Content.sum()] = true
			}
		}
	}
	return awaited
}
