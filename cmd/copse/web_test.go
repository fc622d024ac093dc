package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

type webLinkJSON struct{ URL string }

func TestWebStaysAsTheDaemonAndKeepsItsLinkOutOfArguments(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it stands in for xdg-open")
	}
	ana := newDevice(t, "ana")
	check(t, os.WriteFile(filepath.Join(ana.base, "xdg-open"), []byte("#!/bin/sh\necho \"$@\" >opened\n"), 0o755))
	t.Setenv("PATH", ana.base)
	ana.serve("web")
	printed, _, _ := strings.Cut(ana.daemon.Stdout(), "\n")
	link, err := url.Parse(printed)
	check(t, err)
	eventually(t, func() error {
		argument, _ := os.ReadFile(filepath.Join(ana.base, "opened"))
		launcher, err := os.ReadFile(strings.TrimSpace(string(argument)))
		if err == nil && !strings.Contains(string(launcher), printed) {
			err = fmt.Errorf("%s does not lead to %s", launcher, printed)
		}
		return err
	})
	if again := decode[webLinkJSON](ana, "web", "--port", link.Port()); !strings.HasPrefix(again.URL, "http://"+link.Host+"/#pass=") {
		t.Errorf("after %s comes %s", link, again.URL)
	}
	ana.fails(exitFailed, "the page is on port "+link.Port(), "web", "--port", "1")
}

// TestBrowser runs the tests that drive Chromium. They are behind a build tag as well,
// since their library takes longer to compile than most packages take to test.
func TestBrowser(t *testing.T) {
	if os.Getenv("COPSE_BROWSER") == "" {
		t.Skip("set COPSE_BROWSER=1 to drive the page in Chromium")
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-tags", "browser", "-run", "^TestPage", "-count", "1", "-v", "-timeout", "20m")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Run())
}
