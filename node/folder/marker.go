package folder

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/store"
)

// StateDir holds all that Copse keeps inside a folder.
const StateDir = ".copse"

const (
	markerFile  = "folder.json"
	stagingPath = StateDir + "/staging"
	trashPath   = StateDir + "/trash"

	markerFormat = 1 // and that of the index
)

// A marker proves that a directory is the folder, and not the empty mount point
// of a disk that is away.
type marker struct {
	Format int    `json:"format"`
	Space  string `json:"space"`
	// Copy ties an index to this directory. Read against any other, the index
	// would take each absent file for a deletion.
	Copy string `json:"copy"`
	// Turn rises as the folder is used, so that a backup restored in place lags its index.
	Turn uint64 `json:"turn"`
}

// Claim marks path, which it makes if need be, as a folder of the space at origin.
// No earlier index applies to it then, since it may be an older copy of the folder.
func Claim(path string, origin dag.ID) error {
	if err := errors.Join(os.MkdirAll(path, 0o777), os.MkdirAll(filepath.Join(path, StateDir), 0o700)); err != nil {
		return err
	}
	return errors.Join(marker{Format: markerFormat, Space: origin.String(), Copy: rand.Text()}.write(path), store.SyncDir(path))
}

func (m marker) write(root string) error {
	data, _ := json.Marshal(m) // no field can fail
	return store.WriteFile(markerPath(root), data)
}

// Release makes a closed folder an ordinary directory. A trash that holds anything stays.
func Release(path string) error {
	err := errors.Join(os.Remove(markerPath(path)), os.RemoveAll(filepath.Join(path, stagingPath)))
	for _, dir := range []string{trashPath, StateDir} {
		_ = os.Remove(filepath.Join(path, dir)) // only if it is empty
	}
	return err
}

// Find returns the root of the shared folder that is or holds the absolute path.
func Find(path string) (root string, ok bool) {
	for {
		if _, err := os.Lstat(markerPath(path)); err == nil {
			return path, true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return "", false
		}
		path = parent
	}
}

func markerPath(root string) string { return filepath.Join(root, StateDir, markerFile) }

func readMarker(root string) (marker, error) {
	var m marker
	data, err := os.ReadFile(markerPath(root))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, fmt.Errorf("the folder is missing or unreadable, so nothing is synced until it is back: %w", err)
	}
	if m.Format != markerFormat {
		return m, fmt.Errorf("%s has format %d, and this program reads %d: upgrade it", markerPath(root), m.Format, markerFormat)
	}
	return m, nil
}

// openPrivate opens one of Copse's own directories, which it makes if need be.
func openPrivate(parent *disk.Dir, name string) (*disk.Dir, error) {
	if err := parent.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	return parent.OpenDir(name)
}
