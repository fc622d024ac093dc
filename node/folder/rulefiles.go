package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/copse-p2p/copse/internal/disk"
)

const (
	sharedIgnore = ".copseignore"
	// LocalIgnore holds the rules of one device, and is not synced.
	LocalIgnore = ".copseignore.local"
)

func isRuleFile(path string) bool {
	return path == sharedIgnore || path == LocalIgnore || isRuleCopy(path)
}

// isRuleCopy reports whether a path is that of a conflict copy of the shared file. Its rules hold too.
func isRuleCopy(path string) bool {
	return strings.HasPrefix(path, sharedIgnore+".") && plainName(path) == sharedIgnore
}

// ruleFileNames lists the ignore files of a root that has these names. Later ones overrule earlier ones.
func ruleFileNames(root []string) (names []string) {
	for _, name := range root {
		if isRuleCopy(name) && len(names) < maxBlended {
			names = append(names, name)
		}
	}
	return append(names, sharedIgnore, LocalIgnore)
}

// ruleFiles is what the ignore files say at one moment.
type ruleFiles struct {
	rules    string
	unended  []string // the last of each file that has no last newline
	open     bool     // a program is writing one
	linked   bool     // one is a link, so no event tells when it changes
	dangling error    // why a link that is synced cannot be followed
}

// readRuleFiles reads the named files, after the team's texts that have yet to reach the disk.
// If one cannot be read the folder must stop, since it might otherwise send what is private.
// The exception is a link that is synced and leads nowhere: no peer may stop the folder.
func readRuleFiles(root *disk.Dir, names []string, team [][]byte, synced func(name string) bool) (ruleFiles, error) {
	var files ruleFiles
	texts := append([][]byte{[]byte(defaultPatterns)}, team...)
	for _, name := range names {
		var text []byte
		stat, err := root.Look(name)
		if err == nil && (stat.Kind == disk.File || stat.Kind == disk.Link) {
			text, err = files.read(root, name)
		}
		switch files.linked = files.linked || stat.Kind == disk.Link; {
		case err == nil, stat.Kind == disk.File && errors.Is(err, fs.ErrNotExist):
		case stat.Kind != disk.Link || errors.Is(err, fs.ErrPermission) || !synced(name):
			return files, fmt.Errorf("cannot read %s, so nothing is synced until it is mended or removed: %w", name, err)
		default:
			files.dangling = fmt.Errorf("the link cannot be followed, so no ignore rule ends meanwhile: %w", err)
		}
		texts = append(slices.DeleteFunc(texts, func(earlier []byte) bool { return bytes.Equal(earlier, text) }), text)
	}
	for _, text := range texts {
		files.add(text)
	}
	return files, nil
}

// read follows a link out of the folder only for the file that no peer can write.
func (r *ruleFiles) read(root *disk.Dir, name string) ([]byte, error) {
	open := root.OpenFile
	if name == LocalIgnore {
		open, name = os.OpenFile, filepath.Join(root.Name(), name)
	}
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	r.open = r.open || disk.Writers(file) == disk.Open
	return io.ReadAll(io.LimitReader(file, maxIgnore))
}

// add takes the patterns of one file, however it was saved.
func (r *ruleFiles) add(text []byte) {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // it replaces what it cannot decode
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var rules strings.Builder
	for line := range strings.Lines(string(norm.NFC.Bytes(text))) {
		pattern := strings.TrimRight(line, "\r\n") + "\n"
		if pattern == "\n" || pattern[0] == '#' {
			continue
		}
		if rules.WriteString(pattern); !strings.HasSuffix(line, "\n") {
			r.unended = append(r.unended, pattern)
		}
	}
	r.rules += rules.String()
}
