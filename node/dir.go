package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"unicode/utf8"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/stignore"
	"github.com/copse-p2p/copse/node/folder"
	"github.com/copse-p2p/copse/node/store"
)

// An owner is kept in a folder's state directory, and says which home made it.
// It tells a live folder from a copy, from one that has moved, and from one
// whose home is lost.
type owner struct {
	Home  string  `json:"home"`
	Space SpaceID `json:"space"`
}

func ownerPath(dir string) string { return filepath.Join(dir, folder.StateDir, "owner.json") }

// readOwner returns the zero owner for a directory that has none.
func readOwner(dir string) (o owner) {
	text, err := os.ReadFile(ownerPath(dir))
	if err != nil || json.Unmarshal(text, &o) != nil {
		return owner{}
	}
	return o
}

// syncs reports whether the owner has dir among its folders, or may have.
func (o owner) syncs(dir string) bool {
	if o.Home == "" {
		return false
	}
	r, _, err := readRecord(o.Home)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return slices.ContainsFunc(r.Spaces, func(f spaceRecord) bool { return f.Path == dir })
}

// CheckDir says why the device with that home could neither share dir nor join
// into it, if there is a reason. It writes nothing. [Node.Share] and [Node.Join]
// make the same check, so it serves only to refuse before a home is made.
func CheckDir(home, dir string) error {
	home, err := realPath(home)
	if err != nil {
		return err
	}
	r, _, _ := readRecord(home) // Open reports one that is there and cannot be read.
	_, err = checkDir(home, dir, r.Spaces)
	return err
}

// checkDir returns the real path of a directory that is one of own, or could join them.
func checkDir(home, dir string, own []spaceRecord) (string, error) {
	dir, err := realPath(dir)
	if err != nil {
		return "", err
	}
	own = slices.DeleteFunc(slices.Clone(own), func(r spaceRecord) bool { return r.Path == "" })
	if slices.ContainsFunc(own, func(r spaceRecord) bool { return r.Path == dir }) {
		return dir, nil
	}
	info, err := os.Stat(dir)
	switch {
	case err == nil && !info.IsDir():
		return "", fmt.Errorf("%s is a file, and only a directory can be shared", dir)
	case within(home, dir):
		return "", fmt.Errorf("%s holds this device's home, %s, whose keys must not be shared; choose another directory, or another --home", dir, home)
	case within(dir, home):
		return "", fmt.Errorf("%s lies inside this device's home; choose a directory outside %s", dir, home)
	case len(own) >= maxFolders:
		return "", fmt.Errorf("a home has at most %d folders; use another --home", maxFolders)
	}
	if o := readOwner(dir); o.Home != home && o.syncs(dir) {
		return "", fmt.Errorf("%s is a shared folder of the home %s; give that as --home, or choose another directory", dir, o.Home)
	}
	if err := checkOverlap(dir, own); err != nil {
		return "", err
	}
	_, err = inheritedIgnores(dir)
	return dir, err
}

// inheritedIgnores returns the rules of dir's .stignore, unless it has local rules already.
func inheritedIgnores(dir string) ([]byte, error) {
	if exists(filepath.Join(dir, folder.LocalIgnore)) {
		return nil, nil
	}
	rules, err := stignore.Translate(os.DirFS(dir), runtime.GOOS)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; put what must not be shared in %s, which may be empty", dir, err, folder.LocalIgnore)
	}
	return rules, nil
}

// inheritIgnores comes before a folder's first scan, since what that publishes cannot be taken back.
func inheritIgnores(dir string) error {
	rules, err := inheritedIgnores(dir)
	if rules == nil {
		return err
	}
	return store.WriteFile(filepath.Join(dir, folder.LocalIgnore), rules)
}

// checkOverlap refuses a directory that holds a home, or has a folder above or below it: one
// of own, even if it is not mounted, or any that bears a marker.
func checkOverlap(dir string, own []spaceRecord) error {
	nested := func(other string) error {
		if within(dir, other) {
			return fmt.Errorf("%s lies inside the shared folder %s, and folders cannot nest; choose a directory outside it", dir, other)
		}
		return fmt.Errorf("%s holds the shared folder %s, and folders cannot nest; choose a directory beside it", dir, other)
	}
	for _, r := range own {
		if within(dir, r.Path) || within(r.Path, dir) {
			return nested(r.Path)
		}
	}
	if root, ok := folder.Find(filepath.Dir(dir)); ok {
		return nested(root)
	}
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil: // The first scan reports it.
		case d.Name() == keyFile && exists(filepath.Join(filepath.Dir(path), recordFile)), d.Name() == replicaDir && isReplica(path):
			return fmt.Errorf("%s holds the home %s, whose keys must not be shared; move that out, or choose another directory", dir, filepath.Dir(path))
		case d.IsDir() && d.Name() == folder.StateDir:
			if root, ok := folder.Find(filepath.Dir(path)); ok && root != dir {
				return nested(root)
			}
			return fs.SkipDir
		}
		return nil
	})
}

func isReplica(dir string) bool {
	_, record := os.Stat(replicaHome(dir).record())
	_, signer := os.Stat(replicaHome(dir).signer())
	return record == nil && signer == nil
}

// checkUnshared refuses to make keys in a directory that is being synced.
func checkUnshared(dir string) error {
	dir, err := realPath(dir)
	if root, shared := folder.Find(dir); err == nil && shared {
		return fmt.Errorf("it lies inside the shared folder %s, whose members would get its keys; choose a home outside it", root)
	}
	return err
}

// claim marks a directory as the folder of this home that r describes.
func (n *Node) claim(r spaceRecord) error {
	if err := folder.Claim(r.Path, dag.ID(r.Space)); err != nil {
		return err
	}
	text, err := json.Marshal(owner{n.home.dir, r.Space})
	if err != nil {
		return err
	}
	return store.WriteFile(ownerPath(r.Path), text)
}

// gone reports whether the folder's directory has been moved, removed or unmounted.
func (f *Folder) gone() bool {
	root, ok := folder.Find(f.path)
	return !ok || root != f.path
}

// realPath is the absolute path, without links, of something that need not exist yet.
func realPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = realPath(parent)
		resolved = filepath.Join(resolved, filepath.Base(path))
	} else if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	if err == nil && !utf8.ValidString(resolved) {
		err = fmt.Errorf("the path %q is not UTF-8; rename it", resolved)
	}
	return resolved, err
}

// within reports whether path is root or lies below it.
func within(path, root string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
