package folder

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/dag"
)

func TestADirectoryThatWentInPartsComesBackWhole(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	check(t, os.Mkdir(filepath.Join(ana.dir, "dir"), 0o755))
	for _, name := range []string{"long before", "first", "second"} {
		ana.write("dir/"+name, name)
	}
	ana.sync()
	at := time.Now()
	for _, step := range []struct {
		after time.Duration
		path  string
	}{{0, "dir/long before"}, {2 * oneDeletion, "dir/first"}, {oneDeletion, "dir/second"}, {oneDeletion, "dir"}} {
		at = at.Add(step.after)
		ana.inside(func(m *mirror) {
			m.failed = m.edit(func(g *gestures) {
				n := m.model.shownAt(g.store, step.path)[0]
				g.by.Time = at.UnixMicro()
				g.delete(n, n.headIDs())
			})
		})
	}
	ana.sync()
	must(ana.Restore(ana.ctx, "dir", Moment{Version: must(ana.Log(ana.ctx, "dir", false))[0].Version}))
	if !slices.Equal(ana.names(), []string{"dir", "dir/first", "dir/second"}) {
		t.Errorf("the folder has %q", ana.names())
	}
}

func TestADirectoryComesBackWithoutWhatWasReplacedInIt(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	check(t, os.Mkdir(filepath.Join(ana.dir, "dir"), 0o755))
	for _, removed := range []string{"dir/f", "dir"} {
		ana.write("dir/f", "until "+removed+" goes")
		ana.sync()
		check(t, os.RemoveAll(filepath.Join(ana.dir, removed)))
		ana.sync()
	}
	log := must(ana.Log(ana.ctx, "dir", true))
	must(ana.Restore(ana.ctx, "dir", Moment{Version: log[slices.IndexFunc(log, func(e Event) bool { return e.Path == "dir" })].Version}))
	if ana.receives("dir/f", "until dir goes"); len(ana.names()) != 2 {
		t.Errorf("the folder has %q", ana.names())
	}
}

// withTwoInTheTrash gives a device that has received three versions of a photo.
func withTwoInTheTrash(t *testing.T) *device {
	t.Parallel()
	ana, ben := pair(t)
	for _, photo := range []string{"\x00first", "\x00second", "\x00third"} {
		ana.write("photo", photo)
		ana.sync()
		ben.sync()
	}
	return ben
}

func TestTheTrashKeepsWhatIsBeingRestored(t *testing.T) {
	ben := withTwoInTheTrash(t)
	ben.inside(func(m *mirror) {
		var plan []restoration
		var err error
		m.view(func(store *dag.Store) {
			first := m.model.past(store, m.model.shownAt(store, "photo")[0])[0]
			plan, err = m.planRestore(store, "photo", Moment{Version: first.name()})
		})
		if m.failed = err; err == nil {
			m.failed = editInBatches(m, plan, m.restore)
		}
		m.Keep.Size = 1
		if m.pruneTrash(); len(m.index.trash.children) != 1 {
			t.Errorf("%d files are kept", len(m.index.trash.children))
		}
	})
	ben.receives("photo", "\x00first")
}

func TestARestoreGoesByWhatTheTrashHoldsNow(t *testing.T) {
	ben := withTwoInTheTrash(t)
	log := must(ben.Log(ben.ctx, "photo", false))
	check(t, os.Remove(must(filepath.Glob(filepath.Join(ben.dir, trashPath, "*")))[0]))
	if n, err := ben.Restore(ben.ctx, "photo", Moment{Version: log[2].Version}); n != 0 || !errors.Is(err, ErrIncomplete) {
		t.Errorf("%d files were restored from nothing, with %v", n, err)
	}
	ben.inside(func(m *mirror) { m.Keep.Age = 1 }) // It is overdue, and still there.
	if must(ben.Restore(ben.ctx, "photo", Moment{Version: log[1].Version})) != 1 {
		t.Error("nothing was restored")
	}
	ben.receives("photo", "\x00second")
}
