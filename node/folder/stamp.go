package folder

import (
	"context"
	"errors"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// A stamp says which directory a stored index describes. It is stored once a
// whole scan is. Without one that fits, the folder is joining.
type stamp struct {
	Marker marker       `cbor:"0,keyasint"`
	State  disk.ID      `cbor:"1,keyasint"` // of StateDir, which a copy of the folder does not share
	Rules  space.Digest `cbor:"2,keyasint"` // of the ignore patterns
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
	m.stamp.Rules = old.Rules
	now := m.stamp.Marker
	return old.Marker.Copy == now.Copy && old.Marker.Turn <= now.Turn && old.State == m.stamp.State, errors.Join(err, stateErr)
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
	return put(m, stampKey, m.stamp)
}
