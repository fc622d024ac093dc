//go:build unix

package main

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

// By the end no address in the token leads anywhere, and every process has been killed.
func TestRootEveryReplicaMovesWithoutANewCommittee(t *testing.T) {
	n := newInternet(t)
	ben, cleo, replicas := n.relayedPair()

	move := func(what string, how func(*device), moving ...*device) {
		for _, r := range moving {
			how(r)
		}
		ben.tells(what, cleo)
		start := time.Now()
		ben.awaitCommittee(replicas...)
		cleo.awaitCommittee(replicas...)
		t.Logf("the devices had the new address %.1f s later", time.Since(start).Seconds())
	}
	renumber := func(r *device) { check(t, r.Host.Renumber()) }
	move("a replica moved to another machine", func(r *device) {
		r.stop()
		r.Host = n.must(n.Host())
		r.vote()
	}, replicas[0])
	move("a running replica was renumbered", renumber, replicas[1])
	move("two replicas were renumbered at once", renumber, replicas[2:]...)

	everyone := slices.Concat(replicas, []*device{ben, cleo})
	for _, d := range everyone { // The two that moved at once learn of each other from the rest.
		eventually(t, func() error { return d.remembers(replicas) })
	}
	for _, d := range everyone {
		d.kill()
	}
	for _, r := range replicas[1:] { // These three must all find each other.
		r.vote()
	}
	ben.start()
	cleo.start()
	cleo.tells("all were killed and started again", ben)
	dan := n.public("dan")
	dan.join(ben.invite())
	dan.sync()
}

// remembers fails unless the home's files hold the present address of every replica but its own.
func (d *device) remembers(replicas []*device) error {
	stored, _ := os.ReadFile(filepath.Join(d.Home, "replica", "signer", "addresses"))
	record, _ := os.ReadFile(filepath.Join(d.Home, "home.json"))
	if text := regexp.MustCompile(`copse-token-[^"]+`).Find(record); text != nil {
		token, err := wire.ParseText[wire.Token](string(text))
		check(d.t, err)
		stored = wire.MustEncode(token)
	}
	for _, r := range replicas {
		if r != d && !bytes.Contains(stored, r.Host.IP.AsSlice()) {
			return fmt.Errorf("%s has not stored where %s is", d.name, r.name)
		}
	}
	return nil
}

func TestRootDevicesReconnectAfterAMoveOrASleep(t *testing.T) {
	n := newInternet(t)
	nat := n.must(n.NAT(rig.Cone))
	ana, ben, cleo := n.public("ana"), n.behind(nat, "ben"), n.public("cleo")
	ana.write(files{"a": "1"})
	ana.share()
	for _, d := range []*device{ben, cleo} {
		d.join(ana.invite())
		d.sync()
	}
	check(t, ben.Host.Renumber())
	ana.tells("a device changed its network", ben)
	check(t, nat.Renumber())
	ben.tells("a router changed its outside address", ana)

	// It wakes behind a router that has forgotten it, with nothing of its own to say.
	check(t, syscall.Kill(ben.daemon.PID(), syscall.SIGSTOP))
	check(t, nat.Renumber())
	<-time.After(6 * time.Second) // the sleep itself
	check(t, syscall.Kill(ben.daemon.PID(), syscall.SIGCONT))
	ana.tells("a device woke from sleep", ben)

	check(t, ana.Host.Renumber())
	cleo.tells("the founder changed its address", ana)
}

func TestRootEachTransportAndDNSCarryAFolder(t *testing.T) {
	for name, c := range map[string]struct{ listen, transport string }{
		"TCP over IPv4":  {"/ip4/0.0.0.0/tcp/4100", "tcp"},
		"TCP over IPv6":  {"/ip6/::/tcp/4100", "tcp"},
		"QUIC over IPv4": {"/ip4/0.0.0.0/udp/4100/quic-v1", "quic"},
		"QUIC over IPv6": {"/ip6/::/udp/4100/quic-v1", "quic"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newInternet(t)
			ana, ben := n.public("ana"), n.public("ben")
			ana.write(files{"a": "1"})
			ana.serve("share", ana.dir, "--name", "ana", "--listen", c.listen)
			ben.serve("join", ana.invite(), ben.dir, "--listen", c.listen)
			ben.receives(files{"a": "1"})
			if link := ben.reaches(ana, "direct"); link.Transport != c.transport || link.Address[:5] != c.listen[:5] {
				t.Errorf("the link is %+v", link)
			}
		})
	}

	// Only its name leads to the founder, and a device behind a NAT cannot be told in any other way.
	t.Run("a name that follows its host", func(t *testing.T) {
		n := newInternet(t)
		nat := n.must(n.NAT(rig.Cone))
		ana, ben := n.behind(nat, "ana"), n.behind(n.must(n.NAT(rig.Cone)), "ben")
		check(t, nat.Forward("tcp", 4100, ana.Host.IP))
		hosts, wrapper := filepath.Join(ben.base, "hosts"), filepath.Join(ben.base, "copse")
		name := func() { check(t, os.WriteFile(hosts, fmt.Appendf(nil, "%v ana.example.org\n", nat.IP), 0o644)) }
		name()
		script := fmt.Sprintf("#!/bin/sh\nexec unshare --mount sh -c 'mount --bind %s /etc/hosts && exec \"$@\"' sh %q \"$@\"\n", hosts, binary)
		check(t, os.WriteFile(wrapper, []byte(script), 0o755))
		ben.Binary = wrapper

		ana.write(files{"a": "1"})
		ana.serve("share", ana.dir, "--listen", "/ip4/0.0.0.0/tcp/4100", "--announce", "/dns4/ana.example.org/tcp/4100")
		ben.join(ana.invite())
		ben.receives(files{"a": "1"})
		check(t, nat.Renumber())
		name()
		ben.tells("the name has a new address", ana)
	})
}

// Joining, relaying, hole punching and a change of network are all within the capture.
func TestRootDefaultsSendNothingToOutsiders(t *testing.T) {
	n := newInternet(t)
	nats := []*rig.Host{n.must(n.NAT(rig.Cone)), n.must(n.NAT(rig.Cone))}
	ana, ben, cleo := n.public("ana"), n.behind(nats[0], "ben"), n.behind(nats[1], "cleo")
	captures := map[*device]*rig.Process{}
	for _, d := range []*device{ana, ben} {
		capture, err := rig.Start(d.Host.Command(t.Context(), "tcpdump", "-i", "any", "-Q", "out", "-n", "-q", "-t", "-l", "--immediate-mode", "-s", "128", "ip or ip6"))
		check(t, err)
		t.Cleanup(capture.Kill)
		eventually(t, func() error { return mentions(capture.Stderr(), "listening on") })
		captures[d] = capture
	}
	allowed := []netip.Addr{ana.Host.IP, ana.Host.IP6, nats[0].IP, nats[1].IP, ben.Host.IP, cleo.Host.IP}
	ana.write(files{"a": "1"})
	ana.share()
	for _, d := range []*device{ben, cleo} {
		d.join(ana.invite())
		d.sync()
	}
	ben.reaches(cleo, "direct")
	check(t, ben.Host.Renumber())
	allowed = append(allowed, ben.Host.IP)
	ben.tells("something to send", ana, cleo)

	// The capture does see an outsider: once the option is on, there is multicast.
	before := map[*device]string{ana: captures[ana].Stdout(), ben: captures[ben].Stdout()}
	ben.stop()
	ben.serve("run", "--mdns")
	eventually(t, func() error { return mentions(fmt.Sprint(destinations(t, captures[ben].Stdout())), "224.0.0.251") })

	for d, text := range before {
		sent := destinations(t, text)
		t.Logf("%s sent packets to %v", d.name, sent)
		for to := range sent {
			if !to.IsLoopback() && !slices.Contains(allowed, to) {
				t.Errorf("%s sent %d packets to %v", d.name, sent[to], to)
			}
		}
		if sent[nats[1].IP] == 0 {
			t.Errorf("the capture on %s lacks its packets to cleo", d.name)
		}
	}
}

func mentions(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("no %q in %q", part, text)
	}
	return nil
}

var capturedDestination = regexp.MustCompile(` > (\d+(?:\.\d+){3}|[0-9a-f:]+)(?:\.\d+)?: `)

// destinations counts the packets in tcpdump's whole lines.
func destinations(t *testing.T, capture string) map[netip.Addr]int {
	sent := map[netip.Addr]int{}
	for line := range strings.Lines(capture[:strings.LastIndex(capture, "\n")+1]) {
		match := capturedDestination.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("tcpdump printed %q", line)
		}
		sent[netip.MustParseAddr(match[1])]++
	}
	return sent
}
