package folder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
)

// A Moment is a point in a path's history: a Version from its log, or else a Time.
// The Version of a deletion stands for the moment before it.
type Moment struct {
	Version string
	Time    time.Time
}

// Restore brings a file, or all that a directory held, back to how it was, as a
// new change, and returns how many things that changed. What was made since stays.
// Files whose content nobody has are left, and reported as ErrIncomplete.
func (f *Folder) Restore(ctx context.Context, path string, when Moment) (restored int, err error) {
	var plan []restoration
	var lost error
	err = f.withSupply(ctx, true, func(m *mirror, s *supply) (err error) {
		if !m.writable {
			return space.ErrReadOnly
		}
		m.reindexTrash()
		m.view(func(store *dag.Store) { plan, err = m.planRestore(store, path, when) })
		planned := plan
		plan, lost = plan[:0], nil
		for _, r := range planned {
			if !m.recall(s, &r) {
				lost = fmt.Errorf("that version of %q: %w", m.shownPath(r.node), ErrIncomplete)
			} else if r.place != nil || !r.current() {
				plan = append(plan, r)
			}
		}
		if err != nil || s.pending() {
			return err
		}
		restored = len(plan)
		m.failed = editInBatches(m, plan, m.restore)
		return m.failed
	})
	if err == nil {
		err = f.await(ctx, func(m *mirror) (bool, error) {
			if !m.idle() {
				return false, nil
			}
			if i := slices.IndexFunc(plan, func(r restoration) bool { return errors.Is(m.waiting[r.target], ErrIncomplete) }); i >= 0 {
				return true, fmt.Errorf("%q: %w", m.shownPath(plan[i].target), ErrIncomplete)
			}
			return true, nil
		})
	}
	return restored, errors.Join(err, lost)
}

// recall works out a restoration's face, and reports whether its content can be had.
func (m *mirror) recall(s *supply, r *restoration) bool {
	if r.version == nil || r.unchanged() {
		return true
	}
	heads := []head{r.head}
	if len(r.heads) > 1 {
		heads = m.readHeads(r.node, r.heads)
	}
	faces, err := m.faces(r.node, heads)
	if s.need(err); err != nil {
		return false
	}
	r.face, r.version = faces[0], &faces[0].version
	return r.face.merged != nil || m.supplied(s, event{head: head{id: r.face.from[0]}, version: r.version, node: r.node})
}

func (m *mirror) supplied(s *supply, e event) bool {
	if e.version == nil || e.version.Form != formText {
		return e.version == nil || s.has(m, e.version)
	}
	steps, _, err := m.lineage(e.node, []dag.ID{e.id}, nil)
	held := err == nil
	for _, step := range steps {
		held = s.has(m, step.version) && held
	}
	return held
}

func (m *mirror) restore(g *gestures, r restoration) {
	n := r.target
	if r.place != nil {
		g.move(n, r.place.parent, r.place.name, n.places)
	} else {
		g.revive(n)
	}
	if r.current() {
		return
	}
	if r.version == nil {
		g.revive(n)
		return
	}
	s := save{version: version{Form: r.version.Form, Content: r.version.Content, Date: time.Now().UnixNano(), Restored: true}, over: n.headIDs()}
	if !n.shown && r.face.merged == nil {
		// A deleted text goes on from that version, with no edit to work out.
		if s.Date = r.version.Date; r.version.From != nil {
			s.From = r.face.from
		}
		s.put(g, n)
		return
	}
	if s.Form != formText {
		s.put(g, n)
		return
	}
	data, _, err := m.derive(r.node, r.face)
	if err != nil {
		g.err = errors.Join(g.err, err)
		return
	}
	over := basis{n, r.face.from, r.face.merged}
	if n.shown {
		over = m.basisOf(view{node: n, Heads: n.headIDs()})
	}
	m.saveText(g, s, over, data)
}
