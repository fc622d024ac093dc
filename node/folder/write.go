package folder

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
)

var (
	errInTransit = errors.New("its content is on its way")
	errLocal     = errors.New("a newer version cannot be written over changes that this device may not publish; move or delete the file")
	// errInert is about what no device can have, so nothing waits for it.
	errInert   = fmt.Errorf("no file can have that name, or lie more than %d directories deep, so it is ignored everywhere", maxDepth)
	errCrowded = fmt.Errorf("more than %d files or versions have that name at once, so it is left as it is; revoke the device that made them, and use another name", maxSides)
)

// A pass brings the disk up to the model, for the nodes that are dirty.
type pass struct {
	*mirror
	touched  map[*entry]struct{} // directories whose names are not yet durable
	needed   []*job              // by the slot in hand
	outgoing []byte              // the text that it has just replaced

	arriving    []*job // whose intents are stored
	unannounced []*job // that are done, and wait for that
}

func (m *mirror) write() error {
	p, rules := &pass{mirror: m, touched: map[*entry]struct{}{}}, m.rulesStat()
	for _, j := range m.transfers.take() {
		if j.done = true; slices.Contains(m.jobs[j.node], j) {
			p.unannounced = append(p.unannounced, j)
		} else {
			m.littered = true
		}
	}
	p.retry()
	p.catchUp()
	for len(m.model.dirty)+len(p.unannounced) > 0 { // settling one may soil others
		if err := p.announce(); err != nil {
			return err
		}
		for _, siblings := range m.model.takeDirty() {
			for _, n := range siblings {
				if m.trimDirs(); m.ctx.Err() == nil {
					p.settle(n)
				}
			}
		}
	}
	m.transfers.start()
	for _, j := range p.arriving {
		j.announced = false // saving the index withdraws it
	}
	p.removeHusks()
	if m.rulesStat() != rules {
		m.due[sharedIgnore] = time.Now() // Sync must not end before the new rules are followed.
	}
	return p.flush()
}

func (m *mirror) rulesStat() (stat disk.Stat) {
	if e := m.index.root.children[sharedIgnore]; e != nil {
		stat = e.Stat
	}
	return stat
}

// retry takes up what has failed, less and less often.
func (p *pass) retry() {
	now := time.Now()
	if len(p.waiting) == 0 {
		p.backoff, p.retryAt = minRetry, now.Add(minRetry)
	}
	if now.Before(p.retryAt) {
		return
	}
	p.backoff = min(2*p.backoff, maxRetry)
	p.retryAt = now.Add(p.backoff)
	for n, cause := range p.waiting {
		if !errors.Is(cause, errInTransit) || !p.transfers.busy() {
			p.model.soil(n)
		}
	}
}

// settle puts a node right, with its directories and all that share its name.
func (p *pass) settle(n *node) {
	if !n.dirty {
		return
	}
	n.dirty = false
	nodes := []*node{n}
	if !n.shown {
		p.conclude(nodes, p.retire(n))
		return
	}
	path, ok := p.model.path(n)
	if !ok {
		var cause error
		if _, topmost := p.model.path(n.parent); topmost {
			cause = errInert
		}
		p.conclude(nodes, cause)
		return
	}
	// Without an entry the directory is ignored or waiting, and getting one soils its children.
	dir := p.directory(n.parent)
	inStep := dir != nil && n.inStep(dir)
	if ignored := !inStep && p.ignores.has(path, n.dir != nil); inStep || ignored || dir == nil {
		var err error
		if p.report.setConflicts(nodes, nil); ignored {
			err = p.evict(n)
		}
		p.conclude(nodes, err)
		return
	}
	if nodes = dir.shownAs(n.name); len(nodes) == 1 && p.holdBack(n) {
		return
	}
	for _, namesake := range nodes {
		namesake.dirty = false
	}
	p.conclude(nodes, p.fill(slot{dir, n.name}, nodes))
}

// directory settles n from the root down, and returns its entry.
func (p *pass) directory(n *node) *entry {
	if n != p.model.root {
		p.directory(n.parent)
		p.settle(n)
	}
	if len(n.entries) == 0 {
		return nil
	}
	return n.entries[0]
}

// inStep is the usual case, and all of a restart: one entry shows n, and nothing else, as it is.
func (n *node) inStep(dir *entry) bool {
	if len(n.entries) != 1 || n.trouble != nil || len(dir.Views) != 1 || len(n.parent.dir.children[n.name]) != 1 {
		return false
	}
	e := n.entries[0]
	v := e.Views[0]
	return len(e.Views) == 1 && e.parent == dir && e.Name == n.name && e.Exec == n.exec && !e.adopted && !e.Aside &&
		slices.Equal(v.Places, n.places) && len(v.Heads) == len(n.heads) &&
		!slices.ContainsFunc(n.heads, func(h head) bool { return h.deleted() || !slices.Contains(v.Heads, h.id) })
}

// conclude notes how a slot stands, and ends the jobs that it has no more use for.
func (p *pass) conclude(nodes []*node, cause error) {
	for _, n := range nodes {
		jobs := slices.DeleteFunc(p.jobs[n], func(j *job) bool {
			if slices.Contains(p.needed, j) {
				return false
			}
			p.littered = p.littered || !j.placed
			p.transfers.cancel(j)
			return true
		})
		if p.jobs[n] = jobs; len(jobs) == 0 {
			delete(p.jobs, n)
		}
		if p.waiting[n] = cause; cause == nil || errors.Is(cause, errInert) || errors.Is(cause, errCrowded) {
			delete(p.waiting, n)
			if n != p.contested {
				delete(p.merges, n)
			}
		}
		if cause == nil || errors.Is(cause, errInTransit) || errors.Is(cause, errChanged) {
			p.report.written(n, "", nil)
		} else {
			p.report.written(n, p.shownPath(n), cause)
		}
	}
	p.needed = p.needed[:0]
}

// unwritten reports whether the writer has yet to put n on disk as it is.
func (m *mirror) unwritten(n *node) bool { return n.dirty || m.waiting[n] != nil }

func (m *mirror) shownPath(n *node) string {
	if path, ok := m.model.path(n); ok {
		return path
	}
	return clip(n.name, maxName)
}

// untouched fails if a user has done something to e that no op says yet.
func (p *pass) untouched(e *entry) error {
	switch {
	case e.unrecorded() && !p.writable:
		return errLocal
	case e.unrecorded() || p.gone(e):
		return errChanged
	}
	return nil
}

// retire takes a deleted node off the disk.
func (p *pass) retire(n *node) error {
	p.report.setConflicts([]*node{n}, nil)
	for _, e := range n.entries {
		if err := p.untouched(e); err != nil {
			return err
		}
		switch {
		case p.ignores.has(e.path(), e.isDir()):
		case len(e.Views) > 1:
			p.index.hide(e, n)
		case e.isDir():
			// It keeps its view, in case ignored files keep it alive.
			p.index.show(e, view{node: n, Heads: n.headIDs(), Places: n.places})
			p.husks[e] = struct{}{}
		default:
			if err := p.remove(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// evict takes a node off the disk that was moved to a path which is ignored here.
func (p *pass) evict(n *node) error {
	if n.dir == nil {
		return p.retire(n)
	}
	for _, e := range n.entries {
		if err := p.untouched(e); err != nil {
			return err
		}
		if p.ignores.has(e.path(), true) {
			continue
		}
		p.unfold(e, n)
		p.model.soilChildren(n)
	}
	return nil
}

// fill makes a slot hold what its nodes say.
func (p *pass) fill(at slot, nodes []*node) error {
	if err := checkName(at.name); err != nil {
		return err
	}
	wants, err := p.layout(at, nodes)
	if err != nil {
		return p.fetchIfAbsent(nodes[0], err)
	}
	p.report.setConflicts(nodes, p.conflicts(at, nodes, wants))
	for _, n := range nodes {
		for _, e := range n.entries {
			if err := p.untouched(e); err != nil && (!e.isDir() || !e.isAt(at)) {
				return err
			}
		}
	}
	surplus := claim(at, nodes, wants)
	defer p.remember(at)()
	var pending error
	for _, w := range wants {
		if err := p.stage(at.dir, w); pending == nil || errors.Is(pending, errInTransit) && err != nil {
			pending = err
		}
	}
	if pending != nil && wants[0].kind != disk.Directory && len(wants) > 1 {
		return pending // a file does not step aside for one that is not here
	}
	if pending == nil {
		for _, e := range surplus {
			if err := p.release(e, nodes); err != nil {
				return err
			}
		}
	}
	for i, w := range slices.Backward(wants) { // the plain name last, when it is free
		if err := p.realise(slot{at.dir, w.name}, w, i > 0); err != nil {
			return err
		}
	}
	return pending
}

func (e *entry) isAt(at slot) bool { return e.parent == at.dir && e.Name == at.name }

// release ends an entry's use for nodes that other entries show.
func (p *pass) release(e *entry, nodes []*node) error {
	shared := slices.ContainsFunc(e.nodes(), func(n *node) bool { return !slices.Contains(nodes, n) })
	if !shared && !e.isDir() {
		return p.remove(e)
	}
	for _, n := range nodes {
		if e.view(n) != nil && !e.isDir() { // a directory goes over when its new entry is there
			p.index.hide(e, n)
		}
	}
	return nil
}

// realise puts one want on disk, as far as its content has come.
func (p *pass) realise(at slot, w *want, aside bool) (err error) {
	e, ready := w.entry, w.job != nil && w.job.ready()
	switch {
	case e != nil && !e.isAt(at):
		err = p.rename(e, at)
	case e == nil && w.kind == disk.Directory:
		e, err = p.mkdir(at)
	case e == nil && ready:
		e, err = p.create(at, w.job)
		ready = false
	}
	if err == nil && ready {
		err = p.replace(e, w)
	}
	if err != nil || e == nil {
		return err
	}
	if e.Aside != aside {
		e.Aside, p.index.unsaved[e.key] = aside, e
	}
	if !w.heldBy(e) {
		for _, v := range w.views {
			if old := e.view(v.node); old != nil {
				v.Heads, v.Among = old.Heads, old.Among
				p.index.show(e, v)
			}
		}
		return nil
	}
	p.assign(e, w)
	if w.kind == disk.File && e.Exec != w.exec {
		return p.chmod(e, w.exec)
	}
	return nil
}

// assign makes e show exactly the want's views.
func (p *pass) assign(e *entry, w *want) {
	for _, n := range e.nodes() {
		if !w.has(n) {
			p.unfold(e, n)
			if !n.shown || n.parent == nil || e.parent.view(n.parent) == nil || n.name != w.node().name {
				p.model.soil(n)
			}
		}
	}
	for _, v := range w.views {
		if n := v.node; n.dir != nil && e.view(n) == nil {
			for _, old := range n.entries {
				p.unfold(old, n)
			}
			p.model.soilChildren(n)
		}
		p.index.show(e, v)
	}
}

// unfold takes a node out of an entry. What stays in a directory may have shared its name with what leaves.
func (p *pass) unfold(e *entry, n *node) {
	if p.index.hide(e, n); len(e.Views) == 0 && e.isDir() {
		p.husks[e] = struct{}{}
	}
	for _, rest := range e.nodes() {
		p.model.soilChildren(rest)
	}
}

// joinEqualMoves thaws the nodes that several devices moved to one place. Every
// writer that sees those moves makes the same op.
func (m *mirror) joinEqualMoves() error {
	m.model.soilTroubled()
	var agreed []*node
	for _, n := range m.model.dirty {
		if t := n.trouble; m.writable && t != nil && !t.cycle && len(t.spots) == len(n.places) && len(m.destinations(n)) == 1 {
			agreed = append(agreed, n)
		}
	}
	return editInBatches(m, agreed, func(g *gestures, n *node) {
		first := slices.MinFunc(n.trouble.spots, func(a, b spot) int { return dag.ID.Compare(a.atom, b.atom) })
		g.kv(n).PlaceOver(first.atom, n.places)
	})
}
