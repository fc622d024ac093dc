package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

func TestServicesKeepOddPathsWhole(t *testing.T) {
	const program, home = `/my apps/copse`, `/home/<a> & "b" 100% $c\d`
	linux, err := serviceFor("linux", program, home)
	check(t, err)
	if want := `ExecStart=":/my apps/copse" run --home "/home/<a> & \"b\" 100%% $c\\d"` + "\n"; !strings.Contains(linux.Content, want) {
		t.Errorf("the unit lacks %s:\n%s", want, linux.Content)
	}

	darwin, err := serviceFor("darwin", program, home)
	check(t, err)
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	check(t, xml.Unmarshal([]byte(darwin.Content), &plist))
	if !slices.Equal(plist.Arguments, []string{program, "run", "--home", home}) {
		t.Errorf("the agent runs %q", plist.Arguments)
	}

	windows, err := serviceFor("windows", `C:\My Apps\copse.exe`, `D:\a b`)
	check(t, err)
	if !slices.Contains(windows.Enable, `"C:\My Apps\copse.exe" run --home "D:\a b"`) {
		t.Errorf("the command is %q", windows.Enable)
	}

	if _, err := serviceFor("linux", program, "/a\nExecStartPre=/bin/false"); err == nil {
		t.Error("a line break got into the unit")
	}
}

func TestServiceInstallWritesAndEnablesAUnit(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it stands in for systemctl")
	}
	// The script is written while no other test forks, or it could not be run.
	d := newDevice(t, "ana")
	check(t, os.WriteFile(filepath.Join(d.base, "systemctl"), []byte("#!/bin/sh\necho \"$@\" >>\"$0.log\"\n"), 0o755))
	units := func(verb string) []string {
		cmd := d.Command(patient(t), "service", verb)
		cmd.Env = append(cmd.Env, "PATH="+d.base, "XDG_CONFIG_HOME="+d.base)
		_, err := rig.Output(cmd)
		check(t, err)
		found, err := filepath.Glob(filepath.Join(d.base, "systemd", "user", "*"))
		check(t, err)
		return found
	}
	installed := units("install")
	if left := units("uninstall"); len(installed) != 1 || len(left) != 0 {
		t.Fatalf("it installed %q, and left %q", installed, left)
	}
	unit := filepath.Base(installed[0])
	if log, _ := os.ReadFile(filepath.Join(d.base, "systemctl.log")); string(log) != "--user enable --now "+unit+"\n--user disable --now "+unit+"\n" {
		t.Errorf("systemctl was given:\n%s", log)
	}
}
