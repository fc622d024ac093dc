package repair

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/copse-p2p/copse/internal/bell"
)

// Throttle shares a rate among streams. The zero value, and nil, have no limit.
type Throttle struct{ limiter atomic.Pointer[rate.Limiter] }

// Set limits the rate in bytes a second, to no less than MinThrottle. Zero lifts the limit.
func (t *Throttle) Set(bytesPerSecond int64) {
	if bytesPerSecond <= 0 {
		t.limiter.Store(nil)
		return
	}
	limit := max(bytesPerSecond, MinThrottle)
	// A twentieth of a second in hand makes up for timers that fire late.
	t.limiter.Store(rate.NewLimiter(rate.Limit(limit), int(min(max(limit/20, throttlePiece), 1<<30))))
}

// pace hands b to move, whole if there is no limit, or else piece by piece as
// the limit allows. So streams take turns, and none is silent for long.
func (t *Throttle) pace(ctx context.Context, b []byte, move func(piece []byte) error) error {
	for len(b) > 0 {
		piece := b
		if t != nil {
			if limiter := t.limiter.Load(); limiter != nil {
				piece = b[:min(len(b), throttlePiece)]
				if delay := limiter.ReserveN(time.Now(), len(piece)).Delay(); delay > 0 && !bell.Wait(ctx, time.After(delay)) {
					return ctx.Err()
				}
			}
		}
		if err := move(piece); err != nil {
			return err
		}
		b = b[len(piece):]
	}
	return nil
}
