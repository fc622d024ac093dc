//go:build !linux

package disk

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"runtime"
	"syscall"
)

// CanFlushAll reports whether FlushAll works on this platform.
const CanFlushAll = false

// Look describes a name in d. One that is not there is Absent, and no error.
func (d *Dir) Look(name string) (Stat, error) {
	info, err := d.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Stat{}, nil
	}
	if err != nil {
		return Stat{}, err
	}
	s := fromInfo(info)
	if s.Kind == Directory {
		parent, err := d.file.Stat()
		s.Mount = err == nil && device(info) != device(parent)
	}
	return s, nil
}

// StatFile describes an open file.
func StatFile(f *os.File) (Stat, error) {
	info, err := f.Stat()
	if err != nil {
		return Stat{}, err
	}
	return fromInfo(info), nil
}

func fromInfo(info fs.FileInfo) Stat {
	s := Stat{Kind: Special, Perm: info.Mode().Perm(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
	s.ID, s.Changed = identity(info)
	switch info.Mode().Type() {
	case 0:
		s.Kind = File
	case fs.ModeDir:
		s.Kind = Directory
	case fs.ModeSymlink:
		s.Kind = Link
	}
	return s
}

// Read opens a file for reading. It does not wait for a pipe.
func (d *Dir) Read(name string) (*os.File, error) {
	return d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Write opens a file for reading and writing, and makes it if it is not there.
func (d *Dir) Write(name string, perm fs.FileMode) (*os.File, error) {
	return d.OpenFile(name, os.O_RDWR|os.O_CREATE, perm)
}

// Move renames a file or directory, and fails with fs.ErrExist rather than replace one.
func Move(from *Dir, name string, to *Dir, newName string) error {
	return moveChecked(from, name, to, newName)
}

// Swap puts a file in the target's place, atomically. The file that was there is
// left under the first name, if the file system allows, so that the caller can
// see what it replaced and swap back.
func Swap(from *Dir, name string, to *Dir, target string) error {
	return swapLinked(from, name, to, target)
}

// Flush makes the directory's names durable.
func (d *Dir) Flush() error {
	if runtime.GOOS == "windows" {
		return nil // a directory opened for reading cannot be flushed there
	}
	return d.file.Sync()
}

// FlushAll is not supported here.
func (d *Dir) FlushAll() error { return errors.ErrUnsupported }

// StartFlush does nothing here.
func StartFlush(*os.File, int64, int64) {}

// Room is not known here; a write that does not fit fails by itself.
func (d *Dir) Room() int64 { return math.MaxInt64 }

// Writers cannot be told here.
func Writers(*os.File) Use { return Unknown }
