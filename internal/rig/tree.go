package rig

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
)

// A Tree is what a directory holds, by slash-separated path.
type Tree map[string]Entry

// An Entry is all that must be equal about one path on two devices.
type Entry struct {
	Mode    fs.FileMode // the type, and a file's executable bit
	Size    int64       // of a file
	Content string      // a file's hash, or a link's target
}

// ReadTree reads all of root but the state that Copse or Syncthing keeps there.
func ReadTree(root string) (Tree, error) {
	tree, dir := Tree{}, os.DirFS(root)
	err := fs.WalkDir(dir, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case path == ".copse" || path == ".stfolder":
			return fs.SkipDir
		case d.IsDir():
			tree[path] = Entry{Mode: fs.ModeDir}
		case d.Type() == fs.ModeSymlink:
			var target string
			target, err = fs.ReadLink(dir, path)
			tree[path] = Entry{Mode: fs.ModeSymlink, Content: target}
		default:
			tree[path], err = readFile(dir, path)
		}
		return err
	})
	return tree, err
}

func readFile(dir fs.FS, path string) (Entry, error) {
	f, err := dir.Open(path)
	if err != nil {
		return Entry{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Entry{}, err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	return Entry{Mode: info.Mode() & 0o100, Size: size, Content: fmt.Sprintf("%x", hash.Sum(nil))}, err
}

// Paths lists the tree in order, parents first.
func (t Tree) Paths() []string { return slices.Sorted(maps.Keys(t)) }

// Check fails, naming the first differences, unless root holds exactly this tree.
func (t Tree) Check(root string) error {
	got, err := ReadTree(root)
	if err != nil {
		return err
	}
	var diffs []string
	for path, want := range t {
		if entry, ok := got[path]; !ok {
			diffs = append(diffs, fmt.Sprintf("%q is missing", path))
		} else if entry != want {
			diffs = append(diffs, fmt.Sprintf("%q is %v, want %v", path, entry, want))
		}
		delete(got, path)
	}
	for path := range got {
		diffs = append(diffs, fmt.Sprintf("%q should not be there", path))
	}
	if len(diffs) == 0 {
		return nil
	}
	slices.Sort(diffs)
	return fmt.Errorf("%s differs in %d paths:\n%s", root, len(diffs), strings.Join(diffs[:min(len(diffs), 10)], "\n"))
}

// WriteRandom writes a file that neither compresses nor shares a chunk with one of another seed.
func WriteRandom(path string, size int64, seed uint64) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	_, err = io.CopyN(f, rand.NewChaCha8(key), size)
	return errors.Join(err, f.Close())
}
