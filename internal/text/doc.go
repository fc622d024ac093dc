// Package text turns saves of a text file into ops on a Seq, and merges saves
// that were made apart.
//
// The Seq gives every character an identity, so a merge knows exactly what each
// side removed and added, however many saves that took. Equal edits of equal
// text are equal ops. A merge is a function of the sides alone, so all devices
// agree on it, and on whether it is a conflict.
package text

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/blake3"

	"github.com/copse-p2p/copse/dag"
)

// ErrNotText reports an edit that no save of a text file could have made.
var ErrNotText = errors.New("the edit does not describe text")

// Doc is a text with the identity of its characters. It is not safe for concurrent use.
type Doc struct {
	store *dag.Store
	seq   *dag.Seq
	base  string
	root  []dag.ID // the tips of base
}

// Open derives a Doc from UTF-8 text alone, so that devices which open the same
// text hold the same ops without exchanging any.
func Open(base string) *Doc {
	store := dag.NewStore(dag.WithoutPins())
	seq := store.Seq(blake3.Sum256([]byte(base)))
	seq.InsertText(0, base)
	store.TakeLocal()
	return &Doc{store, seq, base, seq.Tips()}
}

// fork copies the Doc as it was at those of the tips that it has. It is nil if that is gigabytes long.
func (d *Doc) fork(tips []dag.ID) *Doc {
	store, err := d.seq.Fork(tips)
	if err != nil {
		return nil
	}
	return &Doc{store, store.Seq(d.seq.Object().Origin), d.base, d.root}
}

// Apply adds an edit that Save made on this or another device.
func (d *Doc) Apply(edit []byte) error {
	if len(edit) == 0 {
		return nil
	}
	if _, err := d.store.Apply(edit); err != nil {
		return fmt.Errorf("%w: %w", ErrNotText, err)
	}
	return nil
}

// Text is what the edits so far make of the base.
func (d *Doc) Text() (string, error) {
	text := d.seq.Text()
	if utf8.RuneCountInString(text) != d.seq.Len() {
		return "", ErrNotText
	}
	return text, nil
}

// Save changes the Doc to the given UTF-8 text, by whole words, and returns that edit.
//
// If the text was written over a Merge of this Doc, the edit also holds all that the
// merge took in, so that nothing which it showed is typed a second time.
func (d *Doc) Save(text string, over *Doc) ([]byte, error) {
	var tips []dag.ID
	if over != nil {
		tips = d.seq.Tips()
		d.take(over.edits())
	}
	old, err := d.Text()
	if err != nil {
		return nil, err
	}
	edit := d.splice(diff(old, text))
	if over != nil {
		edit = d.seq.PackSince(tips)
	}
	return edit, nil
}

// Within reports whether each character that d shows is shown by one of the others.
func (d *Doc) Within(first, second *Doc) bool {
	shown := first.chars()
	found, _ := hunks(shown, d.chars(), 0)
	lacking := addedBy(found)
	for _, text := range []chars{shown, second.chars()} {
		for _, one := range text {
			delete(lacking, one)
		}
	}
	return len(lacking) == 0
}

// edits packs all that the Doc has beyond its base.
func (d *Doc) edits() []byte { return d.seq.PackSince(d.root) }

// take applies packs that another Doc has made, which are therefore well formed.
func (d *Doc) take(packs ...[]byte) {
	for _, pack := range packs {
		_ = d.Apply(pack)
	}
}

// become changes the Doc to a text, and keeps the characters that they have in common.
func (d *Doc) become(text chars) {
	now := d.chars()
	found, ordered := hunks(now, text, 0)
	if !ordered {
		found = []hunk{{end: len(now), added: text}}
	}
	var splices []splice
	for _, h := range found {
		for _, s := range diff(now[h.start:h.end].String(), h.added.String()) {
			splices = append(splices, splice{h.start + s.start, h.start + s.end, s.text})
		}
	}
	d.splice(splices)
}

func (d *Doc) splice(splices []splice) (edit []byte) {
	// From the end, so that a hunk's ops do not depend on the hunks before it.
	for _, s := range slices.Backward(splices) {
		removed := s.end - s.start
		if s.text != "" {
			// The run hangs from a marker that is its digest. Without one, two
			// different runs would share the ops of their common prefix.
			marker := blake3.Sum256([]byte(s.text))
			d.seq.Insert(s.end, dag.Bytes(marker[:16]))
			d.seq.InsertText(s.end+1, s.text)
			removed++
		}
		d.seq.Remove(s.start, removed)
	}
	edit, _ = d.store.TakeLocal()
	return edit
}

// A char is one character, and enough of its op id to tell it from the others.
type char struct {
	id uint64
	r  rune
}

func label(id dag.ID) uint64 { return binary.LittleEndian.Uint64(id[:]) }

// chars is the text of a Doc at one moment.
type chars []char

// chars lists the text as it is now.
func (d *Doc) chars() chars {
	text := make(chars, 0, d.seq.Len())
	for id, value := range d.seq.All() {
		if r, ok := value.AsChar(); ok {
			text = append(text, char{label(id), r})
		}
	}
	return text
}

// among returns the labels of those of the ops that the text shows.
func (c chars) among(ops iter.Seq[dag.ID]) map[uint64]bool {
	shown := map[uint64]bool{}
	for id := range ops {
		shown[label(id)] = false
	}
	for _, one := range c {
		if _, asked := shown[one.id]; asked {
			shown[one.id] = true
		}
	}
	return shown
}

func (c chars) String() string {
	text := make([]byte, 0, len(c))
	for _, one := range c {
		text = utf8.AppendRune(text, one.r)
	}
	return string(text)
}
