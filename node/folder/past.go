package folder

import (
	"cmp"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// ancestry lists heads and all that parents leads to from them, each once and
// after its own. A peer chooses the depth, so it does not recurse.
func ancestry(heads []dag.ID, parents func(dag.ID) []dag.ID) (order []dag.ID) {
	type frame struct {
		id       dag.ID
		expanded bool
	}
	var stack []frame
	push := func(ids []dag.ID) {
		for _, id := range ids {
			stack = append(stack, frame{id: id})
		}
	}
	seen := map[dag.ID]bool{}
	for push(heads); len(stack) > 0; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if top.expanded {
			order = append(order, top.id)
		} else if !seen[top.id] {
			seen[top.id], stack = true, append(stack, frame{top.id, true})
			push(parents(top.id))
		}
	}
	return order
}

// placeAncestry is the ancestry of some heads of a placement register.
func placeAncestry(kv *dag.Kv, heads []dag.ID) []dag.ID {
	return ancestry(heads, func(id dag.ID) []dag.ID { op, _ := kv.Op(id); return op.Set })
}

// An event is one op in a node's past.
type event struct {
	head    // of its content, unless it is a move
	version *version
	node    *node
	to      *spot // of a move
	over    []dag.ID
	// note is as its author gave it, but never earlier than what it overwrites.
	note
}

func (e event) deleted() bool { return e.to == nil && e.head.deleted() }

// past lists what happened to n, oldest first.
func (m *model) past(store *dag.Store, n *node) []event {
	kv, ok := store.LookupKv(n.origin)
	if !ok {
		return nil
	}
	var events []event
	times := map[dag.ID]int64{}
	add := func(e event) {
		if notes := kv.Get(noteKey(e.id)); len(notes) > 0 {
			data, _ := notes[0].Value.AsBytes()
			_ = decoding.Unmarshal(data, &e.note) // a malformed one leaves the op anonymous
		} else if e.version != nil {
			e.note = note{Device: e.version.Device, Time: e.version.Saved}
		}
		for _, id := range e.over {
			e.Time = max(e.Time, times[id])
		}
		times[e.id], events = e.Time, append(events, e)
	}
	for _, id := range ancestry(n.headIDs(), kv.Overwrites) {
		if put, _ := kv.Entry(id); put.Key == keyContent {
			add(event{head: newHead(put), version: parseVersion(put.Value), node: n, over: kv.Overwrites(id)})
		}
	}
	for _, id := range placeAncestry(kv, n.places) {
		op, _ := kv.Op(id)
		if to := m.spot(store, kv, op.Value); op.Kind == dag.OpPlace && to.parent != nil {
			add(event{head: head{id: id}, node: n, to: &to, over: op.Set})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.Time, b.Time) })
	return events
}

// A formerName is a name that a node has had.
type formerName struct {
	dir  *node
	name string
}

// formerNames lists every name of the nodes that have moved.
func (m *model) formerNames(store *dag.Store) map[formerName][]*node {
	names := map[formerName][]*node{}
	moved := slices.DeleteFunc(slices.Collect(maps.Values(m.nodes)), func(n *node) bool { return len(n.places) == 0 })
	slices.SortFunc(moved, byOrigin)
	for _, n := range moved {
		kv := store.Kv(n.origin)
		for _, key := range kv.Keys() {
			if atom, ok := key.AsLink(); ok {
				at := m.spot(store, kv, atom)
				names[formerName{at.parent, at.name}] = append(names[formerName{at.parent, at.name}], n)
			}
		}
	}
	return names
}

// below lists nodes and all that is in them, deleted or not.
func below(nodes []*node) []*node {
	all, seen := slices.Clone(nodes), map[*node]bool{}
	for i := 0; i < len(all); i++ {
		if n := all[i]; n.dir != nil && !seen[n] {
			seen[n] = true
			for _, namesakes := range n.dir.children {
				all = append(all, namesakes...)
			}
		}
	}
	return all
}
