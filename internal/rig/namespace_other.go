//go:build !linux

package rig

import (
	"errors"
	"os"
)

var errNoNamespaces = errors.New("only Linux has network namespaces")

func newNamespace() (*os.File, error)          { return nil, errNoNamespaces }
func inNamespace(*os.File, func() error) error { return errNoNamespaces }
func openTUN(string) (*os.File, error)         { return nil, errNoNamespaces }
