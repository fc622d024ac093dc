package space

import (
	"fmt"
	"testing"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

func TestADeviceInACrowdAsksFewMembers(t *testing.T) {
	w := newWorld(t)
	reader := w.member("reader", wire.Reader)
	var writers []*device
	var names []string
	for i := range crowd + 1 {
		names = append(names, fmt.Sprint("writer", i))
		writers = append(writers, w.member(names[i], wire.Writer))
	}
	for _, d := range writers {
		reader.linked(d)
	}

	var began time.Time
	author := writers[0]
	want := author.store("only its author has this")
	w.eventually("the block is fetched", func() bool {
		began = time.Now() // If the author's permit comes too late, the others are rightly asked.
		return must(reader.Fetch(w.ctx, []Digest{want}, func(Digest, []byte) error { return nil }, author.name)) == nil
	})
	for _, d := range writers[1:] {
		gate := d.linked(reader).gate
		gate.mu.Lock()
		if gate.served.After(began) {
			t.Errorf("%s was asked for a block whose author was named", d.name)
		}
		gate.mu.Unlock()
	}

	for _, d := range writers {
		d.publish(d.name)
	}
	reader.sees(names...)
	reader.mu.Lock()
	defer reader.mu.Unlock()
	if sources := len(reader.warmLinks(time.Now())); sources > maxSources {
		t.Errorf("the reader has %d sources", sources)
	}
}
