package replica

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/copse-p2p/copse/node/store"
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

// FuzzJournalEntry starts a replica whose journal has good checksums, and one entry that it never
// wrote. It must refuse to start, or else hold a state that the committee had at that height.
func FuzzJournalEntry(f *testing.F) {
	w := newWorld(1)
	w.sizes.journalRoom = 32 << 10
	w.addClients(1, 6)
	w.startAll()
	states := map[wire.Height]wire.Digest{}
	h := w.hosts[0]
	w.runUntil(time.Minute, func() bool {
		states[h.driver.applied] = h.driver.state.Digest()
		return h.driver.applied == w.sizes.checkpointEvery+2
	})
	records := must(store.ReadJournal(h.disk, journalName))
	for i, record := range records {
		f.Add(uint8(i), record)
		f.Add(uint8(i), records[(i+1)%len(records)])
		var e entry
		if must(0, strictCBOR.Unmarshal(record, &e)); len(e.Applied) > 0 {
			e.Applied[0].Writes = nil
			f.Add(uint8(i), must(cbor.Marshal(e)))
		}
	}

	f.Fuzz(func(t *testing.T, place uint8, input []byte) {
		disk, altered := newSimDisk(), slices.Clone(records)
		for _, name := range must(h.disk.List()) {
			must(0, store.Put(disk, name, must(store.ReadAll(h.disk, name))))
		}
		altered[int(place)%len(altered)] = input
		journal := must(store.CreateJournal(disk, journalName, altered[0], w.sizes.journalRoom+len(input)+len(records[0])))
		for _, record := range altered[1:] {
			must(0, journal.Append(record))
		}
		d, err := openDriver(driverConfig{
			sizes: w.sizes, token: w.token, signer: h.signer, verifier: &w.verifier, disk: disk, clock: h, peers: nobody{}, log: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			if slices.EqualFunc(altered, records, bytes.Equal) {
				t.Fatal(err)
			}
			return
		}
		if d.status(); d.state.Digest() != states[d.applied] {
			t.Fatalf("it started with a state that nobody had at height %d", d.applied)
		}
		d.connected(1)
		_, _ = d.turn(time.Minute)
	})
}

// nobody is a transport that loses everything.
type nobody struct{}

func (nobody) send(int, wire.Record) {}
func (nobody) fetch(fetch)           {}
