package clock

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// A port is bound only some time after it is chosen. So none is chosen twice, and all lie below
// those that the kernel and homes choose.
var lastPort = 10000 + rand.IntN(9000)

func freePort(t *testing.T) int {
	var err error
	for range 100 {
		lastPort++
		var conn *net.UDPConn
		if conn, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: lastPort}); err == nil {
			conn.Close()
			return lastPort
		}
	}
	t.Fatal(err)
	return 0
}

// startChronyd runs a chronyd on loopback that never sets the clock, and returns its command address.
func startChronyd(t *testing.T, directives ...string) string {
	program, err := exec.LookPath("chronyd")
	me, _ := user.Current()
	if err != nil || me == nil {
		t.Skip("chronyd is not installed")
	}
	port := freePort(t)
	args := []string{
		"-x", "-d", "-4", "-U", "-u", me.Username, "-f", os.DevNull, "pidfile " + filepath.Join(t.TempDir(), "pid"),
		"bindcmdaddress /", "bindcmdaddress 127.0.0.1", "bindaddress 127.0.0.1", "bindacqaddress 127.0.0.1", fmt.Sprint("cmdport ", port),
	}
	process, err := rig.Start(exec.Command(program, append(args, directives...)...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return fmt.Sprint("127.0.0.1:", port)
}

func TestChronydGivesABoundOnlyFromARealSource(t *testing.T) {
	ntp := freePort(t)
	server := fmt.Sprintf("server 127.0.0.1 port %d minpoll -6 maxpoll -6", ntp)
	for address, want := range map[string]string{
		startChronyd(t, "local stratum 1", "allow 127.0.0.1", fmt.Sprint("port ", ntp)): "this machine's own clock",
		startChronyd(t, "port 0", server):                                               "chrony: within",
		startChronyd(t, "port 0", server+" offset 0.3"):                                 "ms off, and 250ms is allowed",
		startChronyd(t, "port 0", server+" offset -0.3"):                                "ms off, and 250ms is allowed",
		startChronyd(t, "port 0"):                                                       "not synchronised",
		fmt.Sprint("127.0.0.1:", freePort(t)):                                           "does not answer",
	} {
		c := NewChrony(address)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		err := rig.Until(ctx, 20*time.Millisecond, func() error {
			c.poll(address)
			if _, noBound := c.Now(); !strings.Contains(c.String(), want) || (noBound == nil) != (want == "chrony: within") {
				return fmt.Errorf("%v; Now gives the error %q", c, fmt.Sprint(noBound))
			}
			return nil
		})
		if err != nil {
			t.Errorf("want %q: %v", want, err)
		}
		cancel()
		c.Close()
	}
}

func TestAReportAgesAndAStepVoidsIt(t *testing.T) {
	for name, c := range map[string]struct {
		passed, stepped time.Duration
		healthy         bool
	}{
		"at the bound":        {passed: time.Second, stepped: 9 * time.Millisecond, healthy: true},
		"a step forwards":     {passed: time.Second, stepped: 10 * time.Millisecond},
		"a step back":         {passed: time.Second, stepped: -10 * time.Millisecond},
		"a report grown old":  {passed: maxReportAge + 1},
		"one only just fresh": {passed: maxReportAge, healthy: true},
	} {
		m := &machine{system: time.Unix(1000, 0)}
		clock := &Chrony{wall: m.wall, boot: m.boot, last: report{bound: 240 * time.Millisecond, system: 1000 * time.Second}}
		m.pass(c.passed)
		m.system = m.system.Add(c.stepped)
		if _, err := clock.Now(); (err == nil) != c.healthy {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAStepCountsUntilChronydHasMeasuredAgain(t *testing.T) {
	m := &machine{system: time.Unix(1000, 0)}
	clock := &Chrony{wall: m.wall, boot: m.boot}
	for i, poll := range []struct {
		stepped  time.Duration
		measured int64
		healthy  bool
	}{{0, 1, true}, {3 * time.Second, 1, false}, {0, 1, false}, {0, 2, true}} {
		m.pass(pollEvery)
		m.system = m.system.Add(poll.stepped)
		clock.take(report{system: time.Duration(m.system.UnixNano()), boot: m.uptime, measured: time.Unix(poll.measured, 0)})
		if _, err := clock.Now(); (err == nil) != poll.healthy {
			t.Errorf("after poll %d: %v", i, err)
		}
	}
}
