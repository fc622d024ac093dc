package folder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// parkedPrefix starts the name of a file that is stepping aside while names are exchanged.
const parkedPrefix = ".copse-moving-"

// parkedName is random, so that no peer can give it to another file.
func parkedName() string { return parkedPrefix + rand.Text() }

var errBadName = errors.New("this file system cannot hold that name; rename it on a device that has it")

// checkName refuses a peer's name unless it is one ordinary element of a path here.
func checkName(name string) error {
	switch {
	case !holds("linux", name):
		return errInert
	case !holds(runtime.GOOS, name):
		return errBadName
	}
	return nil
}

// windowsDevice matches the names that open a device there, whatever their extension.
var windowsDevice = regexp.MustCompile(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)`)

// holds reports whether a system's usual file system can have a file of exactly this name.
func holds(goos, name string) bool {
	if name == "" || name == "." || name == ".." || len(name) > maxName || strings.ContainsAny(name, "/\x00") || reserved(name) {
		return false
	}
	switch goos {
	case "darwin":
		return utf8.ValidString(name)
	case "windows":
		return utf8.ValidString(name) && !strings.ContainsAny(name, `<>:"\|?*`) && !windowsDevice.MatchString(name) &&
			!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) && strings.TrimRight(name, ". ") == name
	}
	return true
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
