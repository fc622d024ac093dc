package folder

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Status is how a folder stands.
type Status struct {
	Busy      bool  // it is reading or writing files, or has some that it could not write
	Stopped   error // why nothing is synced
	Conflicts int
	Problems  []Problem
	// Of the files that are being fetched.
	BytesTotal, BytesRemaining int64
}

// A Problem holds up one path. Both fields may hold a peer's text.
type Problem struct{ Path, Cause string }

// Status never waits for the disk or the network.
func (f *Folder) Status() Status {
	m, stopped := f.current()
	if m == nil {
		return Status{Busy: stopped == nil, Stopped: stopped}
	}
	status := Status{Busy: m.report.busy.Load(), BytesTotal: m.transfers.total.Load(), BytesRemaining: m.transfers.remaining.Load()}
	r := &m.report
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conflicts := range r.conflicts {
		status.Conflicts += len(conflicts)
	}
	for _, p := range r.all() {
		status.Problems = append(status.Problems, Problem{p.path, p.cause.Error()})
	}
	return status
}

// unreadable marks a problem that keeps a local change from being published.
type unreadable struct{ error }

type problem struct {
	path  string
	cause error
}

// report is what the mirror tells other goroutines.
type report struct {
	busy atomic.Bool

	mu        sync.Mutex
	scans     map[string]error
	writes    map[*node]problem
	conflicts map[*node][]conflict
}

// scanned sets or clears the scanner's problem with a path.
func (r *report) scanned(path string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cause == nil {
		delete(r.scans, path)
	} else {
		r.scans[path] = cause
	}
}

func (r *report) clearScanned() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.scans)
}

// written sets or clears the writer's problem with a node.
func (r *report) written(n *node, path string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cause == nil {
		delete(r.writes, n)
	} else {
		r.writes[n] = problem{path, cause}
	}
}

// setConflicts replaces those of a slot's nodes.
func (r *report) setConflicts(nodes []*node, conflicts []conflict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range nodes {
		delete(r.conflicts, n)
	}
	for _, c := range conflicts {
		r.conflicts[c.node] = append(r.conflicts[c.node], c)
	}
}

// all lists the first problems by path. The caller holds mu.
func (r *report) all() []problem {
	problems := slices.Collect(maps.Values(r.writes))
	for path, cause := range r.scans {
		problems = append(problems, problem{path, cause})
	}
	slices.SortFunc(problems, func(a, b problem) int { return cmp.Compare(a.path, b.path) })
	return problems[:min(len(problems), maxProblems)]
}

// unread fails if something on disk could not be read.
func (r *report) unread() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for path, cause := range r.scans {
		if errors.As(cause, new(unreadable)) {
			return fmt.Errorf("%q is not synced: %w", path, cause)
		}
	}
	return nil
}

// incomplete names a file whose content nobody reachable has.
func (r *report) incomplete() (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.writes {
		if errors.Is(p.cause, ErrIncomplete) {
			return p.path, true
		}
	}
	return "", false
}
