package replica

import (
	"context"
	"slices"
	"sync"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

// offers are the callers that say they can serve a candidate its handoff, in the order of their
// turns. Each has one place, so however often a liar calls, every other comes before its next turn.
type offers struct {
	mu      sync.Mutex
	waiting []wire.Key
	added   bell.Bell
}

func newOffers() *offers { return &offers{added: bell.New()} }

// add queues a caller. There are few that are known, and each always finds room.
func (o *offers) add(caller wire.Key, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if slices.Contains(o.waiting, caller) || !known && len(o.waiting) >= maxOffers {
		return
	}
	o.waiting = append(o.waiting, caller)
	o.added.Ring()
}

// next waits for the next turn.
func (o *offers) next(ctx context.Context) (wire.Key, error) {
	for ctx.Err() == nil {
		o.mu.Lock()
		waiting := o.waiting
		o.waiting = waiting[min(1, len(waiting)):]
		o.mu.Unlock()
		if len(waiting) > 0 {
			return waiting[0], nil
		}
		bell.Wait(ctx, o.added)
	}
	return wire.Key{}, ctx.Err()
}
