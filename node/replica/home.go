package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"
	"github.com/gofrs/flock"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ErrQuarantined means that a signer cannot be sure of what it has signed, or has proof that the
// committee has failed. Starting it again does not help.
var ErrQuarantined = errors.New("the signer is quarantined")

// ErrInUse means that another process has a replica's directory open.
var ErrInUse = errors.New("another process is running this replica")

func quarantine(cause string) error {
	return fmt.Errorf("%w: %s. Do not restore it from a backup; the other three replicas can go on without it", ErrQuarantined, cause)
}

// lock makes this process the only signer in dir.
func lock(dir string) (*flock.Flock, error) {
	l := flock.New(filepath.Join(dir, lockName))
	held, err := l.TryLock()
	if err == nil && !held {
		err = fmt.Errorf("%s: %w; stop that one first", dir, ErrInUse)
	}
	return l, err
}

// Init makes a replica's key and empty journal in dir, unless it has a key, and returns the key.
func Init(dir string) (wire.Key, error) {
	if signer, err := LoadKey(dir); !errors.Is(err, errNoReplica) {
		return keyOf(signer, err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return wire.Key{}, err
	}
	l, err := lock(dir)
	if err != nil {
		return wire.Key{}, err
	}
	defer l.Close()
	signer, err := LoadKey(dir)
	if errors.Is(err, errNoReplica) {
		signer = wire.GenerateSigner()
		err = errors.Join(initialise(store.Dir(dir), signer), store.SyncDir(filepath.Dir(dir)))
	}
	return keyOf(signer, err)
}

func keyOf(signer wire.Signer, err error) (wire.Key, error) {
	if err != nil {
		return wire.Key{}, err
	}
	return signer.Key(), nil
}

// initialise writes the key last. So a key without a journal is never a new replica: it is one
// that has lost its journal.
func initialise(disk store.Disk, signer wire.Signer) error {
	record, err := cbor.Marshal(entry{Base: &base{Key: signer.Key()}})
	if err != nil {
		return err
	}
	journal, err := store.CreateJournal(disk, journalName, record, 0)
	if err != nil {
		return err
	}
	seed := signer.Seed()
	return errors.Join(journal.Close(), store.Put(disk, keyName, seed[:]))
}

var errNoReplica = errors.New("there is no replica here; make one with `copse replica init`")

// LoadKey returns the key pair of the replica in dir, which is also its libp2p identity.
func LoadKey(dir string) (wire.Signer, error) {
	disk := store.Dir(dir)
	seed, err := store.ReadAll(disk, keyName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Join(dir, archiveName)); err == nil {
			return wire.Signer{}, quarantine("its key is missing")
		}
		return wire.Signer{}, fmt.Errorf("%s: %w", dir, errNoReplica)
	case err != nil:
		return wire.Signer{}, err
	case len(seed) != len(wire.Key{}):
		return wire.Signer{}, quarantine("its key is damaged")
	}
	return wire.NewSigner([32]byte(seed)), nil
}
