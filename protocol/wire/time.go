package wire

import "time"

// Duration converts a span of milliseconds.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }
