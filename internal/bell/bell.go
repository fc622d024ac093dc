// Package bell wakes a goroutine without making the waker wait.
package bell

import "context"

// A Bell wakes one loop. Rings that it has not yet heard count as one.
type Bell chan struct{}

// New returns a Bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait reports whether a Bell, a timer or the like rang before ctx ended.
func Wait[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
