package replica

import "github.com/copse-p2p/copse/node/store"

// WithDisk lets a test outside the package put faults under a replica.
func (c Config) WithDisk(disk store.Disk) Config {
	c.disk = disk
	return c
}
