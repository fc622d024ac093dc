package folder

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// Retention says how long content that was replaced or deleted is kept. A zero field has its default.
type Retention struct {
	Age  time.Duration
	Size int64 // of the folder's trash
}

// DefaultRetention is a month, within 10 GiB.
var DefaultRetention = Retention{Age: 30 * 24 * time.Hour, Size: 10 << 30}

func (r Retention) orDefault() Retention {
	return Retention{cmp.Or(r.Age, DefaultRetention.Age), cmp.Or(r.Size, DefaultRetention.Size)}
}

// collect drops old content when it is time: files from the trash, and the blocks
// that neither a current nor a recent version needs. Ops stay.
func (m *mirror) collect() error {
	if time.Now().Before(m.collectAt) {
		return nil
	}
	m.collectAt = time.Now().Add(min(collectEvery, m.Keep.Age))
	m.pruneTrash()
	since := time.Now().Add(-m.Keep.Age).UnixMilli()
	old, needed := map[space.Digest]bool{}, map[space.Digest]bool{}
	for _, n := range m.model.nodes {
		m.view(func(store *dag.Store) {
			past := m.model.past(store, n)
			live := liveVersions(n, past, since)
			for _, e := range past {
				for _, d := range m.blocksOf(e.version) {
					if live[e.id] {
						needed[d] = true
					} else {
						old[d] = true
					}
				}
			}
		})
	}
	maps.DeleteFunc(old, func(d space.Digest, _ bool) bool { return needed[d] || !m.Space.HasBlock(d) })
	if len(old) == 0 {
		return nil
	}
	return m.Space.DropBlocks(slices.Collect(maps.Keys(old)))
}

// liveVersions are those that stand, are on this disk or were replaced since a time, and those that they edit.
func liveVersions(n *node, past []event, since int64) map[dag.ID]bool {
	live := map[dag.ID]bool{}
	for _, id := range append(n.headIDs(), n.headsOnDisk()...) {
		live[id] = true
	}
	for _, e := range slices.Backward(past) {
		var kept []dag.ID
		if e.Time >= since {
			kept = e.over
		}
		if live[e.id] && e.version != nil {
			kept = slices.Concat(kept, e.version.From)
		}
		for _, id := range kept {
			live[id] = true
		}
	}
	return live
}

// blocksOf lists the blocks that may be stored for a version.
func (m *mirror) blocksOf(v *version) (blocks []space.Digest) {
	if v == nil {
		return nil
	}
	contents := []content{v.Content}
	if v.LongEdit != nil {
		contents = append(contents, *v.LongEdit)
	}
	for _, c := range contents {
		var stored []chunk
		if v.Form != formBinary {
			stored, _ = c.chunks(m.Space) // without its list, none of them was fetched
		}
		if c.Listed {
			stored = append(stored, c.Chunks...)
		}
		for _, c := range stored {
			blocks = append(blocks, c.Digest)
		}
	}
	return blocks
}
