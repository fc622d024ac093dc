package dag_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/trace"
)

// forTraces runs f on each editing trace in the directory that COPSE_TRACES names.
func forTraces[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, f func(T, *trace.Trace)) {
	dir := os.Getenv("COPSE_TRACES")
	if dir == "" {
		t.Skip("set COPSE_TRACES to a directory of .json.gz editing traces")
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.json.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s holds no .json.gz trace", dir)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json.gz"), func(t T) {
			recorded, err := trace.Read(path)
			if err != nil {
				t.Fatal(err)
			}
			f(t, recorded)
		})
	}
}

func replay(t testing.TB, recorded *trace.Trace) []*dag.Store {
	stores, err := recorded.Replay()
	if err != nil {
		t.Fatal(err)
	}
	return stores
}

func load(t testing.TB, pack []byte) *dag.Store {
	store := dag.NewStore()
	if _, err := store.Apply(pack); err != nil {
		t.Fatal(err)
	}
	return store
}

func TestTracesEndInTheirText(t *testing.T) {
	forTraces(t, func(t *testing.T, recorded *trace.Trace) {
		stores := replay(t, recorded)
		stores = append(stores, load(t, stores[0].Pack()))
		for i, store := range stores {
			seq := store.Seq(trace.Origin)
			if seq.Text() != recorded.Text || !slices.Equal(seq.Tips(), stores[0].Seq(trace.Origin).Tips()) {
				t.Errorf("store %d of %d, the last being loaded, has the wrong text or tips", i+1, len(stores))
			}
		}
	})
}

func BenchmarkTraceApply(b *testing.B) {
	forTraces(b, func(b *testing.B, recorded *trace.Trace) {
		for b.Loop() {
			replay(b, recorded)[0].Seq(trace.Origin).Text()
		}
	})
}

func BenchmarkTraceApplyIDs(b *testing.B) {
	forTraces(b, func(b *testing.B, recorded *trace.Trace) {
		for b.Loop() {
			replay(b, recorded)[0].Seq(trace.Origin).Tips()
		}
	})
}

func BenchmarkTraceLoad(b *testing.B) {
	forTraces(b, func(b *testing.B, recorded *trace.Trace) {
		pack := replay(b, recorded)[0].Pack()
		for b.Loop() {
			load(b, pack).Seq(trace.Origin).Text()
		}
		b.ReportMetric(float64(len(pack)), "B/pack")
	})
}

// An id covers the one before, so no replay can derive them in less time than this:
// the hashes alone, of bytes that are already spelt.
func BenchmarkTraceBareHashes(b *testing.B) {
	forTraces(b, func(b *testing.B, recorded *trace.Trace) {
		seq := replay(b, recorded)[0].Seq(trace.Origin)
		var ops [][]byte
		for id := range seq.OpsSince(nil) {
			op, _ := seq.Op(id)
			ops = append(ops, op.Bytes())
		}
		var id dag.ID
		for b.Loop() {
			for _, op := range ops {
				id = dag.SumOp(op)
			}
		}
		if !seq.Has(id) {
			b.Fatal("these are not the ops' hashes")
		}
	})
}
