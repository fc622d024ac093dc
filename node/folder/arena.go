package folder

import "sync"

// An arena lends out the memory for one batch of files, and is then used again.
// A tree would otherwise leave its whole size behind as garbage. It is safe for concurrent use.
type arena struct {
	mu   sync.Mutex
	all  *[batchBytes]byte
	used int
}

var arenas = sync.Pool{New: func() any { return new([batchBytes]byte) }}

// A batch of up to smallBatch bytes is not worth that memory.
const smallBatch = 64 << 10

// take returns bytes that are not zeroed, and are the caller's until reuse or free.
func (a *arena) take(size int) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.used += size; a.used <= smallBatch || a.used > batchBytes {
		return make([]byte, size)
	}
	if a.all == nil {
		a.all = arenas.Get().(*[batchBytes]byte)
	}
	return a.all[a.used-size : a.used : a.used]
}

func (a *arena) reuse() { a.used = 0 }

func (a *arena) free() {
	if a.all != nil {
		arenas.Put(a.all)
	}
	a.all, a.used = nil, 0
}
