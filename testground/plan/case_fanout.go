package main

import "github.com/copse-p2p/copse/node"

// maxOverhead bounds what a device may receive, as a multiple of the folder's size.
const maxOverhead = 1.25

// Many devices fetch one folder at once. Then the founder goes, and one more fetches it from them.
var fanOutCase = script{
	replicas: standBy("join", "all have it", "founder gone"),
	founder: func(x *instance) {
		d := openDevice(x, node.Settings{})
		d.fill("small", x.IntParam("files"), int64(x.SizeParam("file_size")))
		d.fill("large", 1, int64(x.SizeParam("large_size")))
		tell(x, "tree", fingerprint(x, d.tree()))
		d.share()
		d.meet("join")
		d.timed("until all have it", func() { d.meet("all have it") })
		d.figure("copies sent", float64(d.folder.Status().BytesSent)/folderSize(x))
		d.check(d.node.Close())
		d.wait("founder gone")
		d.wait("done")
	},
	devices: func(x *instance) {
		d, ticket := invited(x, node.Settings{})
		d.meet("join")
		d.fetch(ticket)
		d.meet("all have it")
		d.figure("copies sent", float64(d.folder.Status().BytesSent)/folderSize(x))
		d.wait("founder gone")
		d.wait("done")
	},
	latecomer: func(x *instance) {
		d, ticket := invited(x, node.Settings{})
		d.meet("join")
		d.meet("all have it")
		d.wait("founder gone")
		d.fetch(ticket)
		d.wait("done")
	},
}

func folderSize(x *instance) float64 {
	return float64(uint64(x.IntParam("files"))*x.SizeParam("file_size") + x.SizeParam("large_size"))
}

// fetch joins, and requires the whole folder as soon as sync says that it is there.
func (d *device) fetch(ticket node.Ticket) {
	d.timed("join and sync", func() {
		d.join(ticket)
		d.sync()
	})
	d.requireTree("tree")
	copies := float64(d.folder.Status().BytesReceived) / folderSize(d.instance)
	d.figure("copies received", copies)
	d.require(copies <= maxOverhead, "it received %.2f times the folder's size", copies)
}
