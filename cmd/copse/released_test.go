package main

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// testdata/homes holds what each released format stored: a founder's home with its
// embedded committee and its folder, and an operator's replica. Never change one.
// A release with a new format adds its own:
//
//	COPSE_KEEP=format-2 go test ./cmd/copse -run TestKeepHomes

var (
	keptProse = strings.Repeat("A line that makes an edit too long to travel in its version.\n", 40)
	keptFiles = files{
		"notes/plan.md": "top, by ana\n\nend, by ben\n" + keptProse, "photo": "\x00second", "empty/": "",
		"rate": "x = 3\n", "rate.conflict-ana": "x = 2\n",
	}
)

func TestReleasedHomesOpenWhole(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/homes/*.zip")
	if err != nil || len(archives) == 0 {
		t.Fatal("there are no released homes", err)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			ana, replica := newDevice(t, "ana"), newDevice(t, "replica")
			ana.unpack(archive, "ana")
			replica.unpack(archive, "replica")

			replica.vote()
			if s := replica.replicaStatus(); s.State == "halted" || *s.Height == 0 {
				t.Errorf("replica status: %+v", s)
			}

			ana.start()
			ana.sync()
			ana.holds(keptFiles)
			ana.lists("text rate")
			if members := ana.members(); len(members) != 2 {
				t.Errorf("the members are %+v", members)
			}
			// A new device needs all that the home stored, and the committee to go on.
			cleo := ana.admit("cleo")
			cleo.holds(keptFiles)
			log := cleo.log("notes/plan.md")
			cleo.must("restore", cleo.path("notes/plan.md"), "--version", log[len(log)-1].Version)
			cleo.must("restore", cleo.path("gone"), "--version", cleo.log("gone")[0].Version)
			chooses("rate.conflict-ana")(cleo)
			ana.receives(files{"notes/plan.md": "top\n\nend\n", "photo": "\x00second", "empty/": "", "rate": "x = 2\n", "gone": "deleted\n"})
		})
	}
}

func TestKeepHomes(t *testing.T) {
	name := os.Getenv("COPSE_KEEP")
	if name == "" {
		t.Skip("adds to testdata/homes, under the name in COPSE_KEEP")
	}
	ana, ben := pair(t, files{"plan.md": "top\n\nend\n", "photo": "\x00first", "empty/": "", "rate": "x = 1\n", "gone": "deleted\n"})
	apart(func() {
		earlier(files{"plan.md": "top, by ana\n\nend\n", "rate": "x = 2\n"})(ana)
		ana.move("plan.md", "notes/plan.md")
		ben.write(files{"plan.md": "top\n\nend, by ben\n" + keptProse, "rate": "x = 3\n", "photo": "\x00second"})
		ben.remove("gone")
	}, ana, ben)
	ana.holds(keptFiles)
	founder := newDevice(t, "founder")
	replica := founder.operate()[0]
	founder.share()
	founder.sync()
	for _, d := range []*device{ben, ana, founder, replica} {
		d.stop()
	}

	all := t.TempDir()
	check(t, errors.Join(os.Rename(ana.base, filepath.Join(all, "ana")), os.Rename(replica.base, filepath.Join(all, "replica"))))
	file, err := os.OpenFile(filepath.Join("testdata", "homes", name+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS(all)), archive.Close(), file.Close()))
}

var (
	keptPath = regexp.MustCompile(`"path": *"[^"]*"`)
	keptPort = regexp.MustCompile(`"port": *\d+`)
)

// unpack makes the device one of an archive's, with its folder where it now is and any free port.
func (d *device) unpack(archive, name string) {
	d.t.Helper()
	zipped, err := zip.OpenReader(archive)
	check(d.t, err)
	defer zipped.Close()
	kept, err := fs.Sub(zipped, name)
	check(d.t, err)
	check(d.t, os.CopyFS(d.base, kept))
	check(d.t, filepath.WalkDir(d.Home, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".json" {
			return err
		}
		data, err := os.ReadFile(path)
		data = keptPath.ReplaceAllLiteral(data, []byte(`"path": "`+filepath.ToSlash(d.dir)+`"`))
		return errors.Join(err, os.WriteFile(path, keptPort.ReplaceAllLiteral(data, []byte(`"port": 0`)), 0o600))
	}))
}
