package main

import (
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

const module, version = "github.com/copse-p2p/copse", "v0.1.0"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program in dir, which must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := rig.Output(cmd)
	check(t, err)
	return strings.TrimSpace(out)
}

// publish makes a tagged repository of this checkout as it is now, and has Go and git find the
// module there. Its dependencies come from the module cache, so nothing reaches a network.
func publish(t *testing.T) (repository string) {
	root, repository := run(t, ".", "git", "rev-parse", "--show-toplevel"), t.TempDir()
	for name := range strings.SplitSeq(run(t, root, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if data, err := os.ReadFile(filepath.Join(root, name)); err == nil { // It may be deleted, and not yet committed.
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(repository, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(repository, name), data, 0o644))
		}
	}
	run(t, root, "go", "mod", "download")
	for name, value := range map[string]string{
		"GOPROXY":   "file://" + filepath.ToSlash(run(t, root, "go", "env", "GOMODCACHE")) + "/cache/download",
		"GOPRIVATE": "github.com/copse-p2p", "GOSUMDB": "off",
		// The real cache must never hold this tag. With -trimpath all these builds share their work.
		"GOMODCACHE": t.TempDir(), "GOFLAGS": "-trimpath -modcacherw", "CGO_ENABLED": "0",
		"GIT_ALLOW_PROTOCOL": "file", "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_COUNT": "1",
		"GIT_CONFIG_KEY_0": "url.file://" + filepath.ToSlash(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
	} {
		t.Setenv(name, value)
	}
	run(t, repository, "git", "init", "-q")
	run(t, repository, "git", "add", "-A")
	run(t, repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Snapshot")
	run(t, repository, "git", "tag", version)
	return repository
}

// syncsAFolder requires a binary to have the version, and to bring a file from one home to another.
func syncsAFolder(t *testing.T, binary string) {
	ctx, dir := t.Context(), t.TempDir()
	ana, ben := rig.Device{Binary: binary, Home: filepath.Join(dir, "ana")}, rig.Device{Binary: binary, Home: filepath.Join(dir, "ben")}
	var stamped struct{ Version string }
	if check(t, ana.JSON(ctx, &stamped, "version")); stamped.Version != version {
		t.Errorf("its version is %q", stamped.Version)
	}
	hers, his := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(hers, "hello.txt"), []byte("Hello, Ben."), 0o644))
	daemon, err := ana.Daemon(ctx, "share", hers)
	check(t, err)
	defer daemon.Kill()
	ticket, err := ana.Run(ctx, "invite", hers)
	check(t, err)
	for _, command := range [][]string{{"join", ticket, his, "--no-run"}, {"sync", his}} {
		_, err = ben.Run(ctx, command...)
		check(t, err)
	}
	if text, err := os.ReadFile(filepath.Join(his, "hello.txt")); string(text) != "Hello, Ben." {
		t.Errorf("the other folder has %q, %v", text, err)
	}
}

func TestRelease(t *testing.T) {
	own := runtime.GOOS + "/" + runtime.GOARCH
	switch os.Getenv("COPSE_RELEASE") {
	case "":
		t.Skip("set COPSE_RELEASE=1 to build every dependency again, or COPSE_RELEASE=all to do so for each platform")
	case "1":
		platforms = []string{own}
	}
	repository := publish(t)

	for name, from := range map[string][2]string{
		"go install from the checkout": {repository, "./cmd/copse"},
		"go install from a git URL":    {t.TempDir(), module + "/cmd/copse@" + version},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOBIN", t.TempDir())
			run(t, from[0], "go", "install", from[1])
			syncsAFolder(t, filepath.Join(os.Getenv("GOBIN"), "copse"))
		})
	}

	t.Run("another module", func(t *testing.T) {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(filepath.Join(repository, "examples", "outline"))))
		run(t, dir, "go", "mod", "init", "example.org/outline")
		run(t, dir, "go", "mod", "edit", "-require", module+"@"+version)
		if out := run(t, dir, "go", "test", "-mod=mod", "-vet=off", "-v", "."); !strings.Contains(out, "--- PASS: Example") {
			t.Errorf("the example did not run:\n%s", out)
		}
		canNameEveryType(t, repository, module+"/node", module+"/node/api", module+"/node/nodetest", module+"/dag")
	})

	t.Run("archives", func(t *testing.T) {
		t.Chdir(repository)
		check(t, release("dist"))
		if out := run(t, "dist", "sha256sum", "--check", "--strict", "SHA256SUMS"); strings.Count(out, ": OK") != len(platforms) {
			t.Errorf("the checksums say:\n%s", out)
		}
		for _, platform := range platforms {
			name := "copse-" + version + "-" + strings.ReplaceAll(platform, "/", "-")
			dir, program := unpack(t, name)
			binary, err := fs.ReadFile(dir, program)
			check(t, err)
			info, err := buildinfo.Read(bytes.NewReader(binary))
			check(t, err)
			goos, goarch, _ := strings.Cut(platform, "/")
			for _, want := range []string{version, "GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=0"} {
				if !strings.Contains(info.String(), "\t"+want) {
					t.Errorf("%s is not stamped %s", name, want)
				}
			}
			for path, want := range map[string]string{"LICENSE": "Apache", "THIRD-PARTY-LICENSES": "go-libp2p/LICENSE", "docs/operating/alerts.yml": "alert"} {
				if text, err := fs.ReadFile(dir, name+"/"+path); !bytes.Contains(text, []byte(want)) {
					t.Errorf("%s/%s lacks %q: %v", name, path, want, err)
				}
			}
			if platform == own {
				syncsAFolder(t, filepath.Join(repository, "dist", program))
			}
		}

		check(t, os.WriteFile("stray.txt", nil, 0o644))
		if _, _, err := build(own); err == nil || !strings.Contains(err.Error(), "+dirty") {
			t.Errorf("a release of uncommitted work: %v", err)
		}
	})
}

// unpack returns the files of an archive in dist, and the path of the program among them.
func unpack(t *testing.T, name string) (_ fs.FS, program string) {
	if strings.Contains(name, "windows") {
		archive, err := zip.OpenReader(filepath.Join("dist", name+".zip"))
		check(t, err)
		t.Cleanup(func() { archive.Close() })
		return archive, name + "/copse.exe"
	}
	run(t, "dist", "tar", "-xzf", name+".tar.gz")
	return os.DirFS("dist"), name + "/copse"
}
