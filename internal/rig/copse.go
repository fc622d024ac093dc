package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Build compiles the copse command into dir, with any flags of go build, and returns its path.
func Build(ctx context.Context, dir string, flags ...string) (string, error) {
	root, err := goOutput(ctx, "list", "-m", "-f", "{{.Dir}}", "github.com/copse-p2p/copse")
	if err != nil {
		return "", err
	}
	args := append([]string{"build", "-C", root, "-ldflags=-w", "-o", dir + string(filepath.Separator)}, flags...)
	if _, err := goOutput(ctx, append(args, "./cmd/copse")...); err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(dir, "copse"))
}

// GoSource is the directory of the standard library's source: a real tree that
// every machine with Go has.
func GoSource(ctx context.Context) (string, error) {
	root, err := goOutput(ctx, "env", "GOROOT")
	return filepath.Join(root, "src"), err
}

func goOutput(ctx context.Context, args ...string) (string, error) {
	out, err := Output(exec.CommandContext(ctx, "go", args...))
	return strings.TrimSpace(out), err
}

// Output runs cmd to its end. An error holds what it wrote to standard error.
func Output(cmd *exec.Cmd) (string, error) {
	p, err := Start(cmd)
	if err != nil {
		return "", err
	}
	err = p.Wait()
	return p.Stdout(), err
}

// A Device is one home of the copse binary. It listens on loopback only, unless
// it is on a Host, where it has the default listeners.
type Device struct {
	Binary, Home string
	Host         *Host
}

// Command is copse with these arguments, on this device.
func (d Device) Command(ctx context.Context, args ...string) *exec.Cmd {
	listen := LoopbackOf(d.Home)
	if d.Host != nil {
		listen = ""
	}
	cmd := d.Host.Command(ctx, d.Binary, args...)
	cmd.Env = append(os.Environ(), "COPSE_HOME="+d.Home, "COPSE_LISTEN="+listen,
		"GORACE=atexit_sleep_ms=0") // A binary with the race detector would linger for a second.
	return cmd
}

// Run runs a command that must succeed, and returns its output without the last newline.
func (d Device) Run(ctx context.Context, args ...string) (string, error) {
	out, err := Output(d.Command(ctx, args...))
	return strings.TrimSuffix(out, "\n"), err
}

// JSON runs a command with --json, and decodes what it prints into result.
func (d Device) JSON(ctx context.Context, result any, args ...string) error {
	out, err := d.Run(ctx, append([]string{"--json"}, args...)...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(out), result); err != nil {
		return fmt.Errorf("copse %s printed %q: %w", args[0], out, err)
	}
	return nil
}

// Daemon starts a command that goes on as the daemon, and waits until it is ready.
func (d Device) Daemon(ctx context.Context, args ...string) (*Process, error) {
	p, err := Start(d.Command(ctx, args...))
	if err != nil {
		return nil, err
	}
	if _, err := p.AwaitLine(ctx, "ready"); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}
