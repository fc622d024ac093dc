package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// Every end-to-end test rests on Check being able to fail.
func TestCheckSeesEachKindOfDifference(t *testing.T) {
	for name, change := range map[string]func(*os.Root) error{
		"bytes":           func(r *os.Root) error { return r.WriteFile("file", []byte("two"), 0o644) },
		"executable bit":  func(r *os.Root) error { return r.Chmod("file", 0o755) },
		"missing file":    func(r *os.Root) error { return r.Remove("file") },
		"empty directory": func(r *os.Root) error { return r.Mkdir("empty", 0o755) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "file"), []byte("one"), 0o644); err != nil {
				t.Fatal(err)
			}
			tree, err := ReadTree(dir)
			if err != nil {
				t.Fatal(err)
			}
			if err := tree.Check(dir); err != nil {
				t.Fatal(err)
			}
			root, err := os.OpenRoot(dir)
			if err != nil {
				t.Fatal(err)
			}
			defer root.Close()
			if err := change(root); err != nil {
				t.Fatal(err)
			}
			if tree.Check(dir) == nil {
				t.Error("the change went unseen")
			}
		})
	}
}
