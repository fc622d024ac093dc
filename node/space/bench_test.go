package space

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

// BenchmarkSave times an edit until another device has it and one chunk.
func BenchmarkSave(b *testing.B) {
	w := newWorld(b)
	from, to := w.member("from", wire.Writer, withLine), w.member("to", wire.Reader)
	chunk := from.store("content")
	to.linked(from)
	sub := to.Subscribe()
	for i := 0; b.Loop(); i++ {
		from.put(fmt.Sprint(i))
		for receive(w.ctx, sub.Ready()) {
			if objects, version := sub.Take(); len(objects) > 0 && to.fetches(chunk) {
				to.Holding(version)
				break
			}
		}
	}
}

// BenchmarkFetch moves chunks under permits, hashed at both ends.
func BenchmarkFetch(b *testing.B) {
	for _, c := range []struct{ n, size int }{{256, MaxChunk}, {20000, 10000}} {
		b.Run(fmt.Sprintf("%dx%dB", c.n, c.size), func(b *testing.B) {
			w := newWorld(b)
			from, to := w.member("from", wire.Writer), w.member("to", wire.Reader)
			files := map[Digest][]byte{}
			var wants []Digest
			for range c.n {
				data := make([]byte, c.size)
				_, _ = rand.Read(data)
				wants = append(wants, Sum(data))
				files[Sum(data)] = data
			}
			from.ServeFrom(func(d Digest, buf []byte) ([]byte, bool) { return buf[:copy(buf, files[d])], true })
			to.linked(from)
			b.SetBytes(int64(c.n * c.size))
			b.ReportAllocs()
			for b.Loop() {
				if missing := must(to.Fetch(w.ctx, wants, func(Digest, []byte) error { return nil })); missing != nil {
					b.Fatal(len(missing), "missing")
				}
			}
		})
	}
}

// BenchmarkOpen replays a feed of 10,000 changes from the disk.
func BenchmarkOpen(b *testing.B) {
	w := newWorld(b)
	d := w.member("device", wire.Writer)
	d.publish(numbered("edit", 10000)...)
	d.stop()
	d.start()
	for b.Loop() {
		w.ok(d.Close())
		d.Space = d.open(w.id)
	}
}
