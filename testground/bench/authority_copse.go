package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// copseReplicas is four runs of the real binary. Its clients are the product's too: each has its
// own key and its own floor on disk, and verifies every reply. They share only a libp2p host.
type copseReplicas struct {
	dir     string
	founder wire.Signer
	token   wire.Token
	homes   [wire.Voters]rig.Device
	space   wire.SpaceID
	running []*rig.Process
	host    host.Host
	clients []*client.Client
}

func copseCommittee(binary string) committeeStarter {
	return committeeStarter{copse, func(ctx context.Context, dir string, _ bool) (committee, error) {
		c := &copseReplicas{dir: dir, founder: wire.GenerateSigner()}
		return c, c.start(ctx, binary)
	}}
}

// start gives each replica the flags, beside those that it needs.
func (c *copseReplicas) start(ctx context.Context, binary string, flags ...string) (err error) {
	var voters [wire.Voters]wire.Key
	cards := make([]wire.Card, wire.Voters)
	for i := range c.homes {
		c.homes[i] = rig.Device{Binary: binary, Home: filepath.Join(c.dir, strconv.Itoa(i))}
		text, err := c.homes[i].Run(ctx, "replica", "init")
		if err == nil {
			cards[i], err = wire.ParseText[wire.Card](text)
		}
		if err != nil {
			return err
		}
		voters[i] = cards[i].Key
	}
	if c.token, err = wire.NewToken(voters, c.founder.Key(), wire.GenerateSigner().Key(), wire.Millis(time.Now().UnixMilli()), cards); err != nil {
		return err
	}
	for _, home := range c.homes {
		p, err := home.Daemon(ctx, append([]string{"replica", "run", "--network", wire.FormatText(c.token), "--clock", "host"}, flags...)...)
		if err != nil {
			return err
		}
		c.running = append(c.running, p)
	}
	c.host, err = p2p.NewHost(c.founder.PrivateKey(), p2p.Config{})
	return err
}

func (c *copseReplicas) connect(ctx context.Context, clients int) (writers []func(context.Context) error, err error) {
	for signer := c.founder; len(c.clients) < clients; signer = wire.GenerateSigner() {
		device, err := client.Open(client.Config{Signer: signer, Token: c.token, Dir: filepath.Join(c.dir, signer.String()), Host: c.host})
		if err != nil {
			return nil, err
		}
		c.clients = append(c.clients, device)
	}
	if c.space, err = c.clients[0].CreateSpace(ctx, "founder"); err != nil {
		return nil, err
	}
	// In each round, every member lets in one more.
	for members := 1; members < clients; members *= 2 {
		var round errgroup.Group
		for i, device := range c.clients[members:min(2*members, clients)] {
			round.Go(func() error { return c.admit(ctx, c.clients[i], device) })
		}
		if err := round.Wait(); err != nil {
			return nil, err
		}
	}
	for _, device := range c.clients {
		header := wire.FeedHeader{Space: c.space, Author: device.Key(), Seq: 1}
		writers = append(writers, func(ctx context.Context) error {
			certified, err := device.Publish(ctx, header)
			head := header.Head()
			if err == nil && certified.Feeds[0] != head {
				err = fmt.Errorf("header %d was published, and %d is certified", header.Seq, certified.Feeds[0].Seq)
			}
			header.Seq, header.Previous = head.Seq+1, head.Header
			return err
		})
	}
	return writers, nil
}

func (c *copseReplicas) admit(ctx context.Context, admin, device *client.Client) error {
	ticket, err := admin.Invite(ctx, c.space, wire.Admin, time.Hour)
	if err == nil {
		_, err = device.Join(ctx, ticket, "member")
	}
	return err
}

func (c *copseReplicas) processes() []*rig.Process { return c.running }

func (c *copseReplicas) close() (err error) {
	for _, device := range c.clients {
		err = errors.Join(err, device.Close())
	}
	if c.host != nil {
		err = errors.Join(err, c.host.Close())
	}
	killAll(c.running)
	return err
}
