package folder

import (
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// trashStamp starts each name in the trash, which makes names sort by age.
const trashStamp = "20060102T150405.000000000Z"

// trash keeps the files that sync deleted or replaced, for trashAge and up to trashSize.
type trash struct {
	dir   *disk.Dir
	added int64 // bytes since it was pruned
	last  time.Time
}

func openTrash(root *disk.Dir) (*trash, error) {
	dir, err := openPrivate(root, StateDir+"/"+trashDir)
	if err != nil {
		return nil, err
	}
	return &trash{dir: dir}, nil
}

// keep takes a file that once had the given name. One that it cannot take stays where it is.
func (t *trash) keep(from *disk.Dir, name, was string) {
	stat, _ := from.Look(name)
	// Names stay distinct on a clock with coarse ticks.
	if now := time.Now().UTC(); now.After(t.last) {
		t.last = now
	} else {
		t.last = t.last.Add(1)
	}
	if checkName(was) != nil {
		was = "unnamed"
	}
	if disk.Move(from, name, t.dir, clip(t.last.Format(trashStamp)+"-"+was, maxName)) != nil {
		return
	}
	if t.added += stat.Size; t.added > trashSize/16 {
		t.prune()
	}
}

// prune removes what is too old or too much, oldest first. The newest file stays whatever its size.
func (t *trash) prune() {
	t.added = 0
	names, _ := t.dir.Names() // what cannot be pruned now is pruned later
	slices.Sort(names)
	var size int64
	for i, name := range slices.Backward(names) {
		stamp, _, _ := strings.Cut(name, "-")
		kept, err := time.Parse(trashStamp, stamp)
		if err != nil {
			continue
		}
		stat, _ := t.dir.Look(name)
		if size += stat.Size; size > trashSize && i < len(names)-1 || time.Since(kept) > trashAge {
			_ = t.dir.Remove(name)
		}
	}
}
