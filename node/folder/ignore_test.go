package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/space"
)

// rulesOf reads an ignore file with these bytes.
func rulesOf(t *testing.T, text string) ignores {
	root := must(disk.OpenFolder(t.TempDir()))
	defer root.Close()
	check(t, root.WriteFile(sharedIgnore, []byte(text), 0o644))
	return newIgnores(must(readRuleFiles(root, ruleFileNames(nil), nil, nil)).rules)
}

func TestIgnoreFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"a\nb\n", "a\r\nb", "a\rb\r", "a  \nb \n", "\uFEFFa\nb\n", "\xff\xfea\x00\r\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00b",
	} {
		if i := rulesOf(t, text); !i.has("a", false) || !i.has("dir/b", false) || i.has("c", false) {
			t.Errorf("%q is misread", text)
		}
	}
}

func TestARuleMatchesEitherFormOfAnAccent(t *testing.T) {
	if i := rulesOf(t, "caf\u00e9\nthe\u0301\n"); !i.has("cafe\u0301", false) || !i.has("th\u00e9", false) || i.has("cafe", false) {
		t.Error("a file is sent that its user meant to ignore")
	}
}

func TestAConflictCopyOfTheRulesIsSyncedAndItsBackupsAreNot(t *testing.T) {
	const name = sharedIgnore + ".conflict-ben"
	if i := rulesOf(t, ".*\n"); i.has(name, false) || !i.has(name+"~", false) || !i.has(name+".swp", false) {
		t.Error("they are mistaken for each other")
	}
}

func TestARuleEndsOnlyOnceTheFilesAreAtRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hold ruleHold
		var inForce string
		for i, step := range []struct {
			after      time.Duration
			text, want string
			open       bool
			dangling   error
		}{
			{text: "a\n*.key\n", want: "a\n*.key\n"},
			{text: "a\n*.key\nb", want: "a\n*.key\nb\n"},
			{text: "c\n*", want: "a\n*.key\nb\nc\n", open: true},
			{after: time.Minute, text: "c\n*", want: "a\n*.key\nb\nc\n", open: true},
			{after: time.Minute, text: "c\n*.key\n", want: "a\n*.key\nb\nc\n"},
			{after: quietEmptied - 1, text: "c\n*.key\n", want: "a\n*.key\nb\nc\n"},
			{after: 1, text: "c\n*.key\n", want: "c\n*.key\n"},
			{text: "!a.*\n*.key\n", want: "c\n*.key\n"},
			{after: time.Minute, want: "c\n*.key\n", dangling: fs.ErrNotExist},
			{after: time.Minute, want: "c\n*.key\n", dangling: fs.ErrNotExist},
			{text: "c\n", want: "c\n*.key\n"},
			{after: quietEmptied, text: "c\n", want: "c\n"},
		} {
			time.Sleep(step.after)
			files := ruleFiles{open: step.open, dangling: step.dangling}
			files.add([]byte(step.text))
			if inForce = hold.next(inForce, files); inForce != step.want {
				t.Fatalf("after step %d the rules are %q, want %q", i, inForce, step.want)
			}
		}
	})
}

// hasSent reports whether the ops have ever named a path.
func (d *device) hasSent(path string) bool {
	var err error
	d.inside(func(m *mirror) { m.view(func(store *dag.Store) { _, err = m.model.lookup(store, path) }) })
	return err == nil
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
			func() error { return os.WriteFile(rules, []byte("a first line\n"), 0o644) },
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

func TestBothSidesOfAConflictOfRulesHold(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ben.inside(func(*mirror) {
		for _, d := range []*device{ana, ben} {
			d.write(sharedIgnore, d.config.Device+".key\n")
			d.write(d.config.Device+".key", "private")
		}
		ana.sync()
	})
	for _, d := range []*device{ben, ana, ben} {
		d.sync()
	}
	for _, d := range []*device{ana, ben} {
		check(t, d.await(d.ctx, func(m *mirror) (bool, error) { return m.rules.until.IsZero() && len(m.due) == 0, nil }))
		if name := d.config.Device + ".key"; len(d.Conflicts()) != 1 || d.hasSent(name) {
			t.Errorf("beside the conflicts %v, %s was sent", d.Conflicts(), name)
		}
	}
}

func TestAFileThatIsPutBackStaysWhenTheRulesChange(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	ana.write("f", "wanted")
	ana.sync()
	check(t, os.Remove(filepath.Join(ana.dir, "f")))
	ana.sync()
	ana.inside(func(m *mirror) {
		ana.write(LocalIgnore, "other\n")
		ana.write("f", "wanted")
		m.rescan = true
	})
	ana.sync()
	if ben.sync(); !slices.Contains(ben.names(), "f") {
		t.Errorf("ben has %q, and ana %q", ben.names(), ana.names())
	}
}

func TestTheTeamsRulesOutlastAJoinThatIsCutShort(t *testing.T) {
	t.Parallel()
	for _, linked := range []bool{false, true} {
		ana, ben := pair(t)
		check(t, ben.Close())
		if ana.write(".gitignore", ".env\n"); linked {
			check(t, os.Symlink(".gitignore", filepath.Join(ana.dir, sharedIgnore)))
		} else {
			ana.write(sharedIgnore, ".env\n")
		}
		ana.sync()
		ben.write(".env", "private")
		check(t, errors.Join(ben.config.Space.Pull(ben.ctx), Claim(ben.dir, ben.config.Space.Origin())))

		for range 2 {
			m := must(openMirror(ben.ctx, ben.config, ben.config.Space.Subscribe(), newWatcher(ben.dir)))
			m.transfers.close() // No file arrives.
			check(t, rig.Until(ben.ctx, time.Millisecond, func() error {
				if err := m.step(); err != nil || !m.joining && m.rules.until.IsZero() {
					return err
				}
				return errJoining
			}))
			m.close()
		}

		ben.Folder = must(Open(ben.config))
		if ben.sync(); ben.hasSent(".env") {
			t.Errorf("it was sent, with linked rules: %v", linked)
		}
		check(t, ben.await(ben.ctx, func(m *mirror) (bool, error) { return m.stamp.Team == nil, nil }))
	}
}

func TestRulesBehindALinkHoldOrStopTheFolder(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	outside := filepath.Join(t.TempDir(), "rules")
	check(t, os.WriteFile(outside, []byte("mine\n"), 0o644))
	ana.write(".gitignore", "")
	check(t, errors.Join(os.Symlink(outside, filepath.Join(ana.dir, LocalIgnore)), os.Symlink(".gitignore", filepath.Join(ana.dir, sharedIgnore))))
	ana.sync()
	for _, name := range []string{".gitignore", "mine", "ours", "public"} {
		ana.write(name, "ours\n")
	}
	if ben.receives("public", "ours\n"); ana.hasSent("mine") || ana.hasSent("ours") {
		t.Errorf("ben has %q", ben.names())
	}

	check(t, os.Remove(outside))
	if err := ana.Sync(ana.ctx); err == nil || !strings.Contains(err.Error(), "cannot read "+LocalIgnore) {
		t.Errorf("with its rules gone, a sync gave %v", err)
	}
}

func TestAPeersLinkToNowhereStopsNothing(t *testing.T) {
	t.Parallel()
	ana, mallory := pair(t)
	check(t, mallory.Close())
	target, blocks := cut([]byte("/"))
	check(t, mallory.config.Space.PutBlocks(blocks))
	check(t, mallory.config.Space.EditWith(func(store *dag.Store) space.Records {
		g := &gestures{store: store, model: newModel(mallory.config.Space.Origin())}
		g.put(g.create(g.model.root, sharedIgnore), (&version{Form: formLink, Content: target}).value(), nil)
		return nil
	}))
	check(t, mallory.config.Space.Flush(mallory.ctx))
	if ana.sync(); !slices.Contains(ana.names(), sharedIgnore) {
		t.Errorf("ana has %q", ana.names())
	}
	ana.sync()
}

// withPrivateFile gives ben a file that he ignores by its path, in a directory that both have.
func withPrivateFile(t *testing.T, path string) (ana, ben *device) {
	t.Parallel()
	ana, ben = pair(t)
	ben.write(LocalIgnore, "/"+path+"\n")
	check(t, os.MkdirAll(filepath.Join(ben.dir, filepath.Dir(path)), 0o755))
	ben.write(path, "mine")
	ben.sync()
	ana.sync()
	return ana, ben
}

func TestAnothersMoveSendsNothingThatIsIgnoredHere(t *testing.T) {
	ana, ben := withPrivateFile(t, "project/notes/private")
	check(t, os.Rename(filepath.Join(ana.dir, "project"), filepath.Join(ana.dir, "renamed")))
	ana.sync()
	if err := ben.Sync(ben.ctx); err == nil || !strings.Contains(err.Error(), `"project/notes/private" is ignored`) {
		t.Errorf("the sync gave %v", err)
	}

	ben.write(LocalIgnore, "/renamed/notes/private\n")
	if ben.sync(); ben.hasSent("renamed/notes/private") || !slices.Contains(ben.names(), "renamed/notes/private") {
		t.Errorf("it was sent, or is not among %q", ben.names())
	}
}

func TestADirectoryThatIsMadeAgainKeepsWhatWasIgnoredInIt(t *testing.T) {
	ana, ben := withPrivateFile(t, "project/private")
	check(t, os.Remove(filepath.Join(ana.dir, "project")))
	ana.sync()
	check(t, os.Mkdir(filepath.Join(ana.dir, "project"), 0o755))
	ana.write("project/new", "ours")
	ana.sync()
	if ben.sync(); !slices.Equal(ben.names(), []string{LocalIgnore, "project", "project/new", "project/private"}) {
		t.Errorf("ben has %q", ben.names())
	}
}

func TestAJoinersOwnLinkToNowhereStopsTheFolder(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	check(t, ben.Close())
	ana.write(sharedIgnore, "theirs\n")
	ana.sync()
	ben.write("mine", "private")
	check(t, errors.Join(os.Symlink("../rules", filepath.Join(ben.dir, sharedIgnore)), ben.config.Space.Pull(ben.ctx)))
	check(t, Claim(ben.dir, ben.config.Space.Origin()))
	ben.Folder = must(Open(ben.config))
	if err := ben.Sync(ben.ctx); err == nil || !strings.Contains(err.Error(), "cannot read "+sharedIgnore) {
		t.Errorf("the sync gave %v", err)
	}
}
