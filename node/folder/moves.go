package folder

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/internal/text"
	"github.com/copse-p2p/copse/node/space"
)

// followRenames finds the sightings that are known files under a new name.
//
// Editors rename as they save, so a name outranks an inode in two cases: a file
// that was just made here and is renamed onto another is a save of that other,
// and a file renamed to a backup's name, with a new one in its place, was saved.
func (s *scan) followRenames() {
	moves := map[*entry]*sighting{}
	for i := 0; i < len(s.files); i++ { //nolint:intrange // looking at the old name may add to them
		f := s.files[i]
		known := s.index.byID[f.stat.ID]
		// One that moves during the scan can be sighted under two names.
		if first := moves[known]; first != nil && !s.vacated(first.slot, first.stat.ID) {
			continue
		}
		stayed := f.entry != nil && f.entry.Stat.ID == f.stat.ID // and known is another hard link to it, if it is another
		if known != nil && !stayed && s.couldBe(f, known) && s.left(known) {
			moves[known] = f
			s.lookAtSlot(slot{known.parent, known.Name})
		}
	}
	arrived := map[*sighting]bool{}
	for _, f := range moves {
		arrived[f] = true
	}
	occupant := map[*entry]*sighting{}
	for _, f := range s.files {
		occupant[f.entry] = f
	}
	maps.DeleteFunc(moves, func(known *entry, f *sighting) bool {
		if f.dir != known.parent || !strings.Contains(f.name, known.Name) || s.writerWouldMove(known, f.slot) {
			return false
		}
		successor := occupant[known]
		if wait := grace - time.Since(f.stat.Touched()); successor == nil && wait > 0 && wait <= grace {
			f.wait, s.missing[known] = wait, time.Now().Add(wait+grace) // it may be about to appear
			return true
		}
		return successor != nil && (!arrived[successor] || s.index.byID[successor.stat.ID].temporary())
	})
	var followed []*entry
	for known, f := range moves {
		if f.entry == nil || moves[f.entry] != nil || !known.temporary() {
			followed = append(followed, known)
		}
	}
	slices.SortFunc(followed, byAge)
	for _, known := range followed {
		if f := occupant[known]; f != nil {
			f.entry = nil
		}
	}
	for _, known := range followed {
		s.displace(moves[known].entry)
		s.follow(moves[known], known)
	}
}

// doubtSuccessors puts off, once, each new file under a known one's name, if the folder
// changed during the scan. The known one may have moved to where the scan had already looked.
func (s *scan) doubtSuccessors() {
	if !s.watcher.pending() {
		return
	}
	for _, f := range s.files {
		if f.entry != nil && f.entry.Stat.ID != f.stat.ID {
			if _, again := s.postponed[f.path()]; !again {
				f.wait = max(f.wait, debounce)
			}
		}
	}
}

// temporary reports whether e may be the file that an editor writes before it renames.
func (e *entry) temporary() bool { return time.Since(time.UnixMilli(e.born)) < temporaryFor }

func (s *scan) couldBe(f *sighting, known *entry) bool {
	// Without a birth time, an inode may have passed to another file.
	same := f.stat.ID.Birth != 0 || f.stat.Size == known.Stat.Size && f.stat.Modified == known.Stat.Modified
	return same && f.stat.Kind == known.Stat.Kind && (!known.conflictCopy() || s.writerWouldMove(known, f.slot))
}

// conflictCopy reports whether e is a second version of a file. Under another name it is a file of its own.
func (e *entry) conflictCopy() bool {
	return e.Aside && len(e.Views) > 0 && len(e.Views[0].node.entries) > 1
}

func (s *scan) follow(f *sighting, known *entry) {
	s.index.move(known, f.dir, f.name)
	delete(s.missing, known)
	f.entry, f.followed = known, true
	s.noteMove(known)
}

// vanished lists the missing files, to recognise one that was moved by copying
// or saved anew on its way.
type vanished map[clue][]*entry

// A clue leaves out the name or the content that it does not go by.
type clue struct {
	name    string
	content space.Digest
}

func clues(name string, c content) []clue {
	sum := c.sum()
	return []clue{{name, sum}, {content: sum}, {name: name}}
}

func (s *scan) vanished() vanished {
	v, seen := vanished{}, map[*entry]bool{}
	for _, gone := range s.missed() {
		gone.walk(func(e *entry) {
			if e.Stat.Kind == disk.File && !e.created && !e.conflictCopy() && !seen[e] {
				seen[e] = true
				for _, c := range clues(e.Name, e.Content) {
					v[c] = append(v[c], e)
				}
			}
		})
	}
	return v
}

// match takes the missing file with f's bytes, or else the only one with its name, if their texts are alike.
func (s *scan) match(v vanished, f *sighting) *entry {
	if len(v) == 0 || f.stat.Kind != disk.File || f.content.Size == 0 {
		return nil
	}
	for _, c := range clues(f.name, f.content) {
		for len(v[c]) > 0 && !s.gone(v[c][0]) {
			v[c] = v[c][1:]
		}
		switch found := v[c]; {
		case len(found) == 0:
		case c.content != space.Digest{}, len(found) == 1 && s.resembles(found[0], f):
			return found[0]
		}
	}
	return nil
}

func (s *scan) resembles(e *entry, f *sighting) bool {
	if e.Form != formText || f.form != formText {
		return false
	}
	return text.Resembles(string(s.textShown(e.Views[0])), string(f.data))
}

// gone reports whether e, or a directory above it, is missing.
func (m *mirror) gone(e *entry) bool {
	for ; e != nil && len(m.missing) > 0; e = e.parent {
		if _, missing := m.missing[e]; missing {
			return true
		}
	}
	return false
}
