package epoch

import (
	"errors"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

type committee [wire.Voters]wire.Signer

func newCommittee() (c committee) {
	for i := range c {
		c[i] = wire.GenerateSigner()
	}
	return c
}

func (c committee) succession(e wire.Epoch) wire.Succession {
	next := wire.Succession{Epoch: e}
	for i, signer := range c {
		next.Cards[i].Key = signer.Key()
	}
	slices.SortFunc(next.Cards[:], func(a, b wire.Card) int { return a.Key.Compare(b.Key) })
	return next
}

func sign(r wire.Record, signers ...wire.Signer) []wire.Pair {
	envelope, _ := wire.Seal(r, signers...)
	return envelope.Signatures
}

// handOver returns a complete handover. change comes before anything is signed.
func handOver(from wire.Descriptor, old, next committee, change func(*wire.Handover)) wire.Handover {
	terminal := wire.Digest(wire.Random())
	only, _ := history.Append(nil, 0, terminal)
	h := wire.Handover{From: from, Next: next.succession(from.Epoch + 1)}
	h.Handoff = wire.Checkpoint{Scope: from.Committee().Scope, Node: terminal, TreeSize: 1, TreeRoot: only.Root, Terminal: new(wire.ID(h.Next))}
	if change != nil {
		change(&h)
	}
	h.Signatures, h.Readies = sign(h.Handoff, old[:wire.Quorum]...), sign(h.Ready(), next[:wire.Quorum]...)
	return h
}

func found(t *testing.T, c committee) wire.Token {
	token, err := wire.NewToken(c.succession(0).Voters(), wire.Key{1}, wire.Key{2}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestAnEpochIsEnteredOnlyUnderBothQuorums(t *testing.T) {
	old, next := newCommittee(), newCommittee()
	token := found(t, old)
	chain, honest := NewChain(token), handOver(token.Descriptor, old, next, nil)
	signedAs := func(change func(*wire.Handover)) wire.Handover { return handOver(token.Descriptor, old, next, change) }
	altered := func(change func(*wire.Handover)) wire.Handover {
		h := honest
		change(&h)
		return h
	}
	stranger := newCommittee()
	for name, h := range map[string]wire.Handover{
		"two old signatures":      altered(func(h *wire.Handover) { h.Signatures = h.Signatures[:2] }),
		"one Ready three times":   altered(func(h *wire.Handover) { h.Readies = slices.Repeat(h.Readies[:1], 3) }),
		"the old voters' Ready":   altered(func(h *wire.Handover) { h.Readies = sign(h.Ready(), old[:]...) }),
		"Ready for another":       altered(func(h *wire.Handover) { h.Readies = signedAs(nil).Readies }),
		"other addresses":         altered(func(h *wire.Handover) { h.Next.Cards[0].Addresses = []wire.Address{{1}} }),
		"a mere checkpoint":       signedAs(func(h *wire.Handover) { h.Handoff.Terminal = nil }),
		"a skipped epoch":         signedAs(func(h *wire.Handover) { h.Next.Epoch++; *h.Handoff.Terminal = wire.ID(h.Next) }),
		"a node that is not last": signedAs(func(h *wire.Handover) { h.Handoff.Node[0]++ }),
		"an overlap":              handOver(token.Descriptor, old, committee{next[0], next[1], next[2], old[3]}, nil),
		"another network's":       handOver(found(t, stranger).Descriptor, stranger, next, nil),
	} {
		if got, err := chain.With(h); err == nil || got != chain {
			t.Errorf("%s: %v", name, err)
		}
	}

	for i, ready := range honest.Readies {
		if chain.Latest().Descriptor.Epoch != 0 {
			t.Fatalf("%d Readies begin an epoch", i)
		}
		var err error
		if chain, err = chain.With(altered(func(h *wire.Handover) { h.Readies = []wire.Pair{ready} })); err != nil {
			t.Fatal(err)
		}
	}
	if again, err := chain.With(honest); err != nil || again != chain || chain.Latest().Descriptor != honest.To() {
		t.Errorf("three Readies lead to %+v, %v", chain.Latest().Descriptor, err)
	}
	if _, err := chain.With(handOver(token.Descriptor, old, stranger, nil)); !errors.Is(err, ErrRival) {
		t.Errorf("a second handoff: %v", err)
	}
}

func TestAChainGrowsFromEitherEndWithoutGaps(t *testing.T) {
	a, b, c := newCommittee(), newCommittee(), newCommittee()
	first := found(t, a)
	ab := handOver(first.Descriptor, a, b, nil)
	bc := handOver(ab.To(), b, c, nil)
	last, unready := first, bc
	last.Descriptor, unready.Readies = bc.To(), bc.Readies[:2]

	if _, err := NewChain(last).With(unready); !errors.Is(err, ErrUnlinked) {
		t.Errorf("backwards with no ready quorum: %v", err)
	}
	for anchor, order := range map[*wire.Token][]wire.Handover{&first: {ab, bc}, &last: {bc, ab}} {
		chain := NewChain(*anchor)
		if _, err := chain.With(order[1]); !errors.Is(err, ErrUnlinked) {
			t.Errorf("across a gap: %v", err)
		}
		for _, h := range order {
			chain, _ = chain.With(h)
		}
		if start, _ := chain.Token(chain.Earliest()); start.Descriptor != first.Descriptor || chain.Latest().Descriptor != last.Descriptor {
			t.Errorf("from epoch %d the chain spans %d to %d", anchor.Descriptor.Epoch, chain.Earliest(), chain.Latest().Descriptor.Epoch)
		}
	}
}
