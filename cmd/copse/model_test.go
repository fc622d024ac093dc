//go:build unix

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A team makes random file operations on several devices, which go apart, restart
// and are killed. Every file has a mark, and every save adds a word of its own.
type team struct {
	*rand.Rand
	t         *testing.T
	devices   []*device
	count     int
	saved     map[string]bool    // words, and whether nobody has knowingly replaced them
	maker     map[string]*device // by mark
	freed     map[string]bool    // paths that have held a file
	successor map[string]string  // the word that replaced one
	log       []string
}

var (
	wordPattern = regexp.MustCompile(`word\d+`)
	markPattern = regexp.MustCompile(`mark\d+`)
)

// TestRandomTeamwork runs a few seeds, or the range in COPSE_SEEDS, such as 1-200.
func TestRandomTeamwork(t *testing.T) {
	t.Parallel()
	first, last := 1, 2
	if seeds := os.Getenv("COPSE_SEEDS"); seeds != "" {
		_, err := fmt.Sscanf(seeds, "%d-%d", &first, &last)
		check(t, err)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			m := &team{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, saved: map[string]bool{},
				maker: map[string]*device{}, freed: map[string]bool{}, successor: map[string]string{}}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("\n" + strings.Join(m.log, "\n"))
				}
			})
			m.play()
		})
	}
}

func (m *team) play() {
	ana := newDevice(m.t, "ana")
	for _, name := range []string{"a/f", "a/c/g", "b/f", "h"} {
		ana.write(files{name: m.newFile()})
	}
	ana.share()
	m.devices = []*device{ana}
	for _, name := range []string{"ben", "cleo", "dev", "eli"}[:2+m.IntN(3)] {
		m.devices = append(m.devices, ana.admit(name))
	}
	for range 60 {
		d := m.devices[m.IntN(len(m.devices))]
		switch roll := m.IntN(20); {
		case roll < 2 && d.daemon == nil:
			m.note(d, "start")
			d.start()
		case roll == 0:
			m.note(d, "stop")
			d.stop()
		case roll == 1:
			m.note(d, "kill")
			d.kill()
		default:
			m.frozen(d)
		}
	}
	for _, d := range m.devices {
		if d.daemon == nil {
			d.start()
		}
	}
	meet(m.devices...)
	m.verify()
}

// frozen works in a folder with its daemon held at an arbitrary instruction, so
// that the test knows exactly what the user saw and replaced.
func (m *team) frozen(d *device) {
	if d.daemon != nil {
		pid := d.daemon.PID()
		check(m.t, syscall.Kill(pid, syscall.SIGSTOP))
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		check(m.t, err)
		defer func() { check(m.t, syscall.Kill(pid, syscall.SIGCONT)) }()
	}
	texts, err := d.read()
	check(m.t, err)
	var names []string
	dirs := map[string]bool{".": true}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if strings.Contains(name, ".copse-moving-") {
			continue
		}
		for dir := path.Dir(name); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
		if !strings.HasSuffix(name, "/") {
			names, m.freed[d.path(name)] = append(names, name), true
		}
	}
	m.operate(d, texts, names, slices.Sorted(maps.Keys(dirs)))
}

func (m *team) operate(d *device, texts files, names, dirs []string) {
	pick := func(list []string) string { return list[m.IntN(len(list))] }
	free, dir := path.Join(pick(dirs), pick([]string{"a", "b", "c", "f", "g", "h"})), pick(dirs)
	_, err := os.Lstat(d.path(free))
	vacant, roll := err != nil, m.IntN(16)
	if len(names) == 0 {
		roll = 0
	}
	switch {
	case roll < 2 && vacant:
		m.note(d, "create", free)
		text := m.newFile()
		m.maker[markPattern.FindString(text)] = d
		m.maySettle(texts, free, text) // it may take the name of one just deleted
		d.write(files{free: text})
	case roll == 2 && vacant:
		m.note(d, "mkdir", free)
		d.write(files{free + "/": ""})
	case roll < 3:
	case roll < 10:
		name := pick(names)
		m.edit(d, name, texts)
	case roll < 12 && vacant:
		// A conflict copy under another name is a second file by its user's wish, and
		// a device's new file that takes the name of one just gone is a save of that one.
		name := pick(names)
		if !strings.Contains(name, ".conflict-") && (m.maker[markPattern.FindString(texts[name])] != d || !m.freed[d.path(free)]) {
			m.note(d, "move", name, free)
			d.move(name, free)
		}
	case roll < 14 && vacant && dir != "." && !strings.HasPrefix(free, dir+"/"):
		m.note(d, "move", dir, free)
		d.move(dir, free)
	case roll == 14 || roll == 15 && dir != ".":
		if roll == 14 {
			dir = pick(names)
		}
		m.note(d, "remove", dir)
		for name, text := range texts {
			if name == dir || strings.HasPrefix(name, dir+"/") {
				m.replaced(text)
			}
		}
		d.remove(dir)
	}
}

func (m *team) edit(d *device, name string, texts files) {
	text := texts[name]
	lines := slices.Collect(strings.Lines(text))
	m.maySettle(texts, name, text)
	at, word := 1+m.IntN(len(lines)), m.newWord()
	if at < len(lines) && m.IntN(2) == 0 {
		m.replaced(lines[at])
		m.note(d, "replace", strings.TrimSpace(lines[at]), "by", word, "in", name)
		m.successor[strings.TrimSpace(lines[at])] = word
		lines[at] = word + "\n"
	} else {
		m.note(d, "add", word, "to", name)
		lines = slices.Insert(lines, at, word+"\n")
	}
	d.write(files{name: strings.Join(lines, "")})
}

// maySettle notes that a save of a conflicted file may replace what only its copies have.
func (m *team) maySettle(texts files, name, text string) {
	for other, theirs := range texts {
		if strings.HasPrefix(other, name+".conflict-") {
			for _, word := range wordPattern.FindAllString(theirs, -1) {
				m.saved[word] = m.saved[word] && strings.Contains(text, word+"\n")
			}
		}
	}
}

func (m *team) newWord() string {
	m.count++
	word := fmt.Sprint("word", m.count)
	m.saved[word] = true
	return word
}

func (m *team) newFile() string {
	binary := []string{"", "", "\x00"}[m.IntN(3)]
	return fmt.Sprintf("mark%d%s\n%s\n%s\n", m.count+1, binary, m.newWord(), m.newWord())
}

func (m *team) replaced(text string) {
	for _, word := range wordPattern.FindAllString(text, -1) {
		m.saved[word] = false
	}
}

func (m *team) note(d *device, words ...string) {
	m.log = append(m.log, d.name+": "+strings.Join(words, " "))
}

func (m *team) verify() {
	texts, err := m.devices[0].read()
	check(m.t, err)
	m.log = append(m.log, fmt.Sprintf("%q", texts))
	marked := map[string]string{}
	for name, text := range texts {
		words := wordPattern.FindAllString(text, -1)
		if slices.Sort(words); len(slices.Compact(slices.Clone(words))) < len(words) {
			m.t.Errorf("%s has an edit twice", name)
		}
		for _, word := range words {
			if slices.Contains(words, m.successor[word]) {
				m.t.Errorf("%s has %s back, beside %s", name, word, m.successor[word])
			}
		}
		m.replaced(text)
		mark := markPattern.FindString(text)
		if mark == "" || strings.Contains(path.Base(name), ".conflict-") {
			continue
		}
		if twin, doubled := marked[mark]; doubled {
			m.t.Errorf("%s is doubled as %s", twin, name)
		}
		marked[mark] = name
	}
	for word, lost := range m.saved {
		if lost {
			m.t.Errorf("%s is lost", word)
		}
	}
	want := m.devices[0].conflicts()
	for _, d := range m.devices {
		if got := d.conflicts(); !slices.EqualFunc(got, want, func(a, b conflictJSON) bool { return a.ID == b.ID && a.Path == b.Path }) {
			m.t.Errorf("%s lists %+v, and ana %+v", d.name, got, want)
		}
		if f := d.folder(); len(f.Problems) > 0 {
			m.t.Errorf("%s has problems: %+v", d.name, f.Problems)
		}
	}
}
