//go:build stock

package node_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/nodetest"
)

func ownHost(t *testing.T, options ...libp2p.Option) host.Host {
	h := must(libp2p.New(append(options, libp2p.ListenAddrs(p2p.Loopback()...), libp2p.DisableMetrics())...))
	t.Cleanup(func() { is(t, h.Close(), nil) })
	return h
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for ctx, tick := patient(t), time.Tick(5*time.Millisecond); !done(); <-tick {
		if ctx.Err() != nil {
			t.Fatal("timed out until", what)
		}
	}
}

func TestAnApplicationsHostKeepsItsPubsubAndIsLeftClean(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	hosts := []host.Host{ownHost(t), ownHost(t)}
	var topics []*pubsub.Topic
	var before [][]protocol.ID
	for _, h := range hosts {
		topics = append(topics, must(must(pubsub.NewGossipSub(ctx, h)).Join("chat")))
		before = append(before, slices.Sorted(slices.Values(h.Mux().Protocols())))
	}
	var heard string
	inbox := must(topics[1].Subscribe())
	messages := make(chan string, 1)
	go func() {
		for m, err := inbox.Next(ctx); err == nil; m, err = inbox.Next(ctx) {
			select {
			case messages <- string(m.Data):
			default:
			}
		}
	}()
	chats := func(text string) {
		t.Helper()
		eventually(t, "the application's pubsub says "+text, func() bool {
			is(t, topics[0].Publish(ctx, []byte(text)), nil)
			select {
			case heard = <-messages:
			default:
			}
			return heard == text
		})
	}

	homes := []string{t.TempDir(), t.TempDir()}
	open := func(i int) *node.Node {
		n := must(node.Open(ctx, node.Config{Home: homes[i], Host: hosts[i]}))
		t.Cleanup(func() { is(t, n.Close(), nil) })
		return n
	}
	ana, ben := open(0), open(1)
	hers := must(ana.CreateSpace(ctx, "notes", node.ShareOptions{}))
	his := must(ben.JoinSpace(ctx, must(hers.Invite(ctx, node.Writer, time.Hour)), "notes", node.JoinOptions{}))
	write(t, his, "oak")
	nodetest.Converge(t, hers, his)
	chats("during")
	if node.PeerID(ana.ID()) != hosts[0].ID() {
		t.Error("the device has another key than its host")
	}

	ecdsa, _, err := crypto.GenerateECDSAKeyPair(rand.Reader)
	is(t, err, nil)
	refuses := func(cause string, cfg node.Config) {
		t.Helper()
		if _, err := node.Open(ctx, cfg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	refuses("serves another node", node.Config{Home: t.TempDir(), Host: hosts[0]})
	refuses("must be an Ed25519", node.Config{Home: t.TempDir(), Host: ownHost(t, libp2p.Identity(ecdsa))})
	refuses("its own addresses", node.Config{Home: t.TempDir(), Host: hosts[0], Settings: node.Settings{Listen: p2p.Loopback()}})
	nodetest.Converge(t, hers, his)

	// Each is looked at while the other still runs, or did last.
	for i, n := range []*node.Node{ana, ben} {
		is(t, n.Close(), nil)
		h := hosts[i]
		if after := slices.Sorted(slices.Values(h.Mux().Protocols())); !slices.Equal(after, before[i]) {
			t.Errorf("host %d served %v, and now serves %v", i, before[i], after)
		}
		eventually(t, "no stream of the node's is left", func() bool {
			for _, conn := range h.Network().Conns() {
				for _, stream := range conn.GetStreams() {
					if strings.HasPrefix(string(stream.Protocol()), "/copse/") {
						return false
					}
				}
			}
			return true
		})
	}
	chats("after")
	refuses("another device's than the host's", node.Config{Home: homes[1], Host: hosts[0]})

	// The application's own mesh is all that protects a peer, until it leaves that.
	inbox.Cancel()
	eventually(t, "no peer is protected", func() bool {
		return !hosts[0].ConnManager().IsProtected(hosts[1].ID(), "") && !hosts[1].ConnManager().IsProtected(hosts[0].ID(), "")
	})

	hers, his = must(open(0).Space("notes")), must(open(1).Space("notes"))
	write(t, hers, " ash")
	nodetest.Converge(t, hers, his)
	reads(t, "oak ash", hers, his)
}
