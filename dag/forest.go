package dag

// A forest is the p₀ graph, by object number. Each object has at most one edge
// out, so a cyclic SCC is a simple cycle, and a new edge closes one exactly when it
// leads into its own tree. A link-cut tree answers that in amortised logarithmic
// time. It holds every edge but the one that closed each cycle.
type forest []treeNode

type treeNode struct {
	parent objectNumber
	// The objects that have this one as parent are a doubly linked list.
	firstChild, next, previous objectNumber
	// In the link-cut tree, a path is a splay tree ordered by depth, whose root's
	// up is the parent of the path's top.
	kids    [2]objectNumber
	up      objectNumber
	onCycle bool
}

// link gives x, which has none, a parent. It reports whether that closes a cycle.
func (f forest) link(x, parent objectNumber) bool {
	first := f[parent].firstChild
	f[x].parent, f[x].next, f[x].previous = parent, first, 0
	f[first].previous, f[parent].firstChild = x, x
	if f.root(parent) == x {
		return true
	}
	f.graft(x)
	return false
}

// cut takes away x's edge. If that breaks a cycle, the edge that closed it becomes
// an ordinary one.
func (f forest) cut(x objectNumber, breaksCycle bool) {
	node := &f[x]
	if node.previous == 0 {
		f[node.parent].firstChild = node.next
	}
	f[node.previous].next, f[node.next].previous = node.next, node.previous
	if closer := f.root(x); closer != x {
		f.expose(x)
		f[node.kids[0]].up, node.kids[0] = 0, 0
		if breaksCycle {
			f.graft(closer)
		}
	}
	node.parent = 0
}

// cycle yields the members of the cycle through x.
func (f forest) cycle(x objectNumber) func(yield func(objectNumber) bool) {
	return func(yield func(objectNumber) bool) {
		for member := x; yield(member) && f[member].parent != x; member = f[member].parent {
		}
	}
}

// graft adds to the link-cut tree the edge out of x, which is a root there.
func (f forest) graft(x objectNumber) {
	f.expose(x)
	f.expose(f[x].parent)
	f[x].up = f[x].parent
}

func (f forest) root(x objectNumber) objectNumber {
	for f.expose(x); f[x].kids[0] != 0; {
		x = f[x].kids[0]
	}
	f.splay(x)
	return x
}

// expose makes one path run from x's root to x, with x at the top of its splay tree.
func (f forest) expose(x objectNumber) {
	for at, below := x, objectNumber(0); at != 0; at, below = f[at].up, at {
		f.splay(at)
		f[at].kids[1] = below
	}
	f.splay(x)
}

// side returns which kid x is in its splay tree, or -1 if it is the root.
func (f forest) side(x objectNumber) int {
	switch kids := f[f[x].up].kids; x {
	case kids[0]:
		return 0
	case kids[1]:
		return 1
	}
	return -1
}

func (f forest) splay(x objectNumber) {
	for side := f.side(x); side >= 0; side = f.side(x) {
		if up := f[x].up; f.side(up) == side {
			f.rotate(up)
		} else if f.side(up) >= 0 {
			f.rotate(x)
		}
		f.rotate(x)
	}
}

func (f forest) rotate(x objectNumber) {
	up, side := f[x].up, f.side(x)
	if upSide := f.side(up); upSide >= 0 {
		f[f[up].up].kids[upSide] = x
	}
	inner := f[x].kids[1-side]
	f[up].kids[side], f[inner].up = inner, up
	f[x].kids[1-side], f[x].up, f[up].up = up, f[up].up, x
}
