package space

import (
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Nothing is fetched here, so each challenge but the first shows that a permit was taken for used.
func TestANewcomersPermitsAreRenewedInTime(t *testing.T) {
	w := newWorld(t)
	a := w.member("a", wire.Writer)
	var b *device
	var p puppet
	var m message
	for m.Challenge == nil { // It is not challenged if a has happened to read the roster.
		b = w.device("b")
		must(b.client.Join(w.ctx, must(w.admin.Invite(w.ctx, w.id, wire.Reader, time.Hour)), "b"))
		p = b.puppet(a, w.id)
		m = must(p.receive(maxHandshake))
	}
	challenged := time.Now()
	renew := func(failure string) {
		permit := must(b.client.Authorise(w.ctx, m.Challenge, a.key(), wire.ReadAccess(w.id))).Bytes
		w.ok(p.send(message{Answer: &answer{Sum(m.Challenge), permit}}))
		var ok bool
		if m, ok = p.until(isChallenge); !ok {
			t.Fatal(failure)
		}
	}
	renew("the handshake's permit was left to lapse")

	a.mu.Lock()
	g := a.links[b.key()].gate
	a.mu.Unlock()
	if late := g.due.Sub(challenged.Add(renewAfter)); late > 0 {
		t.Errorf("the handshake's permit was timed from %v after its challenge", late)
	}
	g.mu.Lock()
	g.served = time.Now()
	g.mu.Unlock()
	renew("a transfer that went on during a renewal had no further one")
}
