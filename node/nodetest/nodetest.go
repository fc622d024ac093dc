// Package nodetest runs real nodes in a test's own process: real keys, disks, libp2p hosts
// and committee, on loopback only. All of it is closed and removed when the test ends.
//
//	ana, ben := nodetest.NewDevice(t, "ana"), nodetest.NewDevice(t, "ben")
//	hers := ana.Create("notes")
//	his := ben.Join(hers, node.Writer)
//	ben.Disconnect()
//	// Edit both.
//	ben.Reconnect()
//	nodetest.Converge(t, hers, his)
//
// The first device to create a space runs the committee, so while that one is
// disconnected the others have no quorum. A call that fails ends the test.
package nodetest

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// patience bounds each call, so that a test that is stuck says why.
const patience = time.Minute

// A Device is a node that a test can cut off and restart.
type Device struct {
	*node.Node
	t      testing.TB
	config node.Config
	cable  cable
}

// NewDevice opens a node with a new home. Its warnings go to the test's output.
func NewDevice(t testing.TB, name string) *Device {
	t.Helper()
	d := &Device{t: t}
	h, err := p2p.NewHost(wire.GenerateSigner().PrivateKey(), p2p.Config{Listen: p2p.Loopback(), Gater: &d.cable})
	check(t, err)
	t.Cleanup(func() { check(t, h.Close()) })
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("device", name)
	d.config = node.Config{Home: t.TempDir(), Settings: node.Settings{Name: name}, Host: h, Log: log}
	d.open()
	return d
}

func (d *Device) open() {
	d.t.Helper()
	n, err := node.Open(d.t.Context(), d.config)
	check(d.t, err)
	d.t.Cleanup(func() { check(d.t, n.Close()) })
	d.Node = n
}

// Restart closes the node, if it is open, and opens its home again. Ask it for its spaces anew.
func (d *Device) Restart() {
	d.t.Helper()
	check(d.t, d.Close())
	d.open()
}

// Create makes a space with this device as its admin.
func (d *Device) Create(label string) *node.Space {
	d.t.Helper()
	s, err := d.CreateSpace(bounded(d.t), label, node.ShareOptions{})
	check(d.t, err)
	return s
}

// Join has an admin's space invite this device, and returns this device's copy once it has synced.
func (d *Device) Join(admin *node.Space, role node.Role) *node.Space {
	d.t.Helper()
	ctx := bounded(d.t)
	ticket, err := admin.Invite(ctx, role, time.Hour)
	check(d.t, err)
	s, err := d.JoinSpace(ctx, ticket, admin.Label(), node.JoinOptions{})
	check(d.t, err)
	Converge(d.t, admin, s)
	return s
}

// Disconnect ends the device's connections, and lets it have none until [Device.Reconnect].
func (d *Device) Disconnect() {
	d.cable.cut.Store(true)
	hangUp(d.Host())
}

func hangUp(h host.Host) {
	for _, conn := range h.Network().Conns() {
		_ = conn.Close() // It may be closing already.
	}
}

// Reconnect undoes [Device.Disconnect]. The device then finds the others by itself.
func (d *Device) Reconnect() { d.cable.cut.Store(false) }

// Converge returns once each of these copies of a space has every edit made so far in any of them.
func Converge(t testing.TB, copies ...*node.Space) {
	t.Helper()
	ctx := bounded(t)
	for range 2 { // The first round publishes.
		for _, s := range copies {
			// A device that has just been reconnected may yet hear of an older failure.
			err := s.Sync(ctx, 0)
			for errors.Is(err, node.ErrNoQuorum) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
				err = s.Sync(ctx, 0)
			}
			check(t, err)
		}
	}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A cable is a connection gater that lets all through, or nothing.
type cable struct{ cut atomic.Bool }

func (c *cable) InterceptPeerDial(peer.ID) bool               { return !c.cut.Load() }
func (c *cable) InterceptAddrDial(peer.ID, ma.Multiaddr) bool { return !c.cut.Load() }
func (c *cable) InterceptAccept(network.ConnMultiaddrs) bool  { return !c.cut.Load() }

func (c *cable) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return !c.cut.Load()
}

func (c *cable) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) {
	return !c.cut.Load(), 0
}
