package folder

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// A Window is some rows of the folder drawn as an outline, with directories before files.
type Window struct {
	// Open lists the directories whose insides are shown. One that is not there is passed over.
	Open []string `json:"open"`
	// OnlyDirectories leaves the files out.
	OnlyDirectories bool `json:"only_directories"`
	Offset          int  `json:"offset"`
	Count           int  `json:"count"`
	// Seek, if a row has that path or its name starts so, centres the window on it instead.
	Seek string `json:"seek"`
}

// A Tree is what a [Window] shows.
type Tree struct {
	// Total counts all rows, and Offset those before Rows.
	Total  int   `json:"total"`
	Offset int   `json:"offset"`
	Rows   []Row `json:"rows"`
	// Found is the number of the row that was sought, from 0, or -1.
	Found int `json:"found"`
}

// A Row is one name on this device's disk. Path and Cause may hold a peer's text.
type Row struct {
	Path string `json:"path"`
	// Kind is file, directory, link or special.
	Kind     string    `json:"kind"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// State is empty, or the first that holds of conflict, problem and ignored.
	State        string `json:"state,omitzero"`
	Conflict     string `json:"conflict,omitzero"` // its id
	ConflictKind string `json:"conflict_kind,omitzero"`
	Cause        string `json:"cause,omitzero"` // of a problem
	// Below counts the conflicts and problems inside a directory.
	Below int `json:"below,omitzero"`
}

// A run is rows that follow each other in one directory.
type run struct {
	dir   string
	names []string
}

// Tree reads the disk, and not the index, so that it never waits for a scan or a
// transfer. It looks only at the files in the window.
func (f *Folder) Tree(w Window) (Tree, error) {
	if w.Count < 0 || w.Count > maxRows || len(w.Open) > maxOpen {
		return Tree{}, fmt.Errorf("a window has at most %d rows and %d open directories", maxRows, maxOpen)
	}
	root, err := disk.OpenFolder(f.config.Path)
	if err != nil {
		return Tree{}, err
	}
	defer root.Close()
	o := outline{root: root, listings: &f.listings, files: !w.OnlyDirectories, open: map[string]map[string]bool{}}
	for _, dir := range w.Open {
		parent := path.Dir(dir)
		if o.open[parent] == nil {
			o.open[parent] = map[string]bool{}
		}
		o.open[parent][path.Base(dir)] = true
	}
	if err := o.add("."); err != nil {
		return Tree{}, err
	}
	t := Tree{Total: o.total, Offset: w.Offset, Rows: []Row{}, Found: o.seek(w.Seek)}
	if t.Found >= 0 {
		t.Offset = t.Found - w.Count/2
	}
	t.Offset = max(min(t.Offset, t.Total-w.Count), 0)
	files, err := readRuleFiles(root, ruleFileNames(o.rootFiles), nil, func(string) bool { return true })
	if err != nil {
		return Tree{}, err
	}
	rules := newIgnores(files.rules)
	skip := t.Offset
	for _, r := range o.runs {
		names := r.names[min(skip, len(r.names)):]
		skip -= len(r.names) - len(names)
		for _, name := range names[:min(len(names), w.Count-len(t.Rows))] {
			t.Rows = append(t.Rows, describeRow(root, rules, path.Join(r.dir, name)))
		}
	}
	f.flag(t.Rows)
	return t, nil
}

// An outline is every row of a tree, as runs that share the listings' memory.
type outline struct {
	root     *disk.Dir
	listings *listings
	files    bool
	open     map[string]map[string]bool // names, by their directory

	rootFiles []string
	runs      []run
	total     int
}

func (o *outline) add(dir string) error {
	l, err := o.listings.get(o.root, dir)
	if err != nil {
		return err
	}
	if dir == "." {
		o.rootFiles = l.files
	}
	emit := func(names []string) { o.runs, o.total = append(o.runs, run{dir, names}), o.total+len(names) }
	start, open := 0, o.open[dir]
	for i, name := range l.dirs {
		if open[name] {
			emit(l.dirs[start : i+1])
			start = i + 1
			_ = o.add(path.Join(dir, name)) // It has just gone, or the scan reports why it cannot be read.
		}
	}
	if emit(l.dirs[start:]); o.files {
		emit(l.files)
	}
	return nil
}

// seek finds the row of a path, or else the first beside it whose name starts with that name.
func (o *outline) seek(target string) int {
	if target == "" {
		return -1
	}
	dir, name := path.Dir(target), path.Base(target)
	for _, matches := range []func(string) bool{
		func(other string) bool { return other == name },
		func(other string) bool { return len(other) >= len(name) && strings.EqualFold(other[:len(name)], name) },
	} {
		before := 0
		for _, r := range o.runs {
			if r.dir == dir {
				if i := slices.IndexFunc(r.names, matches); i >= 0 {
					return before + i
				}
			}
			before += len(r.names)
		}
	}
	return -1
}

func describeRow(root *disk.Dir, rules ignores, at string) Row {
	row := Row{Path: at, Kind: "file"}
	if info, err := root.Lstat(at); err == nil { // One that has just gone is left out next time.
		row.Modified = info.ModTime().UTC()
		switch mode := info.Mode(); {
		case mode.IsRegular():
			row.Size = info.Size()
		case mode.IsDir():
			row.Kind = "directory"
		case mode&fs.ModeSymlink != 0:
			row.Kind = "link"
		default:
			row.Kind = "special"
		}
	}
	if year := row.Modified.Year(); year < 0 || year > 9999 {
		row.Modified = time.Time{} // A peer chooses the date, and JSON cannot hold this one.
	}
	if rules.has(at, row.Kind == "directory") {
		row.State = "ignored"
	}
	return row
}

// flag marks the rows that have a conflict or a problem, or that hold some.
func (f *Folder) flag(rows []Row) {
	byPath := map[string][]*Row{}
	for i := range rows {
		byPath[rows[i].Path] = append(byPath[rows[i].Path], &rows[i])
		if dir, name := path.Split(rows[i].Path); plainName(name) != name {
			byPath[dir+plainName(name)] = append(byPath[dir+plainName(name)], &rows[i])
		}
	}
	mark := func(at string, set func(*Row)) {
		for _, row := range byPath[at] {
			set(row)
		}
		for i := strings.LastIndex(at, "/"); i > 0; i = strings.LastIndex(at[:i], "/") {
			for _, row := range byPath[at[:i]] {
				row.Below++
			}
		}
	}
	for _, p := range f.Status().Problems {
		mark(p.Path, func(row *Row) { row.State, row.Cause = "problem", p.Cause })
	}
	if m, _ := f.current(); m != nil {
		m.eachConflict(func(c conflict, at string) {
			mark(at, func(row *Row) {
				if row.State = "conflict"; row.Conflict == "" || c.id < row.Conflict {
					row.Conflict, row.ConflictKind = c.id, c.kind
				}
			})
		})
	}
}
