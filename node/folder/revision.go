package folder

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
)

// A Side is one of the versions between which a conflict's choices decide.
// Device and Name may hold a peer's text.
type Side struct {
	// Choice is the one that keeps it, counted from 1.
	Choice int       `json:"choice"`
	Device string    `json:"device"`
	Time   time.Time `json:"time"`
	// Name is what it is called on disk while the conflict stands.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Text is nil unless it is text that this device holds.
	Text *string `json:"-"`
}

// Sides lists the versions of a text, content or name conflict. Other kinds have none.
func (f *Folder) Sides(ctx context.Context, id string) (sides []Side, err error) {
	err = f.await(ctx, func(m *mirror) (bool, error) {
		c, err := m.findConflict(id)
		if err == nil {
			sides, err = m.sides(c)
		}
		return true, err
	})
	return sides, err
}

func (m *mirror) sides(c conflict) ([]Side, error) {
	sides := []Side{}
	nodes := c.at.dir.shownAs(c.at.name)
	if len(nodes) == 0 || c.kind != "text" && c.kind != "content" && c.kind != "name" {
		return sides, nil
	}
	wants, err := m.layout(c.at, nodes)
	if err != nil {
		return nil, err
	}
	if c.kind != "name" {
		wants = slices.DeleteFunc(wants, func(w *want) bool { return !w.has(c.node) })
	}
	for i, w := range wants[:min(len(wants), maxCompared)] {
		if w.kind == disk.Directory {
			break // No choice keeps a file in its place.
		}
		side := Side{Choice: i + 1, Device: clip(w.Device, maxName), Time: claimedTime(w.Saved), Name: w.name, Size: w.Content.Size}
		if data, _, err := m.derive(w.node(), w.face); err == nil {
			side.Text = new(string(data))
		}
		sides = append(sides, side)
	}
	return sides, nil
}

// claimedTime is a peer's word for a time, within the years that JSON can hold.
func claimedTime(micros int64) time.Time {
	const endOf9999 = 253402300799_999_999
	return time.UnixMicro(min(max(micros, 0), endOf9999)).UTC()
}

// A Revision is a text file at one version of its history. Each text is nil
// where the file was not text, or no reachable device has it.
type Revision struct {
	Text *string
	// Before is what its author edited, and Now what the file holds. They are empty if there is no such file.
	Before, Now *string
}

// Revision reads a version that Log lists for a path. That of a deletion or a move is the content before it.
func (f *Folder) Revision(ctx context.Context, path, version string) (r Revision, err error) {
	err = f.withSupply(ctx, true, func(m *mirror, s *supply) (err error) {
		var past []event
		m.view(func(store *dag.Store) {
			var nodes []*node
			if nodes, err = m.model.lookup(store, path); err == nil {
				past, err = m.model.pastThrough(store, nodes, version)
			}
		})
		if err != nil {
			return err
		}
		past = slices.DeleteFunc(past, func(e event) bool { return e.version == nil })
		if len(past) == 0 {
			return fmt.Errorf("%q is not a file: %w", path, ErrNoHistory)
		}
		r = m.revision(s, past)
		return nil
	})
	return r, err
}

// revision reads the last of a file's versions.
func (m *mirror) revision(s *supply, versions []event) Revision {
	e := versions[len(versions)-1]
	r := Revision{Text: m.textOf(s, e), Before: new(""), Now: new("")}
	if r.Text == nil {
		return Revision{}
	}
	if from := e.version.From; from != nil {
		r.Before = nil
		if h, err := m.textAt(e.node, from); err == nil {
			if edited, err := h.doc.Text(); err == nil {
				r.Before = &edited
			}
		}
	} else if i := slices.IndexFunc(versions, func(older event) bool { return slices.Contains(e.over, older.id) }); i >= 0 {
		r.Before = m.textOf(s, versions[i])
	}
	if e.node.shown {
		r.Now = nil
		if faces, err := m.faces(e.node, e.node.heads); err == nil {
			if data, _, err := m.derive(e.node, faces[0]); err == nil {
				r.Now = new(string(data))
			}
		}
	}
	return r
}

func (m *mirror) textOf(s *supply, e event) *string {
	if e.version.Form != formText || !m.supplied(s, e) {
		return nil
	}
	data, _, err := m.derive(e.node, face{version: *e.version, from: []dag.ID{e.id}})
	if err != nil {
		return nil
	}
	return new(string(data))
}
