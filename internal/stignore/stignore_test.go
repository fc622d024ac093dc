package stignore

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/git-pkgs/gitignore"
)

func folder(rules string) fstest.MapFS {
	return fstest.MapFS{name: {Data: []byte(rules)}, "sub/more": {Data: []byte("/more\n#include last\n")}, "sub/last": {Data: []byte("last")}}
}

var cases = []struct{ rules, ignored, synced string }{
	{"foo\r\n  // bar\r\n", "foo d/foo e/foo/a", "foofoo bar"},
	{"/foo", "foo/a", "d/foo"},
	{"d/foo", "d/foo e/d/foo", "foo"},
	{"d/", "d/a e/d/b/c", "f/d"},
	{"!keep.log\n*.log", "a.log d/a.log", "keep.log d/keep.log"},
	{"*.log\n!keep.log", "a.log keep.log", "a"},
	{"/d/secret\n!/d\n*", "a e/a d/secret", "d/a d/e/a"},
	{"(?d)(?i)Thumb[a-c].x\n(?i)\\ok", "THUMBB.X thumba.x OK", "thumbd.x"},
	{"*.{jpg,{mp,mk}4}", "a.jpg a.mp4 d/a.mk4", "a.mp a.png"},
	{`\{a\}`, "{a}", "a"},
	{"te**st", "test tea/b/rest d/te/st", "tes d/st"},
	{"**.tmp\n/d/**/x\n/cache**", "a/b.tmp d/e/f/x cached/a", "x e/cached"},
	{"#tag\n?.c", "#tag d/#tag a.c", "tag ab.c"},
	{"#include sub/more", "more d/last", "d/more"},
	{"!.*\n!*.tmp\n*", "a .stversions/a .stfolder .stignore .syncthing.a.tmp ~syncthing~a.tmp", ".vimrc .d/a a.tmp"},
	{"!/d/**/*.key\n!/**/x\n*.key\nx", "d/a.key x", "d/e/a.key d/e/f/a.key d/x"},
	{"[^a]\n(?i)[^b]c", "a ^ bc BC", "b ac"},
	{"!!a\n*", "a", "!a"},
}

func TestTheSameFilesAreIgnored(t *testing.T) {
	for _, c := range cases {
		text, err := Translate(folder(c.rules), "linux")
		if err != nil {
			t.Fatal(err)
		}
		matcher := gitignore.New("")
		matcher.AddPatterns(text, "")
		for want, paths := range map[bool]string{true: c.ignored, false: c.synced} {
			for path := range strings.FieldsSeq(paths) {
				if matcher.MatchPath(path, false) != want {
					t.Errorf("%q became %q, and ignoring %s is not %v", c.rules, text, path, want)
				}
			}
		}
	}
}

func TestOtherPlatformsIgnoreCase(t *testing.T) {
	if text, err := Translate(folder(`\d\1`), "windows"); !strings.HasSuffix(string(text), "\n/[dD]/1\n") {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWhatCannotBeTranslatedIsRefused(t *testing.T) {
	for rules, cause := range map[string]string{
		"a\n{b,c":                    "line 2 of .stignore: a { is not closed",
		"[a":                         "not closed",
		"[!/]*.key":                  "a /",
		"#include gone":              "gone",
		"#include sub":               "not a file",
		"#include .stignore":         "twice",
		"#escape=|":                  "escapes",
		"\xff\xfea\x00":              "encoding",
		strings.Repeat("{a,b}", 40):  "more than",
		strings.Repeat("a", 5000):    "longer than",
		strings.Repeat("a\n", 1<<19): "more than",
	} {
		if text, err := Translate(folder(rules), "linux"); text != nil || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q gave %.40q, %v; want %q", rules, text, err, cause)
		}
	}
}
