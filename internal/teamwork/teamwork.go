// Package teamwork is the users' side of the folder's model tests. It makes random
// file operations in several directories, and then judges the tree that they agree on.
//
// Every file has a mark, and every save adds a word of its own, so the final tree
// tells what was lost, doubled or brought back. Nothing else may change a directory
// during an operation, since the judgement rests on exactly what its user saw.
package teamwork

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	wordPattern = regexp.MustCompile(`word\d+`)
	markPattern = regexp.MustCompile(`mark\d+`)
)

// A Team is the people who work in one shared folder.
type Team struct {
	*rand.Rand
	t     *testing.T
	count int
	log   []string

	saved     map[string]bool   // words, and whether nobody has knowingly replaced them
	successor map[string]string // the word that replaced one
	files     map[string]*file  // by mark
	used      map[string]bool   // absolute paths that have held a file
}

// A file is what has been done to the bearers of one mark.
type file struct {
	maker     string     // the folder in which it was made
	renewed   bool       // it is saved by a rename, and so is never renamed: nothing else would be left to know it by
	deletions [][]string // the words that each deleter saw
	names     []string   // that moves gave it
	heir      bool       // it took a name that another had, and may be a save of that one
	contested bool       // it has been seen with a rival, and choosing one saves it anew
}

// Each runs play for the seeds 1 to usual, or for the range in COPSE_SEEDS, such as 1-200.
func Each(t *testing.T, usual int, play func(t *testing.T, seed int)) {
	first, last := 1, usual
	if seeds := os.Getenv("COPSE_SEEDS"); seeds != "" {
		if _, err := fmt.Sscanf(seeds, "%d-%d", &first, &last); err != nil {
			t.Fatalf("COPSE_SEEDS is not a range such as 1-200: %v", err)
		}
	}
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { play(t, seed) })
	}
}

// New returns a team whose story is logged if the test fails.
func New(t *testing.T, seed int) *Team {
	m := &Team{
		Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t,
		saved: map[string]bool{}, successor: map[string]string{}, files: map[string]*file{}, used: map[string]bool{},
	}
	t.Cleanup(func() {
		if story := strings.Join(m.log, "\n"); t.Failed() {
			t.Log("\n" + story)
		} else {
			t.Logf("seed %d tells story %08x", seed, crc32.ChecksumIEEE([]byte(story)))
		}
	})
	return m
}

// Note adds a line to the story.
func (m *Team) Note(who string, words ...string) {
	m.log = append(m.log, who+": "+strings.Join(words, " "))
}

// Names returns those of three to five users.
func (m *Team) Names() []string { return []string{"ana", "ben", "cleo", "dev", "eli"}[:3+m.IntN(3)] }

// Furnish writes the first files, and returns their paths.
func (m *Team) Furnish(root string) []string {
	names := []string{"a/f", "a/c/g", "b/f", "h"}
	for _, name := range names {
		m.check(os.MkdirAll(filepath.Join(root, path.Dir(name)), 0o755))
		m.check(os.WriteFile(filepath.Join(root, name), []byte(m.newFile("")), 0o644))
	}
	return names
}

func (m *Team) check(err error) {
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *Team) newWord() string {
	m.count++
	word := fmt.Sprint("word", m.count)
	m.saved[word] = true
	return word
}

func (m *Team) newFile(maker string) string {
	mark := fmt.Sprint("mark", m.count+1)
	m.files[mark] = &file{maker: maker, renewed: m.IntN(4) == 0}
	return fmt.Sprintf("%s%s\n%s\n%s\n", mark, []string{"", "", "\x00"}[m.IntN(3)], m.newWord(), m.newWord())
}

func (m *Team) file(text string) *file { return m.files[markPattern.FindString(text)] }

func (m *Team) replaced(text string) {
	for _, word := range wordPattern.FindAllString(text, -1) {
		m.saved[word] = false
	}
}

func isCopy(name string) bool { return strings.Contains(path.Base(name), ".conflict-") }

// read returns the files of a folder, and its directories.
func (m *Team) read(root string) (texts map[string]string, dirs []string) {
	texts = map[string]string{}
	m.check(fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case name == ".copse":
			return fs.SkipDir
		case err == nil && d.IsDir():
			dirs = append(dirs, name)
		case err == nil:
			var text []byte
			text, err = os.ReadFile(filepath.Join(root, name))
			texts[name] = string(text)
		}
		return err
	}))
	return texts, dirs
}

// Judge fails the test for each promise that the folder breaks. Call it once all agree.
func (m *Team) Judge(root string) {
	texts, _ := m.read(root)
	m.Note("at the end", fmt.Sprintf("%q", texts))
	var broken []error
	fail := func(format string, names ...any) { broken = append(broken, fmt.Errorf(format, names...)) }
	bearer := map[*file]string{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		words, f := wordPattern.FindAllString(texts[name], -1), m.file(texts[name])
		if slices.Sort(words); len(slices.Compact(slices.Clone(words))) < len(words) {
			fail("%s has an edit twice", name)
		}
		for _, word := range words {
			if slices.Contains(words, m.successor[word]) {
				fail("%s has %s back, beside %s", name, word, m.successor[word])
			}
		}
		if m.replaced(texts[name]); f == nil {
			fail("%s is nobody's file", name)
			continue
		}
		if isCopy(name) {
			continue
		}
		if twin, doubled := bearer[f]; doubled {
			fail("%s is doubled as %s", twin, name)
		}
		bearer[f] = name
		for _, seen := range f.deletions {
			if !f.contested && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(seen, word) }) {
				fail("%s is back, though its deleter had seen all of it", name)
			}
		}
		if len(f.names) == 1 && f.deletions == nil && !f.contested && !f.heir && path.Base(name) != f.names[0] {
			fail("%s has lost its one move, to the name %s", name, f.names[0])
		}
	}
	for word, lost := range m.saved {
		if lost {
			fail("%s is lost", word)
		}
	}
	if broken != nil {
		m.t.Error(errors.Join(broken...))
	}
}
