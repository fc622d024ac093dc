package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node/api"
)

func (c *cli) webCommand() *cobra.Command {
	var request api.WebRequest
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Open the local page: files, conflicts, history, members and the committee",
		Long: `Prints a link to the daemon's page, and opens it in the browser. With no daemon, it
stays as one. The page listens on 127.0.0.1 only, until the daemon stops.

Whoever opens the link on this machine before it expires can act as this device in
its folders. With --json no browser is opened.`,
		Example: `  copse web
  copse web --no-open --port 8470    on a server, behind: ssh -L 8470:127.0.0.1:8470`,
		Args: cobra.NoArgs,
		RunE: c.action(func(ctx context.Context, _ []string) error {
			show := func() error { return c.showPage(ctx, request, !noOpen && !c.json) }
			return c.connect(ctx, c.settings, true, func(s session) error {
				if s.own == nil {
					return show()
				}
				return serve(ctx, s.own, func() error {
					err := show()
					if err == nil {
						c.ready(s.own)
					}
					return err
				})
			})
		}),
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	cmd.Flags().Uint16Var(&request.Port, "port", 0, "listen on this `PORT` (default: any)")
	return cmd
}

func (c *cli) showPage(ctx context.Context, request api.WebRequest, open bool) error {
	daemon, err := api.Dial(ctx, c.home)
	if err != nil {
		return err
	}
	link, err := api.Web.Do(ctx, daemon, request)
	if err != nil {
		return err
	}
	if err := c.print(link, func(w io.Writer) { fmt.Fprintln(w, link.URL) }); err != nil {
		return err
	}
	if !c.json {
		c.note("The link works until %s. Keep it to yourself.", link.Expires.Local().Format(time.TimeOnly))
	}
	if open {
		if err := openInBrowser(link.File); err != nil {
			c.note("Open it yourself, since no browser started: %s", explain(err))
		}
	}
	return nil
}

// openInBrowser does not wait, since an opener may last as long as the browser that it starts.
func openInBrowser(file string) error {
	opener := exec.Command("xdg-open", file)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", file)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", file)
	}
	if err := opener.Start(); err != nil {
		return err
	}
	return opener.Process.Release()
}
