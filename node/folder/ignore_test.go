package folder

import (
	"testing"

	"github.com/copse-p2p/copse/internal/disk"
)

func TestIgnoreFilesAsPeopleSaveThem(t *testing.T) {
	root := must(disk.OpenFolder(t.TempDir()))
	defer root.Close()
	for _, rules := range []string{
		"a\nb\n", "a\r\nb", "a\rb\r", "a  \nb \n", "\uFEFFa\nb\n", "\xff\xfea\x00\r\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00b",
	} {
		var i ignores
		check(t, root.WriteFile(sharedIgnore, []byte(rules), 0o644))
		if check(t, i.reload(root)); !i.has("a", false) || !i.has("dir/b", false) || i.has("c", false) {
			t.Errorf("%q is misread", rules)
		}
	}
}

func TestARuleMatchesEitherFormOfAnAccent(t *testing.T) {
	root := must(disk.OpenFolder(t.TempDir()))
	defer root.Close()
	var i ignores
	check(t, root.WriteFile(sharedIgnore, []byte("caf\u00e9\nthe\u0301\n"), 0o644))
	if check(t, i.reload(root)); !i.has("cafe\u0301", false) || !i.has("th\u00e9", false) || i.has("cafe", false) {
		t.Error("a file is sent that its user meant to ignore")
	}
}
