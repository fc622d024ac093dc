package disk

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// CanFlushAll reports whether FlushAll works on this platform.
const CanFlushAll = true

// Look describes a name in d. One that is not there is Absent, and no error.
func (d *Dir) Look(name string) (Stat, error) {
	s, err := statx(d.file, name, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, fs.ErrNotExist) {
		return Stat{}, nil
	}
	return s, err
}

// StatFile describes an open file.
func StatFile(f *os.File) (Stat, error) { return statx(f, "", unix.AT_EMPTY_PATH) }

func statx(at *os.File, name string, flags int) (Stat, error) {
	var x unix.Statx_t
	err := inDirectory(func() error {
		return unix.Statx(int(at.Fd()), name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	}, name)
	if err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	s := Stat{
		Kind: Special, Perm: fs.FileMode(x.Mode).Perm(), Size: int64(x.Size),
		Modified: nanos(x.Mtime), Changed: nanos(x.Ctime), ID: ID{Inode: x.Ino},
		Mount: x.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	}
	if x.Mask&unix.STATX_BTIME != 0 {
		s.ID.Birth = nanos(x.Btime)
	}
	switch x.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.Kind = File
	case unix.S_IFDIR:
		s.Kind = Directory
	case unix.S_IFLNK:
		s.Kind = Link
	}
	return s, nil
}

// Read opens a file for reading. It neither follows a link nor waits for a pipe.
func (d *Dir) Read(name string) (*os.File, error) {
	return d.open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Write opens a file for reading and writing, and makes it if it is not there.
func (d *Dir) Write(name string, perm fs.FileMode) (*os.File, error) {
	return d.open(name, unix.O_RDWR|unix.O_CREAT, perm)
}

func (d *Dir) open(name string, flags int, perm fs.FileMode) (*os.File, error) {
	var fd int
	err := inDirectory(func() (err error) {
		fd, err = unix.Openat(int(d.file.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(perm))
		return err
	}, name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Move renames a file or directory, and fails with fs.ErrExist rather than replace one.
func Move(from *Dir, name string, to *Dir, newName string) error {
	err := rename(from, name, to, newName, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) {
		return moveChecked(from, name, to, newName)
	}
	return err
}

// Swap puts a file in the target's place, atomically. The file that was there is
// left under the first name, if the file system allows, so that the caller can
// see what it replaced and swap back.
func Swap(from *Dir, name string, to *Dir, target string) error {
	err := rename(from, name, to, target, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) {
		return swapLinked(from, name, to, target)
	}
	return err
}

// rename fails with EINVAL on a file system that lacks the flag, as NFS does.
func rename(from *Dir, name string, to *Dir, newName string, flag uint) error {
	err := inDirectory(func() error {
		return unix.Renameat2(int(from.file.Fd()), name, int(to.file.Fd()), newName, flag)
	}, name, newName)
	if err != nil {
		return &os.LinkError{Op: "rename", Old: name, New: newName, Err: err}
	}
	return nil
}

// Flush makes the directory's names durable.
func (d *Dir) Flush() error { return d.file.Sync() }

// FlushAll makes everything on d's file system durable, in one commit.
func (d *Dir) FlushAll() error {
	return os.NewSyscallError("syncfs", unix.Syncfs(int(d.file.Fd())))
}

// StartFlush begins writing out a range, so that a later Sync has less to wait for.
func StartFlush(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // a hint: Sync reports
}

// Room is how many more bytes d's file system can take.
func (d *Dir) Room() int64 {
	var s unix.Statfs_t
	if unix.Fstatfs(int(d.file.Fd()), &s) != nil || s.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(s.Bavail) * int64(s.Bsize) //nolint:unconvert // 32 bits on some targets
}

// Writers says whether some program has f open for writing. The kernel refuses
// a read lease exactly then.
func Writers(f *os.File) Use {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing f also ends it
		return Closed
	case errors.Is(err, unix.EAGAIN):
		return Open
	}
	return Unknown
}

// inDirectory makes a call that os.Root does not guard, unless a name would lead out of its directory.
func inDirectory(call func() error, names ...string) error {
	for _, name := range names {
		if name == ".." || strings.Contains(name, "/") {
			return fs.ErrInvalid
		}
	}
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
