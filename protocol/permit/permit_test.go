package permit

import (
	"errors"
	"math"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/protocol/wire"
)

const epoch wire.Millis = 1_800_000_000_000

func TestExpiryAtItsBoundaries(t *testing.T) {
	const at = epoch
	for name, c := range map[string]struct{ created, expires, requested, want wire.Millis }{
		"an honest challenge":               {at, at + 5000, at + 5000, at + 3750},
		"dated as late as it can be":        {at + 1250, at + 6250, at + 6250, at + 3750},
		"dated later":                       {at + 1251, at + 6251, at + 6251, 0},
		"about to expire":                   {at - 3749, at + 1251, at + 1251, at + 1251},
		"expired at equality":               {at - 3750, at + 1250, at + 1250, 0},
		"a shorter request":                 {at, at + 5000, at + 2000, at + 2000},
		"a request past its challenge":      {at, at + 4000, at + 4001, 0},
		"a challenge over the hard maximum": {at, at + 5001, at + 5000, 0},
		"the shortest that can be answered": {at, at + 2501, at + 2501, at + 1251},
		"capped at equality":                {at, at + 2500, at + 2500, 0},
	} {
		got, ok := Expiry(wire.Authorise{}, wire.Challenge{CreatedAt: c.created, ExpiresAt: c.expires}, c.requested, at)
		if got != c.want || ok != (c.want != 0) {
			t.Errorf("%s: %d, %v; want %d", name, got, ok, c.want)
		}
	}
}

func TestExpiryNeverWraps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]wire.Millis{0, math.MaxUint64 - 6000}).Draw(t, "base")
		near := func(name string) wire.Millis { return base + wire.Millis(rapid.Uint64Range(0, 8000).Draw(t, name)) }
		c, requested, at := wire.Challenge{CreatedAt: near("created"), ExpiresAt: near("expires")}, near("requested"), near("at")
		expiry, ok := Expiry(wire.Authorise{}, c, requested, at)
		after := new(big.Int).Sub(new(big.Int).SetUint64(uint64(expiry)), new(big.Int).SetUint64(uint64(at)))
		if ok && (!after.IsInt64() || after.Int64() <= 1250 || after.Int64() > 3750 || expiry > requested) {
			t.Fatalf("a permit expires %v ms after its evaluation", after)
		}
	})
}

// answered returns a challenge, the permit that an honest committee gives for it, and the time then.
func answered() (*Challenge, *Certified, Now) {
	now := Now{Session: [16]byte{1}, Boot: time.Hour, Time: Interval{epoch - Delta, epoch + Delta}, Floor: wire.Floor{Generation: 3}}
	intent := wire.Intent{Requester: wire.Key{1}}
	c := NewChallenge(wire.Challenge{Recipient: wire.Key{2}, Nonce: wire.Random()}, intent, wire.Authorise{}, now)
	return c, &Certified{
		Statement: wire.ResultStatement{EvaluatedAt: epoch, Generation: 3, HistorySize: 2},
		ExecutedResult: wire.ExecutedResult{
			Intent: wire.ID(intent), Challenge: wire.ID(c.Record), Requester: wire.Key{1}, Recipient: wire.Key{2},
			ExpiresAt: epoch + 3750, Result: wire.OperationResult{Outcome: wire.Permit},
		},
	}, now
}

func TestTheRulesOfAcceptance(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Certified, *Now)
		want   error
	}{
		"an honest permit":          {func(*Certified, *Now) {}, nil},
		"just before the deadline":  {func(_ *Certified, n *Now) { n.Boot += 5*time.Second - 1 }, nil},
		"at the deadline":           {func(_ *Certified, n *Now) { n.Boot += 5 * time.Second }, ErrExpired},
		"after a restart":           {func(_ *Certified, n *Now) { n.Session[0]++ }, ErrOtherSession},
		"on a boot clock set back":  {func(_ *Certified, n *Now) { n.Boot-- }, ErrOtherSession},
		"another challenge":         {func(r *Certified, _ *Now) { r.Challenge[0]++ }, ErrOtherChallenge},
		"another operation":         {func(r *Certified, _ *Now) { r.Intent[0]++ }, ErrOtherChallenge},
		"another holder":            {func(r *Certified, _ *Now) { r.Requester[0]++ }, ErrOtherChallenge},
		"another recipient":         {func(r *Certified, _ *Now) { r.Recipient[0]++ }, ErrOtherChallenge},
		"another epoch":             {func(r *Certified, _ *Now) { r.Statement.Scope.Epoch++ }, ErrOtherChallenge},
		"a refusal":                 {func(r *Certified, _ *Now) { r.Result.Outcome = wire.Refuse }, ErrNotPermitted},
		"pending":                   {func(r *Certified, _ *Now) { r.Result.Outcome = wire.Pending }, ErrNotPermitted},
		"over the cap":              {func(r *Certified, _ *Now) { r.ExpiresAt++ }, ErrOverCap},
		"just before its expiry":    {func(r *Certified, n *Now) { n.Time.Latest = r.ExpiresAt - 1 }, nil},
		"at its expiry":             {func(r *Certified, n *Now) { n.Time.Latest = r.ExpiresAt }, ErrExpired},
		"at its start":              {func(r *Certified, n *Now) { r.NotBefore = n.Time.Earliest }, nil},
		"just before its start":     {func(r *Certified, n *Now) { r.NotBefore = n.Time.Earliest + 1 }, ErrNotYetValid},
		"with no bound on the time": {func(_ *Certified, n *Now) { n.Time = Fix{}.At(n.Boot) }, ErrExpired},
		"after a known revocation":  {func(_ *Certified, n *Now) { n.Floor.Generation++ }, ErrSuperseded},
	} {
		challenge, result, now := answered()
		c.change(result, &now)
		if _, err := challenge.Accept(result, now); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
	if (Permit{}).Check(Now{}) == nil {
		t.Error("the zero permit holds")
	}
}

func TestAResultMustComeAfterTheFloor(t *testing.T) {
	_, result, _ := answered()
	proofs := []wire.Consistency{{From: 0, To: 2}, {From: 2, To: 2}}
	if err := result.Extends(wire.Floor{Generation: 3}, proofs); err != nil {
		t.Error(err)
	}
	for _, floor := range []wire.Floor{result.Statement.Floor(), {History: wire.Prefix{Size: 3}}, {Generation: 4}} {
		if err := result.Extends(floor, proofs); !errors.Is(err, ErrBelowFloor) {
			t.Errorf("against %+v: %v", floor, err)
		}
	}
	if result.Extends(wire.Floor{History: wire.Prefix{Size: 1}}, proofs) == nil {
		t.Error("a floor is extended with no proof")
	}
}

func TestAFixHoldsTheTrueTimeDespiteOneLiar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		roundTrip, later := rapid.Int64Range(0, 5000).Draw(t, "round trip"), rapid.Int64Range(0, 1e8).Draw(t, "later")
		ppm := rapid.Int64Range(-499, 499).Draw(t, "drift")
		boot := func(ms int64) time.Duration { return time.Duration(ms * (1e6 + ppm)) }
		honest := func() wire.Millis {
			return epoch + wire.Millis(rapid.Int64Range(0, roundTrip).Draw(t, "read at")+rapid.Int64Range(-250, 250).Draw(t, "error"))
		}
		readings := [wire.Quorum]wire.Millis{wire.Millis(rapid.Uint64().Draw(t, "lie")), honest(), honest()}
		got := NewFix(readings, 0, boot(roundTrip)).At(boot(roundTrip + later))
		if now := epoch + wire.Millis(roundTrip+later); got.Earliest > now || got.Latest < now {
			t.Fatalf("%+v does not hold %d", got, now)
		}
		if width := int64(got.Latest - got.Earliest); width > 500+roundTrip+(roundTrip+later)/900+3 {
			t.Fatalf("the interval is %d ms wide", width)
		}
	})
}
