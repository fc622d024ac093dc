package folder

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/dag"
)

// A crash can fall between the writer's rename and the saving of the index. If the
// user then changes that file, its bytes no longer tell what it was. So the writer
// leaves evidence, and a start takes it in before it scans.

var arrivalsKey = ds.NewKey("/arrivals")

// announce stores what the new files among some jobs will be, before any is in place.
func (m *mirror) announce(jobs []*job) error {
	var arrivals []record
	for _, j := range jobs {
		if j.err == nil && j.views != nil {
			arrivals = append(arrivals, record{Stat: j.stat, Form: j.form, Content: j.content, Exec: j.exec, Views: j.views})
		}
		j.views = nil
	}
	if arrivals == nil {
		return nil
	}
	return put(m, arrivalsKey, arrivals)
}

// recoverArrivals lets the scan find the last files announced, by their identity,
// wherever they are now. One that it does not find may never have arrived.
func (m *mirror) recoverArrivals() error {
	arrivals, err := get[[]record](m, arrivalsKey)
	m.view(func(store *dag.Store) {
		for _, r := range arrivals {
			e := &entry{record: r}
			if m.index.byID[r.Stat.ID] != nil || !e.bind(store, m.model) || slices.ContainsFunc(e.nodes(), func(n *node) bool { return len(n.entries) > 0 }) {
				continue
			}
			m.index.lastKey++
			e.key, e.Name, e.moved, e.presumed = m.index.lastKey, parkedPrefix, true, true
			m.index.restore(e, m.index.root)
			e.lift()
			m.missing[e] = time.Time{}
		}
	})
	return err
}

// stagedName names a text in staging after the versions that it shows. When it is
// swapped into place, the file that it replaces gets that name.
func stagedName(w *want) string {
	name := rand.Text()
	for _, v := range w.views {
		for _, id := range v.Heads {
			name += "." + id.String()[:versionDigits]
		}
	}
	return clip(name, maxName/2)
}

// recoverSwaps brings the index up to the texts that an earlier run had replaced
// when it was killed. Diffed against the version before, their next save would
// make the edits between a second time.
func (m *mirror) recoverSwaps() {
	names, _ := m.staging.Names() // without them, those edits are doubled and nothing is lost
	for _, name := range names {
		stat, _ := m.staging.Look(name)
		e := m.index.byID[stat.ID]
		if e != nil && stat.ID.Birth != 0 && !stat.Renamed(e.Stat) {
			m.discard(name, e) // it was saved as it was swapped, and not yet swapped back
			continue
		}
		if e == nil || e.Form != formText || !stat.Renamed(e.Stat) {
			continue
		}
		versions := strings.Split(name, ".")[1:]
		for _, v := range e.Views {
			v.Heads = nil
			m.view(func(store *dag.Store) {
				for _, event := range m.model.past(store, v.node) {
					if slices.Contains(versions, event.name()) {
						v.Heads = append(v.Heads, event.id)
					}
				}
			})
			if faces, _ := m.faces(v.node, m.readHeads(v.node, v.Heads)); len(faces) == 1 {
				m.index.show(e, v)
				m.index.setContent(e, faces[0].Form, faces[0].Content)
			}
		}
	}
}
