package clock

import (
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A machine has two clocks that a test moves.
type machine struct {
	system time.Time
	uptime time.Duration
}

func (m *machine) wall() time.Time      { return m.system }
func (m *machine) boot() time.Duration  { return m.uptime }
func (m *machine) pass(d time.Duration) { m.system, m.uptime = m.system.Add(d), m.uptime+d }

func TestHostClockSurvivesACorrectedStep(t *testing.T) {
	m := &machine{system: time.UnixMilli(1_000_000), uptime: time.Minute}
	h := &Host{wall: m.wall, boot: m.boot}
	expect := func(what string, want wire.Millis) {
		t.Helper()
		if got, err := h.Now(); got != want || err != nil {
			t.Fatalf("%s: %d, %v, want %d", what, got, err, want)
		}
	}
	expect("at first", 1_000_000)
	m.system = m.system.Add(time.Hour)
	expect("after a step forwards", 4_600_000)
	m.system = m.system.Add(-time.Hour)
	m.pass(time.Second)
	expect("a second after its correction", 4_601_000)

	h = &Host{wall: m.wall, boot: m.boot}
	h.Certified(4_601_000)
	expect("after a restart", 4_601_000)
	h.Certified(4_601_000 + permit.Allowance)
	expect("after a leader ran ahead by the allowance", 4_601_000)
}

func TestBootClockKeepsPace(t *testing.T) {
	before, started := Boot(), time.Now()
	for time.Since(started) < 40*time.Millisecond {
		Boot()
	}
	if elapsed := Boot() - before; elapsed < 20*time.Millisecond { // Windows ticks every 16 ms
		t.Errorf("the boot clock counted %v of 40ms", elapsed)
	}
}
