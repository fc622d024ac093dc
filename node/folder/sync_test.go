package folder

import "testing"

// The pair has just synced, so a scan is recent; only one that began after the call will do.
func TestSyncFindsWhatTheWatcherMissed(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	ana.inside(func(m *mirror) { m.watcher.close() })
	ana.write("unseen.txt", "no event tells of this")
	ana.sync()
	ana.inside(func(m *mirror) {
		if m.index.root.children["unseen.txt"] == nil {
			t.Error("Sync returned, and the file is not recorded")
		}
	})
}
