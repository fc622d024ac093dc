// Package epoch checks the chain of handovers by which a network changes its committee.
//
// A chain starts from one token that its holder trusts, and grows from there in both directions.
// An epoch has one handover, and the next is entered only through a complete one.
package epoch

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

var (
	// ErrUnlinked means that a handover does not adjoin the epochs that a chain knows.
	ErrUnlinked = errors.New("the handover does not adjoin a known epoch of this network")
	// ErrRival means that a committee has signed two handoffs, which takes more than one liar.
	ErrRival = errors.New("the epoch has already ended in another handover")
)

// Verify checks all that a decoded handover says of itself. Whether its committees are a given
// network's is for a Chain to say.
func Verify(h wire.Handover) error {
	from, at := h.From.Committee(), h.Handoff
	switch {
	case at.Scope != from.Scope:
		return wire.ErrScope
	case at.Terminal == nil || *at.Terminal != wire.ID(h.Next) || h.Next.Epoch == 0 || h.Next.Epoch-1 != h.From.Epoch:
		return errors.New("the handoff does not name this successor")
	case slices.ContainsFunc(h.Next.Cards[:], func(c wire.Card) bool { return from.Index(c.Key) >= 0 }):
		return errors.New("the two committees overlap")
	case !history.EndsWith(h.History(), at.Node, h.Path):
		return errors.New("the terminal node does not end the history")
	}
	if err := from.VerifyQuorum(nil, wire.MustEncode(at), h.Signatures); err != nil {
		return fmt.Errorf("handoff: %w", err)
	}
	ready, voters := wire.MustEncode(h.Ready()), h.Next.Voters()
	for i, pair := range h.Readies {
		if i > 0 && h.Readies[i-1].Key.Compare(pair.Key) >= 0 || !slices.Contains(voters[:], pair.Key) || !pair.Key.Verify(ready, pair.Signature) {
			return errors.New("a Ready is repeated, or is not a successor's")
		}
	}
	return nil
}

// A Chain is the epochs of one network that are known. It is immutable.
type Chain struct {
	anchor wire.Token
	links  map[wire.Epoch]wire.Handover // by the epoch that each ends
}

// NewChain returns the chain that knows only the token's epoch.
func NewChain(anchor wire.Token) *Chain {
	return &Chain{anchor: anchor, links: map[wire.Epoch]wire.Handover{}}
}

// Handover returns the one that ends an epoch. Only that of the latest can be incomplete.
func (c *Chain) Handover(ending wire.Epoch) (wire.Handover, bool) {
	h, ok := c.links[ending]
	return h, ok
}

// Into returns the handover that begins an epoch, complete or not.
func (c *Chain) Into(e wire.Epoch) (wire.Handover, bool) { return c.Handover(e - 1) }

// Token returns that of a known epoch.
func (c *Chain) Token(e wire.Epoch) (wire.Token, bool) {
	token := c.anchor
	if e == token.Descriptor.Epoch {
		return token, true
	}
	if into, _ := c.Into(e); into.Complete() {
		token.Descriptor, token.Ingresses = into.To(), into.Next.Cards[:]
		return token, true
	}
	out, known := c.links[e]
	token.Descriptor, token.Ingresses = out.From, nil
	return token, known
}

// Latest returns the token of the last epoch that is known to have begun.
func (c *Chain) Latest() wire.Token {
	e := c.anchor.Descriptor.Epoch
	for c.links[e].Complete() {
		e++
	}
	token, _ := c.Token(e)
	return token
}

// Earliest returns the first epoch that is known.
func (c *Chain) Earliest() wire.Epoch {
	e := c.anchor.Descriptor.Epoch
	for e > 0 && c.links[e-1].Complete() {
		e--
	}
	return e
}

// Find returns the token of the known epoch whose descriptor matches.
func (c *Chain) Find(matches func(wire.Descriptor) bool) (wire.Token, bool) {
	for e, latest := c.Earliest(), c.Latest().Descriptor.Epoch; e <= latest; e++ {
		if token, _ := c.Token(e); matches(token.Descriptor) {
			return token, true
		}
	}
	return wire.Token{}, false
}

// With returns the chain that also has a handover, or its Readies. That is c, if it has them all.
func (c *Chain) With(h wire.Handover) (*Chain, error) {
	from, fromKnown := c.Token(h.From.Epoch)
	to, toKnown := c.Token(h.Next.Epoch)
	forwards, backwards := fromKnown && from.Descriptor == h.From, toKnown && to.Descriptor == h.To() && h.Complete()
	if !forwards && !backwards {
		return c, ErrUnlinked
	}
	if err := Verify(h); err != nil {
		return c, err
	}
	if held, ok := c.links[h.From.Epoch]; ok {
		if held.Ready() != h.Ready() {
			return c, ErrRival
		}
		readies := slices.Concat(held.Readies, h.Readies)
		wire.SortPairs(readies)
		readies = slices.CompactFunc(readies, func(a, b wire.Pair) bool { return a.Key == b.Key })
		if len(readies) == len(held.Readies) {
			return c, nil
		}
		h = held
		h.Readies = readies
	}
	next := &Chain{anchor: c.anchor, links: maps.Clone(c.links)}
	next.links[h.From.Epoch] = h
	return next, nil
}
