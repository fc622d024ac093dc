//go:build linux || darwin

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Boot returns the time since the machine started, suspension included.
func Boot() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(bootClock, &now); err != nil {
		panic("clock: the kernel has no boot clock: " + err.Error()) // no deadline could be kept
	}
	return time.Duration(now.Nano())
}
