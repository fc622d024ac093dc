package p2p

import (
	"crypto/ed25519"
	"fmt"
	"regexp"
	"runtime"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
)

func TestAnnouncedAddressesComeFirstAndRoutedOnesNext(t *testing.T) {
	started, err := NewHost(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Config{
		Listen:   []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0"), ma.StringCast("/ip4/127.0.0.2/tcp/0")},
		Announce: []ma.Multiaddr{ma.StringCast("/dns/copse.invalid/tcp/1")},
	})
	if err != nil && runtime.GOOS == "darwin" {
		t.Skip("macOS has one loopback address")
	} else if err != nil {
		t.Fatal(err)
	}
	defer started.Close()
	h := started.(*Host)
	h.routed.Store(&[]ma.Multiaddr{ma.StringCast("/ip4/127.0.0.2")})
	if got := fmt.Sprint(h.Addrs()); !regexp.MustCompile(`copse.invalid.*127.0.0.2.*127.0.0.1`).MatchString(got) {
		t.Errorf("the addresses are %s", got)
	}
}
