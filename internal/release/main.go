// Release builds copse for each platform, and writes one archive each and their SHA256SUMS.
//
//	git tag v0.1.0 && go run ./internal/release [-o DIR] [OS/ARCH...]
//
// It runs at the root of a clean checkout. The version is the one that Go stamps from git, so a
// binary and its archive cannot disagree. One commit and one Go always give the same bytes.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	log.SetFlags(0)
	out := flag.String("o", "dist", "the `directory` to write to")
	if flag.Parse(); flag.NArg() > 0 {
		platforms = flag.Args()
	}
	if err := release(*out); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(out string) error {
	var sums bytes.Buffer
	for _, platform := range platforms {
		name, archive, err := build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := errors.Join(os.MkdirAll(out, 0o755), os.WriteFile(filepath.Join(out, name), archive, 0o644)); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, name))
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// A file is one entry of an archive.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// build returns one platform's archive, and its name.
func build(platform string) (name string, archive []byte, err error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	program, suffix, pack := "copse", ".tar.gz", packTar
	if goos == "windows" {
		program, suffix, pack = "copse.exe", ".zip", packZip
	}
	binary, err := compile(goos, goarch)
	if err != nil {
		return "", nil, err
	}
	version, made, err := stampOf(binary)
	if err != nil {
		return "", nil, err
	}

	name = fmt.Sprintf("copse-%s-%s-%s", version, goos, goarch)
	files := []file{{path.Join(name, program), 0o755, binary}}
	docs, _ := fs.Glob(os.DirFS("."), "docs/*.*") // The pattern is well formed.
	for _, doc := range append([]string{"LICENSE", "README.md"}, docs...) {
		data, err := os.ReadFile(doc)
		if err != nil {
			return "", nil, err
		}
		files = append(files, file{path.Join(name, doc), 0o644, data})
	}
	archive, err = pack(files, made)
	return name + suffix, archive, err
}

func compile(goos, goarch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "copse")
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", binary, "./cmd/copse")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return os.ReadFile(binary)
}

// stampOf returns a binary's version, and the time of its commit.
func stampOf(binary []byte) (version string, made time.Time, _ error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", made, err
	}
	stamp := map[string]string{}
	for _, s := range info.Settings {
		stamp[s.Key] = s.Value
	}
	if stamp["vcs.modified"] != "false" {
		return "", made, fmt.Errorf("the version would be %s; commit everything, in a clone of the repository", info.Main.Version)
	}
	made, err = time.Parse(time.RFC3339, stamp["vcs.time"])
	return info.Main.Version, made, err
}

func packTar(files []file, made time.Time) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: made}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return archive.Bytes(), err
}

func packZip(files []file, made time.Time) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: made}
		header.SetMode(f.mode)
		entry, err := w.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
