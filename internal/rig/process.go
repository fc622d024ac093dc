// Package rig runs real processes and compares real trees, for the end-to-end
// tests and the benchmarks. Every wait is on a condition and ends with its context.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// A Process is a running program whose output is kept.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Start starts cmd. The caller ends it with Wait, Stop or Kill.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Wait reads the outcome from cmd.ProcessState.
		close(p.exited)
	}()
	return p, nil
}

func (p *Process) PID() int       { return p.cmd.Process.Pid }
func (p *Process) Stdout() string { return p.stdout.String() }
func (p *Process) Stderr() string { return p.stderr.String() }

// ExitCode waits for the process to end. One that a signal killed gives -1.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Wait waits for the process to end, and fails unless it exited with 0.
func (p *Process) Wait() error {
	if p.ExitCode() != 0 {
		return fmt.Errorf("%s: %s\n%s", p.cmd, p.cmd.ProcessState, p.Stderr())
	}
	return nil
}

// Stop interrupts the process, and fails unless it then exits with 0 in good time.
func (p *Process) Stop() error {
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	defer time.AfterFunc(30*time.Second, p.Kill).Stop()
	return p.Wait()
}

// Kill is kill -9. It does nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process is gone.
	<-p.exited
}

// AwaitLine returns the first line of standard output that starts with prefix,
// indentation aside.
func (p *Process) AwaitLine(ctx context.Context, prefix string) (string, error) {
	for over := false; ; {
		for line := range strings.Lines(p.Stdout()) {
			if text := strings.TrimSpace(line); strings.HasSuffix(line, "\n") && strings.HasPrefix(text, prefix) {
				return text, nil
			}
		}
		if over {
			return "", fmt.Errorf("%s printed no line that starts with %q:\n%s%s", p.cmd, prefix, p.Stdout(), p.Stderr())
		}
		select {
		case <-p.exited:
			over = true
		case <-ctx.Done():
			over = true
		case <-time.After(time.Millisecond):
		}
	}
}

// PeakRSS is the most memory that the running process has had resident, in bytes.
// It works on Linux. (The figure in rusage would count the parent's memory too.)
func (p *Process) PeakRSS() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kiB int64
	_, err = fmt.Sscan(rest, &kiB)
	return kiB << 10, err
}

// Until calls check at each interval until it passes. If ctx ends first, it
// returns the last failure.
func Until(ctx context.Context, interval time.Duration, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(interval):
		}
	}
}

// An output can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
