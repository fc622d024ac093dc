package teamwork

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A turn is one user's look at a folder, and the one thing that they then do.
type turn struct {
	*Team
	who, root string
	texts     map[string]string
	Trace
}

// A Trace lists the slash-separated paths that an operation changed.
type Trace struct {
	Touched []string
	Saved   string // the one among them that has new bytes
}

// Work makes one random operation in a folder, or none.
func (m *Team) Work(who, root string) Trace {
	texts, dirs := m.read(root)
	u := &turn{Team: m, who: who, root: root, texts: texts}
	names := slices.Sorted(maps.Keys(texts))
	u.notice(names)
	// Nobody works on what has stepped aside for a moment.
	parked := func(name string) bool { return strings.Contains(name, ".copse-moving-") }
	names, dirs = slices.DeleteFunc(names, parked), slices.DeleteFunc(dirs, parked)

	pick := func(list []string) string { return list[m.IntN(len(list))] }
	free, dir := path.Join(pick(dirs), pick([]string{"a", "b", "c", "f", "g", "h"})), pick(dirs)
	_, err := os.Lstat(u.path(free))
	vacant, roll := err != nil, m.IntN(16)
	if len(names) == 0 {
		roll = 0
	}
	switch {
	case roll < 2 && vacant:
		u.create(free)
	case roll == 2 && vacant:
		u.note("mkdir", free)
		u.check(os.Mkdir(u.touch(free), 0o755))
	case roll < 3:
	case roll < 10:
		u.edit(pick(names))
	case roll < 12 && vacant:
		u.moveFile(pick(names), free)
	case roll < 14 && vacant && dir != "." && !strings.HasPrefix(free, dir+"/"):
		u.move(dir, free)
	case roll == 14:
		u.remove(pick(names))
	case roll == 15 && dir != ".":
		u.remove(dir)
	}
	return u.Trace
}

func (u *turn) notice(names []string) {
	for _, name := range names {
		u.used[u.path(name)] = true
		if plain, _, _ := strings.Cut(name, ".conflict-"); isCopy(name) {
			u.contest(u.texts[name], u.texts[plain])
		}
	}
}

func (u *turn) contest(texts ...string) {
	for _, text := range texts {
		if f := u.file(text); f != nil {
			f.contested = true
		}
	}
}

func (u *turn) note(words ...string) { u.Note(u.who, words...) }

func (u *turn) path(name string) string { return filepath.Join(u.root, name) }

func (u *turn) touch(name string) string {
	u.Touched = append(u.Touched, name)
	return u.path(name)
}

func (u *turn) create(name string) {
	text := u.newFile(u.root)
	u.file(text).heir = u.used[u.path(name)]
	u.save(name, text, false)
}

func (u *turn) edit(name string) {
	lines := slices.Collect(strings.Lines(u.texts[name]))
	at, word, renaming := 1+u.IntN(len(lines)), u.newWord(), u.file(u.texts[name]).renewed
	if at < len(lines) && u.IntN(2) == 0 {
		old := strings.TrimSpace(lines[at])
		u.replaced(old)
		u.successor[old], lines[at] = word, word+"\n"
	} else {
		lines = slices.Insert(lines, at, word+"\n")
	}
	u.save(name, strings.Join(lines, ""), renaming)
}

func (u *turn) save(name, text string, renaming bool) {
	u.maySettle(name, text)
	u.note("save", name, "as", strings.Join(strings.Fields(strings.ReplaceAll(text, "\x00", "(binary)")), " "))
	written := name
	if u.Saved = name; renaming {
		u.note("by a rename")
		written += ".new"
	}
	u.check(os.WriteFile(u.touch(written), []byte(text), 0o644))
	u.check(os.Rename(u.path(written), u.touch(name)))
}

// maySettle notes that a save of a conflicted file may replace what only its copies have.
// A text must take out a word that the copy lacks. A new file may be a save of one just deleted.
func (u *turn) maySettle(name, saved string) {
	was := u.texts[name]
	for other, theirs := range u.texts {
		if !strings.HasPrefix(other, name+".conflict-") {
			continue
		}
		ours := slices.DeleteFunc(wordPattern.FindAllString(was, -1), func(word string) bool { return has(theirs, word) })
		if was != "" && !strings.Contains(was+theirs, "\x00") && !slices.ContainsFunc(ours, func(word string) bool { return !has(saved, word) }) {
			continue
		}
		for _, word := range wordPattern.FindAllString(theirs, -1) {
			u.saved[word] = u.saved[word] && (has(was, word) || has(saved, word))
		}
	}
}

func has(text, word string) bool { return strings.Contains(text, word+"\n") }

// moveFile leaves out two moves that mean something else. A conflict copy under
// another name is a second file by its user's wish, and a device's new file that
// takes the name of one just gone is a save of that one.
func (u *turn) moveFile(from, to string) {
	if f := u.file(u.texts[from]); !isCopy(from) && !f.renewed && (f.maker != u.root || !u.used[u.path(to)]) {
		f.names = append(f.names, path.Base(to))
		u.move(from, to)
	}
}

func (u *turn) move(from, to string) {
	u.note("move", from, to)
	u.check(os.Rename(u.touch(from), u.touch(to)))
}

func (u *turn) remove(top string) {
	u.note("remove", top)
	for name, text := range u.texts {
		if name == top || strings.HasPrefix(name, top+"/") {
			u.replaced(text)
			u.touch(name)
			f := u.file(text)
			f.deletions = append(f.deletions, wordPattern.FindAllString(text, -1))
		}
	}
	u.check(os.RemoveAll(u.touch(top)))
}
