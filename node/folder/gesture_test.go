package folder

import (
	"fmt"
	"testing"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// packed is a space that has only objects, and notes its largest change.
type packed struct {
	Space
	store   *dag.Store
	largest int
}

func (p *packed) EditWith(edit func(*dag.Store) space.Records) error {
	edit(p.store)
	pack, _ := p.store.TakeLocal()
	p.largest = max(p.largest, len(pack))
	return nil
}

func TestATreeOfAnySizeCanBeDeleted(t *testing.T) {
	largestChange := func(files int) int {
		s := &packed{store: dag.NewStore()}
		m := &mirror{Config: Config{Space: s}, model: newModel(dag.ID{1}), index: &index{root: new(entry)}}
		var dir *node
		check(t, m.edit(func(g *gestures) {
			dir = g.createDirectory(m.model.root, "dir").node
			for i := range files {
				g.put(g.create(dir, fmt.Sprint(i)), present, nil)
			}
		}))
		s.largest = 0
		if check(t, m.edit(func(g *gestures) { g.deleteAll(dir) })); dir.shown {
			t.Errorf("a directory of %d files is still there", files)
		}
		return s.largest
	}
	if few, many := largestChange(batchFiles), largestChange(4*batchFiles); many > 2*few {
		t.Errorf("with four times the files, the largest change grows from %d bytes to %d", few, many)
	}
}
