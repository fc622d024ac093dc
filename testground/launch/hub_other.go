//go:build !linux

package main

import (
	"errors"
	"net"
	"os/exec"
)

var errNotLinux = errors.New("the launcher needs Linux's namespaces; elsewhere, use Testground's own runners")

type hub struct{}

func startIsolated(*exec.Cmd) error             { return errNotLinux }
func newHub() (*hub, error)                     { return nil, errNotLinux }
func (*hub) start(*exec.Cmd, int) (host, error) { return host{}, errNotLinux }
func (host) drop(*net.IPNet, bool) error        { return errNotLinux }
