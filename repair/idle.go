package repair

import (
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Idle keeps the streams of a large Fetch open for a moment, for the next one. A new stream
// takes several round trips to open its windows, which on a long path is most of a Fetch.
// The zero value is ready, and a nil one keeps nothing.
type Idle struct {
	mu     sync.Mutex
	closed bool
	lanes  []*idleLane
}

type idleLane struct {
	to     peer.ID
	call   *call
	window window
	expiry *time.Timer
}

// keep takes over a call that has nothing outstanding, or else closes it.
func (i *Idle) keep(to peer.ID, c *call, w window) {
	if i == nil || c.received < minKept || !c.detach() {
		c.close()
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.closed {
		c.close()
		return
	}
	c.release()
	l := &idleLane{to: to, call: c, window: w}
	l.expiry = time.AfterFunc(keptFor, func() {
		if i.remove(func(other *idleLane) bool { return other == l }) != nil {
			c.close()
		}
	})
	i.lanes = append(i.lanes, l)
}

// take returns a live stream to a peer, or nil.
func (i *Idle) take(to peer.ID) *idleLane {
	if i == nil {
		return nil
	}
	return i.remove(func(l *idleLane) bool { return l.to == to && !l.call.stream.Conn().IsClosed() })
}

func (i *Idle) remove(matches func(*idleLane) bool) *idleLane {
	i.mu.Lock()
	defer i.mu.Unlock()
	at := slices.IndexFunc(i.lanes, matches)
	if at < 0 {
		return nil
	}
	l := i.lanes[at]
	l.expiry.Stop()
	i.lanes = slices.Delete(i.lanes, at, at+1)
	return l
}

// Close ends the streams, and keeps no more.
func (i *Idle) Close() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, l := range i.lanes {
		l.expiry.Stop()
		l.call.close()
	}
	i.closed, i.lanes = true, nil
}
