package store

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/options"
	ds "github.com/ipfs/go-datastore"
	badger "github.com/ipfs/go-ds-badger"
)

// DatastoreFormat is the version of a datastore's layout on disk. It names the
// subdirectory that holds the data, so it can be neither torn nor lost.
const DatastoreFormat = 1

const (
	// memtableSize is held in memory by every open datastore. A transaction
	// may fill 15% of it.
	memtableSize = 2 << 20
	// inlineValueSize is the size from which a value stays in the value log,
	// and takes 12 bytes of a memtable or a transaction.
	inlineValueSize = 96
	// valueLogSize bounds one value. A start after a crash replays about two
	// logs at most.
	valueLogSize = 64 << 20
)

// DB is a datastore whose writes have reached the disk when they return.
//
// A batch has no limit, and is atomic up to about 3,000 entries or 300 kB of keys
// and short values. A damaged DB can open without an error and lack acknowledged
// writes, so whoever stores something here must be able to tell that it is missing.
type DB struct{ ds.Batching }

// Open opens the datastore in dir, and creates it if there is none. One process
// at a time can hold it.
func Open(dir string) (*DB, error) {
	entries, _ := os.ReadDir(dir) // MkdirAll reports a directory that is unusable
	for _, entry := range entries {
		var format int
		if _, err := fmt.Sscanf(entry.Name(), "data-v%d", &format); err == nil && format > DatastoreFormat {
			return nil, fmt.Errorf("datastore %s has format %d and this program reads format %d: upgrade copse", dir, format, DatastoreFormat)
		}
	}
	path := filepath.Join(dir, fmt.Sprintf("data-v%d", DatastoreFormat))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create datastore: %w", err)
	}

	opts := badger.DefaultOptions
	opts.SyncWrites = true
	opts.Truncate = true // a crash may leave half of a write that was never acknowledged
	opts.VerifyValueChecksum = true
	opts.EventLogging = false
	opts.MaxTableSize = memtableSize
	opts.NumMemtables = 2
	opts.NumCompactors = 1
	opts.LevelOneSize = 16 * memtableSize
	opts.ValueThreshold = inlineValueSize
	opts.ValueLogFileSize = valueLogSize
	// Mapped files count as resident memory. The tables hold little but keys, and
	// reading one in any other way allocates a block of it for each lookup.
	opts.TableLoadingMode = options.MemoryMap
	opts.ValueLogLoadingMode = options.FileIO
	engine, err := badger.NewDatastore(path, &opts)
	if err != nil {
		return nil, fmt.Errorf("open datastore %s: %w", dir, err)
	}
	return &DB{engine}, nil
}
