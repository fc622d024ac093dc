package replica

import (
	"maps"
	"slices"
	"sync"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A directory is where a network's members last said that they listen, and of which spaces
// they were members then. It is in memory only: they say it again whenever they connect.
type directory struct {
	mu       sync.Mutex
	listings map[wire.Key]*listing
}

type listing struct {
	addresses []wire.Address
	spaces    map[wire.SpaceID]bool
}

// isMember asks each running replica, since one may be a moment behind the three that certified a joining.
func (n *served) isMember(space wire.SpaceID, device wire.Key) bool {
	return slices.ContainsFunc(n.replicas, func(r *Replica) bool {
		return r.ctx.Err() == nil && r.seen.Load().state.IsMember(space, device)
	})
}

// exchangeAddresses takes a member's addresses, and gives it those of its space's other members.
func (n *served) exchangeAddresses(caller wire.Key, call wire.AddressCall, ingresses []wire.Card) wire.Answer {
	if !n.isMember(call.Space, caller) {
		return wire.Rejection{Code: wire.CodeNotMember}
	}
	d := &n.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	if n.succeeded() { // under the lock, so that a member is either turned away or dismissed
		return wire.Rejection{Code: wire.CodeHandover}
	}
	own := d.listings[caller]
	if own == nil {
		own = &listing{spaces: map[wire.SpaceID]bool{}}
		d.listings[caller] = own
	}
	own.addresses, own.spaces[call.Space] = call.Addrs, true

	answer, size := wire.AddressAnswer{Ingresses: ingresses}, 0
	// In the map's random order, so that in a large space each caller is told of different members.
	for key, other := range d.listings {
		if key == caller || !other.spaces[call.Space] || !n.isMember(call.Space, key) {
			continue
		}
		card := wire.Card{Key: key, Addresses: other.addresses}
		if size += len(wire.MustEncode(card)); size > maxAnswerCardBytes {
			break
		}
		answer.Members = append(answer.Members, card)
	}
	return answer
}

// fellows reports whether two devices are both members now of a space under which the first is listed.
// A retired committee cannot tell.
func (n *served) fellows(listed, other wire.Key) bool {
	if r := n.pick(); r == nil || n.ended(r) {
		return false
	}
	n.directory.mu.Lock()
	defer n.directory.mu.Unlock()
	l := n.directory.listings[listed]
	if l == nil {
		return false
	}
	maps.DeleteFunc(l.spaces, func(space wire.SpaceID, _ bool) bool { return !n.isMember(space, listed) })
	for space := range l.spaces {
		if n.isMember(space, other) {
			return true
		}
	}
	return false
}
