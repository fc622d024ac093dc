package clock

import (
	"time"

	"golang.org/x/sys/windows"
)

// Boot returns the time since the machine started, suspension included.
func Boot() time.Duration { return windows.DurationSinceBoot() }
