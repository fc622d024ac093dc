package dag

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// opsPerWorker is about a millisecond of work, which repays a goroutine.
const opsPerWorker = 4096

// A worker has the buffers that one goroutine reuses from object to object.
type worker struct {
	*sighter
	arranger
}

// spread calls work for each of n objects that have so many ops between them, on as many
// processors as that repays. A call may write only to its own object.
func (s *Store) spread(n, ops int, work func(w *worker, i int)) {
	var next atomic.Int64
	run := func(w *worker) {
		for {
			end := int(next.Add(smallObject))
			for i := end - smallObject; i < min(end, n); i++ {
				work(w, i)
			}
			if end >= n {
				return
			}
		}
	}
	var others sync.WaitGroup
	for range min(ops/opsPerWorker, (n-1)/smallObject, runtime.GOMAXPROCS(0)-1) {
		others.Go(func() { run(&worker{sighter: new(sighter)}) })
	}
	run(&worker{sighter: &s.sighter})
	others.Wait()
}
