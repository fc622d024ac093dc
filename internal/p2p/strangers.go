package p2p

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
)

// LimitStrangers has a host of NewHost's hold to a stranger's limits each peer that dials it,
// unless knows is true of it or the connection manager protects it. Until then all are known.
//
// The resource manager calls knows with locks held, so it must be quick and leave the host alone.
func LimitStrangers(h host.Host, knows func(peer.ID) bool) {
	if own, ok := h.(*Host); ok {
		own.guard.strangers.keeper.Store(&keeper{own, knows})
	}
}

// strangers are the peers that have dialled this host and that it does not know. None is turned
// away, since it may have come to join: past maxStrangers, a new one displaces the oldest of
// the address that has the most. One that becomes known has a member's limits at once.
type strangers struct {
	guard  *guard
	keeper atomic.Pointer[keeper]

	mu       sync.Mutex
	present  map[peer.ID]*stranger
	arrivals uint64
	evicted  uint64
}

type keeper struct {
	host  *Host
	knows func(peer.ID) bool
}

type stranger struct {
	address netip.Prefix
	arrival uint64
	conns   int
	budget  int // streams that it may yet open; below zero it is on its way out
}

func (s *strangers) known(id peer.ID) bool {
	k := s.keeper.Load()
	return k == nil || s.guard.protected.IsProtected(id, "") || k.knows(id)
}

// is reports whether a peer is a stranger still.
func (s *strangers) is(id peer.ID) bool {
	s.mu.Lock()
	present := s.present[id]
	s.mu.Unlock()
	if present == nil || !s.known(id) {
		return present != nil
	}
	s.guard.makeFamiliar(present.address)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.present, id)
	return false
}

// arrive counts a stranger's connection, until leave.
func (s *strangers) arrive(id peer.ID, from netip.Prefix) (leave func()) {
	s.mu.Lock()
	present := s.present[id]
	if present == nil {
		s.arrivals++
		present = &stranger{address: from, arrival: s.arrivals, budget: strangerBudget}
		s.present[id] = present
	}
	present.conns++
	s.mu.Unlock()

	if surplus, crowded := s.surplus(); crowded && s.is(surplus) {
		s.evict(surplus)
	}
	return func() {
		still := s.is(id)
		s.mu.Lock()
		present.conns--
		gone := still && present.conns == 0 && s.present[id] == present
		if gone {
			delete(s.present, id)
		}
		s.mu.Unlock()
		if gone { // libp2p would keep what it has said of itself for a quarter of an hour
			book := s.keeper.Load().host.Peerstore()
			book.ClearAddrs(id)
			book.RemovePeer(id)
		}
	}
}

// surplus returns the stranger that must go, if there are too many.
func (s *strangers) surplus() (id peer.ID, crowded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	staying, at := 0, map[netip.Prefix]int{}
	for _, present := range s.present {
		if present.budget >= 0 {
			staying++
			at[present.address]++
		}
	}
	var worst *stranger
	for other, present := range s.present {
		if present.budget >= 0 && (worst == nil || at[present.address] > at[worst.address] ||
			at[present.address] == at[worst.address] && present.arrival < worst.arrival) {
			id, worst = other, present
		}
	}
	return id, staying > maxStrangers
}

func (s *strangers) evict(id peer.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if present := s.present[id]; present != nil && present.budget >= 0 {
		present.budget = -1
		s.evicted++
		h := s.keeper.Load().host
		h.spawn(func() { _ = h.Network().ClosePeer(id) })
	}
}

// spend reports whether a peer may open one more stream, and disconnects a stranger that may not.
func (s *strangers) spend(id peer.ID) bool {
	if !s.is(id) {
		return true
	}
	s.mu.Lock()
	present := s.present[id]
	allowed := present != nil && present.budget > 0
	if allowed {
		present.budget--
	}
	s.mu.Unlock()
	if !allowed {
		s.evict(id)
	}
	return allowed
}

func (s *strangers) count() (present int, evicted uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.present), s.evicted
}

// A peerLimiter gives each peer limits that follow its standing. libp2p asks for a peer's
// limits once, but reads them at each reservation.
type peerLimiter struct {
	rcmgr.Limiter
	strangers *strangers
}

func (l peerLimiter) GetPeerLimits(id peer.ID) rcmgr.Limit {
	return peerLimit{l.Limiter.GetPeerLimits(id), l.strangers, id}
}

type peerLimit struct {
	rcmgr.Limit
	strangers *strangers
	id        peer.ID
}

func (l peerLimit) GetMemoryLimit() int64 {
	if l.strangers.is(l.id) {
		return maxMemoryPerStranger
	}
	return l.Limit.GetMemoryLimit()
}

func (l peerLimit) GetStreamLimit(dir network.Direction) int {
	if dir == network.DirInbound && l.strangers.is(l.id) {
		return maxStreamsPerStranger
	}
	return l.Limit.GetStreamLimit(dir)
}
