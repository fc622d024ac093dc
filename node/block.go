package node

import (
	"context"
	"fmt"
	"slices"
)

// A BlockedDevice is one that this device has nothing to do with, whatever its role.
type BlockedDevice struct {
	ID   Key    `json:"id"`
	Name string `json:"name"`
}

// Block stops serving a device in every folder and space, at once and with no quorum. Other members
// go on serving it until it is revoked. Its name is as for [Space.FindDevice].
func (n *Node) Block(name string) (BlockedDevice, error) {
	// A context that has ended gives the members as last seen, without a wait.
	ended, end := context.WithCancel(context.Background())
	end()
	member, err := findPresentDevice(ended, memberships(n.tenants()), name)
	device := BlockedDevice{member.ID, member.Name}
	switch {
	case member.ID == n.ID():
		return device, fmt.Errorf("%q is this device", name)
	case err != nil:
		return device, fmt.Errorf("%q is not the name of one member that this device has seen; give the whole id", name)
	}
	return device, n.setBlocked(func(list []BlockedDevice) []BlockedDevice {
		return put(list, device, func(old BlockedDevice) bool { return old.ID == device.ID })
	})
}

// Unblock undoes [Node.Block] for the one blocked device with that name, or whose id starts so.
func (n *Node) Unblock(name string) (BlockedDevice, error) {
	named := slices.DeleteFunc(slices.Clone(n.home.read().Blocked), func(d BlockedDevice) bool { return (d.Name != name || name == "") && !hasPrefix(d.ID, name) })
	if len(named) != 1 {
		return BlockedDevice{}, fmt.Errorf("%q names %d blocked devices; `copse status` lists them", name, len(named))
	}
	return named[0], n.setBlocked(func(list []BlockedDevice) []BlockedDevice {
		return slices.DeleteFunc(list, func(d BlockedDevice) bool { return d == named[0] })
	})
}

func (n *Node) setBlocked(change func([]BlockedDevice) []BlockedDevice) error {
	return n.home.update(func(r *record) {
		r.Blocked = change(slices.Clone(r.Blocked))
		n.enforce(r.Blocked) // A block must not wait for the disk.
	})
}

func (n *Node) enforce(blocked []BlockedDevice) {
	keys := make([]Key, len(blocked))
	for i, d := range blocked {
		keys[i] = d.ID
	}
	n.exchange.SetBlocked(keys)
}
