package folder

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRemovingAHardLinkMovesNothing(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	ana.write("a", "both")
	ana.sync()
	check(t, os.Link(filepath.Join(ana.dir, "a"), filepath.Join(ana.dir, "b")))
	ana.sync()
	ana.inside(func(m *mirror) {
		a, b := m.index.root.children["a"], m.index.root.children["b"]
		m.index.byID[b.Stat.ID] = b // Either can be the one.
		a.Racy, b.born, m.rescan = true, 0, true
		m.failed = os.Remove(filepath.Join(ana.dir, "b"))
	})
	ana.sync()
	if log := must(ana.Log(ana.ctx, ".", false)); len(log) != 3 || log[0].Action != "delete" || log[0].Path != "b" {
		t.Errorf("the log is %+v", log)
	}
}
