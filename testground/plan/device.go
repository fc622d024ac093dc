package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A device is an instance that is a node with one folder.
type device struct {
	*instance
	node   *node.Node
	folder *node.Folder
	root   string
}

// standBy is the part of a replica that has only to serve devices, through these stages.
func standBy(stages ...string) func(*instance) {
	return func(x *instance) {
		s := serve(x)
		for _, stage := range stages {
			s.wait(stage)
		}
		s.countRequests()
		s.finish()
	}
}

func (x *instance) name() string { return fmt.Sprintf("%s-%d", x.TestGroupID, x.seq) }

func openDevice(x *instance, settings node.Settings) *device {
	settings.Name, settings.Listen = x.name(), x.listen
	n, err := node.Open(x.ctx, node.Config{Home: filepath.Join(x.dir, "home"), Settings: settings, Log: x.log})
	x.check(err)
	x.closeAtEnd(n)
	d := &device{instance: x, node: n, root: filepath.Join(x.dir, "folder")}
	x.check(os.Mkdir(d.root, 0o777))
	return d
}

// share founds the network, publishes what the root holds, and issues a writer's ticket for every other device.
func (d *device) share() {
	network, err := d.node.CreateNetwork(d.ctx, d.cards(replicas))
	d.check(err)
	tell(d.instance, "token", network.Token())
	d.wait("serving")
	d.do("sharing")
	d.insist("share", func() (err error) {
		d.folder, err = d.node.Share(d.ctx, d.root, node.ShareOptions{})
		return err
	})
	d.watch()
	d.sync()
	for group, size := range d.sizes {
		for seq := 1; seq <= size && group != replicas && group != founder; seq++ {
			var ticket node.Ticket
			d.insist("invite", func() (err error) {
				ticket, err = d.folder.Invite(d.ctx, node.Writer, time.Hour)
				return err
			})
			tell(d.instance, fmt.Sprintf("ticket %s-%d", group, seq), wire.FormatText(ticket))
		}
	}
}

// invited opens a device that is to join, once the founder has made it a ticket.
func invited(x *instance, settings node.Settings) (*device, node.Ticket) {
	d := openDevice(x, settings)
	d.wait("serving")
	return d, parse[node.Ticket](x, hear[string](x, "ticket "+x.name()))
}

func (d *device) join(ticket node.Ticket) {
	d.do("joining")
	d.insist("join", func() (err error) {
		d.folder, err = d.node.Join(d.ctx, ticket, d.root, node.JoinOptions{})
		return err
	})
	d.watch()
}

func (d *device) watch() {
	d.gauge("received (MiB)", func() float64 { return float64(d.folder.Status().BytesReceived) / mebibyte })
	d.gauge("sent (MiB)", func() float64 { return float64(d.folder.Status().BytesSent) / mebibyte })
}

// sync is `copse sync`.
func (d *device) sync() {
	d.do("syncing")
	d.insist("sync", func() error { return d.folder.Sync(d.ctx, 0) })
}

func (d *device) write(path, content string) {
	path = filepath.Join(d.root, path)
	d.check(os.MkdirAll(filepath.Dir(path), 0o777))
	d.check(os.WriteFile(path, []byte(content), 0o666))
}

// fill writes random files of one size, a hundred to a directory. No two calls make equal files.
func (d *device) fill(dir string, files int, size int64) {
	d.do("making files")
	for i := range files {
		path := filepath.Join(d.root, dir, fmt.Sprint(i/100), fmt.Sprintf("%d.bin", i))
		d.check(os.MkdirAll(filepath.Dir(path), 0o777))
		d.check(rig.WriteRandom(path, size, rand.Uint64()))
	}
}

// tree reads the folder. Its listing stays among the outputs, to compare after a failure.
func (d *device) tree() rig.Tree {
	d.do("reading the folder")
	tree, err := rig.ReadTree(d.root)
	for errors.Is(err, fs.ErrNotExist) { // A change has arrived meanwhile.
		tree, err = rig.ReadTree(d.root)
	}
	d.check(err)
	keep(d.instance, "tree.json", tree)
	return tree
}

// keep writes a value among the instance's outputs.
func keep[T any](x *instance, name string, value T) {
	text, err := json.MarshalIndent(value, "", "\t")
	x.check(err)
	x.check(os.WriteFile(filepath.Join(x.TestOutputsPath, name), text, 0o666))
}

// requireTree requires that the folder is the one whose fingerprint was told on a topic.
func (d *device) requireTree(topic string) {
	got := fingerprint(d.instance, d.tree())
	d.require(got == hear[wire.Digest](d.instance, topic), "its folder is not the founder's; compare their tree.json")
}

// fingerprint stands for a value that is too large for the sync service.
func fingerprint[T any](x *instance, value T) wire.Digest {
	encoded, err := json.Marshal(value)
	x.check(err)
	return sha256.Sum256(encoded)
}
