package permit

import (
	"math"

	"github.com/copse-p2p/copse/protocol/wire"
)

// The time profile, in milliseconds.
const (
	// Delta bounds the error of a healthy clock.
	Delta wire.Millis = 250
	// Allowance is how far from its own clock a voter admits an evaluation time.
	Allowance wire.Millis = 1000
	// Uncertainty is how far from an evaluation time the true time may have been.
	Uncertainty = Delta + Allowance

	ordinaryLifetime wire.Millis = 5000
)

// Lifetime is the longest that a challenge for an operation may live. It comes from the parsed
// operation so that no caller can choose it. Only federation, which is not built, gets longer.
func Lifetime(wire.Operation) wire.Millis { return ordinaryLifetime }

// An Interval is known to hold the true time.
type Interval struct{ Earliest, Latest wire.Millis }

// Evaluation returns when a node with the evaluation time t was admitted, unless that overflows.
func Evaluation(t wire.Millis) (Interval, bool) {
	if t < Uncertainty || t > math.MaxUint64-Uncertainty {
		return Interval{}, false
	}
	return Interval{t - Uncertainty, t + Uncertainty}, true
}

// Within reports whether all of i lies in a credential's validity. At notAfter it has expired.
func (i Interval) Within(notBefore, notAfter wire.Millis) bool {
	return notBefore <= i.Earliest && i.Latest < notAfter
}

// Expiry returns the latest that a permit may expire, if it answers the challenge c for op, was
// asked to last until requested, and is evaluated at t. It reports false if there can be none.
// However the challenge is dated, the cap is no later than its duration after true admission.
func Expiry(op wire.Operation, c wire.Challenge, requested, t wire.Millis) (wire.Millis, bool) {
	at, ok := Evaluation(t)
	if !ok || c.CreatedAt > at.Latest || at.Latest >= requested || requested > c.ExpiresAt {
		return 0, false
	}
	duration := c.ExpiresAt - c.CreatedAt // positive, by the chain of bounds above
	if duration > Lifetime(op) || at.Earliest > math.MaxUint64-duration {
		return 0, false
	}
	expiry := min(requested, at.Earliest+duration)
	if at.Latest >= expiry {
		return 0, false
	}
	return expiry, true
}
