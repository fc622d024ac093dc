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
	"regexp"
	"slices"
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
	// Nothing is written before all is built, since a new file could make the checkout dirty.
	var sums bytes.Buffer
	var archives []file
	for _, platform := range platforms {
		name, archive, err := build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		archives = append(archives, file{name, 0o644, archive})
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	for _, f := range append(archives, file{"SHA256SUMS", 0o644, sums.Bytes()}) {
		if err := errors.Join(os.MkdirAll(out, 0o755), os.WriteFile(filepath.Join(out, f.name), f.data, f.mode)); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, f.name))
	}
	return nil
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
	licences, err := licencesOf(goos, goarch)
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{path.Join(name, "THIRD-PARTY-LICENSES"), 0o644, licences})
	docs, err := output(exec.Command("git", "ls-files", "LICENSE", "README.md", "docs"))
	if err != nil {
		return "", nil, err
	}
	for doc := range strings.FieldsSeq(docs) {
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
	if _, err := output(goFor(goos, goarch, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", binary, "./cmd/copse")); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

func goFor(goos, goarch string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(cmd.Args[:2], " "), err)
	}
	return string(out), nil
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|unlicense|copying|copyright|notice)`)

// licencesOf gathers the licences of the modules that the program links, which ask to go with it.
func licencesOf(goos, goarch string) ([]byte, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{"\n"}}{{end}}{{end}}`
	list, err := output(goFor(goos, goarch, "list", "-deps", "-f", format, "./cmd/copse"))
	if err != nil {
		return nil, err
	}
	var all bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(list))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() && licenceName.MatchString(entry.Name()) {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				fmt.Fprintf(&all, "==== %s/%s\n\n%s\n", module, entry.Name(), text)
			}
		}
	}
	return all.Bytes(), nil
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
