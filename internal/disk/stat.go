package disk

import (
	"io/fs"
	"time"
)

// Kind is what a name holds. The values are stored.
type Kind uint8

// The kinds of thing in a directory.
const (
	Absent Kind = iota
	File
	Directory
	Link
	Special // a socket, pipe or device
)

// ID follows a file through renames. The zero ID means that the platform has none.
type ID struct {
	_     struct{} `cbor:",toarray"`
	Inode uint64
	Birth int64 // tells a file from a later one that reuses its inode; 0 if unknown
}

// Stat describes a file without following a link. Times are Unix nanoseconds.
// Two equal Stats mean equal content, unless the first was Racy.
type Stat struct {
	_        struct{} `cbor:",toarray"`
	Kind     Kind
	Perm     fs.FileMode
	Size     int64
	Modified int64
	Changed  int64 // of the inode, which no program can set back
	ID       ID
	Mount    bool // another file system is mounted here
}

// Exec reports whether the file's owner may run it.
func (s Stat) Exec() bool { return s.Kind == File && s.Perm&0o100 != 0 }

// Renamed reports whether s is the file that was, after at most a rename.
func (s Stat) Renamed(was Stat) bool {
	s.Changed = was.Changed
	return s == was
}

// Touched is when the file was last changed in any way.
func (s Stat) Touched() time.Time {
	if s.Changed == 0 {
		return time.Unix(0, s.Modified)
	}
	return time.Unix(0, s.Changed)
}

// Racy reports whether a write at the given time could have left s as it is,
// because it fell in the same tick of the file system's clock.
func (s Stat) Racy(read time.Time) bool {
	tick := 20 * time.Millisecond
	if s.Modified%int64(time.Second) == 0 && s.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // FAT, and others that keep whole seconds
	}
	return read.Sub(s.Touched()).Abs() < tick
}

// Use is whether a file is open for writing.
type Use uint8

// The answers of Writers.
const (
	Unknown Use = iota
	Closed
	Open
)
