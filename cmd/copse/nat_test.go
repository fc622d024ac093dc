package main

import (
	byteorder "encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// The founder's folder is paused, so its host can only relay.
func TestRootTwoNATsArePunchedThrough(t *testing.T) {
	n := newInternet(t)
	ana := n.public("ana")
	ana.write(files{"a": "1"})
	ana.share()
	ben, cleo := n.behind(n.must(n.NAT(rig.Cone)), "ben"), n.behind(n.must(n.NAT(rig.Cone)), "cleo")
	tickets := []string{ana.invite(), ana.invite()}
	for i, d := range []*device{ben, cleo} {
		d.join(tickets[i])
		d.sync()
	}
	ana.must("pause", ana.dir)

	start := time.Now()
	if link := cleo.reaches(ben, "direct"); link.Transport != "quic" {
		t.Errorf("the hole is %+v", link)
	}
	t.Logf("punched after %.1f s", time.Since(start).Seconds())
	if carried := n.sendsHundredMiB(ben, cleo, ana); carried > hundredMiB/20 {
		t.Errorf("%d bytes went to the relay", carried)
	}
}

func TestRootSymmetricNATsAreRelayed(t *testing.T) {
	n := newInternet(t)
	ben, cleo, replicas := n.relayedPair()
	if carried := n.sendsHundredMiB(ben, cleo, replicas...); carried < hundredMiB {
		t.Errorf("only %d bytes went to the relays", carried)
	}

	relay := cleo.reaches(ben, "relay").Relay
	if text := cleo.must("status"); !strings.Contains(text, "through the relay "+relay[:8]) {
		t.Errorf("status does not name the relay:\n%s", text)
	}
	i := slices.IndexFunc(replicas, func(r *device) bool { return r.replicaStatus().Key == relay })
	replicas[i].kill()
	cleo.tells("the relay was killed", ben)
}

// The founder relays for its team, and they find each other again when it comes back.
func TestRootTheFoundersDeviceRelays(t *testing.T) {
	n := newInternet(t)
	ana := n.public("ana")
	ana.write(files{"a": "1"})
	ana.share()
	ben, cleo := n.behind(n.must(n.NAT(rig.Symmetric)), "ben"), n.behind(n.must(n.NAT(rig.Cone)), "cleo")
	for _, d := range []*device{ben, cleo} {
		d.join(ana.invite())
		d.sync()
	}
	ana.must("pause", ana.dir)
	ben.tells("through the founder", cleo)
	if link := ben.reaches(cleo, "relay"); link.Relay != ana.status().Device.ID {
		t.Errorf("the link is %+v", link)
	}
	ana.kill()
	ana.start()
	cleo.tells("the founder restarted", ben)
	ben.kill()
	ben.start()
	cleo.tells("a device restarted", ben)
}

func TestRootFiftyDevicesBehindOneAddress(t *testing.T) {
	n := newInternet(t)
	ana := n.public("ana")
	ana.write(files{"a": "1"})
	ana.share()
	nat := n.must(n.NAT(rig.Cone))
	var office []*device
	// They join before any runs, or each would read the members again for each that follows.
	for i := range 50 {
		d := n.behind(nat, fmt.Sprint("desk ", i))
		d.must("join", ana.invite(), d.dir, "--name", d.name, "--no-run")
		office = append(office, d)
	}
	for i, d := range office {
		d.start()
		ana.awaitLinks(nat, i+1)
	}
	ana.tells("to fifty devices", office...)

	// Now all fifty dial at the same moment.
	ana.kill()
	ana.start()
	ana.awaitLinks(nat, len(office))
	office[0].tells("from one of fifty", append(office[1:], ana)...)
	for _, d := range office {
		d.kill()
	}
}

func (d *device) awaitLinks(from *rig.Host, want int) {
	d.t.Helper()
	check(d.t, rig.Until(patient(d.t), 100*time.Millisecond, func() error {
		links := slices.DeleteFunc(d.folder().Links, func(l linkJSON) bool { return !strings.Contains(l.Address, "/"+from.IP.String()+"/") })
		if len(links) != want {
			return fmt.Errorf("%d devices are linked from %v, want %d", len(links), from.IP, want)
		}
		return nil
	}))
}

func TestRootPortMapLetsOthersReachAFounderBehindNAT(t *testing.T) {
	n := newInternet(t)
	nat := n.must(n.NAT(rig.Cone))
	ana, ben := n.behind(nat, "ana"), n.public("ben")
	asked := serveNATPMP(t, nat)
	ana.write(files{"a": "1"})
	ana.share()
	ben.fails(exitNoAnswer, "cannot reach", "join", ana.invite(), ben.dir, "--no-run")
	ana.stop()
	if asked() {
		t.Fatal("the router was asked without --portmap")
	}

	ana.serve("run", "--portmap")
	check(t, rig.Until(patient(t), 200*time.Millisecond, func() error {
		if addresses := ana.status().Device.Addresses; !strings.Contains(fmt.Sprint(addresses), "/"+nat.IP.String()+"/tcp/") {
			return fmt.Errorf("no outside address among %v", addresses)
		}
		return nil
	}))
	ben.join(ana.invite())
	ben.receives(files{"a": "1"})
}

// serveNATPMP has a NAT forward the ports that its hosts ask for, by RFC 6886.
func serveNATPMP(t *testing.T, nat *rig.Host) (asked func() bool) {
	var socket *net.UDPConn
	check(t, nat.Do(func() (err error) { socket, err = net.ListenUDP("udp4", &net.UDPAddr{Port: 5351}); return err }))
	var serving sync.WaitGroup
	t.Cleanup(func() { _ = socket.Close(); serving.Wait() })
	calls := make(chan struct{}, 1)
	serving.Go(func() {
		for call := make([]byte, 12); ; {
			_, from, err := socket.ReadFromUDPAddrPort(call)
			if err != nil {
				return
			}
			if len(calls) == 0 {
				calls <- struct{}{}
			}
			op, inside, lifetime := call[1], call[4:6], call[8:12]
			answer := []byte{0, 128 + op, 0, 0, 0, 0, 0, 1}
			if op == 0 {
				answer = append(answer, nat.IP.AsSlice()...)
			} else {
				answer = slices.Concat(answer, inside, inside, lifetime)
				if err := nat.Forward(map[byte]string{1: "udp", 2: "tcp"}[op], byteorder.BigEndian.Uint16(inside), from.Addr()); err != nil {
					t.Error(err)
				}
			}
			_, _ = socket.WriteToUDPAddrPort(answer, from)
		}
	})
	return func() bool { return len(calls) > 0 }
}

func TestRootMDNSFindsMembersWhoseAddressesHaveAllChanged(t *testing.T) {
	n := newInternet(t)
	nat := n.must(n.NAT(rig.Cone))
	ana, ben := n.behind(nat, "ana"), n.behind(nat, "ben")
	ana.write(files{"a": "1"})
	ana.share()
	ben.fetch(ana.invite())
	ben.holds(files{"a": "1"})
	ana.stop()

	check(t, ana.Host.Renumber())
	check(t, ben.Host.Renumber())
	ana.write(files{"b": "2"})
	ana.serve("run", "--mdns")
	ben.fails(exitNoAnswer, "no quorum", "sync", ben.dir)
	ben.serve("run", "--mdns")
	ben.receives(files{"a": "1", "b": "2"})
}
