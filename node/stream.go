package node

import (
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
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
			// A check holds up mutations while it waits, so it is left until a folder has a quorum.
			s, folders := net.client.Status(), net.folders()
			due := slices.ContainsFunc(folders, (*Folder).online) && (s.Outstanding || !checked[net]) || len(folders) == 0 && s.Outstanding
			if !due || s.Restored || s.Replaced || time.Now().Before(quietUntil[net]) {
				continue
			}
			switch err := net.client.CheckStream(n.life); {
			case errors.Is(err, client.ErrRestored):
				for _, f := range folders {
					f.reread(n.life) // This stops it.
				}
			case err != nil:
				quietUntil[net] = time.Now().Add(tendAgain)
			default:
				checked[net] = true
			}
		}
	}
}

// online reports whether the committee answered the space's last call.
func (f *Folder) online() bool {
	s := f.space.Status()
	return s.Offline == nil && s.Role != wire.NoRole
}
