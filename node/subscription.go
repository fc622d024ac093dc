package node

import (
	"context"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// Changes is the net effect of all edits, local or not, since a subscription's last look.
type Changes struct {
	// Reset says to forget what was seen before: the rest describes the objects as if
	// they had been empty. So it is at first, and for a subscriber that has fallen far behind.
	Reset bool
	// Edited has one entry for each object that gained ops: a Kv's keys, or a Seq's splices.
	// Those ascend and apply in turn, so the new elements are those that the Seq now has from Pos on.
	Edited []dag.Edit
	// Placed lists the objects whose [dag.Placement] may have changed.
	Placed []dag.Object
}

// A Subscription keeps one copy of a space's objects, such as a screen or an index, in step.
// It has no queue: changes that wait for it are summed, so it never holds up an edit, and
// takes bounded memory however long it goes unread.
type Subscription struct{ watcher *space.Watcher }

// Subscribe starts a subscription, whose first [Subscription.Next] tells all that the space holds.
func (s *Space) Subscribe() *Subscription { return &Subscription{s.space.Watch()} }

// Next waits until there are changes. It then runs read as [Space.View] would, with the objects
// exactly as those changes left them. If read fails or panics, the next changes are a Reset.
func (sub *Subscription) Next(ctx context.Context, read func(objects *dag.Store, changes Changes) error) error {
	return sub.watcher.Next(ctx, func(objects *dag.Store, changes space.Changes) error {
		return read(objects, Changes(changes))
	})
}

// Close ends the subscription: Next returns [ErrClosed]. It waits for nothing.
func (sub *Subscription) Close() { sub.watcher.Close() }
