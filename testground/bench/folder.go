package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

var (
	folderTree         = metric{row: "folder/tree", unit: "ms"}
	folderMemory       = metric{row: "folder/memory", unit: "MiB"}
	folderMemorySharer = metric{row: "folder/memory-sharer", unit: "MiB"}
	folderRename       = metric{row: "folder/rename", unit: "ms"}
	folderRenameBytes  = metric{row: "folder/rename-bytes", unit: "kB"}
	folderLarge        = metric{row: "folder/large", unit: "ms"}
	folderLargeFloor   = metric{row: "folder/large-floor", unit: "ms"}
	folderSave         = metric{row: "folder/save", unit: "ms"}
	folderSaveTuned    = metric{row: "folder/save-tuned", unit: "ms"}
	folderRestart      = metric{row: "folder/restart", unit: "ms"}
	folderMemoryMany   = metric{row: "folder/memory-100k", unit: "MiB"}
	folderLateEdit     = metric{row: "folder/edit-10000", unit: "ms"}
)

const (
	largeFileSize = 512 << 20
	manyFiles     = 100_000
	renamedFiles  = 1168 // as in crypto, in Go's src
	manyEdits     = 10_000
	tunedSaves    = 15 // a run, since one takes only milliseconds
)

// A syncer is one device of a program that syncs folders.
type syncer interface {
	// start returns once the daemon takes commands.
	start(context.Context) (*rig.Process, error)
	// scan makes the daemon look at its folder now.
	scan(context.Context) error
	// settle returns once the daemon has scanned, is in touch with the other
	// device, and has nothing left to fetch.
	settle(context.Context) error
	// port is where the other device reaches this one.
	port(context.Context) (int, error)
}

// A contender is one program under measurement. Its function prepares two
// devices, and returns them with the step that shares the first's folder with
// the second. A tuned pair gives up its delays.
type contender struct {
	name    string
	devices func(ctx context.Context, dirs [2]deviceDirs, tuned bool) (_ [2]syncer, share func(context.Context) error, _ error)
}

type deviceDirs struct {
	home, folder string
	host         *rig.Host // nil for this machine
}

func folderGroup(ctx context.Context, b *bench) error {
	contenders, err := folderContenders(ctx, b)
	if err != nil {
		return err
	}
	copyTree := b.treeCopier(ctx)

	for _, w := range []workload{
		{metrics: []metric{folderTree, folderMemory, folderMemorySharer, folderRename, folderRenameBytes}, pairs: b.runs, fill: copyTree, measure: b.treeRows},
		{metrics: []metric{folderLarge, folderLargeFloor}, pairs: b.runs, fill: writeLargeFile, measure: b.largeRow},
		{metrics: []metric{folderSave}, pairs: 1, fill: writeNote, measure: b.saveRow(folderSave, b.runs)},
		{metrics: []metric{folderSaveTuned}, pairs: 1, tuned: true, fill: writeNote, measure: b.saveRow(folderSaveTuned, b.runs*tunedSaves)},
		{metrics: []metric{folderRestart, folderMemoryMany}, pairs: 1, fill: writeManyFiles, measure: b.restartRows},
		{metrics: []metric{folderLateEdit}, pairs: 1, alone: true, fill: writeNote, measure: b.lateEditRow},
	} {
		if !b.wants(w.metrics...) {
			continue
		}
		for range w.pairs {
			for _, c := range contenders {
				if w.alone && c.name != copse {
					continue
				}
				if err := w.run(ctx, c, b.scratch); err != nil {
					return fmt.Errorf("%s with %s: %w", w.metrics[0].row, c.name, err)
				}
			}
		}
	}
	return nil
}

// treeCopier fills a folder with the tree that was asked for, or Go's source.
func (b *bench) treeCopier(ctx context.Context) func(dir string) error {
	return func(dir string) error {
		source, err := rig.GoSource(ctx)
		if err != nil {
			return err
		}
		return os.CopyFS(dir, os.DirFS(cmp.Or(b.tree, source)))
	}
}

func folderContenders(ctx context.Context, b *bench) ([]contender, error) {
	binary, err := rig.Build(ctx, b.scratch)
	if err != nil {
		return nil, err
	}
	contenders := []contender{copseContender(binary)}
	if b.alone {
		return contenders, nil
	}
	for _, version := range syncthingVersions {
		if !strings.HasPrefix(version, b.syncthing) {
			continue
		}
		c, err := syncthingContender(ctx, version)
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, c)
	}
	return contenders, nil
}

// A workload is a folder to share, and what to measure once it has arrived.
type workload struct {
	metrics []metric
	pairs   int // fresh pairs of devices to measure
	hosts   [2]*rig.Host
	tuned   bool
	alone   bool // no peer has this row
	fill    func(dir string) error
	measure func(context.Context, *pair) error
}

func (w workload) run(ctx context.Context, c contender, scratch string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	p := &pair{name: c.name}
	dir := filepath.Join(scratch, "pair")
	defer func() { err = errors.Join(err, p.stop(), os.RemoveAll(dir)) }()
	if err := p.start(ctx, c, dir, w); err != nil {
		return err
	}
	return w.measure(ctx, p)
}

func (b *bench) treeRows(ctx context.Context, p *pair) error {
	b.record(folderTree, p.name, millis(p.transfer))
	if err := errors.Join(b.memoryRow(folderMemory, p, receiver), b.memoryRow(folderMemorySharer, p, sharer)); err != nil {
		return err
	}
	if !b.wants(folderRename, folderRenameBytes) {
		return nil
	}
	before, err := p.quietBytes(ctx)
	if err != nil {
		return err
	}
	took, err := p.rename(ctx, directoryOfAbout(renamedFiles, p.tree))
	if err != nil {
		return err
	}
	after, err := p.quietBytes(ctx)
	if err != nil {
		return err
	}
	if after <= before {
		return errors.New("a connection closed during the rename, so its bytes are unknown")
	}
	b.record(folderRename, p.name, millis(took))
	b.record(folderRenameBytes, p.name, float64(after-before)/1000)
	return nil
}

func (b *bench) largeRow(ctx context.Context, p *pair) error {
	b.record(folderLarge, p.name, millis(p.transfer))
	if p.name != copse || !b.wants(folderLargeFloor) {
		return nil
	}
	floor, err := bareCopy(ctx, filepath.Join(p.dirs[sharer].folder, largeName), filepath.Join(b.scratch, largeName))
	if err == nil {
		b.record(folderLargeFloor, copse, millis(p.transfer))
		b.record(folderLargeFloor, "a bare copy under TLS", millis(floor))
	}
	return err
}

func (b *bench) memoryRow(m metric, p *pair, side int) error {
	peak, err := p.daemons[side].PeakRSS()
	if err == nil {
		b.record(m, p.name, float64(peak)/(1<<20))
	}
	return err
}

func (b *bench) saveRow(m metric, saves int) func(context.Context, *pair) error {
	return func(ctx context.Context, p *pair) error {
		// Each save finds the pair at rest, as a person's would.
		times, err := p.saves(ctx, saves, 300*time.Millisecond)
		if err == nil {
			b.record(m, p.name, times...)
		}
		return err
	}
}

// lateEditRow sets the last of many edits against the first, the 10th among them.
func (b *bench) lateEditRow(ctx context.Context, p *pair) error {
	const window = 19
	times, err := p.saves(ctx, manyEdits+window/2, 0)
	if err == nil {
		b.record(folderLateEdit, copse, times[len(times)-window:]...)
		b.record(folderLateEdit, "its 10th edit", times[:window]...)
	}
	return err
}

func (b *bench) restartRows(ctx context.Context, p *pair) error {
	if err := b.memoryRow(folderMemoryMany, p, receiver); err != nil {
		return err
	}
	for range b.runs {
		took, err := p.restart(ctx)
		if err != nil {
			return err
		}
		b.record(folderRestart, p.name, millis(took))
	}
	return nil
}
