package folder

import (
	"context"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// Space is what a folder asks of a [space.Space]. The model test has its own, which
// delivers changes and fails where a seed says.
type Space interface {
	Origin() dag.ID
	Writable() bool
	CaughtUp() bool
	Status() space.Status
	Members(context.Context) ([]space.Member, error)

	Subscribe() *space.Subscription
	View(func(*dag.Store))
	EditWith(func(*dag.Store) space.Records) error
	PutRecords(space.Records) error
	Holding(space.Version)
	Flush(context.Context) error
	Pull(context.Context) error

	Block(space.Digest) ([]byte, error)
	HasBlock(space.Digest) bool
	PutBlocks([]space.Block) error
	DropBlocks([]space.Digest) error
	ServeFrom(space.ChunkSource)
	Fetch(ctx context.Context, wants []space.Digest, got func(space.Digest, []byte) error, authors ...string) (missing []space.Digest, err error)
}

// A feed is a [space.Subscription].
type feed interface {
	Ready() <-chan struct{}
	Take() ([]dag.Object, space.Version)
	Close()
}
