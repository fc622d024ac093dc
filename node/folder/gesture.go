package folder

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// gestures makes the ops for what a user did. Each overwrites exactly the heads
// that it is given, so that it is concurrent with what that user had not seen.
type gestures struct {
	store   *dag.Store
	model   *model
	by      note
	made    []dag.ID // objects that the model has yet to read again
	revived map[*node]bool
	doomed  []*node // to delete in the changes that follow, since they may be too many for one
	err     error   // of storing a block
}

// edit runs f as one durable change, and brings the model up to it. The index is
// saved in the same write: one that had missed a save would have it made twice.
func (m *mirror) edit(f func(*gestures)) error {
	g := &gestures{model: m.model, by: note{Device: m.Device, Time: time.Now().UnixMicro()}}
	err := m.Space.EditWith(func(store *dag.Store) space.Records {
		g.store, m.editing = store, store
		f(g)
		m.editing = nil
		slices.SortFunc(g.made, dag.ID.Compare)
		for _, origin := range slices.Compact(g.made) {
			m.model.refresh(store, origin)
		}
		return m.index.takeUnsaved(m.Index)
	})
	if err = errors.Join(err, g.err); err != nil {
		return err
	}
	return editInBatches(m, g.doomed, func(g *gestures, n *node) { g.delete(n, n.headIDs()) })
}

// editInBatches makes a gesture for each item, in changes of a bounded size.
func editInBatches[T any](m *mirror, items []T, gesture func(*gestures, T)) error {
	began := time.Now().UnixMicro()
	for batch := range slices.Chunk(items, batchFiles) {
		err := m.edit(func(g *gestures) {
			g.by.Time = began // one act, one moment in the log
			for _, item := range batch {
				gesture(g, item)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// view reads the space's objects, also from within an edit.
func (m *mirror) view(read func(*dag.Store)) {
	if m.editing != nil {
		read(m.editing)
	} else {
		m.Space.View(read)
	}
}

// noted adds who made an op, and returns the op as the heads that it leaves.
func (g *gestures) noted(n *node, op dag.ID) []dag.ID {
	data, _ := encoding.Marshal(g.by) // no field can fail
	g.kv(n).PutOver(noteKey(op), dag.Bytes(data), nil)
	return []dag.ID{op}
}

func (g *gestures) kv(n *node) *dag.Kv {
	g.made = append(g.made, n.origin)
	return g.store.Kv(n.origin)
}

func (g *gestures) insert(dir *node, value dag.Value) dag.ID {
	seq := g.store.Seq(dir.dir.seq)
	return seq.Insert(seq.Len(), value)
}

// create gives birth to an object. The value is random so that two devices that
// make the same name in the same directory make two objects.
func (g *gestures) create(dir *node, name string) *node {
	var nonce [12]byte
	rand.Read(nonce[:])
	n := g.model.node(g.insert(dir, dag.Bytes(nonce[:])))
	g.kv(n).PutOver(dag.Link(n.origin), dag.Bytes([]byte(name)), nil)
	return n
}

func (g *gestures) createDirectory(dir *node, name string) view {
	n := g.create(dir, name)
	n.dir = &directory{seq: g.kv(n).PutOver(keyChildren, present, nil)}
	return view{node: n, Heads: g.put(n, present, nil)}
}

// put overwrites content heads, and returns the one that stands for them.
func (g *gestures) put(n *node, value dag.Value, over []dag.ID) []dag.ID {
	return g.noted(n, g.kv(n).PutOver(keyContent, value, over))
}

func (g *gestures) delete(n *node, over []dag.ID) { g.put(n, dag.Tombstone(), over) }

// keep puts one head again, over others: it is the one that was chosen.
func (g *gestures) keep(n *node, id dag.ID, over []dag.ID) dag.ID {
	again := g.again(n, id, func(v *version) { v.Aside, v.Stale, v.Carried = false, false, false })
	return g.put(n, again, append([]dag.ID{id}, over...))[0]
}

// carry puts a head again with a move that was guessed. The file may really be a new one
// with the old one's bytes, and must not go with a deletion of that.
func (g *gestures) carry(n *node, id dag.ID) []dag.ID {
	return []dag.ID{g.kv(n).PutOver(keyContent, g.again(n, id, func(v *version) { v.Carried = true }), []dag.ID{id})}
}

// again is a value that says what a head says, with other flags.
func (g *gestures) again(n *node, id dag.ID, flag func(*version)) dag.Value {
	put, _ := g.kv(n).Entry(id)
	v := parseVersion(put.Value)
	if v == nil {
		return put.Value
	}
	if v.From != nil {
		v.From, v.Edit, v.LongEdit = []dag.ID{id}, nil, nil
	}
	flag(v)
	return v.value()
}

func (g *gestures) setExec(n *node, exec bool) {
	kv := g.kv(n)
	var over []dag.ID
	for _, put := range kv.Get(keyExec) {
		over = append(over, put.ID)
	}
	kv.PutOver(keyExec, dag.Bool(exec), over)
}

// move links n into dir under a name, and returns its new placement head.
func (g *gestures) move(n, dir *node, name string, over []dag.ID) []dag.ID {
	// The link hangs from its name. Otherwise two devices that rename n differently would make one op.
	g.insert(dir, dag.Bytes([]byte(name)))
	atom := g.insert(dir, dag.Link(n.origin))
	g.kv(n).PutOver(dag.Link(atom), dag.Bytes([]byte(name)), nil)
	return g.place(n, atom, over)
}

func (g *gestures) place(n *node, atom dag.ID, over []dag.ID) []dag.ID {
	return g.noted(n, g.kv(n).PlaceOver(atom, over))
}

// revive undoes the deletion of n and of the directories above it, and of those
// in them that outlived their deletion.
func (g *gestures) revive(n *node) {
	for depth := 0; n.parent != nil && depth <= maxDepth; n, depth = n.parent, depth+1 {
		g.reviveShown(n, depth)
	}
}

func (g *gestures) reviveShown(n *node, depth int) {
	if n.dir == nil || len(n.heads) == 0 || !n.deleted() || g.revived[n] || depth > 2*maxDepth {
		return
	}
	if g.revived == nil {
		g.revived = map[*node]bool{}
	}
	g.revived[n] = true
	g.put(n, present, n.headIDs())
	for _, namesakes := range n.dir.children {
		for _, child := range namesakes {
			if child.shown {
				g.reviveShown(child, depth+1)
			}
		}
	}
}

// deleteAll deletes n and all that is shown in it.
func (g *gestures) deleteAll(n *node) {
	g.doomed = slices.DeleteFunc(below([]*node{n}), (*node).deleted)
}
