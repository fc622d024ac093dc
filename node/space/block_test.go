package space

import (
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestAFetchOutlastsTheCrossingOfItsLink(t *testing.T) {
	w := newWorld(t)
	lower, higher := w.member("a", wire.Writer), w.member("b", wire.Writer)
	if higher.key().Compare(lower.key()) < 0 {
		lower, higher = higher, lower
	}
	for server, asker := range map[*device]*device{lower: higher, higher: lower} {
		block := server.store(server.name)
		old := map[*device]*link{server: server.linked(asker), asker: asker.linked(server)}
		// Between the two checks of the permit, the dial that wins comes in.
		cross := sync.OnceFunc(func() {
			for d, l := range old {
				d.mu.Lock()
				l.since = time.Now().Add(time.Hour) // recent, however slow the machine
				d.mu.Unlock()
			}
			lower.mu.Lock()
			c := old[lower].contact
			c.dialling = true
			to := lower.routes(c)
			lower.spawn(func() { lower.dial(c, to) })
			lower.mu.Unlock()
			bell.Wait(w.ctx, old[server].ctx.Done())
		})
		server.ServeFrom(func(Digest, []byte) ([]byte, bool) { cross(); return nil, false })
		if !asker.fetches(block) {
			t.Errorf("%s was refused", asker.name)
		}
	}
}
