package folder

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
)

// ruleState is what the scanner knows of the ignore files.
type ruleState struct {
	ruleHold
	names    []string
	linked   bool
	dangling error
}

// followRules reads the ignore files again if they may have changed, and then has the scan cover the whole folder.
func (s *scan) followRules(paths map[string]struct{}) error {
	changed := s.whole
	for path := range paths {
		changed = changed || isRuleFile(path)
	}
	if changed {
		names, err := s.root.Names()
		if err != nil {
			return rootUnreadable(err)
		}
		s.rules.names = ruleFileNames(names)
	} else if !s.rules.linked {
		return nil
	}
	files, err := readRuleFiles(s.root, s.rules.names, s.stamp.Team, s.syncedLink)
	if err != nil {
		return err
	}
	s.rules.linked, s.rules.dangling = files.linked, files.dangling
	rules := s.rules.next(s.ignores.rules, files)
	if rules == s.ignores.rules {
		return nil
	}
	// What is ignored leaves the index, so that nothing done to it counts.
	s.whole, s.former, s.ignores = true, new(s.ignores), newIgnores(rules)
	s.index.root.walk(func(e *entry) {
		if e.parent != nil && s.ignores.has(e.path(), e.isDir()) {
			s.watcher.forget(e)
			s.drop(e)
		}
	})
	for _, n := range s.model.nodes {
		s.model.soil(n)
	}
	return nil
}

// syncedLink reports whether a link in the root is one that the ops have.
func (s *scan) syncedLink(name string) bool {
	target, err := s.root.Readlink(name)
	link := sighting{stat: disk.Stat{Kind: disk.Link}}
	link.content, _ = cut([]byte(filepath.ToSlash(target)))
	if e := s.index.root.children[name]; e != nil && e.Form == formLink && e.Content.equal(link.content) {
		return true
	}
	return err == nil && slices.ContainsFunc(s.index.root.shownAs(plainName(name)), func(n *node) bool {
		return slices.ContainsFunc(n.heads, func(h head) bool { return link.like(h.parse()) })
	})
}

// mayBeOld reports whether a name can hold what the others have long since changed or deleted:
// all can at a join, and so can one that was ignored until now.
func (s *scan) mayBeOld(at slot, dir bool) bool {
	return s.joining || s.postponed[at.path()].oldCopy || s.former != nil && s.former.has(at.path(), dir)
}

// fetchTeamRules gets the shared rules ahead of their files, and reports whether they could be had.
func (m *mirror) fetchTeamRules() bool {
	m.stamp.Team = nil
	for _, n := range m.index.root.shownAs(sharedIgnore) {
		var texts [][]byte
		if err := m.fetching(func() (err error) { texts, err = m.ruleTexts(n, true); return err }); errors.As(err, new(absentBlocks)) {
			return false
		}
		m.stamp.Team = append(m.stamp.Team, texts[:min(len(texts), maxBlended-len(m.stamp.Team))]...)
	}
	return true
}

// ruleTexts reads each side of an ignore file, or of the file that it links to.
func (m *mirror) ruleTexts(n *node, follow bool) (texts [][]byte, err error) {
	faces, err := m.faces(n, n.heads)
	for _, f := range slices.Backward(faces[:min(len(faces), maxBlended)]) {
		var text []byte
		switch {
		case f.Content.Size > maxIgnore, f.Form == formLink && !follow:
			continue
		case f.Form == formText:
			text, _, err = m.derive(n, f)
		default:
			text, err = f.Content.bytes(m.Space)
		}
		if err != nil {
			return texts, err
		}
		if f.Form != formLink {
			texts = append(texts, text)
			continue
		}
		var targets []*node
		if m.view(func(store *dag.Store) { targets = m.model.shownAt(store, path.Clean(string(text))) }); len(targets) > 0 {
			return m.ruleTexts(targets[0], false)
		}
	}
	return texts, err
}

// dropTeamRules lets the disk speak for the shared rules once all is written, and reports whether it did.
func (m *mirror) dropTeamRules() bool {
	if m.stamp.Team == nil || slices.ContainsFunc(m.index.root.named(sharedIgnore), m.unwritten) {
		return false
	}
	// A link may have come before the file that it leads to.
	if e := m.index.root.children[sharedIgnore]; e != nil && e.Stat.Kind == disk.Link && !m.idle() {
		return false
	}
	m.stamp.Team, m.due[sharedIgnore] = nil, time.Now()
	return true
}

// checkExposure refuses to move a directory to a path at which something in it would no longer
// be ignored. Whoever moved it cannot have known, and this device's user has done nothing.
func (p *pass) checkExposure(dir *entry, to string) error {
	d, err := openEntry(p.root, dir)
	if err != nil {
		return nil // Nothing in it can be read, or the move itself will say that it has changed.
	}
	names, _ := d.Names()
	for _, name := range names {
		if dir.children[name] != nil {
			continue
		}
		stat, _ := d.Look(name)
		was, next, isDir := slot{dir, name}.path(), path.Join(to, name), stat.Kind == disk.Directory
		if p.ignores.has(was, isDir) && !p.ignores.has(next, isDir) {
			err = fmt.Errorf("it is not moved here, since %q is ignored and would then be sent; ignore it at its new path too, or move it away", was)
			break
		}
	}
	d.Close()
	for _, name := range names {
		if child := dir.children[name]; err == nil && child != nil && child.isDir() {
			err = p.checkExposure(child, path.Join(to, name))
		}
	}
	return err
}
