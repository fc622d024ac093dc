package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/copse-p2p/copse/internal/disk"
)

const (
	sharedIgnore = ".copseignore"
	localIgnore  = ".copseignore.local"
)

// litterPatterns match what file managers leave behind. It goes with its directory.
const litterPatterns = `
.DS_Store
._*
Thumbs.db
desktop.ini
.directory
`

// defaultPatterns come first, so that a user's "!" can take one back.
const defaultPatterns = litterPatterns + `
.git
**/.obsidian/workspace*.json
*~
.*.sw[a-p]
.*.swx
4913
.#*
\#*#
.~lock.*#
~$*
~*.tmp
lu*.tmp
.goutputstream-*
.*.kate-swp
*___jb_tmp___
*___jb_old___
*.crswap
`

var litter = func() *gitignore.Matcher {
	m := gitignore.New("")
	m.AddPatterns([]byte(litterPatterns), "")
	return m
}()

// ignores says which paths are neither sent nor fetched.
type ignores struct {
	patterns []byte
	matcher  *gitignore.Matcher
}

// reload reads the ignore files, and reports whether they changed. If one cannot
// be read the folder must stop, since it might otherwise send what is private.
func (i *ignores) reload(root *disk.Dir) (changed bool, err error) {
	patterns := []byte(defaultPatterns)
	for _, name := range []string{sharedIgnore, localIgnore} {
		text, err := readIgnore(root, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, fmt.Errorf("cannot read %s, so nothing is synced: %w", name, err)
		}
		patterns = append(append(patterns, text...), '\n')
	}
	patterns = append(patterns, "/"+localIgnore+"\n"...)
	if bytes.Equal(patterns, i.patterns) {
		return false, nil
	}
	i.patterns, i.matcher = patterns, gitignore.New("")
	i.matcher.AddPatterns(patterns, "")
	return true, nil
}

// readIgnore takes a directory or a dangling link for no file, and reads no more
// than maxIgnore: what a peer sends must not be able to stop the folder.
func readIgnore(root *disk.Dir, name string) ([]byte, error) {
	if info, err := root.Stat(name); errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxIgnore))
}

func (i *ignores) has(path string, dir bool) bool { return i.matcher.MatchPath(path, dir) }
