package folder

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

// stage sees to it that a want's bytes are on their way. It returns nil once they are at hand.
func (p *pass) stage(dir *entry, w *want) error {
	n := w.node()
	if e := w.entry; w.kind == disk.Directory {
		return nil
	} else if e != nil && w.heldBy(e) {
		return p.completeHistory(w)
	}
	key := w.Content.sum()
	if w.job = p.resume(n, key); w.job != nil {
		if err := w.job.status(); err != nil {
			return err
		}
		return p.intend(w.job, dir, w)
	}
	j := &job{node: n, key: key, name: rand.Text(), author: w.Device, form: w.Form, content: w.Content, exec: w.exec, date: time.Unix(0, w.Date)}
	var err error
	if w.derived() {
		j.data, j.date, err = p.derive(n, w.face)
	} else {
		err = w.Content.checkLists(p.Space)
		if i := slices.IndexFunc(p.jobs[n], func(old *job) bool { return old.key == key && old.done }); i >= 0 {
			j.lacked = p.jobs[n][i].lacked
		}
		// A file that was announced must stay where it is, or a crash would show it as placed.
		j.heir = j.large() && len(n.heads) == 1 && !slices.ContainsFunc(p.arriving, func(old *job) bool { return old.node == n })
	}
	if err != nil {
		return p.fetchIfAbsent(n, err)
	}
	if w.job = j; !w.plainSave() {
		j.intent = newIntent(dir, w)
	}
	return p.submit(j)
}

// completeHistory fetches the past of an edited text that was here before its ops.
func (p *pass) completeHistory(w *want) error {
	if w.entry.adopted && w.From != nil {
		if _, err := p.textAt(w.node(), w.from); err != nil && !errors.Is(err, errMalformed) {
			return p.fetchIfAbsent(w.node(), err)
		}
	}
	w.entry.adopted = false
	return nil
}

// fetchIfAbsent starts to fetch the blocks that a step lacked. It passes other errors on.
func (p *pass) fetchIfAbsent(n *node, err error) error {
	var absent absentBlocks
	if !errors.As(err, &absent) {
		return err
	}
	j := &job{node: n, blocks: absent}
	for _, d := range absent {
		j.key = space.Sum(append(j.key[:], d[:]...))
	}
	if running := p.resume(n, j.key); running != nil {
		if err := running.status(); err != nil {
			return err
		}
		p.needed = without(p.needed, running) // it stored them, and they are gone again
	}
	return p.submit(j)
}

// resume finds the job that is doing this already. One that failed is found once, to say why.
func (p *pass) resume(n *node, key space.Digest) *job {
	i := slices.IndexFunc(p.jobs[n], func(j *job) bool { return j.key == key && !j.reported })
	if i < 0 {
		return nil
	}
	j := p.jobs[n][i]
	j.reported = j.done && j.err != nil
	p.needed = append(p.needed, j)
	return j
}

func (p *pass) submit(j *job) error {
	p.jobs[j.node], p.needed = append(p.jobs[j.node], j), append(p.needed, j)
	p.transfers.submit(j)
	return errInTransit
}

// sweep clears the staging directory of what no job owns, when none is running.
// That is never at the start, when it holds what an earlier run had half fetched.
func (m *mirror) sweep() {
	if !m.littered || m.transfers.busy() || !m.Space.CaughtUp() {
		return
	}
	owned := map[string]bool{}
	for _, jobs := range m.jobs {
		for _, j := range jobs {
			if j.blocks != nil {
				return // its list of chunks may lead to a file that is half here
			}
			owned[j.name] = true
		}
	}
	names, _ := m.staging.Names() // litter is no reason to stop
	for _, name := range names {
		if !owned[name] {
			_ = m.staging.RemoveAll(name)
		}
	}
	m.littered = false
}
