package replica

import (
	"bufio"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Backend is what an Ingress speaks for: a *Replica, an *Embedded committee or an *Operator.
type Backend interface {
	Token() wire.Token
	replicas() []*Replica
	handovers() *store.Epochs
}

// An Ingress serves clients on one host, for any number of networks. Nobody trusts it: what it
// passes on is signed, and its rejections and addresses are only hints.
type Ingress struct {
	host host.Host
	ctx  context.Context
	stop context.CancelFunc
	work workers

	callers *callers
	relay   sync.Once
	relayed relayMeter
	paired  sync.Map // of the pairs that may have a circuit

	observer *observer

	mu       sync.RWMutex
	networks map[wire.NetworkID]*served
	followed func(wire.NetworkID, wire.Epoch) (wire.Handover, bool)
}

// served is one network at an ingress.
type served struct {
	token    wire.Token
	anchor   wire.Digest
	replicas []*Replica

	epochs    *store.Epochs
	candidate *Operator // in place of replicas
	couriers  sync.WaitGroup
	recall    context.CancelFunc

	directory directory
}

// NewIngress starts serving wire.RequestProtocol on h.
func NewIngress(h host.Host) *Ingress { return newIngress(h, nil) }

func newIngress(h host.Host, o *observer) *Ingress {
	in := &Ingress{host: h, callers: newCallers(), observer: o, networks: map[wire.NetworkID]*served{}}
	in.ctx, in.stop = context.WithCancel(context.Background())
	p2p.LimitStrangers(h, in.knowsPeer)
	h.SetStreamHandler(wire.RequestProtocol, func(s network.Stream) { in.work.serve(in.ctx, s, func() { in.converse(s) }) })
	return in
}

// Add starts serving a network.
func (in *Ingress) Add(b Backend) {
	token := b.Token()
	n := &served{
		token: token, anchor: wire.ID(token.Descriptor), replicas: b.replicas(), epochs: b.handovers(),
		directory: directory{listings: map[wire.Key]*listing{}},
	}
	var ctx context.Context
	if ctx, n.recall = context.WithCancel(in.ctx); len(n.replicas) > 0 {
		in.carry(ctx, n)
	} else {
		n.candidate, _ = b.(*Operator)
	}
	in.swap(token.Descriptor.Network, n)
	in.relay.Do(in.startRelay)
}

// swap serves a network by n, or not at all, and waits for the couriers of what served it before.
func (in *Ingress) swap(network wire.NetworkID, n *served) {
	in.mu.Lock()
	old := in.networks[network]
	if in.networks[network] = n; n == nil {
		delete(in.networks, network)
	}
	in.mu.Unlock()
	if old != nil {
		old.recall()
		old.couriers.Wait()
	}
}

// Remove stops serving a network.
func (in *Ingress) Remove(b Backend) { in.swap(b.Token().Descriptor.Network, nil) }

// Close ends the calls that came over the network. It closes no backend.
func (in *Ingress) Close() error {
	in.host.RemoveStreamHandler(wire.RequestProtocol)
	in.stop()
	in.work.close()
	in.mu.RLock()
	defer in.mu.RUnlock()
	for _, n := range in.networks {
		n.couriers.Wait()
	}
	return nil
}

func (in *Ingress) converse(s network.Stream) {
	caller, ok := p2p.KeyOf(s.Conn().RemotePeer())
	for frames := bufio.NewReaderSize(s, 1024); ok; {
		patience := idleStream
		if !in.knows(caller) {
			patience = strangerPatience
		}
		_ = s.SetReadDeadline(time.Now().Add(patience))
		payload, err := p2p.ReadFrame(frames, maxCallBytes)
		if err != nil {
			return
		}
		began := time.Now()
		answer, err := in.serve(s.Conn(), caller, payload)
		if err != nil {
			return
		}
		in.observer.answered(caller, answer, time.Since(began))
		_ = s.SetWriteDeadline(time.Now().Add(writeTimeout))
		payload, err = wire.Encode(answer)
		ok = err == nil && p2p.WriteFrame(s, payload) == nil
	}
}

// serve answers a call from the network, within its caller's share.
func (in *Ingress) serve(conn network.Conn, caller wire.Key, payload []byte) (answer wire.Answer, err error) {
	known := in.knows(caller)
	if !known && !in.callers.hears(conn) {
		wait(in.ctx, strangerPause)
		return wire.Rejection{Code: wire.CodeBusy}, nil
	}
	if known && in.callers.backlogged(caller) {
		return wire.Rejection{Code: wire.CodeBusy}, nil
	}
	answer = wire.Rejection{Code: wire.CodeMalformed}
	if call, malformed := wire.DecodeCall(payload); malformed == nil {
		answer, err = in.Answer(in.ctx, caller, call)
	}
	if err == nil && known {
		err = in.callers.pace(in.ctx, caller, answer)
	}
	return answer, err
}

func (in *Ingress) anyNetwork(is func(*served) bool) bool {
	in.mu.RLock()
	defer in.mu.RUnlock()
	for _, n := range in.networks {
		if is(n) {
			return true
		}
	}
	return false
}

var unavailable = wire.Rejection{Code: wire.CodeUnavailable}

// Answer serves one call, from the network or from a client in this process. Its error is ctx's;
// every other failure is a wire.Rejection as the answer.
func (in *Ingress) Answer(ctx context.Context, caller wire.Key, call wire.Call) (wire.Answer, error) {
	if call, ok := call.(wire.EpochCall); ok {
		return in.answerEpoch(call), nil
	}
	n := in.networkOf(call)
	if n == nil {
		return wire.Rejection{Code: wire.CodeScope}, nil
	}
	r := n.pick()
	if r == nil {
		return n.answerAsCandidate(caller, call), nil
	}
	switch call.(type) {
	case wire.SubmitCall, wire.TimeCall:
		if n.ended(r) {
			return wire.Rejection{Code: wire.CodeHandover}, nil
		}
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var answer wire.Answer
	switch call := call.(type) {
	case wire.SubmitCall:
		answer = n.submit(limited, r, caller, call.Request)
	case wire.ProofCall:
		answer = n.prove(limited, call)
	case wire.TimeCall:
		answer = n.readClocks(call.Nonce)
	case wire.HandoverCall:
		answer = n.takeHandover(call.Handover)
	case wire.TransferCall:
		answer = n.transfer(limited, caller, call.Page)
	case wire.FloorCall:
		answer = n.checkFloor(limited, call.Witness)
	case wire.HealthCall:
		answer = n.health(limited, caller, call.Space)
	case wire.AddressCall:
		answer = n.exchangeAddresses(caller, call, in.ingresses(n))
	case wire.TokenCall:
		token := n.token
		token.Ingresses = in.ingresses(n)
		answer = token
	}
	if answer == nil {
		return unavailable, ctx.Err()
	}
	return answer, nil
}

func (in *Ingress) networkOf(call wire.Call) *served {
	in.mu.RLock()
	defer in.mu.RUnlock()
	switch call := call.(type) {
	case wire.SubmitCall:
		return in.networks[call.Network]
	case wire.ProofCall:
		return in.networks[call.Network]
	case wire.TimeCall:
		return in.networks[call.Network]
	case wire.AddressCall:
		return in.networks[call.Network]
	case wire.HandoverCall:
		return in.networks[call.Handover.From.Network]
	case wire.TransferCall:
		return in.networks[call.Network]
	case wire.HealthCall:
		return in.networks[call.Network]
	case wire.FloorCall:
		return in.networks[call.Network]
	case wire.TokenCall:
		for _, n := range in.networks {
			if n.anchor == call.Anchor {
				return n
			}
		}
	}
	return nil
}

// ingresses returns a network's ingresses, at their present addresses as far as this host knows.
func (in *Ingress) ingresses(n *served) []wire.Card {
	cards := slices.Clone(n.token.Ingresses)
	if len(n.replicas) == 1 {
		cards = n.replicas[0].links.cards.all()
	}
	for i, card := range cards {
		if p2p.PeerID(card.Key) == in.host.ID() {
			cards[i] = wire.NewCard(card.Key, in.host.Addrs())
		}
	}
	return cards
}

// pick returns a running replica, or nil. It prefers the leader, which can propose at once.
func (n *served) pick() (chosen *Replica) {
	var latest wire.View
	for _, r := range n.replicas {
		latest = max(latest, r.seen.Load().view)
	}
	for _, r := range n.replicas {
		if r.ctx.Err() == nil && (chosen == nil || r.driver.self == wire.Leader(latest)) {
			chosen = r
		}
	}
	return chosen
}

func (n *served) submit(ctx context.Context, r *Replica, caller wire.Key, signed []byte) wire.Answer {
	d := r.driver
	request, err := admit(r.seen.Load().state, d.Committee.Scope, signed)
	if rejection, rejected := errors.AsType[wire.Rejection](err); rejected {
		// The replica may be a moment behind the three that certified this device's joining.
		for _, other := range n.replicas {
			if other != r && err != nil && rejection.Code != wire.CodeMalformed {
				request, err = admit(other.seen.Load().state, d.Committee.Scope, signed)
			}
		}
		if err != nil {
			return rejection
		}
	}
	answer, _ := await(ctx, r, func(reply func(wire.Answer)) { d.submit(caller, request, reply) })
	return answer
}

func (n *served) prove(ctx context.Context, call wire.ProofCall) (answer wire.Answer) {
	for _, r := range n.replicas {
		answer, _ = ask(ctx, r, func(d *driver) wire.Answer { return d.prove(call.From, call.To) })
		if _, proved := answer.(wire.Consistency); proved {
			break
		}
	}
	return answer
}

func (n *served) readClocks(nonce [32]byte) wire.Answer {
	var answer wire.TimeAnswer
	for _, r := range n.replicas {
		d := r.driver
		if now, err := d.clock.Now(); err == nil && r.ctx.Err() == nil {
			answer.Readings = append(answer.Readings, d.sign(wire.ClockReading{Scope: d.Committee.Scope, Nonce: nonce, Now: now}))
		}
	}
	if len(answer.Readings) == 0 {
		return nil
	}
	return answer
}
