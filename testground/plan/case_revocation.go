package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// permitLifetime is the longest that a permit from before a revocation can last.
const permitLifetime = 5 * time.Second

// A device is revoked while it and others fetch a folder. They finish, and it neither finishes, learns nor tells.
var revocationCase = script{
	replicas: standBy("join", "revoke", "permits over", "settled"),
	founder: func(x *instance) {
		d := openDevice(x, node.Settings{})
		d.fill("before", x.IntParam("files"), int64(x.SizeParam("file_size")))
		d.share()
		d.meet("join")
		d.meet("revoke")
		outcast := hear[wire.Key](x, "outcast")
		d.timed("revoke", func() {
			d.insist("revoke", func() error {
				_, err := d.folder.Revoke(d.ctx, outcast, node.RevokeOptions{})
				return err
			})
		})
		secret := rand.Text()
		d.write(secret+".txt", secret)
		d.sync()
		tell(x, "tree", fingerprint(x, d.tree()))
		tell(x, "secret", secret)
		time.Sleep(permitLifetime)
		d.meet("permits over")
		d.settle()
	},
	devices: func(x *instance) {
		d := joinSlowly(x)
		d.meet("permits over")
		d.settle()
	},
	revoked: func(x *instance) {
		d := joinSlowly(x)
		secret := hear[string](x, "secret")
		d.write("from the revoked.txt", "This must reach nobody.")
		d.meet("permits over")
		ignorant := func() { d.require(!d.homeHolds(secret), "it holds what was written after the revocation") }
		ignorant()
		d.until("it knows that it is revoked", func() bool { return d.folder.Status().State == node.Revoked })
		err := d.folder.Sync(d.ctx, 0)
		for errors.Is(err, node.ErrNoQuorum) {
			err = d.folder.Sync(d.ctx, 0)
		}
		d.require(errors.Is(err, node.ErrRefused), "a revoked device's sync gave %v, and not a refusal", err)
		d.wait("settled")

		share := float64(d.folder.Status().BytesReceived) / float64(uint64(x.IntParam("files"))*x.SizeParam("file_size"))
		d.figure("share of the folder received", share)
		d.require(share < 1, "the transfer was not cut short")
		ignorant()
		d.wait("done")
	},
}

// joinSlowly returns when every device's transfer is under way.
func joinSlowly(x *instance) *device {
	d, ticket := invited(x, node.Settings{MaxDownload: new(int64(x.SizeParam("rate")))})
	if x.TestGroupID == revoked {
		tell(x, "outcast", d.node.ID())
	}
	d.meet("join")
	d.join(ticket)
	d.until("content arrives", func() bool { return d.folder.Status().BytesReceived >= int64(x.SizeParam("file_size")) })
	d.meet("revoke")
	return d
}

// settle requires the founder's tree, with the secret and without the revoked device's file, after that has tried to sync.
func (d *device) settle() {
	d.sync()
	d.wait("settled")
	d.sync()
	d.requireTree("tree")
	d.require(d.homeHolds(hear[string](d.instance, "secret")), "the search misses the secret in a member's home, so it proves nothing")
	d.wait("done")
}

// homeHolds searches the files of the device's store for a text too random to have been compressed.
func (d *device) homeHolds(secret string) (found bool) {
	d.do("searching its home")
	d.check(filepath.WalkDir(d.node.Home(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			found = found || bytes.Contains(content, []byte(secret))
		}
		if errors.Is(err, fs.ErrNotExist) { // The node is running.
			return nil
		}
		return err
	}))
	return found
}
