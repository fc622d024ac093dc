package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// onDisk returns a folder that is not running, which is all that Tree needs.
func onDisk(t testing.TB, paths ...string) *Folder {
	f := &Folder{config: Config{Path: t.TempDir()}}
	for _, name := range paths {
		name = filepath.Join(f.config.Path, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(t, os.WriteFile(name, nil, 0o644))
	}
	return f
}

func rowsOf(tree Tree) (rows []string) {
	for _, row := range tree.Rows {
		rows = append(rows, strings.TrimSpace(row.Path+" "+row.State))
	}
	return rows
}

func TestEveryWindowIsPartOfTheOutline(t *testing.T) {
	f := onDisk(t, "B", "a", "c/x", "c/d/y", "closed/in/z", ".git/config", StateDir+"/own")
	outside := t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "private"), nil, 0o644))
	check(t, os.Symlink(outside, filepath.Join(f.config.Path, "link")))
	open := []string{"c", "c/d", ".git", "closed/in", "link", "..", outside, StateDir}
	want := []string{".git ignored", ".git/config ignored", "c", "c/d", "c/d/y", "c/x", "closed", "a", "B", "link"}
	for offset := range want {
		for count := range len(want) - offset + 1 {
			if tree := must(f.Tree(Window{Open: open, Offset: offset, Count: count})); tree.Total != len(want) || !slices.Equal(rowsOf(tree), want[offset:offset+count]) {
				t.Fatalf("%d from %d are %q of %d", count, offset, rowsOf(tree), tree.Total)
			}
		}
	}
	for seek, found := range map[string]int{"c": 2, "CL": 6, "c/x": 5, "b": 8, "closed/in": -1} {
		if tree := must(f.Tree(Window{Open: open, Count: 1, Seek: seek})); tree.Found != found || found >= 0 && tree.Offset != found {
			t.Errorf("%q gave %+v", seek, tree)
		}
	}
	if _, err := f.Tree(Window{Count: maxRows + 1}); err == nil {
		t.Error("a window of any size is served")
	}
}

func TestADirectoryIsReadAgainOnlyOnceItChanges(t *testing.T) {
	f := onDisk(t, "a")
	look := func() (*listing, int) { total := must(f.Tree(Window{})).Total; return f.listings.byPath["."], total }
	until := func(condition func() error) {
		ctx, cancel := context.WithTimeout(t.Context(), patience(t))
		defer cancel()
		check(t, rig.Until(ctx, time.Millisecond, condition))
	}
	until(func() error {
		first, _ := look()
		first.took = 0 // or it would be kept for that alone
		if again, _ := look(); again != first {
			return errors.New("it is read every time")
		}
		return nil
	})
	check(t, os.WriteFile(filepath.Join(f.config.Path, "b"), nil, 0o644))
	until(func() error {
		if _, total := look(); total != 2 {
			return fmt.Errorf("it has %d rows", total)
		}
		return nil
	})
}

func TestPlaceRefusesWhatWouldHideOrDetachTheItem(t *testing.T) {
	ana, ben := pair(t)
	for _, dir := range []string{"a/in", "b/in", "taken/a", "drafts", "free"} {
		check(t, os.MkdirAll(filepath.Join(ana.dir, dir), 0o755))
	}
	ana.write(sharedIgnore, "/drafts/*\n")
	ana.sync()
	ben.sync()
	ana.inside(func(m *mirror) {
		a, b := m.model.root.dir.children["a"][0], m.model.root.dir.children["b"][0]
		m.failed = m.edit(func(g *gestures) {
			g.move(a, b, "a", a.places)
			g.move(b, a, "b", b.places)
		})
	})
	ana.sync()
	conflicts := ana.Conflicts()
	id := conflicts[slices.IndexFunc(conflicts, func(c Conflict) bool { return c.Path == "_detached/a" })].ID
	for dir, cause := range map[string]string{
		"_detached/a/in": "cannot hold itself", "_detached/b/in": "cannot hold itself", "taken": "is taken", "drafts": "is ignored",
		"_detached": "not a directory", "b": "not a directory", "..": "not a directory", sharedIgnore: "not a directory",
	} {
		if err := ana.Place(ana.ctx, id, dir); err == nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("into %s: got %v, want %q", dir, err, cause)
		}
	}
	check(t, ana.Place(ana.ctx, id, "free"))
	ana.sync()
	ben.sync()
	if !slices.Contains(ben.names(), "free/a/b/in") || len(ben.Conflicts()) > 0 {
		t.Errorf("ben has %q and %v", ben.names(), ben.Conflicts())
	}
}

// BenchmarkTree gives the page's window on a directory of 100,000 files.
func BenchmarkTree(b *testing.B) {
	paths := make([]string, 100_000)
	for i := range paths {
		paths[i] = fmt.Sprint(i)
	}
	f, window := onDisk(b, paths...), Window{Offset: len(paths) / 2, Count: 240}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			f.listings.forget()
			must(f.Tree(window))
		}
	})
	b.Run("again", func(b *testing.B) {
		for b.Loop() {
			must(f.Tree(window))
		}
	})
}
