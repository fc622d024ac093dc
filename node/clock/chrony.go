package clock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/facebook/time/ntp/chrony"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ChronyAddress is where chronyd answers questions unless it is configured otherwise.
const ChronyAddress = "127.0.0.1:323"

const (
	pollEvery = time.Second
	// A report counts for maxReportAge, and its bound widens by a millisecond each second.
	maxReportAge = 5 * time.Second
	driftDivisor = 1000

	unsynchronised = 3          // a leap status
	localReference = 0x7f7f0101 // the reference id of chronyd's `local` mode
)

// A Chrony clock is the system's, with the error bound that the local chronyd reports:
// |offset| + root dispersion + root delay / 2.
type Chrony struct {
	wall func() time.Time
	boot func() time.Duration
	stop func()

	mu   sync.Mutex
	last report
}

// A report is one answer from chronyd, and both clocks as they were when it was asked. chronyd misses
// a short step until it next measures, so system leaves out any step since it last did.
type report struct {
	bound    time.Duration
	source   string
	err      error
	system   time.Duration
	boot     time.Duration
	measured time.Time
}

// NewChrony asks the chronyd at a UDP address now, and then every second until Close. A chronyd
// that is absent is no error here: Now says so until it is back.
func NewChrony(address string) *Chrony {
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	c := &Chrony{wall: time.Now, boot: Boot, stop: func() { cancel(); polling.Wait() }}
	c.poll(address)
	polling.Go(func() {
		for tick := time.Tick(pollEvery); ; {
			select {
			case <-tick:
				c.poll(address)
			case <-ctx.Done():
				return
			}
		}
	})
	return c
}

// Close stops asking.
func (c *Chrony) Close() error {
	c.stop()
	return nil
}

func (c *Chrony) poll(address string) {
	r := report{boot: c.boot(), system: time.Duration(c.wall().UnixNano())}
	for c.boot()-r.boot > time.Millisecond { // A stall between the two would pass for a step.
		r.boot, r.system = c.boot(), time.Duration(c.wall().UnixNano())
	}
	if tracking, err := askChrony(address); err != nil {
		r.err = fmt.Errorf("chronyd does not answer at %s (%w); install and start chrony", address, err)
	} else {
		r.source = fmt.Sprintf("%v at stratum %d", tracking.IPAddr, tracking.Stratum)
		r.bound, r.err = boundOf(tracking)
		r.measured = tracking.RefTime
	}
	c.take(r)
}

func (c *Chrony) take(r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.err != nil {
		c.last.err = r.err
		return
	}
	if r.measured.Equal(c.last.measured) {
		r.system = c.last.system + r.boot - c.last.boot
	}
	c.last = r
}

func askChrony(address string) (chrony.Tracking, error) {
	conn, err := net.DialTimeout("udp", address, pollEvery)
	if err != nil {
		return chrony.Tracking{}, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(pollEvery))
	answer, err := (&chrony.Client{Connection: conn}).Communicate(chrony.NewTrackingPacket())
	if err != nil {
		return chrony.Tracking{}, err
	}
	reply, ok := answer.(*chrony.ReplyTracking)
	if !ok {
		return chrony.Tracking{}, errors.New("its answer is not a tracking report")
	}
	return reply.Tracking, nil
}

func boundOf(t chrony.Tracking) (time.Duration, error) {
	switch {
	case t.LeapStatus == unsynchronised || t.RefID == 0:
		return 0, errors.New("chronyd is not synchronised; see `chronyc sources`")
	case t.RefID == localReference:
		return 0, errors.New("chronyd follows nothing but this machine's own clock; give it a source")
	}
	const year = 365 * 24 * 3600 // keeps a wild report from overflowing
	seconds := math.Abs(t.CurrentCorrection) + math.Abs(t.RootDispersion) + math.Abs(t.RootDelay)/2
	return time.Duration(min(seconds, year) * float64(time.Second)), nil
}

// read returns the system's time and its bound, which also covers any step since the report.
func (c *Chrony) read() (system, bound time.Duration, source string, err error) {
	c.mu.Lock()
	r := c.last
	c.mu.Unlock()
	system = time.Duration(c.wall().UnixNano())
	age := c.boot() - r.boot
	bound = r.bound + age/driftDivisor + (system - r.system - age).Abs()
	switch {
	case r.err != nil:
		err = r.err
	case age > maxReportAge:
		err = fmt.Errorf("chronyd's last report is %v old", age.Round(time.Second))
	case bound > permit.Delta.Duration():
		err = fmt.Errorf("the clock may be %v off, and %v is allowed; see `chronyc tracking`", bound.Round(time.Millisecond), permit.Delta.Duration())
	}
	return system, bound, r.source, err
}

// Now fails unless the bound is within permit.Delta.
func (c *Chrony) Now() (wire.Millis, error) {
	system, _, _, err := c.read()
	if err != nil {
		return 0, err
	}
	return wire.Millis(system.Milliseconds()), nil
}

// Certified does nothing: no leader's word is evidence about this clock.
func (c *Chrony) Certified(wire.Millis) {}

func (c *Chrony) String() string {
	_, bound, source, err := c.read()
	if err != nil {
		return "chrony: " + err.Error()
	}
	return fmt.Sprintf("chrony: within %v of %s", bound.Round(10*time.Microsecond), source)
}
