package folder

import (
	"errors"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/text"
)

// A text file's ops travel inside its versions, and are applied only when that
// file is edited or merged. The text at some versions is their base with the edits
// of all their ancestors, so a save can be diffed against exactly what was on disk.

// A history is one file's text at some versions, kept for its next edit.
type history struct {
	node    *node
	doc     *text.Doc
	base    content
	heads   []dag.ID
	applied map[dag.ID]bool
	weight  int // bytes of all the edits
}

// A step is one version in a text's past.
type step struct {
	id dag.ID
	*version
}

// lineage lists heads and the versions that they edit, oldest first, short of
// those that are known. It also returns the known ones that it met.
func (m *mirror) lineage(n *node, heads []dag.ID, known map[dag.ID]bool) (steps []step, met []dag.ID, err error) {
	versions := map[dag.ID]*version{}
	m.view(func(store *dag.Store) {
		kv := store.Kv(n.origin)
		order := ancestry(heads, func(id dag.ID) []dag.ID {
			if known[id] {
				met = append(met, id)
				return nil
			}
			put, _ := kv.Entry(id)
			if versions[id] = parseVersion(put.Value); versions[id] == nil || versions[id].Form != formText {
				err = errMalformed
				return nil
			}
			return versions[id].From
		})
		for _, id := range order {
			if !known[id] {
				steps = append(steps, step{id, versions[id]})
			}
		}
	})
	return steps, met, err
}

// replay applies steps to h, which it opens at the first base if h is new.
// It changes nothing if it fails with absentBlocks.
func (m *mirror) replay(h *history, steps []step) error {
	var absent absentBlocks
	data, loaded := make([][]byte, len(steps)), int64(0)
	for i, s := range steps {
		var err error
		switch {
		case s.LongEdit != nil:
			if loaded += s.LongEdit.Size; loaded > maxReplayed {
				return errMalformed
			}
			data[i], err = s.LongEdit.bytes(m.Space)
		case s.From != nil:
			data[i] = s.Edit
		case h.doc == nil && i == 0:
			h.base = s.Content
			data[i], err = s.Content.bytes(m.Space)
		case !s.Content.equal(h.base):
			err = errMalformed
		}
		if more, ok := err.(absentBlocks); ok { //nolint:errorlint // never wrapped
			absent = append(absent, more...)
		} else if err != nil {
			return err
		}
	}
	if absent != nil {
		return absent
	}
	for i, s := range steps {
		switch {
		case h.doc == nil:
			h.doc, h.applied = text.Open(string(data[i])), map[dag.ID]bool{}
		case !h.applied[s.id] && s.From != nil:
			if h.weight += len(data[i]); h.weight > maxReplayed || h.doc.Apply(data[i]) != nil {
				return errMalformed
			}
		}
		h.applied[s.id] = true
	}
	return nil
}

// textAt gives n's text at exactly these versions, until the next call.
func (m *mirror) textAt(n *node, heads []dag.ID) (*history, error) {
	h, err := m.takeText(n, heads)
	if err == nil {
		m.keepText(h)
	}
	return h, err
}

// takeText is textAt for a caller that needs several at once: nothing changes the text
// until keepText. It goes on from a kept one where it can, so that an edit costs the
// same however many came before.
func (m *mirror) takeText(n *node, heads []dag.ID) (*history, error) {
	h, steps, err := m.nearestText(n, heads)
	if err == nil {
		err = m.replay(h, steps)
	}
	if _, early := errors.AsType[absentBlocks](err); early && h.doc != nil {
		m.keepText(h) // The call will be made again, once a long edit has arrived.
	}
	if err != nil {
		return nil, err
	}
	h.heads = heads
	return h, nil
}

// nearestText takes the last kept text of n that has no edit which these versions lack,
// or else a new one. The steps lead from it to them.
func (m *mirror) nearestText(n *node, heads []dag.ID) (*history, []step, error) {
	for i, h := range slices.Backward(m.texts) {
		if h.node != n || h.heads == nil {
			continue
		}
		steps, met, err := m.lineage(n, heads, h.applied)
		if !slices.ContainsFunc(h.heads, func(id dag.ID) bool { return !slices.Contains(met, id) }) {
			m.texts = slices.Delete(m.texts, i, i+1)
			return h, steps, err
		}
	}
	steps, _, err := m.lineage(n, heads, nil)
	return &history{node: n}, steps, err
}

// keepText keeps h, and as many of the last ones as fit. If h is a side of the last
// conflict the other sides take no room, since each of its user's saves merges them again.
func (m *mirror) keepText(h *history) {
	m.texts = slices.DeleteFunc(m.texts, func(older *history) bool { return older.node == h.node && older.heads == nil })
	size, sides, contested := 0, 1, h.node == m.contested && len(h.node.heads) > 1
	for i, older := range slices.Backward(m.texts) {
		if older.node == h.node && contested && sides < maxBlended {
			sides++
		} else if size += older.size(); size > cachedBytes || len(m.texts)-i >= cachedTexts {
			m.texts = slices.Delete(m.texts, i, i+1)
		}
	}
	m.texts = append(m.texts, h)
}

func (h *history) size() int { return int(h.base.Size) + h.weight }
