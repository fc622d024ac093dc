// Package node is a running Copse peer, and the API that applications and the
// copse command share.
//
// A node is one device: one key, kept in a directory called its home. [Open]
// brings back all that the home holds, online or not, and keeps it in sync until
// [Node.Close]. There is no server to set up: the first space founds a network,
// whose committee runs in this process until it is handed to operators.
//
// # Spaces
//
// A [Space] holds text, maps, lists, marks and trees, as objects of package
// [github.com/copse-p2p/copse/dag]. Its members edit them apart, and they merge.
//
//	n, err := node.Open(ctx, node.Config{Home: dir})
//	notes, err := n.CreateSpace(ctx, "notes", node.ShareOptions{})
//	err = notes.Edit(ctx, func(objects *dag.Store) error {
//		objects.Seq(notes.Root()).InsertText(0, "Hello")
//		return nil
//	})
//	ticket, err := notes.Invite(ctx, node.Writer, time.Hour)
//
// Another device gives the ticket to [Node.JoinSpace]. [Space.View] reads,
// [Space.Subscribe] follows changes, [Space.Sync] proves that a device is up to
// date, and [Space.Revoke] cuts one off.
//
// # Folders
//
// A [Folder] is a space whose objects are the files of a directory: see
// [Node.Share] and [Node.Join]. It has the same calls for its members.
//
// # Permits
//
// A service can have the committee decide who may use it. An admin calls
// [Network.Register] and [Network.Grant]. The service wraps its handler in
// [Network.Guard], and callers use [Network.HTTPClient]. On any other transport
// the steps are [Network.Challenge], [Network.Authorise] and [Network.Permit].
// [Permit.Perform] makes a durable claim before an effect that cannot be undone.
//
// # Rules
//
// One process at a time holds a home. Every method is safe for concurrent use.
// A call that refuses its input has changed nothing, and one that a crash cut
// short can be repeated. Errors match the variables here with [errors.Is].
//
// An application can bring its own libp2p host in [Config], and test against
// package [github.com/copse-p2p/copse/node/nodetest].
//
// # Stability
//
// Programs that use this package, dag, nodetest and api.Serve keep working from one
// release to the next. The module's other packages are their parts, and may change in
// any. So may what serves only the command and the page: [CheckDir], [Node.Locate],
// [Node.CloseUnused], [Node.FindConflict], RevokeNamed, [Settings.Alters], a
// folder's views such as [Tree], the records that [Network.Audit] lists, and a [Ticket]'s fields.
package node
