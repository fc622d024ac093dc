package replica

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A throttle keeps callers and peers from filling an operator's log. A line that follows some that
// were dropped says how many. Messages are constants, which bounds the allowances.
type throttle struct {
	slog.Handler
	*allowances
}

type allowances struct {
	mu sync.Mutex
	of map[string]*allowance
}

type allowance struct {
	*rate.Limiter
	dropped int
}

func throttled(log *slog.Logger) *slog.Logger {
	return slog.New(throttle{log.Handler(), &allowances{of: map[string]*allowance{}}})
}

func (all *allowances) take(message string, at time.Time) (dropped int, ok bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.of[message]
	if a == nil {
		a = &allowance{Limiter: rate.NewLimiter(rate.Every(logEvery), logBurst)}
		all.of[message] = a
	}
	if !a.AllowN(at, 1) {
		a.dropped++
		return 0, false
	}
	dropped, a.dropped = a.dropped, 0
	return dropped, true
}

func (t throttle) Handle(ctx context.Context, r slog.Record) error {
	dropped, ok := t.take(r.Message, r.Time)
	if !ok {
		return nil
	}
	if dropped > 0 {
		r = r.Clone()
		r.Add("dropped", dropped)
	}
	return t.Handler.Handle(ctx, r)
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.allowances}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.allowances}
}
