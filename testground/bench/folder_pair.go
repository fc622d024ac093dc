package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/internal/rig"
)

const sharer, receiver = 0, 1

// A pair is two running devices that share a folder. Its clocks stop at what the
// receiver's disk shows, never at what a program says of itself, and the bytes
// are compared afterwards.
type pair struct {
	name     string
	dirs     [2]deviceDirs
	devices  [2]syncer
	daemons  [2]*rig.Process
	tree     rig.Tree      // what both folders should hold
	transfer time.Duration // from sharing to a flushed tree
}

// start fills the sharer's folder, starts both daemons, and times the first transfer.
func (p *pair) start(ctx context.Context, c contender, dir string, w workload) (err error) {
	for side := range p.dirs {
		base := filepath.Join(dir, strconv.Itoa(side))
		p.dirs[side] = deviceDirs{home: filepath.Join(base, "home"), folder: filepath.Join(base, "folder"), host: w.hosts[side]}
		if err := os.MkdirAll(p.dirs[side].folder, 0o755); err != nil {
			return err
		}
	}
	if err := w.fill(p.dirs[sharer].folder); err != nil {
		return err
	}
	if p.tree, err = rig.ReadTree(p.dirs[sharer].folder); err != nil {
		return err
	}
	var share func(context.Context) error
	if p.devices, share, err = c.devices(ctx, p.dirs, w.tuned); err != nil {
		return err
	}
	for side, device := range p.devices {
		if p.daemons[side], err = device.start(ctx); err != nil {
			return err
		}
	}
	p.transfer, err = p.timed(ctx, share, func(ctx context.Context) error {
		defer syscall.Sync()
		return p.arrival(ctx, "")
	})
	return err
}

func (p *pair) stop() (err error) {
	for _, daemon := range p.daemons {
		if daemon != nil {
			err = errors.Join(err, daemon.Stop())
		}
	}
	return err
}

// timed runs cause, and measures until effect returns. It then lets both devices
// settle and checks both folders.
func (p *pair) timed(ctx context.Context, cause, effect func(context.Context) error) (took time.Duration, err error) {
	syscall.Sync()
	group, running := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error { return cause(running) })
	group.Go(func() error {
		defer func() { took = time.Since(start) }()
		return effect(running)
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return took, p.check(ctx)
}

func (p *pair) check(ctx context.Context) error {
	for side, device := range p.devices {
		if err := device.settle(ctx); err != nil {
			return err
		}
		if err := p.tree.Check(p.dirs[side].folder); err != nil {
			return err
		}
	}
	return nil
}

// arrival waits until the receiver has every path that starts with prefix. All
// contenders give a file its name only when it is whole. Watching one path at a
// time costs them next to no CPU.
func (p *pair) arrival(ctx context.Context, prefix string) error {
	for path := range p.tree {
		if !strings.HasPrefix(path, prefix) {
			continue
		}
		err := rig.Until(ctx, time.Millisecond, func() error {
			_, err := os.Lstat(filepath.Join(p.dirs[receiver].folder, path))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pair) rename(ctx context.Context, from string) (time.Duration, error) {
	if from == "" {
		return 0, errors.New("the tree has no directory to rename")
	}
	to := from + "-renamed"
	for _, path := range p.tree.Paths() {
		if path == from || strings.HasPrefix(path, from+"/") {
			p.tree[to+path[len(from):]] = p.tree[path]
			delete(p.tree, path)
		}
	}
	return p.timed(ctx, func(ctx context.Context) error {
		folder := p.dirs[sharer].folder
		if err := os.Rename(filepath.Join(folder, from), filepath.Join(folder, to)); err != nil {
			return err
		}
		return p.devices[sharer].scan(ctx)
	}, func(ctx context.Context) error {
		if err := p.arrival(ctx, to); err != nil {
			return err
		}
		return rig.Until(ctx, time.Millisecond, func() error {
			if _, err := os.Lstat(filepath.Join(p.dirs[receiver].folder, from)); !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is still there", from)
			}
			return nil
		})
	})
}

// restart times the receiver from its start until it is in sync.
func (p *pair) restart(ctx context.Context) (time.Duration, error) {
	err := p.daemons[receiver].Stop()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	if p.daemons[receiver], err = p.devices[receiver].start(ctx); err != nil {
		return 0, err
	}
	if err := p.devices[receiver].settle(ctx); err != nil {
		return 0, err
	}
	return time.Since(start), p.check(ctx)
}

// saves edits the note n times, and returns the milliseconds until the receiver had each version.
func (p *pair) saves(ctx context.Context, n int, pause time.Duration) ([]float64, error) {
	times, err := p.saveEach(ctx, sharer, n, pause, func(i int) []byte { return note(i + 1) })
	if err != nil {
		return nil, err
	}
	if p.tree, err = rig.ReadTree(p.dirs[sharer].folder); err != nil {
		return nil, err
	}
	return times, p.check(ctx)
}

// saveEach has one side write n versions of the note, each once the other has the last.
func (p *pair) saveEach(ctx context.Context, side, n int, pause time.Duration, version func(int) []byte) ([]float64, error) {
	from, to := p.dirs[side].folder, p.dirs[1-side].folder
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	defer watcher.Close()
	if err := watcher.Add(to); err != nil {
		return nil, err
	}
	times := make([]float64, n)
	for i := range times {
		text := version(i)
		time.Sleep(pause)
		start := time.Now()
		if err := os.WriteFile(filepath.Join(from, noteName), text, 0o644); err != nil {
			return nil, err
		}
		if err := awaitContent(ctx, watcher, filepath.Join(to, noteName), text); err != nil {
			return nil, fmt.Errorf("save %d: %w", i+1, err)
		}
		times[i] = millis(time.Since(start))
	}
	return times, nil
}

func awaitContent(ctx context.Context, watcher *fsnotify.Watcher, path string, want []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		select {
		case <-watcher.Events:
			if got, err := os.ReadFile(path); err == nil && bytes.Equal(got, want) {
				return nil
			}
		case err := <-watcher.Errors:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// quietBytes waits for a lull, and returns the kernel's count of the bytes that
// have passed between the two devices, encryption included.
func (p *pair) quietBytes(ctx context.Context) (total int64, err error) {
	var ports [2]int
	for side, device := range p.devices {
		if ports[side], err = device.port(ctx); err != nil {
			return 0, err
		}
	}
	err = rig.Until(ctx, 500*time.Millisecond, func() error {
		last := total
		if total, err = socketBytes(ctx, ports[:]...); err == nil && total != last {
			return errors.New("the devices are still talking")
		}
		return err
	})
	return total, err
}

// socketBytes sums what both ends have received on the connections to any of the ports.
func socketBytes(ctx context.Context, ports ...int) (total int64, err error) {
	var filters []string
	for _, port := range ports {
		filters = append(filters, fmt.Sprintf("sport = :%[1]d or dport = :%[1]d", port))
	}
	out, err := rig.Output(exec.CommandContext(ctx, "ss", "--tcp", "--info", "--numeric", strings.Join(filters, " or ")))
	if err != nil {
		return 0, err
	}
	for field := range strings.FieldsSeq(out) {
		if count, ok := strings.CutPrefix(field, "bytes_received:"); ok {
			n, err := strconv.ParseInt(count, 10, 64)
			if err != nil {
				return 0, err
			}
			total += n
		}
	}
	return total, nil
}
