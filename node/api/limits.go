package api

import "time"

const (
	// maxRequestBytes holds a token with every address that it may have, and two paths.
	maxRequestBytes = 1 << 20
	// maxSocketPath is the longest path that macOS lets a socket have. Linux allows 107.
	maxSocketPath = 103

	// linkLifetime is how long a link lets browsers in. One that is in stays in.
	linkLifetime = 15 * time.Minute
	// maxFlagged is how many conflicts the page is given at once.
	maxFlagged = 100
)

// The limits of the page's listener, which any user of the machine can connect to.
const (
	maxPageConnections = 128      // a browser takes six
	maxPageHeaderBytes = 64 << 10 // other programs on 127.0.0.1 set cookies for every port
	pageReadTimeout    = 10 * time.Second
	pageIdleTimeout    = 30 * time.Second
	pageCallTimeout    = 5 * time.Minute
)
