package main

import (
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	sampleEvery = 250 * time.Millisecond
	// samplePerInstance slows the samples of a large run, so that they do not become its load.
	samplePerInstance = 20 * time.Millisecond
	mebibyte          = 1 << 20
)

// A meter samples an instance's gauges. Each point goes to the SDK's results
// with a tag "as", which tells a report what to make of it.
type meter struct {
	mu      sync.Mutex
	gauges  map[string]func() float64
	stop    chan struct{}
	running sync.WaitGroup
}

// figure records one number, for the report's table.
func (x *instance) figure(name string, value float64) { x.R().RecordPoint(name+",as=figure", value) }

// mark records the time of a stage, for a line across the plots.
func (x *instance) mark(stage string) { x.R().RecordPoint(stage+",as=stage", 1) }

// gauge has read sampled from now on, for a plot. It replaces any other of its name.
func (x *instance) gauge(name string, read func() float64) {
	x.meter.mu.Lock()
	defer x.meter.mu.Unlock()
	x.meter.gauges[name] = read
}

// timed records how many seconds work takes.
func (x *instance) timed(name string, work func()) {
	began := time.Now()
	work()
	x.figure(name+" (s)", time.Since(began).Seconds())
}

// perSecond turns a count into its rate since the last call.
func perSecond(count func() float64) func() float64 {
	last, then := count(), time.Now()
	return func() float64 {
		now, n := time.Now(), count()
		rate := (n - last) / now.Sub(then).Seconds()
		last, then = n, now
		return rate
	}
}

func (x *instance) startMeter() {
	m := &x.meter
	m.gauges, m.stop = map[string]func() float64{}, make(chan struct{})
	if _, err := usage(); err == nil { // It takes Linux.
		x.gauge("memory (MiB)", func() float64 {
			stat, _ := usage()
			return float64(stat.ResidentMemory()) / mebibyte
		})
		x.gauge("processor time (s)", func() float64 {
			stat, _ := usage()
			return stat.CPUTime()
		})
	}
	m.running.Go(func() {
		for {
			select {
			case <-time.After(max(sampleEvery, time.Duration(x.TestInstanceCount)*samplePerInstance)):
				x.sample()
			case <-m.stop:
				return
			}
		}
	})
}

func (x *instance) sample() {
	x.meter.mu.Lock()
	defer x.meter.mu.Unlock()
	for name, read := range x.meter.gauges {
		x.R().RecordPoint(name+",as=series", read())
	}
}

func (x *instance) stopMeter() {
	close(x.meter.stop)
	x.meter.running.Wait()
	if stat, err := usage(); err == nil {
		x.figure("processor time (s)", stat.CPUTime())
	}
}

func usage() (procfs.ProcStat, error) {
	self, err := procfs.Self()
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return self.Stat()
}
