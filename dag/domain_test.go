package dag

import (
	"math/rand/v2"
	"testing"

	"github.com/zeebo/blake3"
)

func TestADomainHashesAlikeAtEveryLength(t *testing.T) {
	const context = "any context"
	d, data := newDomain(context), make([]byte, 2100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for n := range data {
		var want ID
		if blake3.DeriveKey(context, data[:n], want[:]); d.sum(data[:n]) != want {
			t.Fatalf("the hash of %d bytes is %v, and not %v", n, d.sum(data[:n]), want)
		}
	}
}
