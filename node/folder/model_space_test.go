package folder

import (
	"bytes"
	"context"
	"slices"
	"sync"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// A modelSpace holds real ops and blocks, and has no network: its test hands the changes round.
type modelSpace struct {
	Space // nil: a mirror calls nothing else

	interrupt func() // called wherever the mirror could be overtaken or killed
	records   *ds.MapDatastore
	changes   []*[]byte // in the order in which they were applied
	objects   *dag.Store
	changed   []dag.Object

	shared *sync.Mutex // guards the rest, on all devices
	blocks map[space.Digest][]byte
	source space.ChunkSource // nil while the device is off
	peers  func() []*modelSpace
}

// replay forgets all that was not durable.
func (s *modelSpace) replay() {
	s.objects = dag.NewStore()
	for _, pack := range s.changes {
		must(s.objects.Apply(*pack))
	}
	s.changed = slices.Collect(s.objects.Objects())
}

// hear applies at most n of the changes that another device has, and returns how many.
func (s *modelSpace) hear(from *modelSpace, n int) (heard int) {
	for _, pack := range from.changes {
		if heard < n && !slices.Contains(s.changes, pack) {
			s.changes, heard = append(s.changes, pack), heard+1
			s.changed = append(s.changed, must(s.objects.Apply(*pack)).Objects()...)
		}
	}
	return heard
}

func (s *modelSpace) Origin() dag.ID         { return dag.ID{1} }
func (s *modelSpace) Writable() bool         { return true }
func (s *modelSpace) CaughtUp() bool         { return true }
func (s *modelSpace) Holding(space.Version)  {}
func (s *modelSpace) Ready() <-chan struct{} { return nil }
func (s *modelSpace) Close()                 {}

func (s *modelSpace) Take() (objects []dag.Object, _ space.Version) {
	objects, s.changed = s.changed, nil
	slices.SortFunc(objects, func(a, b dag.Object) int { return a.Origin.Compare(b.Origin) })
	return objects, space.Version{}
}

func (s *modelSpace) View(read func(*dag.Store)) {
	s.interrupt()
	read(s.objects)
}

func (s *modelSpace) EditWith(edit func(*dag.Store) space.Records) error {
	records := edit(s.objects)
	pack, changes := s.objects.TakeLocal()
	s.interrupt()
	if pack != nil {
		s.changes, s.changed = append(s.changes, &pack), append(s.changed, changes.Objects()...)
	}
	return s.commit(records)
}

func (s *modelSpace) PutRecords(records space.Records) error {
	s.interrupt()
	return s.commit(records)
}

func (s *modelSpace) commit(records space.Records) (err error) {
	for key, value := range records {
		if value == nil {
			err = s.records.Delete(context.Background(), key)
		} else {
			err = s.records.Put(context.Background(), key, value)
		}
	}
	s.interrupt()
	return err
}

func (s *modelSpace) Block(d space.Digest) ([]byte, error) {
	s.shared.Lock()
	defer s.shared.Unlock()
	if data, held := s.blocks[d]; held {
		return data, nil
	}
	return nil, space.ErrNoBlock
}

func (s *modelSpace) HasBlock(d space.Digest) bool {
	_, err := s.Block(d)
	return err == nil
}

func (s *modelSpace) PutBlocks(blocks []space.Block) error {
	s.shared.Lock()
	defer s.shared.Unlock()
	for _, b := range blocks {
		s.blocks[b.Digest] = bytes.Clone(b.Data)
	}
	return nil
}

func (s *modelSpace) DropBlocks(blocks []space.Digest) error {
	s.shared.Lock()
	defer s.shared.Unlock()
	for _, d := range blocks {
		delete(s.blocks, d)
	}
	return nil
}

func (s *modelSpace) ServeFrom(source space.ChunkSource) {
	s.shared.Lock()
	defer s.shared.Unlock()
	s.source = source
}

func (s *modelSpace) Fetch(_ context.Context, wants []space.Digest, got func(space.Digest, []byte) error, _ ...string) (missing []space.Digest, _ error) {
	for _, d := range wants {
		if data, found := s.find(d); !found {
			missing = append(missing, d)
		} else if err := got(d, data); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (s *modelSpace) find(d space.Digest) ([]byte, bool) {
	s.shared.Lock()
	defer s.shared.Unlock()
	for _, peer := range s.peers() {
		if data, held := peer.blocks[d]; held {
			return data, true
		}
		if data, held := peer.source(d, nil); held && space.Sum(data) == d {
			return data, true
		}
	}
	return nil, false
}
