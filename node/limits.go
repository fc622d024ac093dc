package node

const (
	// A home's port lies below the range that Linux, macOS and Windows give to
	// outgoing connections, which could take it while the node is stopped.
	firstPort, lastPort = 20000, 32768
	portAttempts        = 8

	// maxFolders bounds a home. Each folder has a watcher, and each network a client.
	maxFolders = 256
)
