// Package replicatest starts a real embedded committee for a test.
package replicatest

import (
	"testing"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Start founds a network and serves it on the founder's host until the test ends. The token holds
// that host's addresses. Closing the ingress leaves the committee out of other hosts' reach.
func Start(t testing.TB, founder wire.Signer, h host.Host) (wire.Token, *replica.Ingress) {
	t.Helper()
	dir := t.TempDir()
	token, err := replica.Found(dir, founder.Key(), wire.GenerateSigner().Key(), nil)
	if err != nil {
		t.Fatal(err)
	}
	committee, err := replica.OpenEmbedded(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	ingress := replica.NewIngress(h)
	ingress.Add(committee)
	t.Cleanup(func() {
		for _, err := range []error{ingress.Close(), committee.Err(), committee.Close()} {
			if err != nil {
				t.Error(err)
			}
		}
	})
	token.Ingresses = []wire.Card{wire.NewCard(founder.Key(), h.Addrs())}
	return token, ingress
}
