package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

const (
	// A lone device makes loneCalls, and each of a crowd makes crowdCalls.
	loneCalls, crowdCalls = 1000, 100
	// noticeSaves are made by one of noticeDevices.
	noticeDevices, noticeSaves = 8, 200
)

// scalingGroup counts what one request, renewal and notice cost, and has no peer.
func scalingGroup(ctx context.Context, b *bench) error {
	binary, err := rig.Build(ctx, b.scratch)
	if err != nil {
		return err
	}
	for _, load := range []struct {
		name    string
		prepare func(context.Context, *copseReplicas) (drill, error)
	}{
		{"request", requests(1, loneCalls)},
		{"request-crowd", requests(crowdSize, crowdCalls)},
		{"renewal", renewals(1, loneCalls)},
		{"renewal-crowd", renewals(crowdSize, crowdCalls)},
		{"notice", notices},
	} {
		rows := costRows(load.name)
		for run := 0; run < b.runs && b.wants(rows[:]...); run++ {
			c := &copseReplicas{dir: filepath.Join(b.scratch, load.name), founder: wire.GenerateSigner()}
			var w drill
			var each cost
			if err = c.start(ctx, binary, "--metrics", "127.0.0.1:0"); err == nil {
				if w, err = load.prepare(ctx, c); err == nil {
					each, err = w.cost(ctx, c)
				}
			}
			killAll(w.daemons)
			for _, p := range c.running {
				err = errors.Join(err, p.Stop()) // which lets it write a profile
			}
			if err = errors.Join(err, c.close(), os.RemoveAll(c.dir)); err != nil {
				return fmt.Errorf("%s: %w", load.name, err)
			}
			for i, row := range rows {
				b.record(row, copse, each[i])
			}
		}
	}
	return nil
}

// A drill is loops that run side by side, each of which does one thing a number of times.
type drill struct {
	loops []func(context.Context) error
	times int
	// The devices that are measured, if they are not in this process, and their ports.
	daemons []*rig.Process
	ports   []int
}

func (w drill) run(ctx context.Context, times int) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, once := range w.loops {
		group.Go(func() (err error) {
			for i := 0; i < times && err == nil; i++ {
				err = once(ctx)
			}
			return err
		})
	}
	return group.Wait()
}

func requests(devices, times int) func(context.Context, *copseReplicas) (drill, error) {
	return func(ctx context.Context, c *copseReplicas) (drill, error) {
		writers, err := c.connect(ctx, devices)
		return drill{loops: writers, times: times}, err
	}
}

// renewals has each holder answer the challenges of a server of its own.
func renewals(pairs, times int) func(context.Context, *copseReplicas) (drill, error) {
	return func(ctx context.Context, c *copseReplicas) (drill, error) {
		if _, err := c.connect(ctx, 2*pairs); err != nil {
			return drill{}, err
		}
		w, access := drill{times: times}, wire.ReadAccess(c.space)
		for i := range pairs {
			holder, server := c.clients[2*i], c.clients[2*i+1]
			w.loops = append(w.loops, func(ctx context.Context) error {
				challenge, err := server.Challenge(ctx, holder.Key(), access)
				if err != nil {
					return err
				}
				answer, err := holder.Authorise(ctx, challenge.Bytes, server.Key(), access)
				if err == nil {
					_, err = server.Accept(ctx, challenge, answer.Bytes)
				}
				return err
			})
		}
		return w, nil
	}
}

// notices has one daemon save a small file, and waits until all the others have it.
func notices(ctx context.Context, c *copseReplicas) (w drill, err error) {
	if _, err := c.connect(ctx, 1); err != nil {
		return w, err
	}
	var folders []string
	for i := range noticeDevices {
		base := filepath.Join(c.dir, "device"+strconv.Itoa(i))
		device := copseDevice{Device: rig.Device{Binary: c.homes[0].Binary, Home: filepath.Join(base, "home")}, folder: filepath.Join(base, "folder")}
		var daemon *rig.Process
		if daemon, err = c.joinDaemon(ctx, device, folders); err != nil {
			return w, err
		}
		w.daemons, folders = append(w.daemons, daemon), append(folders, device.folder)
		port, err := device.port(ctx)
		if err != nil {
			return w, err
		}
		w.ports = append(w.ports, port)
	}
	saves := 0
	w.times, w.loops = noticeSaves, []func(context.Context) error{func(ctx context.Context) error {
		saves++
		text := fmt.Sprintln("save", saves)
		if err := os.WriteFile(filepath.Join(folders[0], "note"), []byte(text), 0o644); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return rig.Until(ctx, 5*time.Millisecond, func() error {
			for _, folder := range folders {
				if got, err := os.ReadFile(filepath.Join(folder, "note")); string(got) != text {
					return fmt.Errorf("%s has %q for %q (%w)", folder, got, text, err)
				}
			}
			return nil
		})
	}}
	return w, nil
}

// joinDaemon starts a device's daemon. The first shares its folder, and the others join that.
func (c *copseReplicas) joinDaemon(ctx context.Context, d copseDevice, before []string) (*rig.Process, error) {
	if len(before) > 0 {
		sharer := rig.Device{Binary: d.Binary, Home: filepath.Join(before[0], "..", "home")}
		ticket, err := sharer.Run(ctx, "invite", before[0])
		if err != nil {
			return nil, err
		}
		return d.Daemon(ctx, "join", ticket, d.folder)
	}
	var status struct{ Device struct{ ID wire.Key } }
	if err := errors.Join(os.MkdirAll(d.folder, 0o755), d.JSON(ctx, &status, "status")); err != nil {
		return nil, err
	}
	terms := wire.Terms{Subject: status.Device.ID, Access: wire.NetworkAccess(c.token.Descriptor.Network, wire.ActionCreateSpace), NotAfter: wire.Never}
	if err := c.clients[0].Grant(ctx, terms); err != nil {
		return nil, err
	}
	return d.Daemon(ctx, "share", d.folder, "--network", wire.FormatText(c.token))
}
