package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/folder"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ShareOptions are the choices of [Node.Share] and [Node.CreateSpace]. The zero value suits a first one.
type ShareOptions struct {
	// Name replaces the device's name, and is remembered.
	Name string `json:"name"`
	// Network is a token, or the start of the id of a network in this home. The
	// default is the one that this device founded. If there is none, Share founds
	// one, whose committee is embedded in this node.
	Network string `json:"network"`
}

// Share makes dir a folder in a new space, with this device as its admin, and
// makes dir itself if need be. If dir is one of the node's folders, it returns
// that, and if it is one that has been moved, it follows it there. The files are
// read in the background; [Folder.Sync] waits for them.
//
// What Syncthing's .stignore kept on this device stays on it: unless dir has a
// .copseignore.local, Share and [Node.Join] write one with those rules.
func (n *Node) Share(ctx context.Context, dir string, opts ShareOptions) (*Folder, error) {
	return change(ctx, n, func(ctx context.Context) (*Folder, error) {
		settings, dir, err := n.prepare(opts.Name, dir)
		if err != nil {
			return nil, err
		}
		was := readOwner(dir).Space
		if had := n.findFolder(func(f *Folder) bool { return f.path == dir || f.id == was && f.gone() }); had != nil {
			switch {
			case !had.network.isNamed(opts.Network):
				return nil, fmt.Errorf("%s is already shared in network %.12s; leave out --network", dir, had.network.client.Network())
			case had.path == dir && had.gone():
				return nil, fmt.Errorf("%s is a shared folder whose directory is missing or has been replaced; "+
					"put it back, fetch it again with `copse invite` and `copse join`, or start afresh after `copse leave`", dir)
			case had.path == dir:
				return had, nil
			}
			// It keeps its marker, and so its index: what was done in it since is recorded as usual.
			r := n.home.read().space(had.id)
			r.Path = dir
			if _, marked := folder.Find(dir); !marked || readOwner(dir).Home != n.home.dir {
				return n.addFolder(ctx, had.network, r, settings.Name)
			}
			return n.replaceFolder(had.network, r, settings.Name)
		}

		r, net, err := n.create(ctx, spaceRecord{Path: dir}, opts.Network, settings)
		if err != nil {
			return nil, err
		}
		return n.addFolder(ctx, net, r, settings.Name)
	})
}

// create has the authority make a space, and completes its record.
func (n *Node) create(ctx context.Context, r spaceRecord, network string, settings Settings) (_ spaceRecord, _ *Network, err error) {
	net, err := n.chooseNetwork(ctx, network)
	if err != nil {
		return r, nil, err
	}
	defer func() { err = errors.Join(err, n.release(net)) }()
	if r.Space, err = net.client.CreateSpace(ctx, settings.deviceName()); err != nil {
		return r, nil, fmt.Errorf("share %v: %w", r, err)
	}
	return r, net, n.keep(net)
}

// JoinOptions are the choices of [Node.Join] and [Node.JoinSpace].
type JoinOptions struct {
	// Name replaces the device's name, and is remembered.
	Name string `json:"name"`
}

// Join redeems a ticket, and makes dir this device's folder of the ticket's space.
// Files that dir holds are merged with the others'. The device that used a ticket
// may give it again: to resume, or to fetch afresh a folder whose directory is gone.
// The files arrive in the background; [Folder.Sync] waits for them.
func (n *Node) Join(ctx context.Context, ticket Ticket, dir string, opts JoinOptions) (*Folder, error) {
	return change(ctx, n, func(ctx context.Context) (*Folder, error) {
		settings, dir, err := n.prepare(opts.Name, dir)
		if err != nil {
			return nil, err
		}
		if ticket.Application || n.home.read().space(ticket.Space).Label != "" {
			return nil, fmt.Errorf("%w: it is for an application's space, and not a folder; give it to that application", ErrWrongTicket)
		}
		if n.findFolder(func(f *Folder) bool { return f.path == dir && f.id != ticket.Space }) != nil {
			return nil, fmt.Errorf("%s is another shared folder than the ticket's; choose a new directory", dir)
		}
		had := n.findFolder(func(f *Folder) bool { return f.id == ticket.Space && !f.gone() })
		switch {
		case had == nil:
		case had.path != dir:
			return nil, fmt.Errorf("this device already has the ticket's folder, at %s", had.path)
		case n.home.read().space(had.id).Ticket == ticket.ID():
			return had, nil // This needs no quorum.
		}

		net, err := n.redeem(ctx, ticket, settings)
		if err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
		r := spaceRecord{Path: dir, Space: ticket.Space, Ticket: ticket.ID()}
		if had != nil { // It has a new grant, and goes on where it was.
			r.Paused = n.home.read().space(had.id).Paused
			_, err := had.Members(ctx)
			return had, errors.Join(err, n.remember(net, r, settings.Name))
		}
		return n.addFolder(ctx, net, r, settings.Name)
	})
}

// redeem has the authority give this device a ticket's role.
func (n *Node) redeem(ctx context.Context, ticket Ticket, settings Settings) (_ *Network, err error) {
	token, err := n.tokenOf(ctx, ticket)
	if err != nil {
		return nil, err
	}
	if had := n.findTenant(ticket.Space); had != nil && had.member().network.client.Network() != token.Descriptor.Network {
		return nil, space.ErrOtherNetwork
	}
	if err := space.CheckNetwork(n.data, ticket.Space, token.Descriptor.Network); err != nil {
		return nil, err
	}
	net, err := n.networkOf(ctx, token)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, n.release(net)) }()
	if _, err := net.client.Join(ctx, ticket, settings.deviceName()); err != nil {
		return nil, err
	}
	return net, n.keep(net)
}

// tokenOf asks a ticket's addresses for its network's token, unless that network is embedded here.
func (n *Node) tokenOf(ctx context.Context, ticket Ticket) (wire.Token, error) {
	net := n.findNetwork(func(net *Network) bool { return wire.ID(net.client.Token().Descriptor) == ticket.Anchor })
	if net != nil && net.committee != nil {
		return net.client.Token(), nil
	}
	return client.Resolve(ctx, n.host, ticket)
}

// prepare checks what Share and Join are given, before the authority is asked.
func (n *Node) prepare(name, dir string) (Settings, string, error) {
	settings, err := n.renamed(name)
	if err == nil {
		dir, err = checkDir(n.home.dir, dir, n.home.read().Spaces)
	}
	return settings, dir, err
}

// renamed returns the settings as they would be with the device so named.
func (n *Node) renamed(name string) (Settings, error) {
	settings := n.home.read().Settings
	settings.Name = cmp.Or(name, settings.Name)
	return settings, settings.Check()
}

// addFolder starts a folder, in place of any that the space had. The directory is
// marked before it is recorded, so a recorded folder without its marker is one
// that has gone away, and no start marks it again.
func (n *Node) addFolder(ctx context.Context, net *Network, r spaceRecord, name string) (*Folder, error) {
	if err := inheritIgnores(r.Path); err != nil {
		return nil, err
	}
	if err := n.claim(r); err != nil {
		return nil, err
	}
	f, err := n.replaceFolder(net, r, name)
	if err == nil {
		f.reread(ctx) // It learns this device's role.
	}
	return f, err
}

func (n *Node) replaceFolder(net *Network, r spaceRecord, name string) (*Folder, error) {
	if err := n.remember(net, r, name); err != nil {
		return nil, err
	}
	if old := n.findFolder(func(f *Folder) bool { return f.id == r.Space }); old != nil {
		if err := old.close(); err != nil {
			return nil, err
		}
	}
	return n.openFolder(net, r)
}

func (n *Node) remember(net *Network, r spaceRecord, name string) error {
	r.Network = net.client.Network()
	return n.home.update(func(home *record) {
		home.Name = name
		home.Spaces = put(home.Spaces, r, func(old spaceRecord) bool { return old.Space == r.Space })
	})
}
