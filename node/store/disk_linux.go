package store

import (
	"os"
	"syscall"
)

// Sync leaves out the modification time, which would cost a commit of the file system's own journal.
func (f osFile) Sync() error {
	for {
		switch err := syscall.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case syscall.EINTR:
		default:
			return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
