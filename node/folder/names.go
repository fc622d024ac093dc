package folder

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// parkedPrefix starts the name of a file that is stepping aside while names are exchanged.
const parkedPrefix = ".copse-moving-"

var errBadName = errors.New("this file system cannot hold that name; rename it on a device that has it")

// checkName refuses a peer's name unless it is one ordinary element of a path here.
func checkName(name string) error {
	if len(name) > maxName || name == "." || !filepath.IsLocal(name) || filepath.Base(name) != name ||
		strings.ContainsRune(name, 0) || reserved(name) {
		return errBadName
	}
	return nil
}

// reserved reports whether some file system would take name for Copse's own directory.
func reserved(name string) bool { return strings.EqualFold(strings.TrimRight(name, ". "), StateDir) }

// alike reports whether some file system would take two names for one.
func alike(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

// conflictName is name.conflict-DEVICE.ext, with a number from the second attempt on.
func conflictName(name, device string, attempt int) string {
	device = strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_') {
			return r
		}
		return '-'
	}, device)
	mark := ".conflict-" + clip(device, 32)
	if attempt > 1 {
		mark += fmt.Sprint("-", attempt)
	}
	ext := path.Ext(name)
	if ext == name || len(ext) > 32 {
		ext = ""
	}
	return clip(strings.TrimSuffix(name, ext), maxName-len(mark)-len(ext)) + mark + ext
}

var conflictMark = regexp.MustCompile(`\.conflict-[\w-]*`)

// plainName undoes conflictName.
func plainName(name string) string { return conflictMark.ReplaceAllString(name, "") }

// clip shortens text to a number of bytes, between characters.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "")
}
