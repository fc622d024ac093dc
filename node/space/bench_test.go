package space

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

// BenchmarkSave times an edit until another device has it and one chunk, and
// reports the medians of the way there.
func BenchmarkSave(b *testing.B) {
	w := newWorld(b)
	from, to := w.member("from", wire.Writer, withLine), w.member("to", wire.Reader)
	chunk := from.store("content")
	to.linked(from)
	sub := to.Subscribe()
	times := map[string][]time.Duration{}
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		reached := func(stage string) { times[stage] = append(times[stage], time.Since(start)) }
		from.put(fmt.Sprint(i))
		reached("durable")
		w.ok(from.Flush(w.ctx))
		reached("certified")
		var objects []dag.Object
		var version Version
		for len(objects) == 0 && bell.Wait(w.ctx, sub.Ready()) {
			objects, version = sub.Take()
		}
		reached("applied")
		if !to.fetches(chunk) {
			b.Fatal("no chunk")
		}
		reached("fetched")
		to.Holding(version)
	}
	for stage, list := range times {
		slices.Sort(list)
		b.ReportMetric(list[len(list)/2].Seconds()*1e3, "ms-"+stage)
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
