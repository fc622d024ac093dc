package store

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// WriteFile replaces a small file that only its user may read. A crash leaves
// the old content or the new, and the new has reached the disk when it returns.
// A path has one writer at a time.
func WriteFile(path string, data []byte) error {
	return Put(Dir(filepath.Dir(path)), filepath.Base(path), data)
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // A directory opened for reading cannot be flushed there.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
