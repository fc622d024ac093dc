package store

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/copse-p2p/copse/protocol/epoch"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Epochs is a chain of handovers, with one file for each. Nobody sees a link before it is durable.
// It is safe for concurrent use.
type Epochs struct {
	disk Disk

	mu      sync.Mutex
	chain   *epoch.Chain
	changed chan struct{}
}

func handoverName(ending wire.Epoch) string { return fmt.Sprintf("handover-%d", ending) }

// OpenEpochs verifies and loads the handovers that adjoin a token's epoch, on either side.
func OpenEpochs(d Disk, anchor wire.Token) (*Epochs, error) {
	chain := epoch.NewChain(anchor)
	for _, next := range []func() wire.Epoch{
		func() wire.Epoch { return chain.Latest().Descriptor.Epoch },
		func() wire.Epoch { return chain.Earliest() - 1 },
	} {
		for before := (*epoch.Chain)(nil); chain != before; {
			before = chain
			h, err := ReadHandover(d, next())
			if errors.Is(err, fs.ErrNotExist) {
				break
			}
			if err != nil {
				return nil, err
			}
			// One that does not link is another network's, or is incomplete and from before the anchor.
			if chain, err = chain.With(h); err != nil && !errors.Is(err, epoch.ErrUnlinked) {
				return nil, fmt.Errorf("%s is %w: %w", handoverName(next()), ErrDamaged, err)
			}
		}
	}
	return &Epochs{disk: d, chain: chain, changed: make(chan struct{})}, nil
}

// ReadHandover returns the stored handover that ends an epoch, unverified.
func ReadHandover(d Disk, ending wire.Epoch) (wire.Handover, error) {
	stored, err := ReadAll(d, handoverName(ending))
	if err != nil {
		return wire.Handover{}, err
	}
	h, err := wire.Decode[wire.Handover](stored)
	if err != nil {
		err = fmt.Errorf("%s is %w: %w", handoverName(ending), ErrDamaged, err)
	}
	return h, err
}

// Chain returns the chain as it is now.
func (e *Epochs) Chain() *epoch.Chain {
	chain, _ := e.Watch()
	return chain
}

// Watch returns the chain, and a channel that is closed when it next grows.
func (e *Epochs) Watch() (*epoch.Chain, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.chain, e.changed
}

// Add verifies and stores a handover, and returns it with all the Readies that are known.
func (e *Epochs) Add(h wire.Handover) (wire.Handover, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	next, err := e.chain.With(h)
	if err != nil {
		return wire.Handover{}, err
	}
	h, _ = next.Handover(h.From.Epoch)
	if next != e.chain {
		if err := Put(e.disk, handoverName(h.From.Epoch), wire.MustEncode(h)); err != nil {
			return wire.Handover{}, err
		}
		close(e.changed)
		e.chain, e.changed = next, make(chan struct{})
	}
	return h, nil
}
