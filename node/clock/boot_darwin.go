package clock

import "golang.org/x/sys/unix"

// Here, unlike on Linux, the monotonic clock goes on while the machine sleeps.
const bootClock = unix.CLOCK_MONOTONIC
