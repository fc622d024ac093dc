package main

import (
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/node"
)

func TestProgressLinesGiveTheRateAndTheTimeLeft(t *testing.T) {
	var log strings.Builder
	p, start := progress{cli: &cli{stderr: &log}}, time.Now()
	for second := range int64(6) {
		p.show(node.FolderStatus{BytesTotal: 100e6, BytesRemaining: 90e6 - second*2e6}, start.Add(time.Duration(second)*time.Second))
	}
	if want := "Receiving 10% (10 MB of 100 MB)\nReceiving 20% (20 MB of 100 MB) at 2.0 MB/s, 40s left\n"; log.String() != want {
		t.Errorf("got\n%swant\n%s", log.String(), want)
	}
}

func TestOnlyAWaitWithNothingArrivingIsAStall(t *testing.T) {
	var p progress
	var reported []int64
	start := time.Now()
	for second := range int64(30) {
		f := node.FolderStatus{Cause: "waiting for ben", BytesReceived: min(second, 10)}
		if p.stalled(f, start.Add(time.Duration(second)*time.Second)) != "" {
			reported = append(reported, second)
		}
	}
	if len(reported) != 1 || reported[0] != 15 {
		t.Errorf("a stall was reported at %v, want at second 15 alone", reported)
	}
}

func TestJoinDoesNotHangWhenNobodyHasTheFiles(t *testing.T) {
	t.Parallel()
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	ana.operate()
	ana.write(files{"a": "1"})
	ticket := decode[struct{ Ticket string }](ana, "share", ana.dir, "--no-run", "--name", "ana").Ticket

	p := ben.try("join", ticket, ben.dir, "--no-run")
	if p.ExitCode() != exitDone || !strings.Contains(p.Stderr(), "Not up to date yet") {
		t.Errorf("exit code %d:\n%s", p.ExitCode(), p.Stderr())
	}
	ben.timesOut("nobody online has the changes of ana", "sync", ben.dir)
	ana.start()
	ben.sync()
	ben.holds(files{"a": "1"})
}
