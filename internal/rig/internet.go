package rig

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
	"time"
)

// inFlight is how many packets may be on their way from one host. Past it they are lost, as at a router.
const inFlight = 1 << 14

// An Internet joins hosts, each of which is a network namespace, and leads
// nowhere else. This process carries every packet between their TUN interfaces,
// so delay and loss need nothing of the kernel, and all of it ends with the
// process. It needs Linux, root, ip and nsenter, and nft for a NAT.
//
// The zero value has no hosts, and perfect paths.
type Internet struct {
	carrying sync.WaitGroup

	mu     sync.Mutex
	hosts  []*Host
	routes map[netip.Addr]*Host
	given  int // how many addresses
	path   func(from, to *Host) Path
	lost   int
}

// A Path is what befalls packets in one direction. A Loss of 1 is a partition.
type Path struct {
	Delay time.Duration
	Loss  float64
}

// SetPaths has path say what befalls each packet from now on. A NAT stands for
// the hosts behind it. A host's packets keep their order, so its delays should be equal.
func (n *Internet) SetPaths(path func(from, to *Host) Path) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.path = path
}

// Lost is how many packets the paths have lost.
func (n *Internet) Lost() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lost
}

// Delivered is how many bytes have reached a host.
func (n *Internet) Delivered(to *Host) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return to.delivered
}

// Close takes the Internet down. The caller ends the processes on its hosts.
func (n *Internet) Close() {
	for _, h := range n.hosts {
		_ = h.wan.Close() // A host behind a NAT has none.
		_ = h.ns.Close()
	}
	n.carrying.Wait()
}

type packet struct {
	data []byte
	to   *os.File
	due  time.Time
}

// carry delivers what a host sends, until Close.
func (n *Internet) carry(from *Host) {
	queue := make(chan packet, inFlight)
	n.carrying.Go(func() {
		defer close(queue)
		buffer := make([]byte, 1<<16)
		for {
			size, err := from.wan.Read(buffer)
			if err != nil {
				return
			}
			if to, delay := n.route(from, buffer[:size]); to != nil && len(queue) < cap(queue) {
				queue <- packet{bytes.Clone(buffer[:size]), to.wan, time.Now().Add(delay)}
			}
		}
	})
	n.carrying.Go(func() {
		for p := range queue {
			time.Sleep(time.Until(p.due))
			_, _ = p.to.Write(p.data) // An interface that is down loses it.
		}
	})
}

// route returns the host that an IP packet reaches, if any, and after how long.
func (n *Internet) route(from *Host, data []byte) (*Host, time.Duration) {
	var destination netip.Addr
	if data[0]>>4 == 4 {
		destination = netip.AddrFrom4([4]byte(data[16:]))
	} else {
		destination = netip.AddrFrom16([16]byte(data[24:]))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	to := n.routes[destination]
	if to == nil {
		return nil, 0
	}
	var path Path
	if n.path != nil {
		path = n.path(from, to)
	}
	if rand.Float64() < path.Loss {
		n.lost++
		return nil, 0
	}
	to.delivered += int64(len(data))
	return to, path.Delay
}
