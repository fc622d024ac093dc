package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// buildOffBy builds the program with a time.Now that is wrong. No process can have a wall
// clock of its own, and Go reads the machine's without a library call that could be replaced.
func buildOffBy(t *testing.T, by time.Duration) string {
	source, err := rig.GoSource(t.Context())
	check(t, err)
	dir, file := t.TempDir(), filepath.Join(source, "time", "time.go")
	text, err := os.ReadFile(file)
	check(t, err)
	// The error is set by the linker, so that everything is compiled only once.
	const reading = "sec, nsec, mono := runtimeNow()\n"
	wrong := strings.Replace(string(text), reading, reading+"by, _ := ParseDuration(offBy)\nsec += int64(by / Second)\n", 1) + "var offBy string\n"
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {file: filepath.Join(dir, "time.go")}})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "time.go"), []byte(wrong), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))
	built, err := rig.Build(t.Context(), dir, "-overlay", filepath.Join(dir, "overlay.json"), fmt.Sprint("-ldflags=-w -X time.offBy=", by))
	check(t, err)
	return built
}

func TestLargeClockErrorsStopNoDevice(t *testing.T) {
	needRoom(t)
	for _, by := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			ana, cleo := pair(t, files{"plan": "top\n\nend\n"})
			ben := newDevice(t, "ben")
			ben.Binary = buildOffBy(t, by)
			ben.join(ana.invite())
			ben.receives(files{"plan": "top\n\nend\n"})

			// These are too large to go with the news, so each side needs the other's permit.
			large := "\x00" + strings.Repeat("large", 1<<18)
			ben.write(files{"ben's": large + "ben"})
			cleo.write(files{"cleo's": large + "cleo"})
			meet(ana, ben, cleo)
			apart(func() {
				ana.write(files{"plan": "top, by ana\n\nend\n"})
				ben.write(files{"plan": "top\n\nend, by ben\n"})
			}, ana, ben, cleo)
			cleo.holds(files{"plan": "top, by ana\n\nend, by ben\n", "ben's": large + "ben", "cleo's": large + "cleo"})
			if off := time.Until(cleo.log("ben's")[0].Time); (off - by).Abs() > time.Hour {
				t.Errorf("ben's clock was only %v off", off)
			}
		})
	}
}
