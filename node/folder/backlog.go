package folder

// A backlog holds new files back while enough others are on their way, since a job
// takes several times the memory of a node. They stay dirty.
type backlog []heldBack

type heldBack struct {
	node *node
	size int64 // that the progress counts for it
}

// holdBack adds n to the backlog if the transfers are full, and nothing else depends on it.
func (p *pass) holdBack(n *node) bool {
	if n.dir != nil || len(n.entries) > 0 || len(n.heads) != 1 || n.trouble != nil || p.jobs[n] != nil || !p.transfers.full() {
		return false
	}
	if _, tried := p.waiting[n]; tried || n.name == sharedIgnore {
		return false
	}
	v := n.heads[0].parse()
	if v == nil {
		return false
	}
	p.transfers.expect(v.Content.Size)
	n.dirty, p.backlog = true, append(p.backlog, heldBack{n, v.Content.Size})
	return true
}

// catchUp settles as much of the backlog as there is room for.
func (p *pass) catchUp() {
	for len(p.backlog) > 0 && !p.transfers.full() && p.ctx.Err() == nil {
		next := p.backlog[0]
		if p.backlog = p.backlog[1:]; len(p.backlog) == 0 {
			p.backlog = nil
		}
		p.trimDirs()
		p.settle(next.node)
		p.transfers.expect(-next.size)
	}
}
