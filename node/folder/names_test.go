package folder

import (
	"strings"
	"testing"
)

func TestWhichSystemsHoldAName(t *testing.T) {
	const all = "linux darwin windows"
	for name, want := range map[string]string{
		"notes.md": all, ".hidden": all, "語": all, "console": all, "COM10": all, " lead": all,
		"a:b": "linux darwin", "why?": "linux darwin", `a\b`: "linux darwin", "dot.": "linux darwin", "space ": "linux darwin",
		"CON": "linux darwin", "nul.tar.gz": "linux darwin", "Com1 .txt": "linux darwin", "lpt²": "linux darwin", "bell\a": "linux darwin",
		"caf\xe9": "linux",
		"":        "", ".": "", "..": "", "a/b": "", "/": "", "a\x00": "", ".copse": "", ".Copse. ": "", strings.Repeat("n", 256): "",
	} {
		for _, goos := range strings.Fields(all) {
			if holds(goos, name) != strings.Contains(want, goos) {
				t.Errorf("%q on %s: got %v", name, goos, holds(goos, name))
			}
		}
	}
}

func TestNamesThatSomeSystemTakesForOne(t *testing.T) {
	if !alike("Readme", "README") || !alike("caf\u00e9", "CAFE\u0301") || alike("a", "b") {
		t.Error("case and Unicode form are all that may differ")
	}
}

func TestConflictNames(t *testing.T) {
	for _, c := range []struct{ name, device, want string }{
		{"plan.md", "ana", "plan.conflict-ana.md"},
		{"Makefile", "ana", "Makefile.conflict-ana"},
		{".bashrc", "ana", ".bashrc.conflict-ana"},
		{"a.md", "../b\x1b.c", "a.conflict----b--c.md"},
	} {
		if got := conflictName(c.name, c.device, 1); got != c.want || plainName(got) != c.name {
			t.Errorf("%q from %q is %q, which stands for %q", c.name, c.device, got, plainName(got))
		}
	}
	if long := conflictName(strings.Repeat("語", 84)+".md", strings.Repeat("d", 64), 12); !holds("windows", long) || !strings.HasSuffix(long, "-12.md") {
		t.Errorf("got %q", long)
	}
}
