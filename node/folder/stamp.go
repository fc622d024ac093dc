package folder

import (
	"context"
	"errors"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/internal/disk"
)

// A stamp says which directory a stored index describes. It is stored once a
// whole scan is. Without one that fits, the folder is joining.
type stamp struct {
	Marker marker  `cbor:"0,keyasint"`
	State  disk.ID `cbor:"1,keyasint"` // of StateDir, which a copy of the folder does not share
	Rules  string  `cbor:"2,keyasint"` // the ignore patterns in force
	// Marked is when the marker was written, by the file system. It stands in for State
	// where inodes have no birth times, and may be numbered afresh at each mount.
	Marked int64 `cbor:"3,keyasint"`
	// Team stands for the shared ignore files while a device that has joined has yet to write them.
	Team [][]byte `cbor:"4,keyasint,omitempty"`
}

var (
	stampKey = ds.NewKey("/stamp")
	deadKey  = ds.NewKey("/dead")
)

// get reads one of the folder's own records. One that is absent or damaged is zero.
func get[T any](m *mirror, key ds.Key) (record T, err error) {
	data, err := m.Index.Get(m.ctx, key)
	if err != nil && !errors.Is(err, ds.ErrNotFound) {
		return record, err
	}
	if decoding.Unmarshal(data, &record) != nil {
		return *new(T), nil
	}
	return record, nil
}

func put[T any](m *mirror, key ds.Key, record T) error {
	data, _ := encoding.Marshal(record) // no field can fail
	return m.Index.Put(context.WithoutCancel(m.ctx), key, data)
}

// readStamp reports whether the stored index is this directory's, and not a copy's or a later state's.
func (m *mirror) readStamp() (fits bool, err error) {
	old, err := get[stamp](m, stampKey)
	state, stateErr := m.root.Look(StateDir)
	if m.stamp.State = state.ID; state.ID.Birth != 0 {
		m.stamp.State.Inode = 0 // some file systems make it up at each mount
	}
	now := m.stamp.Marker
	same := old.State == m.stamp.State || state.ID.Birth == 0 && old.Marked == m.marked()
	if fits = old.Marker.Copy == now.Copy && old.Marker.Turn <= now.Turn && same; fits {
		m.stamp.Rules, m.stamp.Team = old.Rules, old.Team
	}
	m.ignores = newIgnores(m.stamp.Rules)
	return fits, errors.Join(err, stateErr)
}

// marked is in the two seconds that FAT keeps. It is 0 if the marker cannot be read.
func (m *mirror) marked() int64 {
	dir, err := m.root.OpenDir(StateDir)
	if err != nil {
		return 0
	}
	defer dir.Close()
	stat, _ := dir.Look(markerFile)
	return stat.Changed / int64(2*time.Second)
}

// turn marks the directory as newer than any backup so far. The marker goes first,
// so that a crash leaves it ahead of the stamp and never behind.
func (m *mirror) turn() (err error) {
	if err := m.checkRoot(); err != nil {
		return err
	}
	next := m.stamp.Marker
	if next.Turn++; next.write(m.Path) == nil { // a full disk is no reason to stop
		m.stamp.Marker = next
	}
	m.stamp.Marked = m.marked()
	return put(m, stampKey, m.stamp)
}
