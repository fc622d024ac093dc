package folder

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// A laggard is a reader that catches up when it is told to.
type laggard struct {
	Space
	caughtUp atomic.Bool
}

func (*laggard) Writable() bool   { return false }
func (l *laggard) CaughtUp() bool { return l.caughtUp.Load() }

func TestAReaderGetsBackWhatItDeletedBeforeItHadCaughtUp(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ana.write("f", "shared")
	ana.sync()
	ben.sync()
	check(t, ben.Close())
	check(t, os.Remove(filepath.Join(ben.dir, "f")))

	config, reader := ben.config, &laggard{Space: ben.config.Space}
	config.Space = reader
	ben.Folder = must(Open(config))
	check(t, ben.await(ben.ctx, func(m *mirror) (bool, error) { return !m.rescan && len(m.missing) == 0, nil }))
	reader.caughtUp.Store(true)
	ben.inside(func(*mirror) {})
	ben.receives("f", "shared")
}
