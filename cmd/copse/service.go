package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
)

// A service is how one platform starts the daemon when its user logs in. None
// needs an administrator, and none restarts a quarantined signer.
type service struct {
	File    string   `json:"file,omitzero"`
	Content string   `json:"content,omitzero"`
	Enable  []string `json:"enable"`
	Disable []string `json:"disable"`
}

func serviceFor(platform, program, home string) (service, error) {
	if both := program + home; line(both) != both {
		return service{}, errors.New("a service's paths cannot hold control characters")
	}
	name := "copse"
	if home != node.DefaultHome() {
		name = fmt.Sprintf("copse-%.4x", sha256.Sum256([]byte(home)))
	}
	switch platform {
	case "linux":
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace
		return service{
			File: filepath.Join(xdg.ConfigHome, "systemd", "user", name+".service"),
			// The colon keeps systemd from expanding a dollar sign.
			Content: fmt.Sprintf(`[Unit]
Description=Copse shared folders

[Service]
ExecStart=":%s" run --home "%s"
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=%d

[Install]
WantedBy=default.target
`, quote(program), quote(home), exitQuarantined),
			Enable:  []string{"systemctl", "--user", "enable", "--now", name + ".service"},
			Disable: []string{"systemctl", "--user", "disable", "--now", name + ".service"},
		}, nil
	case "darwin":
		file, domain := filepath.Join(xdg.Home, "Library", "LaunchAgents", name+".plist"), fmt.Sprint("gui/", os.Getuid())
		return service{
			File: file,
			Content: fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key><array><string>%s</string><string>run</string><string>--home</string><string>%s</string></array>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>Crashed</key><true/></dict>
</dict></plist>
`, name, html.EscapeString(program), html.EscapeString(home)),
			Enable:  []string{"launchctl", "bootstrap", domain, file},
			Disable: []string{"launchctl", "bootout", domain, file},
		}, nil
	case "windows":
		const key = `HKCU\Software\Microsoft\Windows\CurrentVersion\Run`
		return service{
			Enable:  []string{"reg", "add", key, "/v", name, "/d", `"` + program + `" run --home "` + home + `"`, "/f"},
			Disable: []string{"reg", "delete", key, "/v", name, "/f"},
		}, nil
	}
	return service{}, fmt.Errorf("there is no service for %s; have your init system start `copse run`", platform)
}

func (c *cli) service() (service, error) {
	program, err := os.Executable()
	if err != nil {
		return service{}, err
	}
	if strings.Contains(program, "go-build") {
		return service{}, errors.New("this program is a temporary one from `go run`; use `go install ./cmd/copse` first")
	}
	home, err := filepath.Abs(c.home)
	if err != nil {
		return service{}, err
	}
	return serviceFor(runtime.GOOS, program, home)
}

func (s service) install(ctx context.Context) error {
	if s.File != "" {
		if err := os.MkdirAll(filepath.Dir(s.File), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(s.File, []byte(s.Content), 0o644); err != nil {
			return err
		}
	}
	return execute(ctx, s.Enable)
}

func (s service) uninstall(ctx context.Context) error {
	if err := execute(ctx, s.Disable); err != nil || s.File == "" {
		return err
	}
	return os.Remove(s.File)
}

func execute(ctx context.Context, command []string) error {
	if out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, strings.TrimSpace(string(out)))
	}
	return nil
}

func (c *cli) serviceCommand() *cobra.Command {
	command := func(use, short, done string, do func(service, context.Context) error) *cobra.Command {
		var dryRun bool
		cmd := &cobra.Command{
			Use: use, Short: short, Example: "  copse service " + use, Args: cobra.NoArgs,
			RunE: c.action(func(ctx context.Context, _ []string) error {
				s, err := c.service()
				if err != nil {
					return err
				}
				if dryRun {
					return c.print(s, nil)
				}
				if err := do(s, ctx); err != nil {
					return err
				}
				return c.print(s, func(w io.Writer) { fmt.Fprintln(w, done) })
			}),
		}
		cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only print the file and the commands")
		return cmd
	}
	return family("service", "Start the daemon at login", `Uses a systemd user unit, a launchd agent, or the user's Run key on Windows. Stop a daemon
that is running in a terminal first. On a Linux host that should sync with nobody logged in,
also run `+"`loginctl enable-linger`.",
		command("install", "Start the daemon whenever you log in", "The daemon starts when you log in.", service.install),
		command("uninstall", "Undo that", "The daemon no longer starts when you log in.", service.uninstall))
}
