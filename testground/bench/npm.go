package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

//go:embed npm/package.json npm/peers.js
var npmFiles embed.FS

// sampling is for how long one run warms a row up, and then samples it.
func (b *bench) sampling() time.Duration { return cmp.Or(b.sampleFor, 500*time.Millisecond) }

// An npmJob is the part of peers.js's input that every group has.
type npmJob struct {
	Group  string   `json:"group"`
	Rows   []string `json:"rows"`
	Millis float64  `json:"millis"`
}

func (b *bench) npmJob(group string, metrics []metric) npmJob {
	job := npmJob{Group: group, Rows: []string{}, Millis: millis(b.sampling())}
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
func (b *bench) besideNpm(ctx context.Context, job any, metrics []metric, peers []string, measureCopse func() error) (err error) {
	var dir string
	if b.alone {
		peers = nil
	} else if dir, err = installNpmPeers(ctx); err != nil {
		return err
	}
	input, err := json.Marshal(job)
	if err != nil {
		return err
	}
	for range b.runs {
		if err := measureCopse(); err != nil {
			return err
		}
		for _, peer := range peers {
			samples, err := runNpmPeer(ctx, dir, peer, input)
			if err != nil {
				return fmt.Errorf("run %s under node: %w", peer, err)
			}
			for _, m := range metrics {
				if len(samples[m.row]) > 0 {
					b.record(m, peer, samples[m.row]...)
				}
			}
		}
	}
	return nil
}

// runNpmPeer gives a peer a process of its own, so that the compiler sees only it.
func runNpmPeer(ctx context.Context, dir, peer string, job []byte) (samples map[string][]float64, err error) {
	node := exec.CommandContext(ctx, "node", "--expose-gc", "peers.js", peer)
	node.Dir, node.Stdin, node.Stderr = dir, bytes.NewReader(job), os.Stderr
	out, err := node.Output()
	if err == nil {
		err = json.Unmarshal(out, &samples)
	}
	return samples, err
}

// A stopwatch times the one part of a trial that counts.
type stopwatch struct{ took time.Duration }

func (s *stopwatch) time(work func()) {
	runtime.GC()
	start := time.Now()
	work()
	s.took = time.Since(start)
}

// measure samples Copse as peers.js does its peers: after warming up, and
// each time on a collected heap.
func (b *bench) measure(m metric, trial func(*stopwatch) error) error {
	if !b.wants(m) {
		return nil
	}
	var samples []float64
	for range 2 {
		samples = samples[:0]
		for end := time.Now().Add(b.sampling()); len(samples) == 0 || time.Now().Before(end); {
			var watch stopwatch
			if err := trial(&watch); err != nil {
				return fmt.Errorf("%s: %w", m.row, err)
			}
			samples = append(samples, millis(watch.took))
		}
	}
	b.record(m, copse, samples...)
	return nil
}
