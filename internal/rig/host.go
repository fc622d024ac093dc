package rig

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

// A Host is one machine on an Internet. A nil Host is this machine.
type Host struct {
	// IP and IP6 are its addresses, until Renumber. A host behind a NAT has no IP6.
	IP, IP6 netip.Addr

	net       *Internet
	ns        *os.File
	wan       *os.File // nil behind a NAT
	nat       *Host    // the one that it is behind
	delivered int64    // bytes, under the Internet's lock
	lan       int      // how many addresses it has given, as a NAT
}

// A Mapping is how a NAT chooses its outside port.
type Mapping string

const (
	// Cone keeps the inside port whatever the destination, as home routers do. A hole can be punched.
	Cone Mapping = "persistent"
	// Symmetric takes a random port for each destination.
	Symmetric Mapping = "fully-random"
)

// Host adds a host with public IPv4 and IPv6 addresses.
func (n *Internet) Host() (*Host, error) {
	h, err := n.newHost()
	if err != nil {
		return nil, err
	}
	if err := h.Do(func() (err error) { h.wan, err = openTUN("wan"); return err }); err != nil {
		return nil, err
	}
	n.carry(h)
	if err := h.ip("link set wan txqueuelen %d addrgenmode none\nlink set wan up", inFlight); err != nil {
		return nil, err
	}
	return h, h.Renumber()
}

// NAT adds a router that lets in only the answers to what its hosts have sent. Inside adds those.
func (n *Internet) NAT(mapping Mapping) (*Host, error) {
	h, err := n.Host()
	if err != nil {
		return nil, err
	}
	if err := h.ip("link add lan type bridge\naddress add 192.168.0.1/16 dev lan\nlink set lan up"); err != nil {
		return nil, err
	}
	if err := h.Do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }); err != nil {
		return nil, err
	}
	return h, h.feed(fmt.Sprintf(`table ip router {
		chain outward { type nat hook postrouting priority srcnat; oifname wan masquerade %s; }
		chain forwarded { type nat hook prerouting priority dstnat; }
		chain inward { type filter hook input priority filter; iifname wan ct state new drop; }
	}`, mapping), "nft", "-f", "-")
}

// Forward has the NAT h send what comes to one of its "tcp" or "udp" ports on to a host inside.
func (h *Host) Forward(protocol string, port uint16, to netip.Addr) error {
	return h.feed(fmt.Sprintf("add rule ip router forwarded iifname wan %s dport %d dnat to %s", protocol, port, to), "nft", "-f", "-")
}

// Inside adds a host to the local network of the NAT h.
func (h *Host) Inside() (*Host, error) {
	inside, err := h.net.newHost()
	if err != nil {
		return nil, err
	}
	inside.nat = h
	if err := h.ip("link add port%d master lan up type veth peer name lan netns %s", h.lan, inside.namespace()); err != nil {
		return nil, err
	}
	if err := inside.ip("link set lan addrgenmode none\nlink set lan up"); err != nil {
		return nil, err
	}
	return inside, inside.Renumber()
}

func (n *Internet) newHost() (*Host, error) {
	ns, err := newNamespace()
	if err != nil {
		return nil, err
	}
	h := &Host{net: n, ns: ns}
	n.mu.Lock()
	n.hosts = append(n.hosts, h)
	n.mu.Unlock()
	return h, h.ip("link set lo up")
}

// Renumber gives the host new addresses. What is sent to the old ones vanishes.
func (h *Host) Renumber() error {
	n := h.net
	n.mu.Lock()
	if h.nat != nil {
		h.nat.lan++
		h.IP = netip.AddrFrom4([4]byte{192, 168, byte(h.nat.lan), 2})
		n.mu.Unlock()
		return h.ip("address flush dev lan\naddress add %s/16 dev lan\nroute replace default via 192.168.0.1", h.IP)
	}
	delete(n.routes, h.IP)
	delete(n.routes, h.IP6)
	// libp2p does not take the ranges set aside for tests as public. No packet leaves this process.
	n.given++
	h.IP = netip.AddrFrom4([4]byte{11, byte(n.given >> 8), byte(n.given), 1})
	h.IP6 = netip.MustParseAddr(fmt.Sprintf("2a00:%x::1", n.given))
	if n.routes == nil {
		n.routes = map[netip.Addr]*Host{}
	}
	n.routes[h.IP], n.routes[h.IP6] = h, h
	n.mu.Unlock()
	return h.ip("address flush dev wan\naddress add %s dev wan\naddress add %s dev wan nodad\n"+
		"route replace 0.0.0.0/0 dev wan\nroute replace ::/0 dev wan", h.IP, h.IP6)
}

// Command is exec.CommandContext for a program that runs on the host.
func (h *Host) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if h == nil {
		return exec.CommandContext(ctx, program, args...)
	}
	return exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + h.namespace(), program}, args...)...)
}

// Do runs f on the host. The sockets that f itself opens belong to the host for good;
// the goroutines that it starts do not.
func (h *Host) Do(f func() error) error {
	if h == nil {
		return f()
	}
	return inNamespace(h.ns, f)
}

// Dial is a net.Dialer's DialContext on the host, for an address that is not a name.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func (h *Host) namespace() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), h.ns.Fd()) }

// ip runs commands of ip, one a line.
func (h *Host) ip(format string, args ...any) error {
	return h.feed(fmt.Sprintf(format, args...), "ip", "-batch", "-")
}

func (h *Host) feed(input, program string, args ...string) error {
	cmd := h.Command(context.Background(), program, args...)
	cmd.Stdin = strings.NewReader(input + "\n")
	_, err := Output(cmd)
	return err
}
