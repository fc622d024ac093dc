package folder

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/unicode/norm"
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
	rules   string // a pattern on each line, the defaults first
	matcher *gitignore.Matcher
}

func newIgnores(rules string) ignores {
	matcher := gitignore.New("")
	matcher.AddPatterns(fmt.Appendf(nil, "%s!/%s\n/%s\n", rules, sharedIgnore, LocalIgnore), "")
	return ignores{rules, matcher}
}

// has takes an accent alike whether it is part of its letter or, as macOS often has it, follows it.
func (i ignores) has(path string, dir bool) bool {
	return !isRuleCopy(path) && i.matcher.MatchPath(norm.NFC.String(path), dir)
}

// A ruleHold keeps a rule in force until the ignore files have been at rest without it
// for a moment. A save may begin by removing them, and write them piece by piece.
type ruleHold struct {
	read  string    // the files' rules, when they were last read
	until time.Time // zero unless a rule is being held
}

// next gives the rules that follow those in force. A new one counts at once, unless it is a "!".
func (h *ruleHold) next(inForce string, files ruleFiles) string {
	now := time.Now()
	if files.open || files.rules != h.read {
		h.read, h.until = files.rules, now.Add(quietEmptied)
	}
	if files.dangling != nil {
		h.read, h.until = "", time.Time{} // for as long as that lasts
	}
	if files.dangling == nil && !now.Before(h.until) || len(inForce) > maxHeldRules || linesLacking(files.rules, inForce) == nil {
		h.until = time.Time{}
		return files.rules
	}
	// Out of its place, a "!" would overrule too much. One that was cut short can match far more than the whole.
	added := slices.DeleteFunc(linesLacking(inForce, files.rules), func(line string) bool {
		return line[0] == '!' || slices.Contains(files.unended, line) && strings.Contains(inForce, "\n"+strings.TrimSuffix(line, "\n"))
	})
	return inForce + strings.Join(added, "")
}

// linesLacking lists the lines of others that rules lack.
func linesLacking(rules, others string) (lines []string) {
	has := map[string]bool{}
	for line := range strings.Lines(rules) {
		has[line] = true
	}
	for line := range strings.Lines(others) {
		if !has[line] {
			lines = append(lines, line)
		}
	}
	return lines
}
