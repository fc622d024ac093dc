package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// CheckCommittee returns nil if four replicas are waiting to take the network over, and could.
func (net *Network) CheckCommittee(ctx context.Context, cards [wire.Voters]Card) error {
	return net.client.CheckCandidates(ctx, cards)
}

// ReplaceCommittee hands the network over to four new replicas. Only a network admin may. The old
// committee's halt cannot be undone, but the call can be repeated until the new one answers.
func (net *Network) ReplaceCommittee(ctx context.Context, cards [wire.Voters]Card) error {
	if err := net.client.ReplaceCommittee(ctx, cards); err != nil {
		return fmt.Errorf("replace the committee: %w", err)
	}
	return net.node.keep(net)
}

// relayHandover lets a member who was away learn the new committee from this device.
func (n *Node) relayHandover(id wire.NetworkID, ending wire.Epoch) (wire.Handover, bool) {
	for _, net := range n.allNetworks() {
		if net.client.Network() == id {
			return net.client.Handover(ending)
		}
	}
	return wire.Handover{}, false
}

// Recover declares a new network in place of the lost one whose recovery key is in keyFile. This
// device is its admin, and its folders move there with their history. No other right survives: each
// member needs a new ticket for each folder, which it gives to [Node.Accept].
//
// Without cards the committee is embedded. With them, the folders are offline until those replicas
// run with the new network's token.
func (n *Node) Recover(ctx context.Context, keyFile string, cards *[wire.Voters]Card) (*Network, error) {
	return change(ctx, n, func(ctx context.Context) (_ *Network, err error) {
		key, err := readKey(keyFile)
		if err != nil {
			return nil, fmt.Errorf("recover: %w", err)
		}
		lost := n.findNetwork(func(t wire.Token) bool { return t.Recovery.Key == key.Key() })
		switch {
		case lost == nil:
			return nil, fmt.Errorf("%s is the recovery key of none of this device's networks", keyFile)
		case lost.client.Status().Replaced:
			return nil, fmt.Errorf("network %.12s has been recovered already; a second declaration would stop its members", lost.client.Network())
		}

		folders := slices.DeleteFunc(n.Folders(), func(f *Folder) bool { return f.network != lost })
		begun := n.findNetwork(func(t wire.Token) bool {
			return t.Governance.Admin == n.ID() && t.Governance.Recovered != nil && t.Governance.Recovered.Lost == lost.client.Network()
		})
		if begun != nil && len(folders) == 0 { // A crash came after its folders had moved.
			return begun, n.supersede(ctx, lost, begun)
		}
		var spaces []wire.Import
		for _, f := range folders {
			defer func() { err = errors.Join(err, n.reopen(f.id)) }()
			closed := f.close()
			feeds, err := f.space.Export()
			if err = errors.Join(closed, err); err != nil {
				return nil, fmt.Errorf("recover %s: %w", f.path, err)
			}
			spaces = append(spaces, wire.Import{Space: f.id, DeviceName: n.home.read().deviceName(), Feeds: feeds})
		}
		imports, err := wire.ChainImports(spaces)
		if err != nil {
			return nil, err
		}
		net, err := n.found(cards, func(t wire.Token) wire.Token { return t.Recovering(lost.client.Network(), imports, key) }, imports...)
		if err != nil {
			return nil, err
		}

		// Until this write nobody has seen the declaration, so a crash leaves room for another.
		err = n.home.update(func(r *record) {
			for i := range r.Folders {
				if f := &r.Folders[i]; f.Network == lost.client.Network() {
					f.Network, f.Ticket = net.client.Network(), wire.Key{}
				}
			}
		})
		if err != nil {
			return nil, err
		}
		return net, n.supersede(ctx, lost, net)
	})
}

func (n *Node) supersede(ctx context.Context, lost, net *Network) error {
	if err := lost.client.AcceptSuccessor(ctx, net.client.Token()); err != nil {
		return err
	}
	return n.disband(lost)
}

// abandonFork takes a later epoch in place of a floor that it does not extend, as a founder's does
// not if its home was restored from before a handover. All that was certified on the dead branch
// is dropped, and the files are merged as [Node.Join] merges them.
func (n *Node) abandonFork(token wire.Token) (_ *Network, err error) {
	old := n.findNetwork(func(t wire.Token) bool { return t.Descriptor.Network == token.Descriptor.Network })
	if !old.client.Knows(wire.ID(token.Descriptor)) {
		return nil, client.ErrForked
	}
	for _, f := range n.Folders() {
		if f.network == old {
			defer func() { err = errors.Join(err, n.reopen(f.id)) }()
			if err := n.startOver(f); err != nil {
				return nil, err
			}
		}
	}
	net, err := n.replaceNetwork(old, token, true)
	if err == nil {
		net.floorLost = true
	}
	return net, err
}

// startOver closes a folder, and forgets all of it but its files.
func (n *Node) startOver(f *Folder) error {
	err := f.close()
	if err == nil && !f.gone() {
		err = n.claim(n.home.read().folder(f.id))
	}
	if err == nil {
		err = space.Discard(n.data, f.id)
	}
	return err
}

// reopen starts a closed folder in the network that the home now records for it.
func (n *Node) reopen(id wire.SpaceID) error {
	r := n.home.read().folder(id)
	_, err := n.openFolder(n.findNetwork(func(t wire.Token) bool { return t.Descriptor.Network == r.Network }), r)
	return err
}

// disband stops for good the embedded committee of a network that has been replaced, once none of
// this device's folders is in it. Its files stay.
func (n *Node) disband(lost *Network) error {
	id := lost.client.Network()
	if lost.committeeDir == "" || slices.ContainsFunc(n.home.read().Folders, func(f folderRecord) bool { return f.Network == id }) {
		return nil
	}
	_, err := n.replaceNetwork(lost, lost.client.Token(), false)
	return err
}

// replaceNetwork opens a network again by token, with no embedded committee and perhaps no floor.
func (n *Node) replaceNetwork(old *Network, token wire.Token, dropFloor bool) (*Network, error) {
	if old.committee != nil {
		n.ingress.Remove(old.committee)
	}
	err := old.close()
	if err == nil && dropFloor {
		err = os.RemoveAll(old.clientDir)
	}
	if err != nil {
		return nil, err
	}
	net, err := n.openNetwork(networkRecord{Token: wire.FormatText(token)})
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	n.networks = put(n.networks, net, func(other *Network) bool { return other == old })
	n.mu.Unlock()
	return net, n.keep(net)
}

// acceptRecovery takes net in place of the network that it recovers, if this device is in that one.
// With a ticket it also moves the ticket's folder, whose files are merged as [Node.Join] merges them.
func (n *Node) acceptRecovery(ctx context.Context, net *Network, ticket *Ticket) (err error) {
	token := net.client.Token()
	recovered := token.Governance.Recovered
	lost := n.findNetwork(func(t wire.Token) bool { return recovered != nil && t.Descriptor.Network == recovered.Lost })
	if lost == nil {
		return nil
	}
	if err := lost.client.AcceptSuccessor(ctx, token); err != nil {
		return err
	}
	if err := n.keep(net); err != nil || ticket == nil {
		return err
	}
	// The recovery key has a say in the lost network's spaces only.
	r := n.home.read().folder(ticket.Space)
	if r.Path != "" && r.Network != lost.client.Network() || space.CheckNetwork(n.data, ticket.Space, lost.client.Network()) != nil {
		return nil
	}
	if r.Path == "" { // It was left, and may be joined again.
		return space.Discard(n.data, ticket.Space)
	}

	name := n.home.read().Name
	if _, err := net.client.Join(ctx, *ticket, n.home.read().deviceName()); err != nil {
		return err
	}
	f := n.findFolder(func(f *Folder) bool { return f.id == r.Space })
	defer func() { err = errors.Join(err, n.reopen(r.Space)) }()
	err = n.startOver(f)
	if r.Ticket = ticket.ID(); err == nil {
		err = n.remember(net, r, name)
	}
	if err == nil {
		err = n.disband(lost)
	}
	return err
}
