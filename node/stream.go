package node

import (
	"errors"
	"time"

	"github.com/copse-p2p/copse/node/client"
)

// tendStreams does for each request stream what otherwise only the next mutation would, weeks
// later. Once, it finds out whether the device was restored; and it sends again any request that
// has no outcome, such as a revocation that timed out. With neither to do it sends nothing.
func (n *Node) tendStreams() {
	checked, quietUntil := map[*Network]bool{}, map[*Network]time.Time{}
	for tick := time.Tick(tendEvery); ; {
		select {
		case <-n.life.Done():
			return
		case <-tick:
		}
		for _, net := range n.allNetworks() {
			// A check holds up mutations while it waits, so it is left until a space has a quorum.
			s, tenants := net.client.Status(), net.tenants()
			due := net.online() && (s.Outstanding || !checked[net]) || len(tenants) == 0 && s.Outstanding
			if !due || s.Restored || s.Replaced || time.Now().Before(quietUntil[net]) {
				continue
			}
			switch err := net.client.CheckStream(n.life); {
			case errors.Is(err, client.ErrRestored):
				for _, t := range tenants {
					t.member().reread(n.life) // This stops it.
				}
			case err != nil:
				quietUntil[net] = time.Now().Add(tendAgain)
			default:
				checked[net] = true
			}
		}
	}
}
