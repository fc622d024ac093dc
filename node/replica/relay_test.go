package replica

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// hidden returns a member of some spaces that listens nowhere, and has told the ingress so.
func (n *embeddedNetwork) hidden(spaces ...wire.SpaceID) (host.Host, wire.Key) {
	signer := wire.GenerateSigner()
	h := must(p2p.NewHost(signer.PrivateKey(), p2p.Config{}))
	device := must(client.Open(client.Config{Signer: signer, Token: n.client.Token(), Dir: n.TempDir(), Host: h}))
	n.Cleanup(func() { n.check(device.Close(), h.Close()) })
	for _, space := range spaces {
		must(device.Join(n.Context(), must(n.client.Invite(n.Context(), space, wire.Reader, time.Hour)), "hidden"))
		must(device.Addresses(n.Context(), space))
	}
	return h, signer.Key()
}

func TestTheRelayIsForFellowMembersOnly(t *testing.T) {
	t.Parallel()
	n := startEmbedded(t)
	relay := n.ingress.host
	through := func(from, to host.Host) error {
		return p2p.Connect(t.Context(), from, peer.AddrInfo{ID: to.ID(), Addrs: []ma.Multiaddr{p2p.Circuit(relay.ID())}})
	}
	ben, _ := n.hidden(n.next.Space)
	other := must(n.client.CreateSpace(t.Context(), "founder"))
	cleo, cleosKey := n.hidden(n.next.Space, other)
	dan, dansKey := n.hidden(n.next.Space)
	outsider, _ := n.hidden(other)
	stranger := p2ptest.Host(t, nil)
	p2ptest.Connect(t, stranger, relay)

	if p2p.Reserve(t.Context(), stranger, relay.ID()) == nil {
		t.Error("a stranger has a reservation")
	}
	if through(stranger, ben) == nil || through(outsider, ben) == nil {
		t.Error("a stranger, or a member of another space, was relayed")
	}
	n.check(through(cleo, ben))
	if r := n.ingress.Relayed(); r.Circuits != 1 || r.Bytes == 0 {
		t.Errorf("the relay counts %+v", r)
	}

	n.check(through(ben, dan))

	// No end runs a space, so only the relay can part them. Cleo stays a member of the other space.
	n.check(n.client.Revoke(t.Context(), n.next.Space, cleosKey), n.client.Revoke(t.Context(), n.next.Space, dansKey))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	n.check(rig.Until(ctx, 10*time.Millisecond, func() error {
		for _, revoked := range []host.Host{cleo, dan} {
			if revoked.Network().Connectedness(ben.ID()) == network.Connected || ben.Network().Connectedness(revoked.ID()) == network.Connected {
				return errors.New("a revoked device has kept its circuit")
			}
		}
		return nil
	}))
	if through(cleo, ben) == nil || through(ben, cleo) == nil {
		t.Error("a revoked device was relayed")
	}
}

func TestAStrangerPastItsRateIsNotEvenParsed(t *testing.T) {
	t.Parallel()
	n := startEmbedded(t)
	stranger := p2ptest.Host(t, nil)
	p2ptest.Connect(t, n.ingress.host, stranger)
	conn := n.ingress.host.Network().ConnsToPeer(stranger.ID())[0]
	answer := func(caller wire.Key) wire.Answer { return must(n.ingress.serve(conn, caller, []byte("garbage"))) }
	malformed, heard := wire.Answer(wire.Rejection{Code: wire.CodeMalformed}), 0
	for ; heard < 100*callBurst*strangerCalls && answer(wire.Key{1, byte(heard)}) == malformed; heard++ {
	}
	if heard < callBurst*strangerCalls || heard == 100*callBurst*strangerCalls {
		t.Errorf("%d calls were heard from one address", heard)
	}
	if got := answer(n.founder.Key()); got != malformed {
		t.Errorf("a member at that address was told %v", got)
	}
}

func TestAMemberWhoseCallsFailWaitsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, greedy, start := newCallers(), wire.Key{1}, time.Now()
		for range (callBurst + 2) * memberCalls {
			_ = c.pace(t.Context(), greedy, wire.Rejection{Code: wire.CodeBusy})
		}
		waited := time.Since(start)
		_ = c.pace(t.Context(), wire.Key{2}, wire.TimeAnswer{})
		_ = c.pace(t.Context(), greedy, wire.Reply{})
		if waited.Round(time.Second) != 2*time.Second || time.Since(start) != waited {
			t.Errorf("it waited %v, and then another, or its own ordered request, %v", waited, time.Since(start)-waited)
		}
	})
}

func TestAKeyWhoseQueueIsFullIsNotEvenParsed(t *testing.T) {
	t.Parallel()
	n := startEmbedded(t)
	// So stands a key that has hung up on its calls and called again, for an hour.
	turns := n.ingress.callers.turns(n.founder.Key())
	for range 3600 / callBurst {
		turns.ReserveN(time.Now(), callBurst*memberCalls)
	}
	ended := make(chan wire.Answer, 1)
	go func() {
		answer, _ := n.ingress.serve(nil, n.founder.Key(), []byte("garbage"))
		ended <- answer
	}()
	select {
	case answer := <-ended:
		if answer != wire.Answer(wire.Rejection{Code: wire.CodeBusy}) {
			t.Errorf("it was told %v", answer)
		}
	case <-time.After(30 * time.Second):
		t.Error("its call has joined the queue")
	}
}
