package space

import (
	"bytes"
	"context"
	"errors"
	"slices"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/protocol/wire"
)

// ErrOtherNetwork means that the stored space belongs to another network than the one given. Any
// committee can claim any space's id, so the id alone must never open what is stored under it.
var ErrOtherNetwork = errors.New("this device has that folder in another network; " +
	"if that one was lost and this is its recovery, use `copse network accept TICKET`")

// CheckNetwork returns [ErrOtherNetwork] if a space is stored, and not as one of that network.
func CheckNetwork(data ds.Batching, id wire.SpaceID, network wire.NetworkID) error {
	_, err := newDisk(data, id).boundTo(network)
	return err
}

func (d disk) bindingKey() ds.Key { return d.key(binding, []byte{0}) }

func (d disk) boundTo(network wire.NetworkID) (bool, error) {
	stored, err := d.data.Get(context.Background(), d.bindingKey())
	switch {
	case errors.Is(err, ds.ErrNotFound):
		return false, nil
	case err == nil && !bytes.Equal(stored, network[:]):
		err = ErrOtherNetwork
	}
	return true, err
}

// bind ties a stored space to the network that first opens it.
func (d disk) bind(network wire.NetworkID) error {
	if bound, err := d.boundTo(network); bound || err != nil {
		return err
	}
	return d.write(entry{d.bindingKey(), network[:]})
}

// Export closes the space, and returns the heads that a recovered network is to pin: those that
// this device has applied, since it can supply all that they cover. It cuts the stored feeds to them
// and forgets the members. The space can then be opened in the new network, or again in the old.
func (s *Space) Export() ([]wire.ImportedFeed, error) {
	if err := s.Close(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rebuilding() {
		return nil, ErrRebuilding
	}
	if err := s.outdated(); err != nil {
		return nil, err
	}
	var pinned []wire.ImportedFeed
	var cuts []entry
	for author, f := range s.feeds {
		head := f.head
		if later := s.walk(wire.Head{Seq: f.applied}, head, nil); len(later) > 0 {
			head = before(later[len(later)-1])
		}
		switch {
		case head.Seq != f.applied:
			return nil, ErrRebuilding
		case head.Seq == 0:
			cuts = append(cuts, s.disk.entry(feeds, author[:], nil))
		default:
			cuts = append(cuts, s.disk.record(feeds, author[:], feedRecord{Head: head, Stored: head.Seq}))
			pinned = append(pinned, wire.ImportedFeed{Head: head, Name: s.roster.name(author)})
		}
	}
	slices.SortFunc(pinned, func(a, b wire.ImportedFeed) int { return a.Head.Author.Compare(b.Head.Author) })
	if err := s.disk.write(cuts...); err != nil {
		return nil, err
	}
	return pinned, s.disk.clear(contacts, summary, binding)
}

// Discard removes all but the blocks of a space that is not open. A recovered network may have
// pinned less than this device held, so it starts again from what that one certifies.
func Discard(data ds.Batching, id wire.SpaceID) error {
	return newDisk(data, id).clear(drafts, feeds, headers, contacts, summary, binding)
}
