package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

// The two devices have the default listeners, and a link that leads nowhere else.
func TestLargeMDNSFindsMembersWhoseAddressesHaveAllChanged(t *testing.T) {
	needRoom(t)
	if os.Getuid() != 0 {
		t.Skip("only root can make network namespaces")
	}
	ip := func(format string, args ...any) {
		t.Helper()
		_, err := rig.Output(exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...))
		check(t, err)
	}
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	namespace := func(d *device) string { return fmt.Sprintf("copse-%d-%s", os.Getpid(), d.name) }
	for _, d := range []*device{ana, ben} {
		ip("netns add %s", namespace(d))
		t.Cleanup(func() { ip("netns delete %s", namespace(d)) })
		d.Binary = filepath.Join(d.base, "copse")
		script := fmt.Sprintf("#!/bin/sh\nunset COPSE_LISTEN\nexec ip netns exec %s %q \"$@\"\n", namespace(d), binary)
		check(t, os.WriteFile(d.Binary, []byte(script), 0o755))
	}
	ip("-n %s link add lan type veth peer name lan netns %s", namespace(ana), namespace(ben))
	renumber := func(subnet int) {
		for i, d := range []*device{ana, ben} {
			ip("-n %s link set lo up", namespace(d))
			ip("-n %s link set lan addrgenmode none", namespace(d))
			ip("-n %s link set lan up", namespace(d))
			ip("-n %s address flush dev lan", namespace(d))
			ip("-n %s address add 10.77.%d.%d/24 dev lan", namespace(d), subnet, i+1)
		}
	}

	renumber(1)
	ana.write(files{"a": "1"})
	ana.share()
	ben.must("join", ana.invite(), ben.dir, "--no-run")
	ben.holds(files{"a": "1"})
	ana.stop()

	renumber(2)
	ana.write(files{"b": "2"})
	ana.serve("run", "--mdns")
	ben.fails(exitNoAnswer, "no quorum", "sync", ben.dir)
	ben.serve("run", "--mdns")
	ben.receives(files{"a": "1", "b": "2"})
}
