package replica

import (
	"time"

	"github.com/copse-p2p/copse/node/store"
)

// WithInstallPatience spares a test the wait for a slow source.
func (c Config) WithInstallPatience(patience time.Duration) Config {
	c.installPatience = patience
	return c
}

// WithDisk lets a test outside the package put faults under a replica.
func (c Config) WithDisk(disk store.Disk) Config {
	c.disk = disk
	return c
}
