package replica

import (
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An embeddedNetwork is a founder's device: a committee, its ingress and a client.
type embeddedNetwork struct {
	testing.TB
	dir       string
	committee *Embedded
	ingress   *Ingress
	client    *client.Client
	next      wire.FeedHeader
}

func startEmbedded(t testing.TB) *embeddedNetwork {
	founder := wire.GenerateSigner()
	h := p2ptest.Host(t, founder.PrivateKey())
	n := &embeddedNetwork{TB: t, dir: t.TempDir(), ingress: NewIngress(h)}
	token := must(Found(n.dir, founder.Key(), wire.GenerateSigner().Key()))
	n.open()
	n.client = must(client.Open(client.Config{Signer: founder, Token: token, Dir: t.TempDir(), Host: h, Ingress: n.ingress}))
	t.Cleanup(func() { n.check(n.client.Close(), n.ingress.Close(), n.committee.Close()) })
	n.next = wire.FeedHeader{Space: must(n.client.CreateSpace(t.Context(), "founder")), Author: founder.Key(), Seq: 1}
	return n
}

func (n *embeddedNetwork) check(errs ...error) {
	n.Helper()
	for _, err := range errs {
		if err != nil {
			n.Fatal(err)
		}
	}
}

func (n *embeddedNetwork) open() {
	committee, err := OpenEmbedded(n.dir, nil)
	n.check(err)
	n.committee = committee
	n.ingress.Add(committee)
}

func (n *embeddedNetwork) publish(times int) {
	n.Helper()
	for range times {
		_, err := n.client.Publish(n.Context(), n.next)
		n.check(err)
		n.next.Seq, n.next.Previous = n.next.Seq+1, n.next.Digest()
	}
}

func BenchmarkEmbeddedPublish(b *testing.B) {
	n := startEmbedded(b)
	b.ReportAllocs()
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		n.publish(1)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2]), "median-ns")
	b.ReportMetric(float64(took[len(took)/10]), "p10-ns")
}
