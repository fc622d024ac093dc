// Package stignore turns Syncthing's ignore rules into gitignore syntax.
//
// The result ignores what the rules did, except that "?", classes and "(?i)" then know only
// ASCII. It may ignore more: in gitignore syntax a "!" takes nothing back from inside an
// ignored directory. A line that cannot be read is an error, and is never left out.
package stignore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	name = ".stignore"
	// maxBytes bounds all the files that are read, and the result.
	maxBytes = 1 << 19
	// maxPattern bounds one line.
	maxPattern = 1 << 12
	// own follows rules that have a "!", which would otherwise take these back from a folder's defaults.
	own = "# Syncthing's own files, which it never synced.\n/.stfolder*\n/.stignore\n/.stversions\n.syncthing.*\n~syncthing~*"
)

var errTooLong = fmt.Errorf("the rules take more than %d KiB", maxBytes>>10)

// Translate returns the rules of the folder at root as Syncthing reads them on
// that platform, or nil if there are none.
func Translate(root fs.FS, goos string) ([]byte, error) {
	if _, err := fs.Lstat(root, name); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	t := translation{root: root, goos: goos}
	if err := t.include(name); err != nil || t.lines == nil {
		return nil, err
	}
	slices.Reverse(t.lines)
	if slices.ContainsFunc(t.lines, func(line string) bool { return strings.HasPrefix(line, "!") }) {
		t.lines = append(t.lines, own)
	}
	return []byte("# From " + name + ", in reverse: here the last pattern that matches decides.\n" + strings.Join(t.lines, "\n") + "\n"), nil
}

type translation struct {
	root          fs.FS
	goos          string
	files         []string
	lines         []string
	read, written int
}

func (t *translation) include(file string) error {
	if slices.Contains(t.files, file) {
		return fmt.Errorf("%q is included twice", file)
	}
	t.files = append(t.files, file)
	text, err := t.readFile(file)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line = strings.TrimSpace(line)
		if t.goos == "windows" {
			line = strings.ReplaceAll(line, `\`, "/")
		}
		switch other, includes := strings.CutPrefix(line, "#include"); {
		case line == "", strings.HasPrefix(line, "//"):
		case len(line) > maxPattern:
			err = fmt.Errorf("it is longer than %d bytes", maxPattern)
		case includes:
			err = t.include(path.Join(path.Dir(file), strings.TrimSpace(other)))
		case strings.HasPrefix(line, "#escape"), strings.ContainsRune(line, 0), t.goos == "windows" && strings.Contains(line, "|"):
			err = errors.New("its escapes or its encoding cannot be translated")
		default:
			err = t.add(line)
		}
		if err != nil {
			return fmt.Errorf("line %d of %s: %w", i+1, file, err)
		}
	}
	return nil
}

func (t *translation) readFile(file string) (string, error) {
	if info, err := fs.Stat(t.root, file); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%q is not a file", file)
	}
	f, err := t.root.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if t.read += len(text); t.read > maxBytes {
		return "", errTooLong
	}
	return string(text), err
}

var (
	prefixes = regexp.MustCompile(`^(\(\?[id]\))*!?(\(\?[id]\))*`)
	// A token is an escaped character, a class, a run of stars, or one character.
	token = regexp.MustCompile(`\\.|\[(?:\\.|[^]\\])+]|\*+|.`)
)

func (t *translation) add(line string) error {
	prefix := prefixes.FindString(line)
	pattern, sign := line[len(prefix):], ""
	if strings.Contains(prefix, "!") {
		sign = "!"
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	tokens := token.FindAllString(pattern, -1)
	for i, token := range tokens {
		switch {
		case token[0] == '[' && strings.Contains(token, "/"):
			return errors.New("a class with a / cannot be translated")
		case strings.HasPrefix(token, "[^"): // Only "!" negates a class there.
			tokens[i] = `[\` + token[1:]
		case sign == "!" && token == "**" && i > 0 && i+1 < len(tokens) && tokens[i-1] == "/" && tokens[i+1] == "/":
			tokens[i] = "*/**" // There it stands for at least one directory, and here for any number.
		}
		if strings.Contains(prefix, "(?i)") || t.goos == "darwin" || t.goos == "windows" {
			tokens[i] = eitherCase(tokens[i])
		}
	}
	return expand("", tokens, func(glob string) error {
		switch {
		case glob == "*", glob == "**": // This way a "!" takes back a directory with all that it holds.
			glob = "/*"
		case strings.HasPrefix(glob, "/"), strings.HasPrefix(glob, "**/"):
		case strings.Contains(glob, "/"), strings.IndexAny(glob, "#!") == 0:
			glob = "**/" + glob
		}
		if t.written += len(glob) + 2; t.written > maxBytes {
			return errTooLong
		}
		t.lines = append(t.lines, sign+glob)
		return nil
	})
}

// expand emits done, followed by each glob that rest stands for. Braces and "**" inside a name stand for several.
func expand(done string, rest []string, emit func(string) error) error {
	for i, first := range rest {
		var choices [][]string
		before, after := done+strings.Join(rest[:i], ""), rest[i+1:]
		switch {
		case first == "[", first == `\`:
			return fmt.Errorf("a %s is not closed", first)
		case first == "{":
			if choices, after = alternatives(after); choices == nil {
				return errors.New("a { is not closed")
			}
		case strings.HasPrefix(first, "**"):
			left, right := before == "" || strings.HasSuffix(before, "/"), len(after) == 0 || after[0] == "/"
			switch {
			case left && right:
				continue
			case len(after) == 0, before == "": // Any pattern covers what lies below a match, and starts at any depth.
				choices = [][]string{{"*"}}
			default:
				choices = [][]string{{"*"}, {"*/**/*"}}
			}
		default:
			continue
		}
		for _, choice := range choices {
			if err := expand(before, slices.Concat(choice, after), emit); err != nil {
				return err
			}
		}
		return nil
	}
	return emit(done + strings.Join(rest, ""))
}

// alternatives splits what follows a "{" at its own commas, and returns what follows its "}".
func alternatives(tokens []string) (choices [][]string, after []string) {
	start, depth := 0, 0
	for i, token := range tokens {
		switch {
		case token == "{":
			depth++
		case token == "}" && depth > 0:
			depth--
		case token == "}":
			return append(choices, tokens[start:i]), tokens[i+1:]
		case token == "," && depth == 0:
			choices, start = append(choices, tokens[start:i]), i+1
		}
	}
	return nil, nil
}

// eitherCase makes a token match in upper and lower case.
func eitherCase(token string) string {
	lower, upper := strings.ToLower(token), strings.ToUpper(token)
	switch letter := strings.TrimPrefix(token, `\`); {
	case lower == upper:
		return token
	case token[0] == '[':
		return strings.TrimSuffix(lower, "]") + strings.TrimPrefix(upper[1:], "!")
	case letter[0] <= unicode.MaxASCII:
		return "[" + strings.ToLower(letter) + strings.ToUpper(letter) + "]"
	}
	return token
}
