package folder

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// Retention says how long content that was replaced or deleted is kept. A zero field has its
// default: 30 days, and 10 GiB.
type Retention struct {
	Age  time.Duration
	Size int64 // of the folder's trash
}

func (r Retention) orDefault() Retention {
	return Retention{cmp.Or(r.Age, keptFor), cmp.Or(r.Size, keptBytes)}
}

// collect drops old content when it is time: files from the trash, and the blocks
// that no current version has needed for a while. Ops stay.
func (m *mirror) collect() error {
	now := time.Now()
	if now.Before(m.collectAt) || m.joining {
		return nil
	}
	m.collectAt = now.Add(min(collectEvery, m.Keep.Age))
	m.pruneTrash()
	// Age counts from when this device found a block unneeded: the change that
	// replaced it may have been made long ago, or by a wrong clock.
	known, err := get[[]deadBlock](m, deadKey)
	if err != nil {
		return err
	}
	since := map[space.Digest]int64{}
	for _, block := range known {
		since[block.Digest] = block.Since
	}
	var kept []deadBlock
	var expired []space.Digest
	for d := range m.unneededBlocks() {
		if first := cmp.Or(since[d], now.UnixMilli()); now.Sub(time.UnixMilli(first)) >= m.Keep.Age {
			expired = append(expired, d)
		} else {
			kept = append(kept, deadBlock{Digest: d, Since: first})
		}
	}
	return errors.Join(m.Space.DropBlocks(expired), put(m, deadKey, kept[:min(len(kept), maxDead)]), m.turn())
}

type deadBlock struct {
	_      struct{} `cbor:",toarray"`
	Digest space.Digest
	Since  int64 // Unix milliseconds
}

// unneededBlocks are stored for past versions only.
func (m *mirror) unneededBlocks() map[space.Digest]bool {
	old, needed := map[space.Digest]bool{}, map[space.Digest]bool{}
	for _, n := range m.model.nodes {
		var past []event
		m.view(func(store *dag.Store) { past = m.model.past(store, n) })
		// A version is live if it stands, is on this disk, or is edited by a live one.
		live := map[dag.ID]bool{}
		for _, id := range append(n.headIDs(), n.headsOnDisk()...) {
			live[id] = true
		}
		for _, e := range slices.Backward(past) {
			into := old
			if live[e.id] && e.version != nil {
				into = needed
				for _, id := range e.version.From {
					live[id] = true
				}
			}
			for _, d := range m.blocksOf(e.version) {
				into[d] = true
			}
		}
	}
	maps.DeleteFunc(old, func(d space.Digest, _ bool) bool { return needed[d] || !m.Space.HasBlock(d) })
	return old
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
