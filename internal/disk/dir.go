// Package disk gives a synced folder the file system calls that it needs and
// package os lacks: a file's lasting identity, renames that never clobber, and
// flushing many files at once.
//
// Every directory is reached through an os.Root, and the calls that bypass it take
// one element of a path, so no name can lead outside the folder.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// reading never waits for a pipe. Without that flag, package os also spends four calls on setting it.
const reading = os.O_RDONLY | syscall.O_NONBLOCK

// Dir is an open directory of a folder. It is safe for concurrent use.
type Dir struct {
	*os.Root
	top  *os.Root // the folder's root, for calls that span two directories
	path string   // below top, when it was opened
	file *os.File
}

// OpenFolder opens the root of a folder.
func OpenFolder(name string) (*Dir, error) {
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return newDir(root, root, ".")
}

// OpenDir opens the directory at a slash-separated path below d.
func (d *Dir) OpenDir(name string) (*Dir, error) {
	root, err := d.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	return newDir(root, d.top, path.Join(d.path, name))
}

func newDir(root, top *os.Root, name string) (*Dir, error) {
	file, err := root.OpenFile(".", reading, 0)
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &Dir{Root: root, top: top, path: name, file: file}, nil
}

// Close releases the directory.
func (d *Dir) Close() error { return errors.Join(d.file.Close(), d.Root.Close()) }

// Self describes the directory itself.
func (d *Dir) Self() (Stat, error) { return StatFile(d.file) }

// IsAt reports whether a path leads to this very directory.
func (d *Dir) IsAt(path string) bool {
	open, err := d.file.Stat()
	there, err2 := os.Stat(path)
	return err == nil && err2 == nil && os.SameFile(open, there)
}

// Names lists the directory, in the order of bytes.
func (d *Dir) Names() ([]string, error) {
	file, err := d.OpenFile(".", reading, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// moveChecked is Move where the kernel cannot refuse an existing target itself.
func moveChecked(from *Dir, name string, to *Dir, newName string) error {
	if target, err := to.Lstat(newName); err == nil {
		// A change of case finds the source itself under its new name.
		if source, err := from.Lstat(name); err != nil || !os.SameFile(source, target) {
			return &os.LinkError{Op: "rename", Old: name, New: newName, Err: fs.ErrExist}
		}
	}
	return from.top.Rename(path.Join(from.path, name), path.Join(to.path, newName))
}

// swapLinked is Swap where the kernel has no such call. The target's name holds
// a whole file throughout; without hard links, the old one is simply replaced.
func swapLinked(from *Dir, name string, to *Dir, target string) error {
	source, target := path.Join(from.path, name), path.Join(to.path, target)
	old := source + ".old"
	linked := from.top.Link(target, old) == nil
	if err := from.top.Rename(source, target); err != nil {
		_ = from.top.Remove(old) // the target is still in place
		return err
	}
	if !linked {
		return nil
	}
	return from.top.Rename(old, source)
}

// ReadAt fills buf from the file at a slash-separated path below d.
func (d *Dir) ReadAt(name string, buf []byte, offset int64) error {
	file, err := d.OpenFile(name, reading, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(buf, offset)
	return err
}
