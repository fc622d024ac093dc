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
func (net *Network) CheckCommittee(ctx context.Context, cards Cards) error {
	return net.client.CheckCandidates(ctx, cards)
}

// ReplaceCommittee hands the network over to four new replicas. Only a network admin may. The old
// committee's halt cannot be undone, but the call can be repeated until the new one answers.
func (net *Network) ReplaceCommittee(ctx context.Context, cards Cards) error {
	if err := net.client.ReplaceCommittee(ctx, cards); err != nil {
		return fmt.Errorf("replace the committee: %w", err)
	}
	return net.node.keep(net)
}

// relayHandover lets a member who was away learn the new committee from this device.
func (n *Node) relayHandover(id NetworkID, ending wire.Epoch) (wire.Handover, bool) {
	if net := n.networkByID(id); net != nil {
		return net.client.Handover(ending)
	}
	return wire.Handover{}, false
}

// Recover declares a new network in place of the lost one whose recovery key is in keyFile. This
// device is its admin, and its folders and spaces move there with their history. No other right survives: each
// member needs a new ticket for each, which it gives to [Node.Accept]. Both calls close the [Folder] and
// [Space] values that they move, so ask the node for them again.
//
// Without cards the committee is embedded. With them, the folders are offline until those replicas
// run with the new network's token.
func (n *Node) Recover(ctx context.Context, keyFile string, cards *Cards) (*Network, error) {
	return change(ctx, n, func(ctx context.Context) (_ *Network, err error) {
		key, err := readKey(keyFile)
		if err != nil {
			return nil, fmt.Errorf("recover: %w", err)
		}
		lost := n.findNetwork(func(net *Network) bool { return net.client.Token().Recovery.Key == key.Key() })
		switch {
		case lost == nil:
			return nil, fmt.Errorf("%s is the recovery key of none of this device's networks", keyFile)
		case lost.client.Status().Replaced:
			return nil, fmt.Errorf("network %.12s has been recovered already; a second declaration would stop its members", lost.client.Network())
		}

		tenants := lost.tenants()
		begun := n.findNetwork(func(net *Network) bool { return net.founded && net.lost() == lost })
		if begun != nil && len(tenants) == 0 { // A crash came after its spaces had moved.
			return begun, n.supersede(ctx, lost, begun)
		}
		var spaces []wire.Import
		for _, t := range tenants {
			s := t.member()
			defer func() { err = errors.Join(err, n.openTenant(s.id)) }()
			closed := t.close()
			feeds, err := s.space.Export()
			if err = errors.Join(closed, err); err != nil {
				return nil, fmt.Errorf("recover %s: %w", s.title, err)
			}
			spaces = append(spaces, wire.Import{Space: s.id, DeviceName: n.home.read().deviceName(), Feeds: feeds})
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
			for i := range r.Spaces {
				if f := &r.Spaces[i]; f.Network == lost.client.Network() {
					f.Network, f.Ticket = net.client.Network(), Key{}
				}
			}
		})
		if err != nil {
			return nil, err
		}
		return net, n.supersede(ctx, lost, net)
	})
}

// lost returns the network that this one recovers, or nil if the home has no such.
func (net *Network) lost() *Network {
	if recovered := net.client.Token().Governance.Recovered; recovered != nil {
		return net.node.networkByID(recovered.Lost)
	}
	return nil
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
	old := n.networkByID(token.Descriptor.Network)
	if !old.client.Knows(wire.ID(token.Descriptor)) {
		return nil, client.ErrForked
	}
	if claims := old.client.Status().Claims; len(claims) > 0 { // They are stored with the floor.
		return nil, fmt.Errorf("accepting the network would forget %d claims: %w", len(claims), ErrMayHaveApplied)
	}
	for _, t := range old.tenants() {
		defer func() { err = errors.Join(err, n.openTenant(t.member().id)) }()
		if err := t.startOver(); err != nil {
			return nil, err
		}
	}
	net, err := n.replaceNetwork(old, token, true)
	if err == nil {
		net.floorLost = true
	}
	return net, err
}

// startOver forgets all of the folder but its files.
func (f *Folder) startOver() error {
	err := f.close()
	if err == nil {
		err = f.detach()
	}
	if err == nil {
		err = space.Discard(f.node.data, f.id)
	}
	return err
}

// startOver keeps the changes, to publish those that the next network turns out to lack.
func (s *Space) startOver() error {
	if err := s.close(); err != nil {
		return err
	}
	return s.space.Carry()
}

// disband stops for good the embedded committee of a network that has been replaced, once none of
// this device's folders is in it. Its files stay.
func (n *Node) disband(lost *Network) error {
	id := lost.client.Network()
	if lost.committeeDir == "" || slices.ContainsFunc(n.home.read().Spaces, func(f spaceRecord) bool { return f.Network == id }) {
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
	net, err := n.openNetwork(networkRecord{Token: wire.FormatText(token), Founded: old.founded})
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
	lost := net.lost()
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
	r := n.home.read().space(ticket.Space)
	t := n.findTenant(ticket.Space)
	if t != nil && r.Network != lost.client.Network() || space.CheckNetwork(n.data, ticket.Space, lost.client.Network()) != nil {
		return nil
	}
	if t == nil { // It was left, and may be joined again.
		return space.Discard(n.data, ticket.Space)
	}

	name := n.home.read().Name
	if _, err := net.client.Join(ctx, *ticket, n.home.read().deviceName()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.openTenant(r.Space)) }()
	err = t.startOver()
	if r.Ticket = ticket.ID(); err == nil {
		err = n.remember(net, r, name)
	}
	if err == nil {
		err = n.disband(lost)
	}
	return err
}
