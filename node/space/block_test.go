package space

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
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

func TestBlocksTravelCompressed(t *testing.T) {
	w := newWorld(t)
	server, asker := w.member("a", wire.Writer), w.member("b", wire.Reader)
	asker.linked(server)
	inFile := bytes.Repeat([]byte("in a file "), 10_000)
	server.ServeFrom(func(_ Digest, buf []byte) ([]byte, bool) { return append(buf[:0], inFile...), true })

	var carried int
	tapped := blockProtocol
	tapped.Open = func(scope []byte, d repair.Digest, answer, buf []byte) ([]byte, bool) {
		carried = len(answer)
		return blockProtocol.Open(scope, d, answer, buf)
	}
	for _, d := range []Digest{Sum(inFile), server.store(strings.Repeat("in a store ", 10_000))} {
		var got []byte
		w.eventually("b is served", func() bool {
			keep := func(_ repair.Digest, data []byte) error { got = bytes.Clone(data); return nil }
			return tapped.Chain(w.ctx, asker.host, server.host.ID(), scope(w.id, blocks), d, 0, keep) == nil
		})
		if Sum(got) != d || carried > len(got)/10 {
			t.Errorf("%d bytes came as %d, and begin %.20q", len(got), carried, got)
		}
	}
}

func TestAnAnswerIsCheckedOnceItIsExpanded(t *testing.T) {
	data := bytes.Repeat([]byte("word "), 100)
	answer := compress(nil, data)
	for name, bad := range map[string][]byte{
		"plain, with no tag": data, "empty": nil, "cut short": answer[:len(answer)-1], "of other bytes": compress(nil, data[1:]),
	} {
		if _, ok := blocks.open(Sum(data), bad, nil); ok {
			t.Errorf("an answer that is %s was taken", name)
		}
	}
	if got, ok := blocks.open(Sum(data), answer, nil); !ok || !bytes.Equal(got, data) {
		t.Errorf("the right answer gave %.20q, %v", got, ok)
	}
}
