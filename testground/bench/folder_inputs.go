package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/copse-p2p/copse/internal/rig"
)

const noteName, largeName = "note.md", "large.bin"

func writeLargeFile(dir string) error {
	return rig.WriteRandom(filepath.Join(dir, largeName), largeFileSize, 1)
}

func writeNote(dir string) error {
	return os.WriteFile(filepath.Join(dir, noteName), note(0), 0o644)
}

// note is a page of text after so many edits, each of one word in one line.
func note(edits int) []byte {
	const lines = 40
	var text []byte
	for line := range lines {
		text = fmt.Appendf(text, "Line %d of this note has been revised %d times.\n", line, (edits+line)/lines)
	}
	return text
}

func writeManyFiles(dir string) error { return writeFiles(dir, manyFiles, nestedName) }

// nestedName puts a hundred files in a directory.
func nestedName(i int) string { return fmt.Sprintf("%02d/%02d/%06d.txt", i/10_000, i/100%100, i) }

// writeFiles writes n distinct small files.
func writeFiles(dir string, n int, name func(int) string) error {
	for i := range n {
		path := filepath.Join(dir, name(i))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, fmt.Appendf(nil, "This is file %d.\n", i), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// directoryOfAbout names the top-level directory whose count of files is nearest to want.
func directoryOfAbout(want int, tree rig.Tree) (name string) {
	files := map[string]int{}
	for path, entry := range tree {
		if top, _, nested := strings.Cut(path, "/"); nested && !entry.Mode.IsDir() {
			files[top]++
		}
	}
	nearest := math.MaxInt
	for dir, n := range files {
		if off := max(n-want, want-n); off < nearest || off == nearest && dir < name {
			name, nearest = dir, off
		}
	}
	return name
}
