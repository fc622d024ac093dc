package space

import (
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// recertify keeps the certificates that this device passes on in the current epoch, the only one
// that peers accept. pages is one whole read of the heads.
//
// After a handover it ends the links, since news that either side has told or dropped is not told
// again on the same one. The epoch is in the roster's digest, so a peer that is behind then asks the
// committee and does the same.
func (s *Space) recertify(pages []*client.Heads) {
	s.mu.Lock()
	defer s.mu.Unlock()
	epoch := pages[0].Epoch
	moved := epoch > s.roster.epoch
	for _, page := range pages {
		for _, head := range page.Feeds {
			f := s.feeds[head.Author]
			if f == nil || f.head != head || f.checked > epoch {
				continue
			}
			if !certifiedIn(epoch, f.certificate) {
				f.certificate, moved = page.Bytes, true
			}
			f.checked = epoch + 1
		}
	}
	if moved {
		s.roster.epoch = max(s.roster.epoch, epoch)
		s.roster.survey(s.self)
		for _, l := range s.links {
			l.cancel()
		}
	}
}

func certifiedIn(epoch wire.Epoch, certificate []byte) bool {
	c, err := wire.Decode[wire.Certificate](certificate)
	return err == nil && c.Statement.Scope.Epoch >= epoch
}
