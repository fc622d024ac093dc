package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/copse-p2p/copse/internal/rig"
)

// bulkName is the directory that holds all of a scene's files but its note.
const bulkName = "bulk"

// A scene is a folder in which the commands are timed.
type scene struct {
	name    string
	bulk    func(dir string) error
	prepare func(context.Context, *visit) error // once two devices hold it
}

var scenes = []scene{
	{name: "tiny", bulk: oneDirectory(10)},
	{name: "files-10k", bulk: nested(10_000)},
	{name: "files-100k", bulk: nested(100_000)},
	{name: "flat-10k", bulk: oneDirectory(10_000)},
	{name: "flat-100k", bulk: oneDirectory(100_000)},
	{name: "file-1GiB", bulk: oneFile(1 << 30)},
	{name: "file-10GiB", bulk: oneFile(10 << 30)},
	{name: "edits-1k", bulk: oneDirectory(10), prepare: written(1000)},
	{name: "edits-10k", bulk: oneDirectory(10), prepare: written(10_000)}, // 40 saves on each working day of a year
	{name: "devices-5", bulk: oneDirectory(10), prepare: joinedBy(5)},
	{name: "devices-50", bulk: oneDirectory(10), prepare: joinedBy(50)},
}

func (s scene) fill(dir string) error {
	bulk := filepath.Join(dir, bulkName)
	if err := os.Mkdir(bulk, 0o755); err != nil {
		return err
	}
	if err := writeNote(dir); err != nil {
		return err
	}
	return s.bulk(bulk)
}

func nested(n int) func(string) error {
	return func(dir string) error { return writeFiles(dir, n, nestedName) }
}

func oneDirectory(n int) func(string) error {
	return func(dir string) error {
		return writeFiles(dir, n, func(i int) string { return fmt.Sprintf("message %d.eml", i) })
	}
}

func oneFile(size int64) func(string) error {
	return func(dir string) error { return rig.WriteRandom(filepath.Join(dir, "disk.img"), size, 1) }
}

// written has the two devices take turns of twenty saves. A save adds a sentence to the note,
// mostly near the last, and one time in four it replaces one.
func written(saves int) func(context.Context, *visit) error {
	return func(ctx context.Context, v *visit) error {
		random := rand.New(rand.NewPCG(1, 2))
		lines, at := slices.Collect(strings.Lines(string(note(0)))), 0
		for turn := range saves / 20 {
			_, err := v.pair.saveEach(ctx, turn%2, 20, 0, func(int) []byte {
				if at += random.IntN(3); random.IntN(10) == 0 || at >= len(lines) {
					at = random.IntN(len(lines))
				}
				words := make([]string, 8)
				for i := range words {
					words[i] = strconv.FormatUint(random.Uint64N(1<<24), 36)
				}
				lines = slices.Replace(lines, at, at+random.IntN(4)/3, strings.Join(words, " ")+".\n")
				return []byte(strings.Join(lines, ""))
			})
			if err != nil {
				return err
			}
			if copies, _ := filepath.Glob(v.ana.path("*.conflict-*")); copies != nil {
				return fmt.Errorf("turn %d left the conflict copies %q", turn, copies)
			}
		}
		return nil
	}
}

// joinedBy has more devices join, each beside those that already run, until there are so many.
func joinedBy(devices int) func(context.Context, *visit) error {
	return func(ctx context.Context, v *visit) error {
		for i := 2; i < devices; i++ {
			base := filepath.Join(v.ana.Home, "..", "..", strconv.Itoa(i))
			d := newCopseDevice(v.ana.Binary, deviceDirs{home: filepath.Join(base, "home"), folder: filepath.Join(base, "folder")})
			ticket, err := v.ana.Run(ctx, "invite", v.ana.folder)
			if err != nil {
				return err
			}
			daemon, err := d.start(ctx)
			if err != nil {
				return err
			}
			v.others = append(v.others, daemon)
			if join := d.does(ctx, "join", ticket, d.folder); i < devices-1 {
				v.do(join)
			} else {
				v.once("the last join", join)
			}
		}
		return v.err
	}
}
