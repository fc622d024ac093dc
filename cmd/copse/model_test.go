//go:build unix

package main

import (
	"slices"
	"syscall"
	"testing"

	"github.com/copse-p2p/copse/internal/teamwork"
)

// TestRandomTeamwork has a team work on real daemons, which go apart, restart and are
// killed. A seed fixes the operations but not the timing; node/folder plays many more.
func TestRandomTeamwork(t *testing.T) {
	t.Parallel()
	teamwork.Each(t, 2, func(t *testing.T, seed int) {
		t.Parallel()
		team := teamwork.New(t, seed)
		names := team.Names()
		ana := newDevice(t, names[0])
		team.Furnish(ana.dir)
		ana.share()
		devices := []*device{ana}
		for _, name := range names[1:] {
			devices = append(devices, ana.admit(name))
		}
		for range 60 {
			d := devices[team.IntN(len(devices))]
			switch roll := team.IntN(20); {
			case roll < 2 && d.daemon == nil:
				team.Note(d.name, "start")
				d.start()
			case roll == 0:
				team.Note(d.name, "stop")
				d.stop()
			case roll == 1:
				team.Note(d.name, "kill")
				d.kill()
			default:
				d.frozen(func() { team.Work(d.name, d.dir) })
			}
		}
		for _, d := range devices {
			if d.daemon == nil {
				d.start()
			}
		}
		meet(devices...)
		team.Judge(ana.dir)
		want := ana.conflicts()
		for _, d := range devices {
			if got := d.conflicts(); !slices.EqualFunc(got, want, func(a, b conflictJSON) bool { return a.ID == b.ID && a.Path == b.Path }) {
				t.Errorf("%s lists %+v, and ana %+v", d.name, got, want)
			}
			if f := d.folder(); len(f.Problems) > 0 {
				t.Errorf("%s has problems: %+v", d.name, f.Problems)
			}
		}
	})
}

// frozen runs work with the device's daemon held at an arbitrary instruction.
func (d *device) frozen(work func()) {
	if d.daemon != nil {
		pid := d.daemon.PID()
		check(d.t, syscall.Kill(pid, syscall.SIGSTOP))
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		check(d.t, err)
		defer func() { check(d.t, syscall.Kill(pid, syscall.SIGCONT)) }()
	}
	work()
}
