//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

// shell runs real programs in the device's folder.
func (d *device) shell(script string) {
	d.t.Helper()
	cmd := exec.CommandContext(patient(d.t), "sh", "-ec", script)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "HOME="+d.base)
	_, err := rig.Output(cmd)
	check(d.t, err)
}

// TestProgramsAtWork has Ana use each program while Ben edits. It runs with COPSE_PEERS=1.
func TestProgramsAtWork(t *testing.T) {
	if os.Getenv("COPSE_PEERS") == "" {
		t.Skip("needs vim, git, rsync and LibreOffice: set COPSE_PEERS=1")
	}
	src, err := rig.GoSource(t.Context())
	check(t, err)
	one, other := filepath.Join(src, "encoding"), filepath.Join(src, "text")
	const git = "git -c user.name=test -c user.email=test@example.org "
	for name, c := range map[string]struct {
		prepare, work string
		copyOf        string // what the directory "tree" must then be
		top           string // and the first line of the file that both edit
	}{
		"vim":    {work: `vim -u NONE -es -c 'set nocompatible writebackup backupcopy=no' -c '1s/top/vim/' -c wq notes`, top: "vim"},
		"sed -i": {work: `sed -i s/top/once/ notes; sed -i s/once/sed/ notes`, top: "sed"},
		"git checkout": {
			prepare: "git init -q tree; cd tree; cp -r " + one + "/. .; git add -A; " + git + "commit -qm one; git tag one; git rm -qr .;" +
				"cp -r " + other + "/. .; git add -A; " + git + "commit -qm other; git tag other; mv .git ../../git",
			work: "cd tree; mv ../../git .git; git checkout -q one; git checkout -q other; git checkout -q one; mv .git ../../git", copyOf: one,
		},
		"rsync": {prepare: "cp -r " + other + " tree", work: "rsync -a --delete " + one + "/ tree", copyOf: one},
		"tar x": {work: "mkdir tree; tar -C " + one + " -c . | tar -C tree -x", copyOf: one},
		"LibreOffice": {
			prepare: "echo first >letter.txt; soffice --headless --convert-to odt letter.txt",
			work:    "echo second >letter.txt; soffice --headless --convert-to odt letter.txt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ana, ben := pair(t, files{"notes": "top\n\nend\n", "diary": ""})
			ana.shell(c.prepare)
			meet(ana, ben)

			// His edit of the same file reaches her disk only afterwards.
			ben.must("pause", ben.dir)
			ben.write(files{"notes": "top\n\nend, by ben\n"})
			if c.top == "" {
				c.top = "top"
				ben.must("resume", ben.dir)
			}
			var diary strings.Builder
			done := make(chan struct{})
			go func() { defer close(done); ana.shell(c.work) }()
			for line, working := 0, true; working; line++ {
				fmt.Fprintln(&diary, "line", line)
				ben.write(files{"diary": diary.String()})
				ben.status()
				select {
				case <-done:
					working = false
				default:
				}
			}
			ben.must("resume", ben.dir)
			meet(ana, ben)

			got, err := ben.read()
			check(t, err)
			if got["notes"] != c.top+"\n\nend, by ben\n" || got["diary"] != diary.String() {
				t.Errorf("the notes are %q, and the diary is %q", got["notes"], got["diary"])
			}
			for name := range got {
				if !strings.HasPrefix(name, "tree/") && !strings.HasPrefix(name, "letter.") && name != "notes" && name != "diary" {
					t.Errorf("%s was left behind", name)
				}
			}
			if c.copyOf != "" {
				check(t, readTree(t, c.copyOf).Check(ben.path("tree")))
			}
			ben.lists()
		})
	}
}
