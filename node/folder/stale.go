package folder

import (
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/internal/text"
)

// An earlier is a state of a file that sync replaced, and that an editor may still hold.
type earlier struct {
	_       struct{} `cbor:",toarray"`
	View    view
	Content content
	Until   int64  // Unix milliseconds
	text    []byte // while there is room, to spare replaying the history
}

func (e *earlier) expired() bool { return time.Since(time.UnixMilli(e.Until)) > staleWindow }

// remember notes what a slot holds. The function that it returns, called once
// the writer is done there, files that under whatever has taken its place.
func (p *pass) remember(at slot) func() {
	old := at.dir.children[at.name]
	if old == nil || old.Stat.Kind != disk.File || len(old.Views) == 0 {
		return func() {}
	}
	views, c, list := slices.Clone(old.Views), old.Content, old.Earlier
	p.outgoing = nil
	return func() {
		now := at.dir.children[at.name]
		if now == nil || now.Content.equal(c) {
			return
		}
		list = slices.DeleteFunc(slices.Clone(list), (*earlier).expired)
		for _, v := range views {
			if now.view(v.node) != nil {
				e := &earlier{View: view{Origin: v.Origin, Heads: v.Heads, Among: v.Among}, Content: c, Until: time.Now().UnixMilli()}
				p.cacheText(e)
				list = append(list, e)
			}
		}
		if extra := len(list) - maxEarlier; extra > 0 {
			for _, e := range list[1 : 1+extra] {
				e.text = nil
			}
			list = slices.Delete(list, 1, 1+extra) // the oldest is this device's own last save
		}
		now.Earlier, p.index.unsaved[now.key] = list, now
	}
}

func (p *pass) cacheText(e *earlier) {
	if c, _ := cut(p.outgoing); !c.equal(e.Content) {
		return
	}
	p.replaced = slices.DeleteFunc(p.replaced, func(e *earlier) bool { return e.text == nil })
	e.text, p.replaced = p.outgoing, append(p.replaced, e)
	size := 0
	for _, e := range p.replaced {
		size += len(e.text)
	}
	for ; len(p.replaced) > 1 && (size > earlierBytes || len(p.replaced) > maxEarlier*cachedTexts); p.replaced = p.replaced[1:] {
		size -= len(p.replaced[0].text)
		p.replaced[0].text = nil
	}
}

// staleBuffer finds the state on which a save was really based, if it takes back edits that arrived since.
func (s *scan) staleBuffer(f *sighting, v view) *earlier {
	if slices.ContainsFunc(v.node.entries, func(e *entry) bool { return e != f.entry && s.left(e) }) {
		return nil // a conflict copy was moved here
	}
	var current []byte
	for _, e := range f.entry.Earlier {
		switch {
		case e.View.Origin != v.Origin || e.expired():
		case e.Content.equal(f.content):
			return e
		case f.form == formText && f.entry.Form == formText:
			if current == nil {
				current = s.textShown(v)
			}
			was := e.text
			if was == nil {
				was = s.textShown(view{node: v.node, Heads: e.View.Heads, Among: e.View.Among})
			}
			if current != nil && was != nil && text.Undoes(string(f.data), string(current), string(was)) {
				return e
			}
		}
	}
	return nil
}

// textShown is the text of a view. It is nil if that cannot be had.
func (m *mirror) textShown(v view) []byte {
	f, known := m.faceOf(v)
	if !known {
		return nil
	}
	data, _, _ := m.derive(v.node, f)
	return data
}
