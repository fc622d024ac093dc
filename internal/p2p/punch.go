package p2p

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	"github.com/libp2p/go-libp2p/p2p/protocol/identify"
	identifypb "github.com/libp2p/go-libp2p/p2p/protocol/identify/pb"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-msgio/pbio"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"
	"github.com/multiformats/go-multistream"
)

// upgrade tries to replace a relayed connection with a direct one, for as long as it lasts.
// DCUtR makes the first attempt by itself, from the end that was dialled.
func (h *Host) upgrade(conn network.Conn) {
	id := conn.RemotePeer()
	if h.puncher != nil {
		h.puncher.outside(id) // so that DCUtR does not count it in the round trip
	}
	for pause := firstPunchPause; !conn.IsClosed(); pause = min(2*pause, lastPunchPause) {
		if slices.ContainsFunc(h.Network().ConnsToPeer(id), func(c network.Conn) bool { return !relayed(c) }) {
			_ = conn.Close()
			return
		}
		if h.puncher == nil || !h.outlasts(conn, pause) {
			return
		}
		if conn.Stat().Direction == network.DirInbound {
			_ = h.puncher.dcutr.DirectConnect(id) // The connections show the outcome.
		}
	}
}

// outlasts reports whether a connection and its host are still open after a pause.
func (h *Host) outlasts(conn network.Conn, pause time.Duration) bool {
	for end := time.Now().Add(pause); time.Now().Before(end) && !conn.IsClosed(); {
		select {
		case <-time.After(firstPunchPause):
		case <-h.life.Done():
			return false
		}
	}
	return !conn.IsClosed()
}

// A puncher runs libp2p's DCUtR, and tells it where the host is.
//
// libp2p would learn the outside address of the QUIC socket from a connection on it, but the one
// to the relay is TCP where it can be. So a scout makes one for a moment. It has a key of its own,
// or the relay would take it for the host's and send streams to it. The host's private
// addresses are offered too, for a peer that turns out to be on the same network.
type puncher struct {
	host  *Host
	dcutr *holepunch.Service
	scout transport.Transport

	mu      sync.Mutex
	seen    ma.Multiaddr
	scouted time.Time
}

func newPuncher(h *Host) (*puncher, error) {
	key, _, err := crypto.GenerateEd25519Key(nil)
	if err != nil {
		return nil, err
	}
	p := &puncher{host: h}
	if p.scout, err = quic.NewTransport(key, h.sockets, nil, nil, nil, quic.WithTLSIdentityOption(timeless())); err != nil {
		return nil, err
	}
	// DCUtR does not start until it has some address, and FilterLocal replaces these.
	p.dcutr, err = holepunch.NewService(wary{h}, h.IDService(), Loopback, holepunch.WithAddrFilter(p), holepunch.DirectDialTimeout(punchTimeout))
	return p, err
}

// A wary host dials no stranger. Before it punches, DCUtR dials whatever addresses a relayed peer
// has claimed in identify, past its filter, and anyone can pose as a relay.
type wary struct{ *Host }

var errStranger = errors.New("a stranger is not dialled")

func (h wary) Connect(ctx context.Context, to peer.AddrInfo) error {
	if !h.guard.strangers.known(to.ID) {
		return errStranger
	}
	return h.Host.Connect(ctx, to)
}

func (p *puncher) FilterLocal(to peer.ID, _ []ma.Multiaddr) []ma.Multiaddr {
	if !p.host.guard.strangers.known(to) {
		return nil
	}
	if seen := p.outside(to); seen != nil {
		return append(p.host.Addrs(), seen)
	}
	return p.host.Addrs()
}

// FilterRemote keeps a stranger from having this host send packets wherever it likes.
func (p *puncher) FilterRemote(from peer.ID, addrs []ma.Multiaddr) []ma.Multiaddr {
	if !p.host.guard.strangers.known(from) {
		return nil
	}
	return addrs
}

// outside returns the address of the host's QUIC socket as the relay to a peer sees it, or nil.
func (p *puncher) outside(to peer.ID) ma.Multiaddr {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.host.Network().ConnsToPeer(to) {
		relay := RouteOf(conn).Relay
		if relay != "" && time.Since(p.scouted) > scoutLifetime && p.host.guard.strangers.known(relay) {
			p.seen, p.scouted = p.askRelay(relay), time.Now()
		}
	}
	return p.seen
}

// forget follows a move.
func (p *puncher) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen, p.scouted = nil, time.Time{}
}

// askRelay takes the first answer from any of a relay's IPv4 QUIC addresses. IPv6 has no NAT.
func (p *puncher) askRelay(relay peer.ID) (seen ma.Multiaddr) {
	ctx, cancel := context.WithTimeout(p.host.life, punchTimeout)
	defer cancel()
	var targets []ma.Multiaddr
	for _, addr := range p.host.Peerstore().Addrs(relay) {
		if isQUIC(addr) && !IsCircuit(addr) {
			resolved, _ := madns.Resolve(ctx, addr)
			targets = append(targets, slices.DeleteFunc(resolved, func(a ma.Multiaddr) bool { return !IP(a).Is4() || IP(a).IsLoopback() })...)
		}
	}
	var scouts sync.WaitGroup
	var first sync.Once
	for _, target := range targets[:min(len(targets), maxScouts)] {
		scouts.Go(func() {
			if addr, err := p.observe(ctx, target, relay); err == nil {
				first.Do(func() { seen = addr; cancel() })
			}
		})
	}
	scouts.Wait()
	return seen
}

// observe asks a peer, by identify, where the connection to it comes from.
func (p *puncher) observe(ctx context.Context, addr ma.Multiaddr, id peer.ID) (ma.Multiaddr, error) {
	conn, err := p.scout.Dial(ctx, addr, id)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s, err := conn.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	var answer identifypb.Identify
	if err := pbio.NewDelimitedReader(multistream.NewMSSelect(s, identify.ID), maxIdentify).ReadMsg(&answer); err != nil {
		return nil, err
	}
	return ma.NewMultiaddrBytes(answer.GetObservedAddr())
}
