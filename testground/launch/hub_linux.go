package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// The main goroutine keeps the main thread. Its namespaces are then the process's, and it lives
// as long, which matters because the signal of a parent's death comes when the parent thread ends.
func init() { runtime.LockOSThread() }

// startIsolated starts cmd as the first process, and the root, of new namespaces. When it ends,
// the kernel kills every other process in them.
func startIsolated(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return explain(cmd.Start())
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("make namespaces: %w; this system may keep them from users, so try as root", err)
}

// A hub is the launcher's network namespace. It routes and does not bridge, since the kernel's
// one table of neighbours has no room for every pair of fifty hosts.
type hub struct {
	namespace netns.NsHandle
	links     *netlink.Handle
	hosts     int
}

func newHub() (h *hub, err error) {
	if os.Getpid() != 1 {
		return nil, fmt.Errorf("%s is set outside the launcher's namespaces; unset it", scratchVariable)
	}
	h = new(hub)
	if h.namespace, err = netns.GetFromPath("/proc/self/ns/net"); err != nil {
		return nil, err
	}
	if h.links, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return nil, err
	}
	if err := raise(h.links, "lo", hubIP, nil); err != nil {
		return nil, explain(err)
	}
	return h, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}

// start starts cmd on a new host, that much nicer than this process.
func (h *hub) start(cmd *exec.Cmd, nice int) (host, error) {
	h.hosts++
	added := host{fmt.Sprintf("host%d", h.hosts), net.IPv4(hubIP[0], hubIP[1], byte(1+h.hosts/250), byte(1+h.hosts%250)).To4()}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its namespaces
		err := errors.Join(h.enter(added), beNicer(nice))
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return added, <-started
}

// beNicer lowers the priority of this thread, and of the processes that it starts.
func beNicer(by int) error {
	inverted, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return err
	}
	return unix.Setpriority(unix.PRIO_PROCESS, 0, 20-inverted+by)
}

// enter moves this thread to a new host.
func (h *hub) enter(added host) error {
	if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS); err != nil {
		return err
	}
	links, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer links.Close()
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.PeerName, cable.PeerNamespace = "data", added.name, netlink.NsFd(h.namespace)
	return errors.Join(
		unix.Sethostname([]byte(added.name)),
		links.LinkAdd(cable),
		raise(h.links, added.name, hubIP, added.ip),
		raise(links, "lo", nil, nil),
		raise(links, "data", added.ip, hubIP),
		links.RouteAdd(&netlink.Route{Gw: hubIP}),
	)
}

// raise brings an interface up, with an address and that of its other end, where they are given.
func raise(links *netlink.Handle, name string, own, peer net.IP) error {
	link, err := links.LinkByName(name)
	if err == nil && own != nil {
		addr := &netlink.Addr{IPNet: netlink.NewIPNet(own)}
		if peer != nil {
			addr.Peer = netlink.NewIPNet(peer)
		}
		err = links.AddrAdd(link, addr)
	}
	if err != nil {
		return err
	}
	return links.LinkSetUp(link)
}

// drop has the hub lose the host's packets to a subnet, without a word to either end, or stop doing so.
func (h host) drop(to *net.IPNet, lose bool) error {
	rule := netlink.NewRule()
	rule.Src, rule.Dst, rule.Type = netlink.NewIPNet(h.ip), to, unix.FR_ACT_BLACKHOLE
	if lose {
		return netlink.RuleAdd(rule)
	}
	return netlink.RuleDel(rule)
}
