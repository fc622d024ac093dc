package permit

import (
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// driftDivisor allows a boot clock to gain or lose one part in so many: 500 ppm, the most that
// NTP corrects.
const driftDivisor = 2000

// A Fix is the committee's time, carried on a device's boot clock. It stands in for a healthy wall
// clock, so a device's own may be wrong by any amount.
type Fix struct {
	median          wire.Millis
	asked, answered time.Duration // on the boot clock
}

// NewFix combines three voters' readings of a nonce that was fresh at asked. Their median lies
// between two honest ones.
func NewFix(readings [wire.Quorum]wire.Millis, asked, answered time.Duration) Fix {
	slices.Sort(readings[:])
	return Fix{median: readings[1], asked: asked, answered: answered}
}

// Taken returns when the last reading came, and how long they took.
func (f Fix) Taken() (at, roundTrip time.Duration) { return f.answered, f.answered - f.asked }

// At returns bounds on the time when the boot clock reads boot. Where it knows none, the interval
// is all of time, in which every permit has expired.
func (f Fix) At(boot time.Duration) Interval {
	if boot < f.answered || f.median < Uncertainty || f.median > wire.Never/2 {
		return Interval{0, wire.Never}
	}
	least, most := boot-f.answered, boot-f.asked
	least, most = least-least/driftDivisor, most+most/driftDivisor
	return Interval{
		Earliest: f.median - Delta + wire.Millis(least/time.Millisecond),
		Latest:   f.median + Delta + wire.Millis((most+time.Millisecond-1)/time.Millisecond),
	}
}
