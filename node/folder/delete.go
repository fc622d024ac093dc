package folder

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// recordDeletions takes for deleted what was still missing, past its grace, when the scan began.
func (s *scan) recordDeletions(began time.Time) error {
	if s.watcher.pending() { // it may have moved again during the scan
		began = began.Add(-grace)
	}
	var gone []*entry
	taken := map[*entry]bool{}
	for _, top := range s.missed() {
		if s.missing[top].After(began) || taken[top] || !s.confirmGone(top) {
			continue
		}
		top.walk(func(e *entry) {
			if !taken[e] {
				gone, taken[e] = append(gone, e), true
			}
		})
	}
	if len(gone) == 0 {
		return nil
	}
	if err := s.checkRoot(); err != nil {
		return err
	}
	if !s.writable {
		// A reader has nothing there to keep, and fetches the files again. A writer
		// that is stopped finds them missing again when it may go on.
		s.early = s.early || !s.Space.CaughtUp()
		reader := !s.early && s.Space.Status().Stopped == nil
		for _, e := range gone {
			if delete(s.missing, e); reader {
				s.drop(e)
			}
		}
		return nil
	}
	return editInBatches(s.mirror, gone, func(g *gestures, e *entry) {
		if !s.ignores.has(e.path(), e.isDir()) {
			s.delete(g, e)
		}
		s.drop(e)
	})
}

// missed lists the missing entries, oldest first.
func (m *mirror) missed() []*entry { return slices.SortedFunc(maps.Keys(m.missing), byAge) }

// confirmGone looks once more. Only a readable directory that lacks the name proves a deletion.
func (s *scan) confirmGone(e *entry) bool {
	if e.lifted() {
		return true
	}
	s.trimDirs()
	d, err := s.open(e.parent)
	var stat disk.Stat
	if err == nil {
		stat, err = d.Look(e.Name)
	}
	if err == nil && stat.Kind != disk.Absent && s.folds {
		names := s.spellings[e.parent]
		if names == nil {
			if names, err = d.Names(); err == nil {
				s.spellings[e.parent] = names
			}
		}
		if _, there := slices.BinarySearch(names, e.Name); !there {
			stat = disk.Stat{}
		}
	}
	switch {
	case err == nil && (stat.Kind == disk.Absent || stat.Kind == disk.Special):
		return true
	case errors.Is(err, errChanged) && s.gone(e.parent):
		s.missing[e] = time.Now().Add(grace) // it shares its directory's fate
	default:
		delete(s.missing, e)
		s.due[e.path()] = time.Now()
	}
	return false
}

func (s *scan) delete(g *gestures, e *entry) {
	for _, v := range e.Views {
		n := v.node
		others := slices.DeleteFunc(without(n.entries, e), s.gone)
		switch {
		case n == s.model.detached, n.deleted() && slices.Equal(v.Heads, n.headIDs()):
		case len(others) == 0:
			g.delete(n, v.Heads)
		case s.surplus(n, e, others):
			// The writer would remove it too, and may have, just before a crash.
		default:
			// Deleting one side of a conflict chooses the other. That is a new head,
			// so that two devices which choose differently lose neither side.
			kept := *others[0].view(n)
			kept.Heads, kept.Among = s.choose(g, kept, e.view(n).Heads), nil
			s.index.show(others[0], kept)
		}
	}
}

// surplus reports whether other files are enough to show n as it is now.
func (m *mirror) surplus(n *node, e *entry, others []*entry) bool {
	faces, err := m.faces(n, n.heads)
	return n.deleted() || err == nil && len(faces) <= len(others) && !slices.ContainsFunc(faces, func(f face) bool {
		holds := func(e *entry) bool { return e.Content.equal(f.Content) }
		return holds(e) && !slices.ContainsFunc(others, holds)
	})
}

// drop takes an entry out of the index, and lets the writer look at its nodes again.
func (m *mirror) drop(e *entry) {
	m.model.soil(e.nodes()...)
	m.report.scanned(e.path(), nil)
	delete(m.missing, e)
	delete(m.husks, e)
	m.index.remove(e)
}
