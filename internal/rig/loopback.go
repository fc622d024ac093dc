package rig

import (
	"crypto/sha256"
	"fmt"
	"runtime"
)

// LoopbackOf returns a listener for one home, on a loopback address of its own. A home keeps
// a port that it drew at random, and on a shared address another could draw that while it is stopped.
func LoopbackOf(home string) string {
	if runtime.GOOS != "linux" { // Others answer on this address alone.
		return "/ip4/127.0.0.1/tcp/0"
	}
	sum := sha256.Sum256([]byte(home))
	return fmt.Sprintf("/ip4/127.%d.%d.%d/tcp/0", 1+sum[0]%254, sum[1], 1+sum[2]%254)
}
