package folder

import (
	"context"
	"math"
	"slices"
	"strconv"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/keytransform"
	"github.com/ipfs/go-datastore/query"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// The stored index is saved with the ops that it describes, and after the files
// are durable. Any record may still be stale or lost: a scan then matches the
// file to its node again, and never reads the gap as a deletion.

const (
	entryPrefix = "/entry"
	trashKey    = math.MaxUint64 // as the root has 0
)

func entryKey(key uint64) ds.Key { return ds.RawKey(entryPrefix + "/" + strconv.FormatUint(key, 36)) }

// loaded says how far a stored index can be relied on.
type loaded struct {
	complete bool     // it covers the whole folder
	ahead    bool     // it names ops that the space does not hold
	husks    []*entry // that show no node
}

// readEntries reads the stored entries, by key. One that is damaged is nil.
func readEntries(ctx context.Context, db ds.Read) (map[uint64]*entry, error) {
	results, err := db.Query(ctx, query.Query{Prefix: entryPrefix})
	if err != nil {
		return nil, err
	}
	defer results.Close()
	entries := map[uint64]*entry{}
	for result, ok := results.NextSync(); ok; result, ok = results.NextSync() {
		if result.Error != nil {
			return nil, result.Error
		}
		key, _ := strconv.ParseUint(result.Key[len(entryPrefix)+1:], 36, 64)
		if entries[key] = (&entry{key: key}); key == 0 || decoding.Unmarshal(result.Value, &entries[key].record) != nil {
			entries[key] = nil
		}
	}
	return entries, nil
}

// buildIndex binds stored entries to the model, if they fit this directory. It
// leaves out those that it cannot bind; saving the index then forgets them.
func buildIndex(stored map[uint64]*entry, fits bool, s Space, m *model) (*index, loaded) {
	x := &index{
		root: &entry{record: record{Stat: disk.Stat{Kind: disk.Directory}}}, space: s,
		byID: make(map[disk.ID]*entry, len(stored)), chunks: map[space.Digest][]extent{}, unsaved: map[uint64]*entry{},
	}
	below := map[uint64][]*entry{}
	for key, e := range stored {
		if key != trashKey {
			x.lastKey = max(x.lastKey, key)
		}
		if e != nil && fits {
			below[e.Parent] = append(below[e.Parent], e)
		}
	}
	x.trash = &entry{key: trashKey, parent: x.root, record: record{Name: trashPath}}
	x.show(x.root, view{node: m.root})
	var state loaded
	s.View(func(store *dag.Store) {
		for dirs := []*entry{x.root, x.trash}; len(dirs) > 0; dirs = dirs[1:] {
			slices.SortFunc(below[dirs[0].key], byAge)
			for _, e := range below[dirs[0].key] {
				if !m.bind(store, e.Views) {
					state.ahead = true
					continue
				}
				// One had taken the other's name, and the other was yet to be deleted. A scan tells which.
				if twin := dirs[0].children[e.Name]; twin != nil {
					x.move(twin, dirs[0], parkedName())
				}
				delete(stored, e.key)
				if x.restore(e, dirs[0]); e.isDir() {
					dirs = append(dirs, e)
				}
				delete(x.unsaved, e.key) // or it would grow to hold them all
				if len(e.Views) == 0 && !e.within(x.trash) {
					state.husks = append(state.husks, e)
				}
			}
		}
	})
	x.unsaved = map[uint64]*entry{}
	for key := range stored {
		x.unsaved[key] = nil
	}
	state.complete = fits && len(stored) == 0
	return x, state
}

// bind finds the nodes of stored views, and reports whether their ops are all held.
func (m *model) bind(store *dag.Store, views []view) bool {
	for i, v := range views {
		n := m.nodes[v.Origin]
		if views[i].node = n; n == m.detached {
			continue
		}
		kv, ok := store.LookupKv(v.Origin)
		if n == nil || !ok {
			return false
		}
		for _, ids := range [][]dag.ID{v.Heads, v.Places, v.Among} {
			for _, id := range ids {
				if slices.ContainsFunc(n.heads, func(h head) bool { return h.id == id }) {
					continue // as nearly all are, and to ask would unpack the Kv
				}
				if _, held := kv.Op(id); !held {
					return false
				}
			}
		}
	}
	return true
}

func (x *index) restore(e, dir *entry) {
	x.move(e, dir, e.Name)
	x.setStat(e, e.Stat)
	c := e.Content
	e.Content = content{}
	x.setContent(e, e.Form, c)
	for _, v := range e.Views {
		v.node.entries = append(v.node.entries, e)
	}
}

// takeUnsaved encodes the entries that changed, but for those that show unrecorded work.
func (x *index) takeUnsaved(db *keytransform.Datastore) space.Records {
	delete(x.unsaved, x.root.key)
	records := make(space.Records, len(x.unsaved))
	for key, e := range x.unsaved {
		if e == nil {
			records[db.ConvertKey(entryKey(key))] = nil
		} else if !e.unrecorded() {
			records[db.ConvertKey(entryKey(key))], _ = encoding.Marshal(&e.record) // no field can fail
		}
	}
	if len(x.unsaved) > 0 {
		x.unsaved = map[uint64]*entry{}
	}
	return records
}

// saveIndex stores what the writer has done, and then lets go of the proof of it.
func (m *mirror) saveIndex() error {
	records := m.index.takeUnsaved(m.Index)
	if m.announced {
		records[m.Index.ConvertKey(arrivalsKey)], m.announced = nil, false
	}
	if err := m.Space.PutRecords(records); err != nil {
		return err
	}
	for _, name := range m.spent {
		_ = m.staging.Remove(name) // a sweep takes what is left
	}
	m.spent = nil
	return nil
}
