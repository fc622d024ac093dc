package disk

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"
)

func folderWith(t *testing.T, names ...string) *Dir {
	t.Helper()
	d, err := OpenFolder(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	for _, name := range names {
		if err := d.WriteFile(name, []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func holds(t *testing.T, d *Dir, name, want string) {
	t.Helper()
	if got, err := d.ReadFile(name); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

type renamer func(*Dir, string, *Dir, string) error

func TestMoveNeverReplaces(t *testing.T) {
	for name, move := range map[string]renamer{"native": Move, "portable": moveChecked} {
		t.Run(name, func(t *testing.T) {
			d := folderWith(t, "a", "b")
			before, _ := d.Look("a")
			if err := move(d, "a", d, "b"); !errors.Is(err, fs.ErrExist) {
				t.Errorf("moving onto a file: %v", err)
			}
			holds(t, d, "b", "b")
			if err := move(d, "a", d, "../escaped"); err == nil {
				t.Fatal("a file left the folder")
			}
			if err := move(d, "a", d, "c"); err != nil {
				t.Fatal(err)
			}
			if after, _ := d.Look("c"); !after.Renamed(before) {
				t.Errorf("%+v became %+v", before, after)
			}
			if gone, err := d.Look("a"); gone.Kind != Absent || err != nil {
				t.Errorf("the old name is %+v, %v", gone, err)
			}
		})
	}
}

func TestSwapKeepsWhatItReplaced(t *testing.T) {
	for name, swap := range map[string]renamer{"native": Swap, "portable": swapLinked} {
		t.Run(name, func(t *testing.T) {
			d := folderWith(t, "new", "old")
			if err := swap(d, "new", d, "old"); err != nil {
				t.Fatal(err)
			}
			holds(t, d, "old", "new")
			holds(t, d, "new", "old")
		})
	}
}

func TestWritersSeesAnOpenFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	d := folderWith(t, "a")
	reader, err := d.Read("a")
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	writer, err := d.OpenFile("a", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if use := Writers(reader); use != Open {
		t.Errorf("with a writer: %d", use)
	}
	writer.Close()
	if use := Writers(reader); use != Closed {
		t.Errorf("with none: %d", use)
	}
}
