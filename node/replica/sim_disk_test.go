package replica

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/copse-p2p/copse/node/store"
)

var errPowerCut = errors.New("power cut")

// A simDisk knows what has been synced, and can fail at any one change.
type simDisk struct {
	names   map[string]*simFile
	history []map[string]*simFile // the directory at its last sync, and after each change since
	changes int
	failAt  int // the number of the change from which all fail; 0 for none
}

type simFile struct {
	disk          *simDisk
	data, durable []byte
	unsynced      []simWrite
}

type simWrite struct {
	at   int
	data []byte
}

func newSimDisk() *simDisk {
	return &simDisk{names: map[string]*simFile{}, history: []map[string]*simFile{{}}}
}

func (d *simDisk) change(do func()) error {
	if d.changes++; d.failAt > 0 && d.changes >= d.failAt {
		return errPowerCut
	}
	do()
	return nil
}

func (d *simDisk) changeNames(do func()) error {
	return d.change(func() {
		do()
		d.history = append(d.history, maps.Clone(d.names))
	})
}

func (d *simDisk) Open(name string) (store.File, error) {
	if f := d.names[name]; f != nil {
		return f, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (d *simDisk) Create(name string) (store.File, error) {
	f := &simFile{disk: d}
	return f, d.changeNames(func() { d.names[name] = f })
}

func (d *simDisk) Rename(from, to string) error {
	return d.changeNames(func() {
		d.names[to] = d.names[from]
		delete(d.names, from)
	})
}

func (d *simDisk) Remove(name string) error { return d.changeNames(func() { delete(d.names, name) }) }
func (d *simDisk) List() ([]string, error)  { return slices.Sorted(maps.Keys(d.names)), nil }
func (d *simDisk) Sync() error {
	return d.change(func() { d.history = d.history[len(d.history)-1:] })
}

// cutPower keeps what was synced, and of the rest whatever pieces chance picks.
func (d *simDisk) cutPower(rng *rand.Rand) {
	d.names = maps.Clone(d.history[rng.IntN(len(d.history))])
	d.history = []map[string]*simFile{maps.Clone(d.names)}
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		f := d.names[name]
		for _, w := range f.unsynced {
			switch cut := rng.IntN(len(w.data) + 1); rng.IntN(4) {
			case 0:
				f.durable = overwrite(f.durable, w)
			case 1:
				f.durable = overwrite(f.durable, simWrite{w.at, w.data[:cut]})
			case 2:
				f.durable = overwrite(f.durable, simWrite{w.at + cut, w.data[cut:]})
			}
		}
		f.data, f.unsynced = slices.Clone(f.durable), nil
	}
}

// backup copies the files as they are.
func (d *simDisk) backup() *simDisk {
	copied := newSimDisk()
	for name, f := range d.names {
		copied.names[name] = &simFile{disk: copied, data: slices.Clone(f.data), durable: slices.Clone(f.data)}
	}
	copied.history[0] = maps.Clone(copied.names)
	return copied
}

func overwrite(b []byte, w simWrite) []byte {
	b = append(b, make([]byte, max(0, w.at+len(w.data)-len(b)))...)
	copy(b[w.at:], w.data)
	return b
}

func (f *simFile) Close() error         { return nil }
func (f *simFile) Size() (int64, error) { return int64(len(f.data)), nil }

func (f *simFile) ReadAt(b []byte, at int64) (int, error) {
	n := copy(b, f.data[min(int(at), len(f.data)):])
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

func (f *simFile) WriteAt(b []byte, at int64) (int, error) {
	w := simWrite{int(at), slices.Clone(b)}
	return len(b), f.disk.change(func() { f.data, f.unsynced = overwrite(f.data, w), append(f.unsynced, w) })
}

func (f *simFile) Sync() error {
	if f.disk.changes+1 == f.disk.failAt && f.disk.failAt%2 == 0 {
		f.unsynced = nil // as Linux does: it keeps the pages, and believes them written
	}
	return f.disk.change(func() {
		for _, w := range f.unsynced {
			f.durable = overwrite(f.durable, w)
		}
		f.unsynced = nil
	})
}
