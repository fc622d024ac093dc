package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/epoch"
	"github.com/copse-p2p/copse/protocol/wire"
)

const (
	// importPrefix starts the names of the files that hold a recovered network's imports until they have run.
	importPrefix = "import-"
	// successorFile holds the signed declaration that this device has accepted, and rivalFile a second one.
	successorFile = "successor"
	rivalFile     = "successor-rival"
)

// ErrRivalRecovery means that a network's recovery key has declared two successors.
var ErrRivalRecovery = errors.New("the recovery key has declared two different networks, so it may be in the wrong hands; " +
	"agree with the other members on one, and join that from a new home")

// AcceptSuccessor durably records the user's acceptance of a network in place of this one. It
// refuses one that this network's recovery key did not declare, and once it has seen two that it
// did, it refuses both. It asks nothing of this network's committee.
func (c *Client) AcceptSuccessor(ctx context.Context, token wire.Token) error {
	first, err := c.firstEpoch(ctx, token)
	if err != nil {
		return err
	}
	declaration, recovered := first.Declaration()
	if !recovered || declaration.Lost != c.Network() {
		return fmt.Errorf("network %.12s is no recovery of network %.12s", token.Descriptor.Network, c.Network())
	}
	signed := wire.Envelope{
		Payload:    wire.MustEncode(declaration),
		Signatures: []wire.Pair{{Key: c.term.Load().token.Recovery.Key, Signature: first.Governance.Recovered.Signature}},
	}
	if _, err := wire.Open[wire.Declaration](nil, signed); err != nil {
		return fmt.Errorf("network %.12s was not declared with this network's recovery key", token.Descriptor.Network)
	}

	c.files.Lock()
	defer c.files.Unlock()
	disk := c.ledger.disk
	names, err := disk.List()
	switch {
	case err != nil:
		return err
	case slices.Contains(names, rivalFile):
		return ErrRivalRecovery
	case !slices.Contains(names, successorFile):
		err := store.Put(disk, successorFile, wire.MustEncode(signed))
		c.replaced.Store(err == nil)
		return err
	}
	stored, err := store.ReadAll(disk, successorFile)
	if err != nil {
		return err
	}
	if accepted, err := wire.Decode[wire.Envelope](stored); err != nil || slices.Equal(accepted.Payload, signed.Payload) {
		return err
	}
	return errors.Join(ErrRivalRecovery, store.Put(disk, rivalFile, wire.MustEncode(signed)))
}

// firstEpoch follows another network's chain back to its first token.
func (c *Client) firstEpoch(ctx context.Context, token wire.Token) (wire.Token, error) {
	in, chain := c.dial(token.Ingresses), epoch.NewChain(token)
	defer in.close()
	for e := token.Descriptor.Epoch; e > 0; e = chain.Earliest() {
		err := c.persistWithin(ctx, func(ctx context.Context) error {
			return ask(ctx, in, hedgeAfter, wire.EpochCall{Network: token.Descriptor.Network, Epoch: e - 1}, func(h wire.Handover) (err error) {
				if chain, err = chain.With(h); err == nil && chain.Earliest() == e {
					err = errors.New("an ingress answered with another handover")
				}
				return err
			})
		})
		if err != nil {
			return wire.Token{}, err
		}
	}
	first, _ := chain.Token(0)
	return first, nil
}

// openRecovery stores a recovered network's imports if they are given, and notes what the files say.
// The first import is written last and removed first, so that it stands for them all.
func (c *Client) openRecovery(imports []wire.Import) error {
	for i, op := range slices.Backward(imports) {
		if err := store.Put(c.ledger.disk, importPrefix+strconv.Itoa(i), wire.MustEncode(op)); err != nil {
			return err
		}
	}
	names, err := c.ledger.disk.List()
	c.importing.Store(slices.Contains(names, importPrefix+"0"))
	c.replaced.Store(slices.Contains(names, successorFile))
	return err
}

// runImports comes before any other request: until it is done, this device is no member of its own spaces.
func (c *Client) runImports(ctx context.Context) error {
	if !c.importing.Load() {
		return nil
	}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	count := 0
	for ; c.importing.Load(); count++ {
		stored, err := store.ReadAll(c.ledger.disk, importPrefix+strconv.Itoa(count))
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		op, cause := wire.Decode[wire.Import](stored)
		if err = errors.Join(err, cause); err == nil {
			_, err = c.mutateInTurn(ctx, op)
		}
		// The authority has moved past one that ran before an interruption.
		if refusal, _ := errors.AsType[*Refusal](err); err != nil && (refusal == nil || refusal.Code != wire.CodeNotFound) {
			return fmt.Errorf("import the recovered folders: %w", err)
		}
	}
	for i := range count {
		if err := c.ledger.disk.Remove(importPrefix + strconv.Itoa(i)); err != nil {
			return err
		}
	}
	c.importing.Store(false)
	return nil
}
