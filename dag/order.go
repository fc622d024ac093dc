package dag

import (
	"math"
	"math/bits"
	"slices"
)

const (
	pieceSize = 64 // nodes in a piece: one bit each of a word
	leafSize  = 32 // pieces in a leaf
	fanOut    = 16 // children of an inner block
)

// An order lists the nodes of a Seq's anchor tree (its origin, Inserts and Moves)
// as they render, tombstones included. It is a B-tree that counts visible nodes.
//
// The anchor tree itself is not stored. Each node knows its depth, and its gap:
// the depth of the lowest ancestor that it shares with the node before it. The
// subtree of a node at depth d is then the longest stretch around it whose gaps
// are at least d, and the B-tree finds its ends in logarithmic time however deep
// a writer makes it.
type order struct {
	root   *block
	first  block    // the first leaf
	leaves []*block // the others, by number from 1
	leafOf []int32  // by slot; nil until find has several leaves to choose from
	// hint is the piece that seek last found and hintPos its position, or else
	// its leaf is nil. Edits mostly fall beside the one before.
	hint    cursor
	hintPos int
}

// A piece is consecutive slots that render together, each node the After child
// of the one before.
type piece struct {
	live       uint64 // bit i is set if node i is visible
	first      slot
	depth, gap int32 // of the first node
	cell       int32 // where its content is: an index into text, or the complement of one into values
	len        uint8
	isMove     bool
}

type block struct {
	parent   *block
	pieces   []piece  // of a leaf
	children []*block // of an inner block
	next     *block   // the leaf that follows
	visible  int32
	gap      int32 // the least below it
	index    int32 // among its parent's children
	number   int32 // among the leaves
}

// A cursor points at a node until the order next gains one.
type cursor struct {
	leaf          *block
	index, offset int
}

func (c cursor) piece() *piece { return &c.leaf.pieces[c.index] }
func (c cursor) slot() slot    { return c.piece().first + slot(c.offset) }
func (c cursor) depth() int32  { return c.piece().depth + int32(c.offset) }
func (c cursor) live() bool    { return c.piece().live>>c.offset&1 != 0 }

// rest returns how many nodes of its piece lie at or after c.
func (c cursor) rest() int { return int(c.piece().len) - c.offset }

// nextPiece returns the first node of the following piece.
func (c cursor) nextPiece() (cursor, bool) {
	if c.index+1 < len(c.leaf.pieces) {
		return cursor{c.leaf, c.index + 1, 0}, true
	}
	return cursor{leaf: c.leaf.next}, c.leaf.next != nil
}

func (c cursor) next() (cursor, bool) {
	if c.rest() > 1 {
		c.offset++
		return c, true
	}
	return c.nextPiece()
}

// hasChildren reports whether any node is anchored on this side of c.
func (c cursor) hasChildren(side Side) bool {
	if side == Before {
		return c.offset == 0 && c.piece().gap == c.depth()
	}
	next, ok := c.next()
	return ok && (next.offset > 0 || next.piece().gap == c.depth())
}

// position counts the visible nodes before c.
func (c cursor) position() int {
	n := bits.OnesCount64(c.piece().live & lowBits(c.offset))
	for i := range c.leaf.pieces[:c.index] {
		n += bits.OnesCount64(c.leaf.pieces[i].live)
	}
	for b := c.leaf; b.parent != nil; b = b.parent {
		for _, sibling := range b.parent.children[:b.index] {
			n += int(sibling.visible)
		}
	}
	return n
}

// compare orders two nodes as they render.
func (c cursor) compare(d cursor) int {
	if c.leaf == d.leaf {
		return (c.index-d.index)*pieceSize + c.offset - d.offset
	}
	a, b := c.leaf, d.leaf
	for a.parent != b.parent {
		a, b = a.parent, b.parent
	}
	return int(a.index - b.index)
}

// originPiece is the root of the anchor tree, which never shows.
var originPiece = piece{len: 1, gap: -1}

func (t *order) init() {
	t.root, t.first = &t.first, block{pieces: []piece{originPiece}, gap: originPiece.gap}
}

// build sets an order that holds only the origin to hold pieces, which it keeps.
func (t *order) build(pieces []piece) {
	if t.hint.leaf = nil; len(pieces) <= leafSize {
		t.first.pieces = pieces
		t.first.recount()
		return
	}
	level, leaves := []*block{&t.first}, make([]block, (len(pieces)-1)/leafSize)
	for i := range leaves {
		level[i].next, level = &leaves[i], append(level, &leaves[i])
	}
	for i, leaf := range level {
		leaf.number, leaf.pieces = int32(i), slices.Clip(pieces[i*leafSize:min(len(pieces), (i+1)*leafSize)])
		leaf.recount()
	}
	t.leaves = level[1:]
	for len(level) > 1 {
		var above []*block
		for children := range slices.Chunk(level, fanOut) {
			parent := &block{children: slices.Clone(children)}
			parent.recount()
			above = append(above, parent)
		}
		level = above
	}
	t.root = level[0]
}

func (t *order) len() int { return int(t.root.visible) }

func (t *order) start() cursor { return cursor{leaf: &t.first} }

// find returns the node at slot s, if the op there is one.
func (t *order) find(s slot) (cursor, bool) {
	if t.leafOf == nil && len(t.leaves) > 0 {
		t.leafOf = []int32{0}
		for _, leaf := range t.leaves {
			t.locateAll(leaf)
		}
	}
	leaf := &t.first
	if int(s) < len(t.leafOf) && t.leafOf[s] > 0 {
		leaf = t.leaves[t.leafOf[s]-1]
	}
	for i := range leaf.pieces {
		if p := &leaf.pieces[i]; uint32(s-p.first) < uint32(p.len) {
			return cursor{leaf, i, int(s - p.first)}, true
		}
	}
	return cursor{}, false
}

// node is find for a slot that is known to be a node.
func (t *order) node(s slot) cursor {
	c, _ := t.find(s)
	return c
}

// seek returns the visible node at pos, which must exist.
func (t *order) seek(pos int) cursor {
	if t.hint.leaf == nil || !t.seekInLeaf(pos) {
		b, before := t.root, 0
		for b.children != nil {
			i := 0
			for ; before+int(b.children[i].visible) <= pos; i++ {
				before += int(b.children[i].visible)
			}
			b = b.children[i]
		}
		t.hint, t.hintPos = cursor{leaf: b}, before
		t.seekInLeaf(pos)
	}
	return cursor{t.hint.leaf, t.hint.index, nthBit(t.hint.piece().live, pos-t.hintPos)}
}

// seekInLeaf moves the hint to the piece that holds pos, if its leaf has it.
func (t *order) seekInLeaf(pos int) bool {
	pieces, i, before := t.hint.leaf.pieces, t.hint.index, t.hintPos
	for pos < before && i > 0 {
		i--
		before -= bits.OnesCount64(pieces[i].live)
	}
	for ; pos >= before && i < len(pieces); i++ {
		n := bits.OnesCount64(pieces[i].live)
		if pos < before+n {
			t.hint.index, t.hintPos = i, before
			return true
		}
		before += n
	}
	return false
}

// touch drops the hint unless a change at c leaves it right.
func (t *order) touch(c cursor) {
	if c.leaf != t.hint.leaf || c.index < t.hint.index {
		t.hint.leaf = nil
	}
}

// flip changes the visibility of the nodes in c's piece that mask has.
func (t *order) flip(c cursor, mask uint64) {
	t.touch(c)
	p := c.piece()
	delta := int32(bits.OnesCount64(mask) - 2*bits.OnesCount64(p.live&mask))
	p.live ^= mask
	for b := c.leaf; b != nil; b = b.parent {
		b.visible += delta
	}
}

// subtreeStart returns the first node of c's subtree.
func (t *order) subtreeStart(c cursor) cursor {
	if !c.hasChildren(Before) {
		return c
	}
	start, _ := scan(c, -1, c.depth())
	return start
}

// subtreeEnd returns the place for a piece that follows all of c's subtree.
func (t *order) subtreeEnd(c cursor) cursor {
	if end, ok := scan(c, +1, c.depth()); ok {
		return end
	}
	b := t.root
	for b.children != nil {
		b = b.children[len(b.children)-1]
	}
	return cursor{leaf: b, index: len(b.pieces)}
}

// scan steps from c's piece, either way, to the nearest whose gap is below depth.
func scan(c cursor, step int, depth int32) (cursor, bool) {
	edge := func(n int) int { return (n - 1) * (1 - step) / 2 }
	for b, i := c.leaf, c.index+step; ; {
		switch n := max(len(b.pieces), len(b.children)); {
		case i < 0 || i >= n:
			if b.parent == nil {
				return cursor{}, false
			}
			b, i = b.parent, int(b.index)+step
		case b.children == nil && b.pieces[i].gap < depth:
			return cursor{leaf: b, index: i}, true
		case b.children != nil && b.children[i].gap < depth:
			b = b.children[i]
			i = edge(max(len(b.pieces), len(b.children)))
		default:
			i += step
		}
	}
}

// insertBefore puts p, a child of a node at p.depth-1, just before c.
func (t *order) insertBefore(c cursor, p piece) cursor {
	if c.offset > 0 {
		t.touch(c)
		old, k := c.piece(), int32(c.offset)
		tail := piece{
			live: old.live >> k, first: old.first + slot(k), len: old.len - uint8(k),
			depth: old.depth + k, gap: old.depth + k - 1, cell: old.cell + k,
		}
		old.live, old.len = old.live&lowBits(c.offset), uint8(k)
		c = cursor{c.leaf, c.index + 1, 0}
		c.leaf.pieces = slices.Insert(c.leaf.pieces, c.index, tail)
	}
	p.gap, c.piece().gap = c.piece().gap, p.depth-1
	return t.insertAt(c, p)
}

// insertAt makes p the piece at c's index, and returns its last node.
func (t *order) insertAt(c cursor, p piece) cursor {
	t.touch(c)
	leaf := c.leaf
	leaf.pieces = slices.Insert(leaf.pieces, c.index, p)
	t.locate(leaf, span{p.first, p.first + slot(p.len)})
	visible := int32(bits.OnesCount64(p.live))
	for b := leaf; b != nil; b = b.parent {
		b.visible, b.gap = b.visible+visible, min(b.gap, p.gap)
	}
	c.offset = int(p.len) - 1
	if len(leaf.pieces) > leafSize {
		t.splitLeaf(leaf)
		if c.index >= len(leaf.pieces) {
			c.leaf, c.index = leaf.next, c.index-len(leaf.pieces)
		}
	}
	return c
}

// extend adds n visible nodes of text after c, a leaf of the anchor tree that is
// the newest op. Their content follows its own. It returns the last.
func (t *order) extend(c cursor, n int) cursor {
	for n > 0 {
		p := c.piece()
		k := min(n, pieceSize-int(p.len))
		if k == 0 {
			k = min(n, pieceSize)
			c = t.insertAt(cursor{c.leaf, c.index + 1, 0}, piece{
				live: lowBits(k), first: p.first + pieceSize, len: uint8(k),
				depth: p.depth + pieceSize, gap: p.depth + pieceSize - 1, cell: p.cell + pieceSize,
			})
		} else {
			end := p.first + slot(p.len)
			t.locate(c.leaf, span{end, end + slot(k)})
			t.flip(c, lowBits(k)<<p.len)
			p.len, c.offset = p.len+uint8(k), c.offset+k
		}
		n -= k
	}
	return c
}

func (t *order) locateAll(leaf *block) {
	if t.leafOf == nil {
		return
	}
	for i := range leaf.pieces {
		p := &leaf.pieces[i]
		t.locate(leaf, span{p.first, p.first + slot(p.len)})
	}
}

// locate records that leaf holds these slots.
func (t *order) locate(leaf *block, sp span) {
	if t.leafOf == nil {
		return
	}
	if int(sp.end) > len(t.leafOf) {
		t.leafOf = grow(t.leafOf, int(sp.end)-len(t.leafOf))
		t.leafOf = t.leafOf[:cap(t.leafOf)]
	}
	slots := t.leafOf[sp.first:sp.end]
	for i := range slots {
		slots[i] = leaf.number
	}
}

func (t *order) splitLeaf(leaf *block) {
	t.hint.leaf = nil
	half := len(leaf.pieces) / 2
	right := &block{next: leaf.next, number: int32(len(t.leaves) + 1)}
	right.pieces = append(make([]piece, 0, leafSize+2), leaf.pieces[half:]...)
	leaf.pieces, leaf.next = leaf.pieces[:half], right
	t.leaves = append(t.leaves, right)
	t.locateAll(right)
	for left := leaf; ; {
		if left.parent == nil {
			t.root = &block{children: []*block{left}, visible: left.visible, gap: left.gap}
			left.parent = t.root
		}
		parent := left.parent
		left.recount()
		right.recount()
		parent.children = slices.Insert(parent.children, int(left.index)+1, right)
		if len(parent.children) <= fanOut {
			parent.recount()
			return
		}
		left, right = parent, &block{children: slices.Clone(parent.children[fanOut/2:])}
		left.children = left.children[:fanOut/2]
	}
}

// recount sets b's summary from its contents, and its children's links to it.
func (b *block) recount() {
	b.visible, b.gap = 0, math.MaxInt32
	for i := range b.pieces {
		b.visible += int32(bits.OnesCount64(b.pieces[i].live))
		b.gap = min(b.gap, b.pieces[i].gap)
	}
	for i, child := range b.children {
		child.parent, child.index = b, int32(i)
		b.visible += child.visible
		b.gap = min(b.gap, child.gap)
	}
}
