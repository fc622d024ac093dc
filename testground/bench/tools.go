package main

import (
	"os"
	"path/filepath"
)

// toolDir is where the peer of that name is installed, once for all runs.
func toolDir(name string) (string, error) {
	if tools := os.Getenv("COPSE_TOOLS"); tools != "" {
		return filepath.Join(tools, name), nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "copse-tools", name), err
}
