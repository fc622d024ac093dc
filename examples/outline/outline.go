package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/copse-p2p/copse/dag"
)

// An outline is a tree of items. Each item is a Seq of its children, born of the Insert that
// put it in its parent, so it keeps its identity wherever it is moved. Its text is another
// Seq, at an origin that is derived from the item's.
type outline struct{ *dag.Store }

var bold = dag.String("bold")

// add puts a new item last under parent.
func (o outline) add(parent dag.ID, text string) dag.ID {
	siblings := o.Seq(parent)
	// An op is named by its content, so a random value keeps two new items from being one.
	item := siblings.Insert(siblings.Len(), dag.String(rand.Text()))
	o.text(item).InsertText(0, text)
	return item
}

func (o outline) text(item dag.ID) *dag.Seq { return o.Seq(dag.Bytes(item[:]).ID()) }

// move puts an item, with all below it, last under parent.
func (o outline) move(item, parent dag.ID) {
	o.Move(o.Seq(item).Object(), o.Seq(parent), o.Seq(parent).Len())
}

// children lists the items under parent, in order.
func (o outline) children(parent dag.ID) (items []dag.ID) {
	for atom, value := range o.Seq(parent).All() {
		item := atom
		if moved, ok := value.AsLink(); ok {
			item = moved
		}
		// A move leaves the old atom behind, and only one of an item's atoms is live.
		if p := o.Placement(o.Seq(item).Object()); p.Atom == atom && p.State != dag.Detached {
			items = append(items, item)
		}
	}
	return items
}

// find returns the first item under parent whose text starts with prefix.
func (o outline) find(parent dag.ID, prefix string) (dag.ID, bool) {
	for _, item := range o.children(parent) {
		if strings.HasPrefix(o.text(item).Text(), prefix) {
			return item, true
		}
		if found, ok := o.find(item, prefix); ok {
			return found, true
		}
	}
	return dag.ID{}, false
}

// print writes the items under parent as Markdown.
func (o outline) print(parent dag.ID, indent string) {
	for _, item := range o.children(parent) {
		line := o.line(item)
		if p := o.Placement(o.Seq(item).Object()); p.State == dag.Frozen {
			line += fmt.Sprintf(" (moved to %d places at once)", len(p.Contenders))
		}
		fmt.Printf("%s- %s\n", indent, line)
		o.print(item, indent+"  ")
	}
}

func (o outline) line(item dag.ID) string {
	text, at := o.text(item), 0
	var line strings.Builder
	for _, mark := range text.Marks() {
		if from := max(mark.From, at); mark.Kind == bold && from < mark.To {
			fmt.Fprintf(&line, "%s**%s**", text.TextRange(at, from), text.TextRange(from, mark.To))
			at = mark.To
		}
	}
	return line.String() + text.TextRange(at, text.Len())
}
