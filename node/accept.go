package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Accept is the user's word that a network, given by its token or by one of its
// tickets, is the one to trust. A network that is new to the home is added to it. A
// recovered one takes the place of the lost one, and a ticket of it moves that ticket's folder or space.
//
// In its own network, a device that was restored from a backup goes on: it voids every
// request of its other self, and takes its folders for old copies, as [Node.Join] would.
func (n *Node) Accept(ctx context.Context, text string) (*Network, error) {
	return change(ctx, n, func(ctx context.Context) (_ *Network, err error) {
		token, err := wire.ParseText[wire.Token](text)
		var ticket *Ticket
		if parsed, notOne := ParseTicket(text); notOne == nil {
			ticket = &parsed
			token, err = n.tokenOf(ctx, parsed)
		} else if strings.Contains(strings.ToLower(text), "-ticket-") {
			err = notOne
		}
		if err != nil {
			return nil, err
		}
		net, err := n.networkOf(ctx, token)
		if errors.Is(err, client.ErrForked) {
			net, err = n.abandonFork(token)
		}
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, n.release(net)) }()
		if err := n.acceptRecovery(ctx, net, ticket); err != nil {
			return nil, fmt.Errorf("accept the recovered network: %w", err)
		}

		if ticket != nil && errors.Is(space.CheckNetwork(n.data, ticket.Space, net.client.Network()), ErrOtherNetwork) {
			return nil, errors.New("this device has the ticket's folder in a network of which the ticket's is not the recovery; " +
				"if it has missed one between them, `copse leave --force`, and join from a new --home")
		}

		tenants := net.tenants()
		err = net.client.CheckStream(ctx)
		switch {
		case errors.Is(err, client.ErrRestored), net.floorLost, slices.ContainsFunc(tenants, restored):
			err = n.fence(ctx, net, tenants)
		case errors.Is(err, ErrRefused):
			err = nil // The network does not know this device yet.
		}
		if err != nil {
			return nil, fmt.Errorf("accept the network: %w", err)
		}
		return net, n.keep(net)
	})
}

func restored(t tenant) bool { return errors.Is(t.member().space.Status().Stopped, client.ErrRestored) }

// detach marks the directory afresh, which makes it an old copy.
func (f *Folder) detach() error {
	if f.gone() {
		return nil
	}
	return f.node.claim(f.node.home.read().space(f.id))
}

// detach has nothing to do: objects that lack some of their own history merely gain it.
func (s *Space) detach() error { return nil }

// fence detaches the tenants before it opens the next generation of the request
// stream. Until then the device still counts as restored, so a crash repeats both.
func (n *Node) fence(ctx context.Context, net *Network, tenants []tenant) (err error) {
	for _, t := range tenants {
		err = errors.Join(err, t.close(), t.detach())
		defer func() { err = errors.Join(err, n.openTenant(t.member().id)) }()
	}
	if err == nil {
		err = net.client.Fence(ctx)
	}
	net.floorLost = net.floorLost && err != nil
	return err
}

// openWithoutFloor opens a network whose floor is lost, if it is the one that is being accepted.
func (n *Node) openWithoutFloor(r networkRecord, accepted string, lost error) (*Network, error) {
	own, _ := wire.ParseText[wire.Token](r.Token) // openNetwork has parsed it.
	token, _ := wire.ParseText[wire.Token](accepted)
	ticket, _ := ParseTicket(accepted)
	if token.Descriptor.Network != r.ID && ticket.Anchor != wire.ID(own.Descriptor) {
		return nil, lost
	}
	if err := os.RemoveAll(n.home.path(networksDir, r.ID.String())); err != nil {
		return nil, err
	}
	net, err := n.openNetwork(r)
	if err == nil {
		net.floorLost = true
	}
	return net, err
}
