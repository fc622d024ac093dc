package main

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/copse-p2p/copse/internal/rig"
)

// copseContender runs the real binary with its defaults, tuned or not. Founding
// the committee is part of sharing, and is on the clock.
func copseContender(binary string) contender {
	return contender{copse, func(_ context.Context, dirs [2]deviceDirs, _ bool) ([2]syncer, func(context.Context) error, error) {
		a := newCopseDevice(binary, dirs[sharer])
		b := newCopseDevice(binary, dirs[receiver])
		return [2]syncer{a, b}, func(ctx context.Context) error {
			// The second device joins as soon as it is told how, while the first still reads its files.
			share, err := rig.Start(a.Command(ctx, "share", a.folder))
			if err != nil {
				return err
			}
			defer share.Kill()
			command, err := share.AwaitLine(ctx, "copse join ")
			if err != nil {
				return err
			}
			_, err = b.Run(ctx, "join", strings.Fields(command)[2], b.folder)
			return errors.Join(err, share.Wait())
		}, nil
	}}
}

type copseDevice struct {
	rig.Device
	folder string
	flags  []string // of its daemon
}

func newCopseDevice(binary string, dirs deviceDirs) copseDevice {
	return copseDevice{Device: rig.Device{Binary: binary, Home: dirs.home, Host: dirs.host}, folder: dirs.folder}
}

func (d copseDevice) start(ctx context.Context) (*rig.Process, error) {
	return d.Daemon(ctx, append([]string{"run"}, d.flags...)...)
}

func (d copseDevice) scan(ctx context.Context) error { return d.settle(ctx) }

func (d copseDevice) settle(ctx context.Context) error {
	_, err := d.Run(ctx, "sync", d.folder)
	return err
}

func (d copseDevice) port(ctx context.Context) (port int, err error) {
	var status struct{ Device struct{ Addresses []string } }
	if err := d.JSON(ctx, &status, "status"); err != nil {
		return 0, err
	}
	return portOf(status.Device.Addresses[0])
}

// portOf reads the end of a TCP multiaddr.
func portOf(address string) (int, error) { return strconv.Atoi(path.Base(address)) }
