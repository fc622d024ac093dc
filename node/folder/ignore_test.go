package folder

import (
	"errors"
	"os"
	"path/filepath"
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

func TestRulesHoldWhileTheirFileIsBeingSaved(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	for _, name := range []string{sharedIgnore, LocalIgnore} {
		rules, secret := filepath.Join(ana.dir, name), "secret"+name
		ana.write(name, secret+"\n")
		ana.sync()
		ana.write(secret, "private")
		known := func(m *mirror) bool { return m.index.root.children[secret] != nil }
		for _, begin := range []func() error{
			func() error { return os.Truncate(rules, 0) },
			func() error { return os.Truncate(rules, 3) },
			func() error { return os.Rename(rules, rules+"~") },
		} {
			ana.inside(func(m *mirror) {
				m.rescan = true
				if err := errors.Join(begin(), m.step()); err != nil || known(m) {
					t.Errorf("the scan in the midst of saving %s gave %v, and found %s", name, err, secret)
				}
				ana.write(name, secret+"\n")
			})
			ana.sync()
		}
		check(t, os.Remove(rules))
		check(t, ana.await(ana.ctx, func(m *mirror) (bool, error) { return known(m), nil }))
	}
}

// A watcher would tell of them too, but maybe after Sync has returned.
func TestRulesThatArriveAreReadWithoutAWatcher(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ben.inside(func(m *mirror) { m.watcher.close() })
	ana.write(sharedIgnore, "draft\n")
	ana.sync()
	check(t, ben.await(ben.ctx, func(m *mirror) (bool, error) {
		written := m.index.root.children[sharedIgnore] != nil && len(m.due) == 0
		if written && !m.ignores.has("draft", false) {
			return true, errors.New("the folder is at rest under its old rules")
		}
		return written, nil
	}))
}
