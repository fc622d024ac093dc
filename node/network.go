package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A network is this device's client of one committee, and the committee itself
// if it is embedded here.
type network struct {
	client       *client.Client
	clientDir    string
	isNew        bool // clientDir was made for it just now
	committee    *replica.Embedded
	committeeDir string // in the home
}

func (n *Node) openNetwork(r networkRecord) (*network, error) {
	token, err := wire.ParseText[wire.Token](r.Token)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", n.home.path(recordFile), err)
	}
	net := &network{clientDir: n.home.path(networksDir, token.Descriptor.Network.String()), committeeDir: r.Committee}
	net.isNew = !exists(net.clientDir)
	cfg := client.Config{Signer: n.home.signer, Token: token, Dir: net.clientDir, Host: n.host}
	if r.Committee != "" {
		if net.committee, err = replica.OpenEmbedded(n.home.path(r.Committee, replicasDir), n.log); err != nil {
			return nil, err
		}
		n.ingress.Add(net.committee)
		cfg.Ingress = n.ingress
	}
	if net.client, err = client.Open(cfg); err != nil {
		return nil, errors.Join(err, net.close())
	}
	return net, nil
}

func (net *network) close() (err error) {
	if net.client != nil {
		err = net.client.Close()
	}
	if net.committee != nil {
		err = errors.Join(err, net.committee.Close())
	}
	return err
}

// findNetwork returns the newest of the home's networks that matches, or nil.
func (n *Node) findNetwork(matches func(wire.Token) bool) *network {
	for _, net := range slices.Backward(n.allNetworks()) {
		if matches(net.client.Token()) {
			return net
		}
	}
	return nil
}

func (n *Node) allNetworks() []*network {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.networks)
}

// keep records a network in the home, with the addresses that it has now.
func (n *Node) keep(net *network) error {
	now := networkRecord{ID: net.client.Network(), Token: wire.FormatText(net.client.Token()), Committee: net.committeeDir}
	err := n.home.update(func(r *record) {
		r.Networks = put(r.Networks, now, func(old networkRecord) bool { return old.ID == now.ID })
	})
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.networks = put(n.networks, net, func(old *network) bool { return old == net })
	return nil
}

// release closes a network that was opened for a call and not kept.
func (n *Node) release(net *network) error {
	if slices.Contains(n.allNetworks(), net) {
		return nil
	}
	err := net.close()
	if net.isNew {
		err = errors.Join(err, os.RemoveAll(net.clientDir))
	}
	return err
}

// networkOf returns the network of a token. The caller keeps or releases it.
func (n *Node) networkOf(token wire.Token) (*network, error) {
	net := n.findNetwork(func(t wire.Token) bool { return t.Descriptor.Network == token.Descriptor.Network })
	switch {
	case net == nil:
		return n.openNetwork(networkRecord{Token: wire.FormatText(token)})
	case net.client.Token().Descriptor != token.Descriptor:
		return nil, fmt.Errorf("network %.12s has another committee than this home knows; ask its admin for a new ticket", token.Descriptor.Network)
	}
	return net, nil
}

// isNamed reports whether name is the network's token, or the start of its id.
func (net *network) isNamed(name string) bool {
	id := net.client.Network()
	token, err := wire.ParseText[wire.Token](name)
	return err == nil && token.Descriptor.Network == id || strings.HasPrefix(id.String(), strings.ToLower(name))
}

// chooseNetwork returns the network that a token or the start of an id names. With
// neither it is the one that this device founded last, or a new one.
func (n *Node) chooseNetwork(name string) (*network, error) {
	if name == "" {
		if net := n.findNetwork(func(t wire.Token) bool { return t.Governance.Admin == n.ID() }); net != nil {
			return net, nil
		}
		return n.found()
	}
	named := slices.DeleteFunc(n.allNetworks(), func(net *network) bool { return !net.isNamed(name) })
	if len(named) == 1 {
		return named[0], nil
	}
	token, err := wire.ParseText[wire.Token](name)
	if err != nil {
		return nil, fmt.Errorf("the network is not the id of one that `copse status` lists, and %w", err)
	}
	return n.networkOf(token)
}

// found starts a network whose committee is embedded in this node. Each attempt has
// a directory of its own, so none ever reuses or removes a signer's journal.
func (n *Node) found() (*network, error) {
	dir, err := os.MkdirTemp(n.home.dir, committeePrefix)
	if err != nil {
		return nil, err
	}
	recovery := wire.GenerateSigner()
	token, err := replica.Found(filepath.Join(dir, replicasDir), n.ID(), recovery.Key())
	if err == nil {
		err = writeKey(filepath.Join(dir, recoveryFile), recovery)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("found a network: %w", err), os.RemoveAll(dir))
	}
	net, err := n.openNetwork(networkRecord{Token: wire.FormatText(token), Committee: filepath.Base(dir)})
	if err != nil {
		return nil, err
	}
	if err := n.keep(net); err != nil {
		return nil, errors.Join(err, net.close())
	}
	return net, nil
}

// recoveryKey is the path of the network's recovery key, for as long as that lies in the home.
func (n *Node) recoveryKey(net *network) string {
	if path := n.home.path(net.committeeDir, recoveryFile); net.committee != nil && exists(path) {
		return path
	}
	return ""
}
