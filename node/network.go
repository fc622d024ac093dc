package node

import (
	"context"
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

// A Network is this device's client of one committee, and the committee itself
// if it is embedded here.
type Network struct {
	node         *Node
	client       *client.Client
	clientDir    string
	isNew        bool // clientDir was made for it just now
	committee    *replica.Embedded
	committeeDir string // in the home
	founded      bool   // by this device. A token's word for that is only its maker's
	floorLost    bool   // and not yet made good by Accept
	challenges   challenges
}

func (n *Node) openNetwork(r networkRecord, imports ...wire.Import) (*Network, error) {
	token, err := wire.ParseText[wire.Token](r.Token)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", n.home.path(recordFile), err)
	}
	net := &Network{node: n, clientDir: n.home.path(networksDir, token.Descriptor.Network.String()), committeeDir: r.Committee, founded: r.Founded}
	net.isNew = !exists(net.clientDir)
	cfg := client.Config{Signer: n.home.signer, Token: token, Dir: net.clientDir, Host: n.host, Imports: imports}
	var unfit error
	if r.Committee != "" {
		switch net.committee, err = replica.OpenEmbedded(n.home.path(r.Committee), n.log); {
		case err == nil:
			n.ingress.Add(net.committee)
			cfg.Ingress = n.ingress
		case token.Descriptor.Epoch > 0:
			n.log.Warn("the committee that this device handed over from cannot serve its handoff", "err", err)
		case !n.recovering:
			unfit = err
		}
	}
	// A network that has been replaced has no more use for its committee.
	if net.client, err = client.Open(cfg); err != nil || unfit != nil && !net.client.Status().Replaced {
		return nil, errors.Join(unfit, err, net.close())
	}
	return net, nil
}

func (net *Network) close() (err error) {
	if net.client != nil {
		err = net.client.Close()
	}
	if net.committee != nil {
		err = errors.Join(err, net.committee.Close())
	}
	return err
}

// findNetwork returns the newest of the home's networks that matches, or nil.
func (n *Node) findNetwork(matches func(*Network) bool) *Network {
	for _, net := range slices.Backward(n.allNetworks()) {
		if matches(net) {
			return net
		}
	}
	return nil
}

// networkByID returns nil if the home is not in that network.
func (n *Node) networkByID(id NetworkID) *Network {
	return n.findNetwork(func(net *Network) bool { return net.client.Network() == id })
}

// allNetworks lists the node's networks, oldest first.
func (n *Node) allNetworks() []*Network {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.networks)
}

// keep records a network in the home, with the addresses that it has now.
func (n *Node) keep(net *Network) error {
	now := networkRecord{ID: net.client.Network(), Token: wire.FormatText(net.client.Token()), Committee: net.committeeDir, Founded: net.founded}
	err := n.home.update(func(r *record) {
		r.Networks = put(r.Networks, now, func(old networkRecord) bool { return old.ID == now.ID })
	})
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.networks = put(n.networks, net, func(old *Network) bool { return old == net })
	return nil
}

// release closes a network that was opened for a call and not kept.
func (n *Node) release(net *Network) error {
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
func (n *Node) networkOf(ctx context.Context, token wire.Token) (*Network, error) {
	net := n.networkByID(token.Descriptor.Network)
	if net == nil {
		return n.openNetwork(networkRecord{Token: wire.FormatText(token)})
	}
	// A token of an earlier epoch teaches nothing, and one of a later must be led to from here.
	if known := net.client.Status().Epoch; token.Descriptor.Epoch > known {
		if err := net.client.Follow(ctx, token.Ingresses); err != nil {
			return nil, err
		}
	} else if token.Descriptor.Epoch < known {
		return net, nil
	}
	if !net.client.Knows(wire.ID(token.Descriptor)) {
		return nil, fmt.Errorf("network %.12s has another committee than this home knows, and no handover leads to it; check that it is running", token.Descriptor.Network)
	}
	net.client.HearOf(token.Ingresses)
	return net, nil
}

// isNamed reports whether name is the network's token, or the start of its id.
func (net *Network) isNamed(name string) bool {
	id := net.client.Network()
	token, err := wire.ParseText[wire.Token](name)
	return err == nil && token.Descriptor.Network == id || strings.HasPrefix(id.String(), strings.ToLower(name))
}

// chooseNetwork returns the network that a token or the start of an id names. With
// neither it is the one that this device founded last, or a new one.
func (n *Node) chooseNetwork(ctx context.Context, name string) (*Network, error) {
	if name == "" {
		if net := n.founded(); net != nil {
			return net, nil
		}
		return n.found(nil, nil)
	}
	if net, err := n.Network(name); err == nil {
		return net, nil
	}
	token, err := wire.ParseText[wire.Token](name)
	if err != nil {
		return nil, fmt.Errorf("the network is not the id of one that `copse status` lists, and %w", err)
	}
	return n.networkOf(ctx, token)
}

// found starts a network on four operators' cards, or with nil on a committee that is
// embedded in this node. A recovered one has its token amended, and imports.
func (n *Node) found(cards *Cards, amend func(wire.Token) wire.Token, imports ...wire.Import) (*Network, error) {
	recovery := wire.GenerateSigner()
	r := networkRecord{Founded: true}
	var token wire.Token
	var err error
	if cards == nil {
		token, r.Committee, err = n.embed(recovery.Key(), amend)
	} else {
		// The committee's time never runs behind its bootstrap time, and this
		// device's clock may be ahead of the replicas'. Zero is safe on any.
		token, err = wire.NewToken(wire.Succession{Cards: *cards}.Voters(), n.ID(), recovery.Key(), 0, cards[:])
		if err == nil && amend != nil {
			token = amend(token)
		}
	}
	if err == nil {
		err = writeKey(n.home.path(recoveryFile(token.Descriptor.Network)), recovery)
	}
	if err != nil {
		return nil, fmt.Errorf("found a network: %w", err)
	}
	r.Token = wire.FormatText(token)
	net, err := n.openNetwork(r, imports...)
	if err != nil {
		return nil, err
	}
	if err := n.keep(net); err != nil {
		return nil, errors.Join(err, net.close())
	}
	return net, nil
}

// embed makes a committee. Each attempt has a directory of its own, so none ever
// reuses or removes a signer's journal.
func (n *Node) embed(recovery Key, amend func(wire.Token) wire.Token) (_ wire.Token, name string, _ error) {
	dir, err := os.MkdirTemp(n.home.dir, committeePrefix)
	if err != nil {
		return wire.Token{}, "", err
	}
	token, err := replica.Found(dir, n.ID(), recovery, amend)
	if err != nil {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return token, filepath.Base(dir), err
}

// A Card is a replica's key and addresses.
type Card = wire.Card

// Cards name a committee.
type Cards = [wire.Voters]Card

// ParseCards reads the cards of a committee's four replicas.
func ParseCards(texts []string) (cards Cards, err error) {
	if len(texts) != len(cards) {
		return cards, fmt.Errorf("a committee has %d replicas, not %d", len(cards), len(texts))
	}
	for i, text := range texts {
		if cards[i], err = wire.ParseText[Card](text); err != nil {
			return cards, fmt.Errorf("card %d: %w", i+1, err)
		}
		if j := slices.IndexFunc(cards[:i], func(c Card) bool { return c.Key == cards[i].Key }); j >= 0 {
			return cards, fmt.Errorf("cards %d and %d are of one replica; give each replica a home of its own", j+1, i+1)
		}
	}
	return cards, nil
}

// CreateNetwork founds a network on four operators' replicas, with this device as its
// first admin. It asks nobody: the replicas learn of it from its token. A replica serves one
// network only, so the same cards give the same network again.
func (n *Node) CreateNetwork(ctx context.Context, cards Cards) (*Network, error) {
	return change(ctx, n, func(context.Context) (*Network, error) {
		voters := wire.Succession{Cards: cards}.Voters()
		slices.SortFunc(voters[:], Key.Compare)
		net := n.findNetwork(func(net *Network) bool { return net.founded && net.client.Token().Descriptor.Voters == voters })
		// Corrected cards need a new token, unless the replicas have shown that they serve the old one.
		if net != nil && (net.Status().Height > 0 || slices.Equal(cardTexts(cards[:]), cardTexts(net.client.Token().Ingresses))) {
			return net, nil
		}
		return n.found(&cards, nil)
	})
}

func cardTexts(cards []Card) (texts []string) {
	for _, card := range cards {
		texts = append(texts, wire.FormatText(card))
	}
	slices.Sort(texts)
	return texts
}

// FoundNetwork returns the network that this device founded last. If there is none it founds
// one, whose committee is embedded in this node, as [Node.CreateSpace] would.
func (n *Node) FoundNetwork(ctx context.Context) (*Network, error) {
	return change(ctx, n, func(ctx context.Context) (*Network, error) { return n.chooseNetwork(ctx, "") })
}

// Network returns the home's network that a token or the start of an id names. With
// neither it is the only one, or else the one that this device founded last.
func (n *Node) Network(name string) (*Network, error) {
	named := slices.DeleteFunc(n.allNetworks(), func(net *Network) bool {
		return !net.isNamed(name) || name == "" && net.client.Status().Replaced
	})
	switch {
	case len(named) == 1:
		return named[0], nil
	case name == "" && n.founded() != nil:
		return n.founded(), nil
	case len(named) > 1:
		return nil, fmt.Errorf("this device is in %d networks; give --network the id of one that `copse status` lists", len(named))
	case name == "":
		return nil, fmt.Errorf("the home %s is in no network; start with `copse share`, `copse join` or `copse network create`", n.home.dir)
	}
	return nil, errors.New("the network is not one that `copse status` lists; `copse network accept TOKEN` adds it")
}

func (n *Node) founded() *Network {
	net := n.findNetwork(func(net *Network) bool { return net.founded })
	if net != nil && net.client.Status().Replaced {
		return nil
	}
	return net
}
