package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// committeeTime is the device's healthy clock.
type committeeTime struct {
	fix atomic.Pointer[permit.Fix]
	// renewAt is when, on the boot clock, the fix stops serving new challenges. A challenge pulls
	// it in and an accepted permit lets it out again: a recipient is never told that its challenge
	// was dated wrongly, so silence is the only sign that the committee's clock has been set.
	renewAt atomic.Int64
}

func (t *committeeTime) doubt() { t.renewAt.Store(0) }

func (t *committeeTime) doubtBy(boot time.Duration) {
	if at := t.renewAt.Load(); at > int64(boot) {
		t.renewAt.CompareAndSwap(at, int64(boot))
	}
}

func (t *committeeTime) trust() {
	at, roundTrip := t.fix.Load().Taken()
	if roundTrip > slowFix {
		t.renewAt.Store(int64(at + briefFix))
	} else {
		t.renewAt.Store(int64(at + fixLifetime))
	}
}

// now reads the clocks and the floor, with no I/O. It needs a fix.
func (c *Client) now() (permit.Now, error) {
	fix := c.time.fix.Load() // before the boot clock, which must not read earlier than it
	floor, err := c.ledger.floor()
	boot := c.boot()
	return permit.Now{Session: c.session, Boot: boot, Time: fix.At(boot), Floor: floor}, err
}

// freshNow is now, after one round of asking for the time if that is due.
func (c *Client) freshNow(ctx context.Context, t *term) (permit.Now, error) {
	if int64(c.boot()) < c.time.renewAt.Load() {
		return c.now()
	}
	call := wire.TimeCall{Network: c.Network(), Nonce: wire.Random()}
	readings := map[wire.Key]wire.Millis{}
	asked := c.boot()
	err := ask(ctx, t.ingresses, 0, call, func(answer wire.TimeAnswer) error {
		for _, signed := range answer.Readings[:min(len(answer.Readings), wire.Voters)] {
			if voter, now, ok := t.reading(signed, call.Nonce); ok {
				readings[voter] = now
			}
			if len(readings) == wire.Quorum {
				return nil
			}
		}
		return fmt.Errorf("%d replicas told the time, and %d must", len(readings), wire.Quorum)
	})
	if err != nil {
		return permit.Now{}, err
	}
	fix := permit.NewFix([wire.Quorum]wire.Millis(slices.Collect(maps.Values(readings))), asked, c.boot())
	c.time.fix.Store(&fix)
	c.time.trust()
	return c.now()
}

func (t *term) reading(signed wire.Envelope, nonce [32]byte) (wire.Key, wire.Millis, bool) {
	if len(signed.Signatures) != 1 || t.committee.Index(signed.Signatures[0].Key) < 0 {
		return wire.Key{}, 0, false
	}
	reading, err := wire.Open[wire.ClockReading](nil, signed)
	return signed.Signatures[0].Key, reading.Now, err == nil && reading.Scope == t.committee.Scope && reading.Nonce == nonce
}
