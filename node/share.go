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

// ShareOptions are the choices of [Node.Share]. The zero value suits a first folder.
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
func (n *Node) Share(ctx context.Context, dir string, opts ShareOptions) (*Folder, error) {
	return change(ctx, n, func(ctx context.Context) (_ *Folder, err error) {
		settings, dir, err := n.prepare(opts.Name, dir)
		if err != nil {
			return nil, err
		}
		was := readOwner(dir).Space
		if had := n.findFolder(func(f *Folder) bool { return f.path == dir || f.id == was && f.gone() }); had != nil {
			switch {
			case !had.network.isNamed(opts.Network):
				return nil, fmt.Errorf("%s is already shared in network %.12s; leave out --network", dir, had.network.client.Network())
			case had.path == dir:
				return had, nil
			}
			// It keeps its marker, and so its index: what was done in it since is recorded as usual.
			r := folderRecord{Path: dir, Space: had.id, Ticket: n.home.read().folder(had.id).Ticket}
			if _, marked := folder.Find(dir); !marked || readOwner(dir).Home != n.home.dir {
				return n.addFolder(had.network, r, settings.Name)
			}
			return n.replaceFolder(had.network, r, settings.Name)
		}

		net, err := n.chooseNetwork(ctx, opts.Network)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, n.release(net)) }()
		id, err := net.client.CreateSpace(ctx, settings.deviceName())
		if err != nil {
			return nil, fmt.Errorf("share %s: %w", dir, err)
		}
		return n.addFolder(net, folderRecord{Path: dir, Space: id}, settings.Name)
	})
}

// JoinOptions are the choices of [Node.Join].
type JoinOptions struct {
	// Name replaces the device's name, and is remembered.
	Name string `json:"name"`
}

// Join redeems a ticket, and makes dir this device's folder of the ticket's space.
// Files that dir holds are merged with the others'. The device that used a ticket
// may give it again: to resume, or to fetch afresh a folder whose directory is gone.
// The files arrive in the background; [Folder.Sync] waits for them.
func (n *Node) Join(ctx context.Context, ticket Ticket, dir string, opts JoinOptions) (*Folder, error) {
	return change(ctx, n, func(ctx context.Context) (_ *Folder, err error) {
		settings, dir, err := n.prepare(opts.Name, dir)
		if err != nil {
			return nil, err
		}
		if n.findFolder(func(f *Folder) bool { return f.path == dir && f.id != ticket.Space }) != nil {
			return nil, fmt.Errorf("%s is another shared folder than the ticket's; choose a new directory", dir)
		}
		had := n.findFolder(func(f *Folder) bool { return f.id == ticket.Space && !f.gone() })
		switch {
		case had == nil:
		case had.path != dir:
			return nil, fmt.Errorf("this device already has the ticket's folder, at %s", had.path)
		case n.home.read().folder(had.id).Ticket == ticket.ID():
			return had, nil // This needs no quorum.
		}

		token, err := n.tokenOf(ctx, ticket)
		if err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
		if had != nil && had.network.client.Network() != token.Descriptor.Network {
			return nil, fmt.Errorf("join: %w", space.ErrOtherNetwork)
		}
		if err := space.CheckNetwork(n.data, ticket.Space, token.Descriptor.Network); err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
		net, err := n.networkOf(ctx, token)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, n.release(net)) }()
		if _, err := net.client.Join(ctx, ticket, settings.deviceName()); err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
		r := folderRecord{Path: dir, Space: ticket.Space, Ticket: ticket.ID()}
		if had != nil { // It has a new grant, and goes on where it was.
			_, err := had.Members(ctx)
			return had, errors.Join(err, n.remember(net, r, settings.Name))
		}
		return n.addFolder(net, r, settings.Name)
	})
}

// tokenOf asks a ticket's addresses for its network's token, unless that network is embedded here.
func (n *Node) tokenOf(ctx context.Context, ticket Ticket) (wire.Token, error) {
	net := n.findNetwork(func(t wire.Token) bool { return wire.ID(t.Descriptor) == ticket.Anchor })
	if net != nil && net.committee != nil {
		return net.client.Token(), nil
	}
	return client.Resolve(ctx, n.host, ticket)
}

// prepare checks what Share and Join are given, before the authority is asked.
func (n *Node) prepare(name, dir string) (Settings, string, error) {
	r := n.home.read()
	r.Name = cmp.Or(name, r.Name)
	if err := r.Check(); err != nil {
		return Settings{}, "", err
	}
	dir, err := checkDir(n.home.dir, dir, r.Folders)
	return r.Settings, dir, err
}

// addFolder starts a folder, in place of any that the space had. The directory is
// marked before it is recorded, so a recorded folder without its marker is one
// that has gone away, and no start marks it again.
func (n *Node) addFolder(net *Network, r folderRecord, name string) (*Folder, error) {
	if err := n.claim(r); err != nil {
		return nil, err
	}
	return n.replaceFolder(net, r, name)
}

func (n *Node) replaceFolder(net *Network, r folderRecord, name string) (*Folder, error) {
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

func (n *Node) remember(net *Network, r folderRecord, name string) error {
	if err := n.keep(net); err != nil {
		return err
	}
	r.Network = net.client.Network()
	return n.home.update(func(home *record) {
		home.Name = name
		home.Folders = put(home.Folders, r, func(old folderRecord) bool { return old.Space == r.Space })
	})
}
