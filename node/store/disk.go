package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A Disk is one flat directory of a signer's files. A name that is created, renamed or removed is
// durable only after Sync, and a file's content only after its own. The simulator has one that
// loses everything else.
type Disk interface {
	// Open opens a file that exists, and Create an empty one.
	Open(name string) (File, error)
	Create(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	List() ([]string, error)
	Sync() error
}

// A File is an open file of a Disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Sync() error
}

// ReadAll returns the content of a file.
func ReadAll(d Disk, name string) ([]byte, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	return data, err
}

// Replace durably puts what fill writes in the place of a file. A crash leaves the old one or the new.
func Replace(d Disk, name string, fill func(File) error) error {
	next := name + ".next"
	f, err := d.Create(next)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Sync(), f.Close()); err == nil {
		err = d.Rename(next, name)
	}
	if err != nil {
		return errors.Join(err, d.Remove(next))
	}
	return d.Sync()
}

// Put is Replace with the content given.
func Put(d Disk, name string, data []byte) error {
	return Replace(d, name, func(f File) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
}

// A Dir is the Disk at a path. Only its user may read the files that it creates.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) Open(name string) (File, error)   { return d.open(name, 0) }
func (d Dir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }
func (d Dir) Rename(from, to string) error     { return os.Rename(d.path(from), d.path(to)) }
func (d Dir) Remove(name string) error         { return os.Remove(d.path(name)) }
func (d Dir) Sync() error                      { return SyncDir(string(d)) }

func (d Dir) open(name string, flags int) (File, error) {
	f, err := os.OpenFile(d.path(name), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d Dir) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }
