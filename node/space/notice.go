package space

import (
	"context"
	"errors"
	"regexp"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A notice is the digest of a newly certified header, and nothing else.
//
// Links carry the changes. A notice is for a device whose links do not bring
// one: it then reads the heads, and so knows whom to dial and what to report as
// missing. Gossipsub cannot be made to withhold a message from a peer at an
// exact moment, which is why a notice says nothing worth overhearing.

// noticeProtocol is gossipsub 1.2 under a name of its own, so that the host can run
// another pubsub. It is the only one spoken, since floodsub ignores the peer filter.
const noticeProtocol protocol.ID = "/copse/notices/1"

func noticeFeatures(feature pubsub.GossipSubFeature, id protocol.ID) bool {
	return id == noticeProtocol && pubsub.GossipSubDefaultFeatures(feature, pubsub.GossipSubID_v12)
}

func newGossip(ctx context.Context, h host.Host, knows func(peer.ID) bool, proven pubsub.PeerFilter) (*pubsub.PubSub, error) {
	return pubsub.NewGossipSub(ctx, h,
		pubsub.WithGossipSubProtocols([]protocol.ID{noticeProtocol}, noticeFeatures),
		pubsub.WithPeerFilter(proven),
		pubsub.WithAppSpecificRpcInspector(func(from peer.ID, rpc *pubsub.RPC) error {
			if len(rpc.Subscriptions) == 0 || knows(from) {
				return nil
			}
			return countTopics(h.Peerstore(), from, len(rpc.Subscriptions))
		}),
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(noticeID),
		pubsub.WithMaxMessageSize(maxHandshake),
		pubsub.WithSubscriptionFilter(pubsub.WrapLimitSubscriptionFilter(pubsub.NewRegexpSubscriptionFilter(topicPattern), maxTopics)),
	)
}

// countTopics bounds the topics that gossipsub remembers for a peer that is not yet known. The
// count is kept where it will be forgotten with them, when the peer has gone.
func countTopics(book peerstore.PeerMetadata, from peer.ID, more int) error {
	const key = "copse/topics"
	stored, _ := book.Get(from, key)
	count, _ := stored.(int)
	if count += more; count > maxTopics {
		return errors.New("a stranger subscribes to too many topics")
	}
	return book.Put(from, key, count)
}

func noticeID(m *pb.Message) string { return string(m.Data) }

var topicPattern = regexp.MustCompile(`^copse/[0-9a-f]{32}$`)

// topicOf hides the id of a space, since every connected peer is told the topics.
func topicOf(id wire.SpaceID) string {
	return "copse/" + Sum(append([]byte("copse notices\x00"), id[:]...)).String()[:32]
}

// notices is a space's part in gossipsub.
type notices struct {
	gossip       *pubsub.PubSub
	topic        *pubsub.Topic
	subscription *pubsub.Subscription
}

func (s *Space) joinNotices() (err error) {
	n, name := &notices{gossip: s.exchange.gossip}, topicOf(s.id)
	validate := func(_ context.Context, from peer.ID, m *pubsub.Message) bool {
		return len(m.Data) == len(wire.Digest{}) && (from == s.exchange.host.ID() || s.proven(from))
	}
	if err := n.gossip.RegisterTopicValidator(name, validate, pubsub.WithValidatorInline(true)); err != nil {
		return err
	}
	if n.topic, err = n.gossip.Join(name); err != nil {
		return errors.Join(err, n.gossip.UnregisterTopicValidator(name))
	}
	if n.subscription, err = n.topic.Subscribe(); err != nil {
		return errors.Join(err, n.topic.Close(), n.gossip.UnregisterTopicValidator(name))
	}
	s.notices = n
	return nil
}

func (n *notices) close() {
	n.subscription.Cancel()
	_ = n.topic.Close()
	_ = n.gossip.UnregisterTopicValidator(n.topic.String())
}

// announce may drop the notice, as gossipsub itself may.
func (n *notices) announce(ctx context.Context, header wire.Digest) {
	_ = n.topic.Publish(ctx, header[:])
}

// proven reports whether a peer may take part in the space's topic.
func (s *Space) proven(id peer.ID) bool {
	device, ok := p2p.KeyOf(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	return ok && s.fellow(device)
}

// noticeLoop has the heads read if a noticed header does not arrive by itself.
// It looks into one notice a grace period, and gossipsub drops what is left
// past its queue, so a flood of them costs little.
func (s *Space) noticeLoop() {
	for {
		m, err := s.notices.subscription.Next(s.ctx)
		if err != nil {
			return
		}
		header := wire.Digest(m.Data)
		if !s.heardOf(header) && bell.Wait(s.ctx, time.After(noticeGrace)) && !s.heardOf(header) {
			s.consult.Ring()
		}
	}
}

// heardOf reports whether a header is stored, or a link has proved it: the committee could add nothing.
func (s *Space) heardOf(header wire.Digest) bool {
	if _, stored := s.disk.read(headers, header); stored {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		if f.proven.head.Header == header {
			return true
		}
	}
	return false
}
