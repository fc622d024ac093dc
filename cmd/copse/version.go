package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/copse-p2p/copse/node"
)

// programVersion is the one that the Go toolchain stamped.
func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of the program and its formats",
		Example: `  copse version --json`,
		Args:    cobra.NoArgs,
		RunE: c.action(func(context.Context, []string) error {
			v := struct {
				Version  string         `json:"version"`
				Go       string         `json:"go"`
				Platform string         `json:"platform"`
				Formats  map[string]int `json:"formats"`
			}{programVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, node.Formats()}
			return c.print(v, func(w io.Writer) {
				fmt.Fprintf(w, "copse %s, built by %s for %s\n", v.Version, v.Go, v.Platform)
				for _, name := range slices.Sorted(maps.Keys(v.Formats)) {
					fmt.Fprintf(w, "  %s format\t%d\n", name, v.Formats[name])
				}
			})
		}),
	}
}
