package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// takeTurn waits until no other mutation or fence is running.
func (c *Client) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case c.turn <- struct{}{}:
		return func() { <-c.turn }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: an earlier request is still waiting: %w", ErrNoQuorum, context.Cause(ctx))
	}
}

func (c *Client) takeTurnAfterImports(ctx context.Context) (release func(), err error) {
	if err := c.runImports(ctx); err != nil {
		return nil, err
	}
	return c.takeTurn(ctx)
}

// mutate has op take effect exactly once. Its intent is durable before it is sent, and stays
// outstanding until a certified result settles it.
func (c *Client) mutate(ctx context.Context, op wire.Operation) (*decision, error) {
	release, err := c.takeTurnAfterImports(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return c.mutateInTurn(ctx, op)
}

func (c *Client) mutateInTurn(ctx context.Context, op wire.Operation) (*decision, error) {
	r, err := newRequest(c.Network(), c.Key(), op)
	if err != nil {
		return nil, err
	}
	earlier := c.ledger.read().Outstanding
	d, err := c.settleEarlier(ctx)
	if err != nil {
		return nil, err
	}
	if d != nil && bytes.Equal(earlier.Operation, r.intent.Operation) && d.standsFor(op) {
		return d, nil
	}

	c.awaited.Store(&r.intent)
	defer func() {
		if c.ledger.read().Outstanding != nil {
			c.awaited.Store(nil)
		}
	}()
	err = c.ledger.update(func(e *entry) error {
		r.intent.Slot = new(e.Last.Slot.Next())
		e.Outstanding, e.Abandoned = &r.intent, false
		return nil
	})
	if err != nil {
		return nil, err
	}
	d, err = c.decide(ctx, r)
	if err != nil && !r.sent {
		// Nobody has seen it, so it need not surprise its caller by taking effect later.
		return nil, errors.Join(err, c.ledger.update(func(e *entry) error { e.Outstanding = nil; return nil }))
	}
	if errors.Is(err, ErrRefused) && c.ledger.read().Outstanding != nil {
		err = errors.Join(err, c.ledger.update(func(e *entry) error { e.Abandoned = true; return nil }))
	}
	return d, c.explain(err)
}

// settleEarlier leaves nothing outstanding from an earlier call or process. It returns the permit
// of such a mutation; a refusal has nobody left to tell.
func (c *Client) settleEarlier(ctx context.Context) (*decision, error) {
	if c.ledger.read().Fence != nil {
		if err := c.fence(ctx); err != nil {
			return nil, err
		}
	}
	e := c.ledger.read()
	if e.Restored {
		return nil, ErrRestored
	}
	if e.Outstanding == nil {
		return nil, nil
	}
	if e.Abandoned {
		return nil, c.void(ctx, e)
	}
	d, err := c.resume(ctx, *e.Outstanding)
	switch {
	case err == nil:
		return d, nil
	case c.ledger.read().Outstanding == nil:
		return nil, c.ledger.err()
	case c.ledger.read().Restored:
		return nil, ErrRestored
	}
	return nil, err
}

// void fences an abandoned mutation, which might be permitted by now. It must not also hide that the
// stream has moved without this disk.
func (c *Client) void(ctx context.Context, e *entry) error {
	last, err := c.StreamStatus(ctx)
	switch {
	case err != nil:
		return err
	case last != e.Last && last.Intent != wire.ID(*e.Outstanding):
		return c.stopRestored()
	}
	return c.fenceAfter(ctx, last)
}

func (c *Client) stopRestored() error {
	return errors.Join(ErrRestored, c.ledger.update(func(e *entry) error { e.Restored = true; return nil }))
}

// standsFor reports whether the permit of an earlier, equal operation can answer op too. One that
// ran some time ago may have been undone: a device revoked then may be a member again by now.
func (d *decision) standsFor(op wire.Operation) bool {
	switch op.(type) {
	case wire.CreateSpace, wire.Publish:
		return true
	}
	return d.Stream.Epoch == d.Statement.Scope.Epoch && d.Stream.Height == d.Statement.Height
}

func (c *Client) resume(ctx context.Context, intent wire.Intent) (*decision, error) {
	op, err := wire.DecodeOperation(intent.Operation)
	if err != nil {
		return nil, fmt.Errorf("resume the outstanding request: %w", err)
	}
	return c.decide(ctx, &request{intent: intent, op: op})
}

// explain adds to a mutation's error what the ledger knows of its fate.
func (c *Client) explain(err error) error {
	switch e := c.ledger.read(); {
	case err == nil:
		return nil
	case e.Restored:
		return ErrRestored
	case e.Outstanding != nil && errors.Is(err, ErrNoQuorum):
		return fmt.Errorf("%w (the request is kept, and may yet take effect)", err)
	}
	return err
}

// settle moves the request tracker by a certified result, if that is about an outstanding intent.
func (e *entry) settle(r *permit.Certified) {
	is := func(intent *wire.Intent) bool {
		return intent != nil && r.Stream != nil && wire.ID(*intent) == r.Intent
	}
	switch {
	case is(e.Outstanding) && r.Stream.Intent == r.Intent:
		e.Last, e.Body, e.Outstanding = *r.Stream, r.Result.Value, nil
	case is(e.Outstanding) && r.Result.Code == wire.CodeSlotSpent:
		e.Restored = true
	case is(e.Fence) && r.Stream.Intent == r.Intent:
		if e.Outstanding != nil {
			e.Closed = append(e.Closed[max(0, len(e.Closed)+1-maxUnresolved):len(e.Closed):len(e.Closed)], e.fate(r.Result.Value))
		}
		e.Last, e.Body, e.Outstanding, e.Fence, e.Restored = *r.Stream, r.Result.Value, nil, nil, false
	case is(e.Fence):
		e.Fence = nil // another copy of this device has fenced the stream, so this fence never can
	}
}

// A Fate is what a fence showed of the mutation that was outstanding.
type Fate uint8

const (
	// MayHaveApplied is the fate of one whose slot the stream had passed: only the last receipt is kept.
	MayHaveApplied Fate = iota
	// Applied is the fate of one that took effect.
	Applied
	// NotApplied is the fate of one that did not take effect, and now never can.
	NotApplied
)

// Closed summarises a mutation that was outstanding at a fence.
type Closed struct {
	_         struct{} `cbor:",toarray"`
	Intent    wire.Digest
	Operation wire.Kind
	Fate      Fate
}

// fate judges the outstanding mutation by a fence's value.
func (e *entry) fate(value []byte) Closed {
	closed := Closed{Intent: wire.ID(*e.Outstanding)}
	closed.Operation, _ = wire.KindOf(e.Outstanding.Operation)
	slot := *e.Outstanding.Slot
	switch last, err := wire.Decode[wire.Completion](value); {
	case err != nil:
	case last.Intent == closed.Intent && last.Code == wire.CodeNone:
		closed.Fate = Applied
	case last.Slot.Generation == slot.Generation && last.Slot.Sequence <= slot.Sequence:
		closed.Fate = NotApplied
	}
	return closed
}

// Fence opens the next generation of this device's request stream. No request from before can run
// any more, be it this copy's or another's. It is the way out of [ErrRestored], and needs the
// user's explicit acceptance of the network. [Status] then lists the mutation that it closed.
func (c *Client) Fence(ctx context.Context) error {
	release, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	// A fence on disk may itself have come back with a backup, and be long spent.
	if c.ledger.read().Fence != nil {
		if err := c.fence(ctx); !errors.Is(err, ErrRestored) {
			return err
		}
	}
	last, err := c.StreamStatus(ctx)
	if err != nil {
		return err
	}
	return c.fenceAfter(ctx, last)
}

func (c *Client) fenceAfter(ctx context.Context, last wire.Completion) error {
	var op wire.Fence
	_, _ = rand.Read(op.Nonce[:]) // documented never to fail
	intent := wire.Intent{Network: c.Network(), Requester: c.Key(), Slot: new(last.Slot.Fence()), Operation: wire.MustEncode(op)}
	if err := c.ledger.update(func(e *entry) error { e.Fence = &intent; return nil }); err != nil {
		return err
	}
	return c.fence(ctx)
}

// fence settles the outstanding fence.
func (c *Client) fence(ctx context.Context) error {
	_, err := c.resume(ctx, *c.ledger.read().Fence)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Code == wire.CodeSlotSpent {
		return ErrRestored
	}
	return err
}

// StreamStatus returns what became of the last mutation that this device's key made. A revoked
// device may ask too.
func (c *Client) StreamStatus(ctx context.Context) (wire.Completion, error) {
	r, _ := newRequest(c.Network(), c.Key(), wire.StreamStatus{})
	d, err := c.decide(ctx, r) // not read, which may wait for the turn that the caller holds
	if err != nil {
		return wire.Completion{}, err
	}
	return wire.Decode[wire.Completion](d.Result.Value)
}

// CheckStream settles what is outstanding, and returns [ErrRestored] if the committee knows of a
// mutation by this device's key that its disk does not. The next mutation would do both too.
func (c *Client) CheckStream(ctx context.Context) error {
	release, err := c.takeTurnAfterImports(ctx)
	if err != nil {
		return err
	}
	defer release()
	if _, err := c.settleEarlier(ctx); err != nil {
		return err
	}
	last, err := c.StreamStatus(ctx)
	if err != nil || last == c.ledger.read().Last {
		return err
	}
	return c.stopRestored()
}
