package space

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Devices edit, lose the committee and restart at random, and then all meet.
func TestDevicesConvergeThroughChurn(t *testing.T) {
	w := newWorld(t)
	var devices []*device
	for _, name := range numbered("d", 4) {
		devices = append(devices, w.member(name, wire.Writer, withLine))
	}
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	var names []string
	for step := range 60 {
		d := devices[random.IntN(len(devices))]
		switch n := random.IntN(12); {
		case n == 0:
			d.stop()
			d.start()
		case n == 1:
			d.line.cut.Store(!d.line.cut.Load())
		case n < 6 && !d.line.cut.Load():
			// A call that was made while the line was cut may run out of patience only now.
			w.eventually("the drafts are published", func() bool {
				err := d.Flush(w.ctx)
				if !errors.Is(err, client.ErrNoQuorum) {
					w.ok(err)
				}
				return err == nil
			})
		default:
			names = append(names, fmt.Sprint(d.name, "/", step))
			d.put(names[len(names)-1])
		}
	}
	for _, d := range devices {
		d.line.cut.Store(false)
	}
	for _, d := range devices {
		d.sees(names...)
	}
}
