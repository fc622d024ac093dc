package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// An internet is one of a test's own, in which devices have their default listeners.
type internet struct {
	*rig.Internet
	t *testing.T
}

func newInternet(t *testing.T) internet {
	if os.Getenv("COPSE_ROOT") == "" {
		t.Skip("set COPSE_ROOT=1, as root")
	}
	n := internet{new(rig.Internet), t}
	t.Cleanup(n.Close)
	n.SetPaths(func(_, _ *rig.Host) rig.Path { return rig.Path{Delay: 5 * time.Millisecond} })
	return n
}

func (n internet) must(h *rig.Host, err error) *rig.Host {
	n.t.Helper()
	check(n.t, err)
	return h
}

// public returns a device on a host of its own that anyone can dial.
func (n internet) public(name string) *device { return n.on(n.must(n.Host()), name) }

// behind returns a device on a host of its own behind a NAT.
func (n internet) behind(nat *rig.Host, name string) *device { return n.on(n.must(nat.Inside()), name) }

func (n internet) on(h *rig.Host, name string) *device {
	d := newDevice(n.t, name)
	d.Host = h
	return d
}

// committee has a device found a network on four replicas, each on a public host. flags gives
// those of a replica's init.
func (n internet) committee(founder *device, flags func(*device) []string) (replicas []*device) {
	n.t.Helper()
	create := []string{"network", "create"}
	for i := range 4 {
		r, args := n.public(fmt.Sprint("replica ", i)), []string{"replica", "init"}
		if flags != nil {
			args = append(args, flags(r)...)
		}
		replicas, create = append(replicas, r), append(create, r.must(args...))
	}
	token := founder.must(create...)
	for _, r := range replicas {
		r.vote("--network", token)
	}
	return replicas
}

// relayedPair returns two devices behind symmetric NATs that share a folder, and their committee.
func (n internet) relayedPair() (ben, cleo *device, replicas []*device) {
	n.t.Helper()
	ben, cleo = n.behind(n.must(n.NAT(rig.Symmetric)), "ben"), n.behind(n.must(n.NAT(rig.Symmetric)), "cleo")
	replicas = n.committee(ben, nil)
	ben.write(files{"a": "1"})
	ben.share()
	cleo.join(ben.invite())
	cleo.sync()
	return ben, cleo, replicas
}

// reaches waits until the device's status has a link to a member in the given way.
func (d *device) reaches(other *device, via string) (link linkJSON) {
	d.t.Helper()
	check(d.t, rig.Until(patient(d.t), 200*time.Millisecond, func() error {
		links := d.folder().Links
		i := slices.IndexFunc(links, func(l linkJSON) bool { return l.Name == other.name && l.Via == via })
		if i < 0 {
			return fmt.Errorf("%s has no %s link to %s: %+v", d.name, via, other.name, links)
		}
		link = links[i]
		return nil
	}))
	return link
}

// awaitCommittee waits until the device is connected to each replica at its host's present address.
func (d *device) awaitCommittee(replicas ...*device) {
	d.t.Helper()
	check(d.t, rig.Until(patient(d.t), 200*time.Millisecond, func() error {
		links := d.status().Networks[0].Ingresses
		for _, r := range replicas {
			if !slices.ContainsFunc(links, func(l linkJSON) bool { return l.Via == "direct" && r.isAt(l.Address) }) {
				return fmt.Errorf("%s is not connected to %s at %v: %+v", d.name, r.name, r.Host.IP, links)
			}
		}
		return nil
	}))
}

func (d *device) isAt(address string) bool {
	return strings.Contains(address, "/"+d.Host.IP.String()+"/") || strings.Contains(address, "/"+d.Host.IP6.String()+"/")
}

// tells has one device write a file, and waits until it has reached the others by itself.
func (d *device) tells(what string, others ...*device) {
	d.t.Helper()
	start := time.Now()
	d.write(files{"news": what})
	for _, other := range others {
		eventually(d.t, func() error {
			if text, _ := os.ReadFile(other.path("news")); string(text) != what {
				return fmt.Errorf("%s has not heard of %q", other.name, what)
			}
			return nil
		})
	}
	d.t.Logf("%s: %.1f s", what, time.Since(start).Seconds())
}

const hundredMiB = 100 << 20

// sendsHundredMiB returns how many bytes passed through the given hosts meanwhile.
func (n internet) sendsHundredMiB(from, to *device, through ...*device) (bytes int64) {
	n.t.Helper()
	received := func() (sum int64) {
		for _, d := range through {
			sum += n.Delivered(d.Host)
		}
		return sum
	}
	before, start, staged := received(), time.Now(), filepath.Join(from.base, "staged")
	check(n.t, os.Mkdir(staged, 0o755))
	for i := range 10 {
		check(n.t, rig.WriteRandom(filepath.Join(staged, fmt.Sprint(i)), hundredMiB/10, uint64(i)))
	}
	check(n.t, os.Rename(staged, from.path("data")))
	from.sync()
	to.sync()
	check(n.t, readTree(n.t, from.dir).Check(to.dir))
	bytes = received() - before
	n.t.Logf("100 MiB took %.1f s, and the committee's hosts received %d KiB", time.Since(start).Seconds(), bytes>>10)
	return bytes
}
