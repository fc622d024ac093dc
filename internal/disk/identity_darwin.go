package disk

import (
	"io/fs"
	"syscall"
)

func identity(info fs.FileInfo) (id ID, changed int64) {
	s := info.Sys().(*syscall.Stat_t)
	// APFS does not reuse inodes, and setting an old date moves the birth time back.
	return ID{Inode: s.Ino}, s.Ctimespec.Nano()
}

func device(info fs.FileInfo) int32 { return info.Sys().(*syscall.Stat_t).Dev }
