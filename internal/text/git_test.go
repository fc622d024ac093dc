package text

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

// TestBesideGit merges seeded pairs of edits to Go's own code and prose, and
// compares each result with git merge-file's. It runs with COPSE_PEERS=1.
func TestBesideGit(t *testing.T) {
	if os.Getenv("COPSE_PEERS") == "" {
		t.Skip("needs git: set COPSE_PEERS=1")
	}
	corpus, dir := readCorpus(t), t.TempDir()
	counts := map[string]int{}
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		lines := corpus[seed%2][r.IntN(len(corpus[seed%2]))]
		start := r.IntN(len(lines) - 30)
		lines = lines[start:min(len(lines), start+30+r.IntN(120))]
		base, ours, theirs := strings.Join(lines, ""), edited(r, lines, "ours"), edited(r, lines, "theirs")

		want, gitClean := gitMerge(t, dir, base, ours, theirs)
		got, clean := merged(t, base, []string{ours}, []string{theirs})
		verdict := fmt.Sprintf("git clean: %v, Copse clean: %v", gitClean, clean)
		if gitClean && (!clean || got != want) {
			verdict += ", differing"
			t.Errorf("seed %d: %s\nours %+v\ntheirs %+v\nCopse against git %+v", seed, verdict, diff(base, ours), diff(base, theirs), diff(want, got))
		}
		counts[verdict]++
		// In a conflict, each side keeps its own words.
		kept := ours
		if clean {
			kept += theirs
		}
		for _, word := range newWord.FindAllString(kept, -1) {
			if strings.Count(got, word) != strings.Count(kept, word) {
				t.Errorf("seed %d: the merge has %s %d times", seed, word, strings.Count(got, word))
			}
		}
	}
	t.Log(counts)
}

// readCorpus gives the lines of some files of code, and of some of prose.
func readCorpus(t *testing.T) (corpus [2][][]string) {
	src, err := rig.GoSource(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for kind, patterns := range [][]string{{"net/http/*.go", "go/types/*.go"}, {"../doc/*.html", "cmd/compile/*.md", "runtime/*.md", "testdata/*.txt"}} {
		for _, pattern := range patterns {
			names, _ := filepath.Glob(filepath.Join(src, pattern))
			for _, name := range names {
				data, err := os.ReadFile(name)
				if lines := slices.Collect(strings.Lines(string(data))); err == nil && len(lines) > 60 {
					corpus[kind] = append(corpus[kind], lines)
				}
			}
		}
	}
	return corpus
}

var (
	newWord = regexp.MustCompile(`(ours|theirs)\d+x`)
	anyWord = regexp.MustCompile(`\pL+`)
)

// edited inserts, deletes, rewords, moves and repeats lines.
func edited(r *rand.Rand, lines []string, side string) string {
	lines = slices.Clone(lines)
	for i := range 1 + r.IntN(4) {
		word := fmt.Sprintf("%s%dx", side, i)
		at := r.IntN(len(lines))
		end := min(len(lines), at+1+r.IntN(5))
		block := slices.Clone(lines[at:end])
		switch words := anyWord.FindAllStringIndex(lines[at], -1); r.IntN(5) {
		case 0:
			lines = slices.Insert(lines, at, []string{"a new line, " + word + "\n", "\n"}[:1+r.IntN(2)]...)
		case 1:
			lines = slices.Delete(lines, at, end)
		case 2:
			if len(words) > 0 {
				span := words[r.IntN(len(words))]
				lines[at] = lines[at][:span[0]] + word + lines[at][span[1]:]
			}
		case 3:
			lines = slices.Delete(lines, at, end)
			lines = slices.Insert(lines, r.IntN(len(lines)), block...)
		case 4:
			lines = slices.Insert(lines, end, block...)
		}
	}
	return strings.Join(lines, "")
}

func gitMerge(t *testing.T, dir, base, ours, theirs string) (text string, clean bool) {
	for name, text := range map[string]string{"base": base, "ours": ours, "theirs": theirs} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "git", "merge-file", "-p", "ours", "base", "theirs")
	cmd.Dir = dir
	out, err := cmd.Output()
	if conflicts, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || conflicts.ExitCode() > 127) {
		t.Fatal(err)
	}
	return string(out), err == nil
}
