package folder

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
)

// A crash can fall between the writer's rename and the saving of the index. If the
// user then changes that file, its bytes no longer tell what it was. So the writer
// leaves evidence, and a start takes it in before it scans.

var arrivalsKey = ds.NewKey("/arrivals")

// An intent says where a staged file is to go, and what it will show there.
type intent struct {
	_        struct{} `cbor:",toarray"`
	Dir      uint64
	Name     string
	Replaces uint64 // the key of an entry, or 0
	Views    []view
}

// An arrival is stored from just before a file leaves staging until the index is saved.
type arrival struct {
	_       struct{} `cbor:",toarray"`
	Staged  string
	Stat    disk.Stat
	Form    form
	Content content
	Exec    bool
	Intent  *intent
}

func newIntent(dir *entry, w *want) *intent {
	i := &intent{Dir: dir.key, Name: w.name, Views: w.views}
	if w.entry != nil {
		i.Replaces = w.entry.key
	}
	return i
}

// plainSave is the case that must be quickest: one text replaces another of the
// same file. It needs no intent, and so no sync, because of swapName.
func (w *want) plainSave() bool {
	e := w.entry
	return e != nil && e.Form == formText && w.Form == formText && !w.borrows &&
		len(w.heads) <= maxSwapHeads && len(w.views) == 1 && len(e.Views) == 1 && e.Views[0].node == w.node()
}

// intend returns nil if a job that is done may be put in place as w says.
func (p *pass) intend(j *job, dir *entry, w *want) error {
	if j.intent == nil && w.plainSave() {
		return nil
	}
	was, now := j.intent, newIntent(dir, w)
	if j.announced && was.Dir == now.Dir && was.Name == now.Name && was.Replaces == now.Replaces && slices.EqualFunc(was.Views, now.Views, view.equal) {
		return nil
	}
	j.intent, j.announced, p.unannounced = now, false, append(p.unannounced, j)
	return errInTransit
}

// announce stores the intents of the jobs that are done, in one write, and has their nodes settled.
func (p *pass) announce() error {
	known, unsaved := len(p.arriving), false
	for _, j := range p.unannounced {
		if p.model.soil(j.node); j.err == nil && j.intent != nil {
			j.announced, p.arriving = true, append(p.arriving, j)
			unsaved = unsaved || p.index.unsaved[j.intent.Dir] != nil
		}
	}
	if p.unannounced = nil; len(p.arriving) == known {
		return nil
	}
	if unsaved { // an intent is of no use without its directory
		if err := p.flush(); err != nil {
			return err
		}
		if err := p.saveIndex(); err != nil {
			return err
		}
	}
	arrivals := make([]arrival, len(p.arriving))
	for i, j := range p.arriving {
		arrivals[i] = arrival{Staged: j.name, Stat: j.stat, Form: j.form, Content: j.content, Exec: j.exec, Intent: j.intent}
	}
	// Only if its name there is durable does a file's absence from staging prove that it left.
	if err := p.staging.Flush(); err != nil {
		return err
	}
	p.announced = true
	return put(p.mirror, arrivalsKey, arrivals)
}

// recoverArrivals indexes the announced files that have left staging. The scan then
// finds what became of them, as of any other.
func (m *mirror) recoverArrivals(fits bool) error {
	arrivals, err := get[[]arrival](m, arrivalsKey)
	if m.announced = arrivals != nil; !m.announced || !fits {
		return err
	}
	entries := map[uint64]*entry{}
	m.index.root.walk(func(e *entry) { entries[e.key] = e })
	m.view(func(store *dag.Store) {
		for _, a := range arrivals {
			if a.Intent != nil && m.leftStaging(a) && m.model.bind(store, a.Intent.Views) {
				m.arrive(a, entries[a.Intent.Dir], entries[a.Intent.Replaces])
			}
		}
	})
	return nil
}

func (m *mirror) leftStaging(a arrival) bool {
	now, err := m.staging.Look(a.Staged)
	return err == nil && (now.ID != a.Stat.ID || now.Size != a.Stat.Size || now.Modified != a.Stat.Modified) && m.index.byID[a.Stat.ID] == nil
}

func (m *mirror) arrive(a arrival, dir, e *entry) {
	if dir == nil || !dir.isDir() {
		return // the scan matches it by its bytes
	}
	if occupant := dir.children[a.Intent.Name]; occupant != nil && occupant != e {
		m.index.move(occupant, dir, parkedName()) // it had made way
	}
	if e == nil || e.isDir() {
		e = m.index.add(dir, a.Intent.Name, a.Stat)
	}
	m.index.move(e, dir, a.Intent.Name)
	m.index.setStat(e, a.Stat)
	m.index.setContent(e, a.Form, a.Content)
	for _, n := range e.nodes() {
		m.index.hide(e, n)
	}
	for _, v := range a.Intent.Views {
		m.index.show(e, v)
	}
	e.Exec, e.Aside = a.Exec, e.Name != a.Intent.Views[0].node.name && plainName(e.Name) != e.Name
}

// A swap's name says what a text in staging is: its stat, and the versions that it shows.
// When it is swapped into place, the file that it replaces gets that name.
const swapFormat = "swap %d %d %d %d %d %s"

func swapName(stat disk.Stat, heads []dag.ID) string {
	versions := rand.Text()
	for _, id := range heads {
		versions += "." + id.String()[:versionDigits]
	}
	return fmt.Sprintf(swapFormat, stat.ID.Inode, stat.ID.Birth, stat.Size, stat.Modified, uint32(stat.Perm), versions)
}

// recoverSwaps brings the index up to the texts that an earlier run had replaced
// when it was killed. Diffed against the version before, their next save would
// make the edits between a second time.
func (m *mirror) recoverSwaps() {
	names, _ := m.staging.Names() // without them, those edits are doubled and nothing is lost
	for _, name := range names {
		stat, _ := m.staging.Look(name)
		e := m.index.byID[stat.ID]
		if e == nil || stat.ID.Birth == 0 && !stat.Renamed(e.Stat) {
			continue
		}
		now := disk.Stat{Kind: disk.File}
		var versions string
		if _, err := fmt.Sscanf(name, swapFormat, &now.ID.Inode, &now.ID.Birth, &now.Size, &now.Modified, &now.Perm, &versions); err != nil || !stat.Renamed(e.Stat) || len(e.Views) != 1 {
			m.discard(name, e) // it was on its way there, or was saved as it was swapped and not yet swapped back
			continue
		}
		v := e.Views[0]
		v.Heads, v.Among = nil, nil
		m.view(func(store *dag.Store) {
			for _, event := range m.model.past(store, v.node) {
				if strings.Contains(versions, "."+event.name()) {
					v.Heads = append(v.Heads, event.id)
				}
			}
		})
		if f, known := m.faceOf(v); known {
			m.index.show(e, v)
			m.index.setStat(e, now)
			m.index.setContent(e, f.Form, f.Content)
		}
	}
}
