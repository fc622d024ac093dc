package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/node/space"
)

const (
	sharedIgnore = ".copseignore"
	// LocalIgnore holds the rules of one device, and is not synced.
	LocalIgnore = ".copseignore.local"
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
/.stfolder*
/.stignore
/.stversions
.syncthing.*
~syncthing~*
`

var litter = func() *gitignore.Matcher {
	m := gitignore.New("")
	m.AddPatterns([]byte(litterPatterns), "")
	return m
}()

// ignores says which paths are neither sent nor fetched.
type ignores struct {
	// shared stands for the team's file while a device that joins has yet to write it.
	shared  []byte
	sum     space.Digest
	matcher *gitignore.Matcher
	last    map[string]lastRules // by file
}

// lastRules are what an ignore file held when it last seemed whole.
type lastRules struct {
	data  []byte
	until time.Time // set once the file is found cut short
}

// outlast keeps a file's rules for a moment after it is moved aside, emptied or cut short, which is how a save begins.
func (i *ignores) outlast(name string, data []byte) []byte {
	last := i.last[name]
	switch short := len(data) < len(last.data) && bytes.HasPrefix(last.data, data); {
	case short && last.until.IsZero():
		last.until = time.Now().Add(quietEmptied)
	case !short || !time.Now().Before(last.until):
		last = lastRules{data: data}
	}
	if i.last == nil {
		i.last = map[string]lastRules{}
	}
	i.last[name] = last
	return last.data
}

// reload reads the ignore files. If one cannot be read the folder must stop,
// since it might otherwise send what is private.
func (i *ignores) reload(root *disk.Dir) error {
	patterns := [][]byte{[]byte(defaultPatterns), i.shared}
	for _, name := range []string{sharedIgnore, LocalIgnore} {
		data, err := readIgnore(root, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot read %s, so nothing is synced: %w", name, err)
		}
		if patterns = append(patterns, i.outlast(name, data)); name == sharedIgnore && bytes.Equal(data, i.shared) {
			i.shared, patterns[1] = nil, nil
		}
	}
	var text []byte
	for _, data := range patterns {
		if len(data) > 0 {
			data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
			if !bytes.ContainsRune(data, '\n') {
				data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
			}
			text = append(append(text, data...), '\n')
		}
	}
	text = fmt.Appendf(norm.NFC.Bytes(text), "!/%s\n/%s\n", sharedIgnore, LocalIgnore)
	if sum := space.Sum(text); sum != i.sum {
		i.sum, i.matcher = sum, gitignore.New("")
		i.matcher.AddPatterns(text, "")
	}
	return nil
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
	return io.ReadAll(io.LimitReader(file, maxIgnore))
}

// has takes an accent alike whether it is part of its letter or, as macOS often has it, follows it.
func (i *ignores) has(path string, dir bool) bool {
	return i.matcher.MatchPath(norm.NFC.String(path), dir)
}
