// Package clock is where a node reads time: the boot clock for what has elapsed, and for a
// replica a wall clock whose error has a stated bound. Without a bound there is no reading.
package clock

import (
	"fmt"
	"sync"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Wall is a replica's source of the network's time. It is safe for concurrent use.
type Wall interface {
	// Now returns the time to within permit.Delta, or why that cannot be promised.
	Now() (wire.Millis, error)
	// Certified reports an evaluation time that a quorum has admitted.
	Certified(t wire.Millis)
	// String says how the bound is established.
	String() string
}

// A Host clock makes this machine's time the network's, which is sound only if all four replicas
// run here. It follows the system clock forwards and never backwards: after a step back it runs on
// from where it was, since evaluation times cannot return and would otherwise never be admitted.
type Host struct {
	wall func() time.Time
	boot func() time.Duration

	mu     sync.Mutex
	origin time.Duration // the network's time when the boot clock read zero
}

// NewHost returns a clock that starts at the system's time.
func NewHost() *Host { return &Host{wall: time.Now, boot: Boot} }

// Now never fails.
func (h *Host) Now() (wire.Millis, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, _ := h.read()
	return wire.Millis(now.Milliseconds()), nil
}

func (h *Host) read() (now, system time.Duration) {
	// In this order, a pause between the two readings cannot move the origin forwards.
	system = time.Duration(h.wall().UnixNano())
	boot := h.boot()
	h.origin = max(h.origin, system-boot)
	return h.origin + boot, system
}

// Certified catches up with a time that this clock would not have admitted, as after a restart
// behind a corrected step. It ignores a nearer one, or a leader could push the time on at each turn.
func (h *Host) Certified(t wire.Millis) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, _ := h.read()
	if lead := t.Duration() - now; lead > permit.Allowance.Duration() {
		h.origin += lead
	}
}

func (h *Host) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now, system := h.read(); now-system > permit.Delta.Duration() {
		return fmt.Sprintf("host: %v ahead of this machine's clock, which was set back", (now - system).Round(time.Millisecond))
	}
	return "host: this machine's clock is the network's time"
}
