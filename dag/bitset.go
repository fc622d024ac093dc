package dag

import "math/bits"

// A bitset ends with a spare word, so that any 64 bits can be read at once.
type bitset []uint64

// reset empties the set and sizes it for n bits.
func (b *bitset) reset(n int) bitset {
	*b = grow((*b)[:0], n/64+2)[:n/64+2]
	clear(*b)
	return *b
}

// set adds i, and reports whether it is new.
func (b bitset) set(i int) bool {
	was := b[i/64]
	b[i/64] |= 1 << (i % 64)
	return b[i/64] != was
}

// add adds all of sp, and reports whether any of it is new.
func (b bitset) add(sp span) (grew bool) {
	for i := uint(sp.first); i < uint(sp.end); i = (i | 63) + 1 {
		mask := lowBits(int(uint(sp.end)-i)) << (i % 64)
		grew = grew || b[i/64]&mask != mask
		b[i/64] |= mask
	}
	return grew
}

// word returns the 64 bits from i on.
func (b bitset) word(i int) uint64 {
	at, shift := uint(i)/64, uint(i)%64
	return b[at]>>shift | b[at+1]<<(64-shift)
}

// next returns the lowest member from i up to, but not including, end.
func (b bitset) next(i, end int) (int, bool) {
	for ; i < end; i += 64 {
		if word := b.word(i); word != 0 {
			i += bits.TrailingZeros64(word)
			break
		}
	}
	return i, i < end
}

func lowBits(n int) uint64 { return 1<<uint(n) - 1 }

// nthBit returns the position of the set bit that has n set bits below it.
func nthBit(word uint64, n int) (at int) {
	if low := lowBits(n + 1); word&low == low {
		return n
	}
	for width := 32; width > 0; width /= 2 {
		if below := bits.OnesCount64(word >> at & lowBits(width)); below <= n {
			n, at = n-below, at+width
		}
	}
	return at
}

// firstBits keeps the n lowest set bits of word.
func firstBits(word uint64, n int) uint64 {
	if bits.OnesCount64(word) <= n {
		return word
	}
	return word & lowBits(nthBit(word, n))
}

// bitSpans yields the stretches of set bits in mask, as slots counted from first.
func bitSpans(first slot, mask uint64) func(yield func(span) bool) {
	return func(yield func(span) bool) {
		for mask != 0 {
			from := bits.TrailingZeros64(mask)
			to := from + bits.TrailingZeros64(^(mask >> from))
			if !yield(span{first + slot(from), first + slot(to)}) {
				return
			}
			mask &^= lowBits(to)
		}
	}
}
