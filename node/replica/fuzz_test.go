package replica

import (
	"bytes"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// FuzzPeerInput gives a replica in the middle of a view whatever one peer could: a message, a
// repair request, or an answer to one. With the flag, the peer signs the bytes first.
func FuzzPeerInput(f *testing.F) {
	recorded := newWorld(1)
	recorded.addLiar(3)
	recorded.addClients(1, 4)
	recorded.startAll()
	recorded.finish()
	seen := map[[2]wire.Kind]bool{}
	for _, r := range recorded.liar.log {
		encoded, kinds := wire.MustEncode(r), [2]wire.Kind{r.Kind()}
		e, signed := r.(wire.Envelope)
		if signed {
			encoded, kinds[1] = e.Payload, must(wire.KindOf(e.Payload))
		}
		if !seen[kinds] {
			seen[kinds] = true
			f.Add(encoded, signed)
		}
	}
	f.Add(wire.MustEncode(recorded.hosts[0].driver.checkpoint.CertifiedCheckpoint), false)
	f.Add([]byte{fetchHistory, 0, 0, 0, 0, 0, 0, 0, 1}, false)

	f.Fuzz(func(t *testing.T, input []byte, signed bool) {
		w := newWorld(1)
		w.addLiar(3)
		w.addClients(1, 0)
		w.startAll()
		w.runUntil(time.Second, func() bool { return len(w.said[0]) > 1 })
		w.hosts[0].handle(func(d *driver) {
			if signed && len(input) < wire.MaxRecordBytes/2 {
				input = wire.MustEncode(wire.Envelope{Payload: input, Signatures: []wire.Pair{w.hosts[3].signer.Pair(input)}})
			}
			if r, err := wire.DecodeAny(input); err == nil {
				d.receive(3, r)
			}
			d.serve(3, w.committee.Scope.Configuration, input)
			d.fetched(fetch{peer: 3}, [][]byte{bytes.Clone(input)})
			d.fetched(fetch{peer: 3, scope: []byte{fetchCheckpoint}}, [][]byte{input})
			d.abandonTransfer()
		})
		if err := survive(w.finish); err != nil {
			t.Fatal(err)
		}
	})
}
