package main

import "testing"

// Both come back on another transport, so neither knows where the other is.
func TestANewTokenLeadsToACommitteeThatHasMoved(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"a": "1"})
	ben.stop()
	ana.stop()
	ana.write(files{"b": "2"})
	for _, d := range []*device{ana, ben} {
		d.serve("run", "--listen", "/ip4/127.0.0.1/udp/0/quic-v1")
	}
	ben.awaitState("offline")

	ben.must("network", "accept", ana.must("network", "token"))
	ben.receives(files{"a": "1", "b": "2"})
}
