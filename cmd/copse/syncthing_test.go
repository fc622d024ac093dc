package main

import (
	"os"
	"strings"
	"testing"
)

func TestAFolderMovesOverFromSyncthing(t *testing.T) {
	t.Parallel()
	const conflictCopy = "plan.sync-conflict-20270101-120000-ABCDEFG.md"
	ana, ben := newDevice(t, "ana"), newDevice(t, "ben")
	for _, d := range []*device{ana, ben} {
		d.write(files{
			"plan.md": "plan", conflictCopy: "other plan", ".stignore": "(?d)*.key\n", d.name + ".key": "secret",
			".stfolder/" + d.name: "", ".stversions/" + d.name: "old", ".syncthing." + d.name + ".tmp": "half",
		})
	}
	ana.share()
	ticket := ana.invite()
	ben.write(files{".stignore": "{*.key\n"})
	ben.fails(exitFailed, "line 1 of .stignore", "join", ticket, ben.dir)
	ben.write(files{".stignore": "*.key\n"})
	joined := ben.try("join", ticket, ben.dir, "--no-run")
	if check(t, joined.Wait()); !strings.Contains(joined.Stdout(), "as writer") || !strings.Contains(joined.Stderr(), "now in .copseignore.local") {
		t.Errorf("join says:\n%s%s", joined.Stdout(), joined.Stderr())
	}
	ana.sync()

	var published []string
	for _, event := range decode[[]struct{ Path string }](ana, "log", ana.dir) {
		published = append(published, event.Path)
	}
	if len(published) != 2 || len(ana.conflicts()) > 0 {
		t.Errorf("the folder has %q, and the conflicts %v", published, ana.conflicts())
	}
	_, err := os.Stat(ben.path("ben.key"))
	check(t, err)
}
