package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Host is the node's libp2p host, on which an application may serve protocols of its own.
// It is not the application's to close, unless it came from [Config].
func (n *Node) Host() host.Host { return n.host }

// PeerID returns the libp2p id of a device.
func PeerID(device Key) peer.ID { return p2p.PeerID(device) }

// KeyOf returns the device that a libp2p id names, if it is of an Ed25519 key.
func KeyOf(id peer.ID) (Key, bool) { return p2p.KeyOf(id) }

// hostKey returns the key of the application's host, or nil if there is none.
func (cfg Config) hostKey() (*wire.Signer, error) {
	if cfg.Host == nil {
		return nil, nil
	}
	if len(cfg.Listen)+len(cfg.Announce) > 0 || on(cfg.PortMap) {
		return nil, errors.New("the application's host has its own addresses; leave out Listen, Announce and PortMap")
	}
	key := cfg.Host.Peerstore().PrivKey(cfg.Host.ID())
	if key == nil || key.Type() != crypto.Ed25519 {
		return nil, errors.New("the host's identity must be an Ed25519 key; make it with crypto.GenerateEd25519Key")
	}
	raw, err := key.Raw()
	if err != nil {
		return nil, fmt.Errorf("the host's key: %w", err)
	}
	return new(wire.NewSigner([32]byte(raw))), nil
}

// borrow makes the application's host the node's.
func (n *Node) borrow(h host.Host, settings Settings) error {
	if slices.ContainsFunc(h.Mux().Protocols(), isOurs) {
		return errors.New("the host serves another node; close that one first")
	}
	n.host, n.parts = h, append(n.parts, loan{h})
	return settings.Check()
}

func isOurs(id protocol.ID) bool { return strings.HasPrefix(string(id), "/copse/") }

// A loan is a host that the node must give back as it found it.
type loan struct{ host host.Host }

// Close comes after each part has removed its handlers. It ends the streams that gossipsub,
// which has no Close, leaves open.
func (l loan) Close() error {
	for _, conn := range l.host.Network().Conns() {
		for _, stream := range conn.GetStreams() {
			if isOurs(stream.Protocol()) {
				stream.Reset()
			}
		}
	}
	return nil
}
