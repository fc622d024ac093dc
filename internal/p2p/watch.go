package p2p

import (
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// Moved is an event on a host's bus: its machine has woken from sleep, or has other addresses.
type Moved struct{}

// whereabouts correct libp2p's list of the host's addresses, for which it reads the machine's
// only once a minute.
type whereabouts struct {
	listening []ma.Multiaddr
	former    []ma.Multiaddr // bare IP addresses
}

func (w *whereabouts) gone(addr ma.Multiaddr) bool {
	return len(addr) > 0 && ma.Contains(w.former, addr[:1])
}

func (h *Host) addresses(own []ma.Multiaddr) []ma.Multiaddr {
	if mapped := h.mapped.Load(); mapped != nil {
		own = slices.Concat(own, *mapped)
	}
	w := h.whereabouts.Load()
	if w == nil {
		return slices.Concat(h.announced, own)
	}
	return slices.Concat(h.announced, slices.DeleteFunc(slices.Concat(own, w.listening), w.gone))
}

func machineAddresses() ([]ma.Multiaddr, error) {
	ips, err := manet.InterfaceMultiaddrs()
	return ma.Unique(slices.DeleteFunc(ips, manet.IsIP6LinkLocal)), err
}

// watch looks for a wake from sleep and for a change of network, until Close.
func (h *Host) watch(moved event.Emitter) {
	defer moved.Close()
	var former []ma.Multiaddr
	ips, _ := machineAddresses()
	for {
		// The wall clock goes on through a sleep, and the timer may not.
		asleep := time.Now().Round(0)
		select {
		case <-time.After(watchEvery):
		case <-h.life.Done():
			return
		}
		woken := time.Since(asleep) > watchEvery+overslept
		now, err := machineAddresses()
		if err == nil && !slices.EqualFunc(ips, now, ma.Multiaddr.Equal) {
			former = slices.DeleteFunc(slices.Concat(ips, former), func(ip ma.Multiaddr) bool { return ma.Contains(now, ip) })
			ips, former = now, former[:min(len(former), maxFormerAddresses)]
			h.renumber(ips, former)
		} else if !woken {
			continue
		}
		h.spawn(h.puncher.forget)
		h.spawn(func() { h.probeAll(h.Network().Conns()) })
		_ = moved.Emit(Moved{}) // It fails only once it is closed.
	}
}

func (h *Host) renumber(ips, former []ma.Multiaddr) {
	w := &whereabouts{former: former}
	for _, addr := range h.Network().ListenAddresses() {
		if manet.IsIPUnspecified(addr) {
			resolved, _ := manet.ResolveUnspecifiedAddress(addr, ips) // It fails if there is none.
			w.listening = append(w.listening, resolved...)
		}
	}
	h.whereabouts.Store(w)
	h.findRouted()
	for _, conn := range h.Network().Conns() {
		if w.gone(conn.LocalMultiaddr()) {
			h.spawn(func() { _ = conn.Close() })
		}
	}
}
