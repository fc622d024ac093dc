package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

//go:embed npm/package.json npm/peers.js
var npmFiles embed.FS

// repeats is how many samples one run takes of a row that lasts milliseconds.
const repeats = 3

// An npmJob is the part of peers.js's input that every group has.
type npmJob struct {
	Group   string   `json:"group"`
	Rows    []string `json:"rows"`
	Repeats int      `json:"repeats"`
}

func (b *bench) npmJob(group string, metrics []metric) npmJob {
	job := npmJob{Group: group, Rows: []string{}, Repeats: repeats}
	for _, m := range metrics {
		if b.wants(m) {
			job.Rows = append(job.Rows, m.row)
		}
	}
	return job
}

// installNpmPeers returns the directory that holds peers.js and its packages.
func installNpmPeers(ctx context.Context) (string, error) {
	dir, err := toolDir("npm-peers")
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for _, name := range []string{"package.json", "peers.js"} {
		data, err := npmFiles.ReadFile("npm/" + name)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return "", err
		}
	}
	install := exec.CommandContext(ctx, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
	install.Dir = dir
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the peers with npm, or pass --alone: %w\n%s", err, out)
	}
	return dir, nil
}

// besideNpm takes turns between Copse and the npm peers, so that both meet the
// same load on the machine.
func (b *bench) besideNpm(ctx context.Context, job any, metrics []metric, measureCopse func() error) (err error) {
	var dir string
	if !b.alone {
		if dir, err = installNpmPeers(ctx); err != nil {
			return err
		}
	}
	input, err := json.Marshal(job)
	if err != nil {
		return err
	}
	for range b.runs {
		if err := measureCopse(); err != nil {
			return err
		}
		if b.alone {
			continue
		}
		node := exec.CommandContext(ctx, "node", "--expose-gc", "peers.js")
		node.Dir, node.Stdin, node.Stderr = dir, bytes.NewReader(input), os.Stderr
		out, err := node.Output()
		if err != nil {
			return fmt.Errorf("run the peers under node: %w", err)
		}
		var samples map[string]map[string][]float64
		if err := json.Unmarshal(out, &samples); err != nil {
			return fmt.Errorf("read the peers' samples: %w", err)
		}
		for _, m := range metrics {
			for _, peer := range slices.Sorted(maps.Keys(samples[m.row])) {
				b.record(m, peer, samples[m.row][peer]...)
			}
		}
	}
	return nil
}

// A stopwatch times the one part of a trial that counts.
type stopwatch struct{ took time.Duration }

func (s *stopwatch) time(work func()) {
	runtime.GC()
	start := time.Now()
	work()
	s.took = time.Since(start)
}

// measure samples Copse as peers.js does its peers: after one run to warm up, and
// each time on a collected heap.
func (b *bench) measure(m metric, trial func(*stopwatch) error) error {
	if !b.wants(m) {
		return nil
	}
	var samples []float64
	for range 1 + repeats {
		var watch stopwatch
		if err := trial(&watch); err != nil {
			return fmt.Errorf("%s: %w", m.row, err)
		}
		samples = append(samples, millis(watch.took))
	}
	b.record(m, copse, samples[1:]...)
	return nil
}
