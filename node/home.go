package node

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/folder"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// homeFormat is the version of a home's layout, and of its record.
const homeFormat = 1

// Formats gives the versions of a home's layout, and of what devices exchange.
func Formats() map[string]int {
	return map[string]int{
		"home": homeFormat, "datastore": store.DatastoreFormat,
		"record": wire.Version, "change": space.BodyFormat, "pack": dag.PackVersion, "file": folder.VersionFormat,
	}
}

// The layout of a home.
const (
	lockFile    = "lock"
	keyFile     = "device.key"
	recordFile  = "home.json"
	dataDir     = "data"     // changes, blocks and the folders' indexes
	networksDir = "networks" // by id: the client's floors and request tracker
	// A committee that is embedded here has a directory with this prefix.
	committeePrefix = "committee-"
	// replicaDir holds an operator's replica, which shares nothing with the device.
	replicaDir = "replica"
)

func recoveryFile(id NetworkID) string { return fmt.Sprintf("recovery-%.12s.key", id) }

// DefaultHome is the platform's usual place for an application's data.
func DefaultHome() string { return filepath.Join(xdg.DataHome, "copse") }

// A record is what a home remembers. It lies outside the datastore, which can
// lose writes, and names a network or a space only once that is whole on disk.
type record struct {
	Format int `json:"format"`
	Device Key `json:"device"`
	Settings
	Port     uint16          `json:"port,omitzero"` // stands for port 0 in a listener
	Networks []networkRecord `json:"networks,omitzero"`
	Spaces   []spaceRecord   `json:"spaces,omitzero"`
	Blocked  []BlockedDevice `json:"blocked,omitempty"`
}

type networkRecord struct {
	ID        NetworkID `json:"id"`
	Token     string    `json:"token"`
	Committee string    `json:"committee,omitzero"` // its directory in the home, if it is embedded
	Founded   bool      `json:"founded,omitzero"`   // by this device
}

// A spaceRecord has the path of a folder, or the label of an application's space.
type spaceRecord struct {
	Path    string    `json:"path,omitzero"`
	Label   string    `json:"label,omitzero"`
	Network NetworkID `json:"network"`
	Space   SpaceID   `json:"space"`
	Ticket  Key       `json:"ticket,omitzero"` // the id of the one that this device joined by
	Paused  bool      `json:"paused,omitzero"`
}

// String is what errors call the space.
func (r spaceRecord) String() string { return cmp.Or(r.Path, fmt.Sprintf("the space %q", r.Label)) }

func (r record) space(space SpaceID) spaceRecord {
	for _, f := range r.Spaces {
		if f.Space == space {
			return f
		}
	}
	return spaceRecord{}
}

// A home is a device's directory. A new one reaches the disk at its first update.
type home struct {
	dir    string
	lock   *flock.Flock
	signer wire.Signer
	// isNew says that it had no key when it was opened, and madeDir that it had no directory.
	isNew, madeDir bool

	mu     sync.Mutex
	record record
	saved  []byte // the record as it is on disk; nil in a new home
	closed bool
	// unwanted has Close remove a new home that is still in no network.
	unwanted bool
}

// openHome opens the home of the device that has key. With nil it is whichever device has
// the home, or a new one.
func openHome(dir string, key *wire.Signer) (*home, error) {
	dir, err := realPath(dir)
	if err != nil {
		return nil, fmt.Errorf("home: %w", err)
	}
	h := &home{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err := h.load(key); err != nil {
		return nil, errors.Join(fmt.Errorf("home %s: %w", dir, err), h.Close())
	}
	return h, nil
}

func (h *home) load(key *wire.Signer) (err error) {
	if !exists(h.path(keyFile)) && !exists(h.path(recordFile)) {
		if err := h.checkPlace(); err != nil {
			return err
		}
		h.signer, h.isNew = *cmp.Or(key, new(wire.GenerateSigner())), true
		h.madeDir = !exists(h.dir)
		h.record = record{Format: homeFormat, Device: h.signer.Key()}
		return nil
	}
	if err := h.take(); err != nil {
		return err
	}
	if h.signer, err = readKey(h.path(keyFile)); err != nil {
		return fmt.Errorf("%w; restore the key, or join again from a new home", err)
	}
	if key != nil && key.Key() != h.signer.Key() {
		return fmt.Errorf("it is another device's than the host's; give the host the key in %s, or use a new home", keyFile)
	}
	h.record, h.saved, err = readRecord(h.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !exists(h.path(dataDir)): // A crash cut its making short.
		h.record, h.saved = record{Format: homeFormat, Device: h.signer.Key()}, []byte{}
	case err != nil:
		return err
	case h.record.Device != h.signer.Key():
		return fmt.Errorf("%s is damaged, or is another device's; restore the key, or join again from a new home", keyFile)
	}
	return nil
}

// checkPlace says why no home can be made in its directory, if there is a reason.
func (h *home) checkPlace() error {
	for _, name := range []string{dataDir, networksDir} {
		if exists(h.path(name)) {
			return fmt.Errorf("it has no %s, and a new home would take over its %q; choose a directory of its own", keyFile, name)
		}
	}
	return checkUnshared(h.dir)
}

func readRecord(dir string) (r record, text []byte, err error) {
	text, err = readVersioned(filepath.Join(dir, recordFile), &r, &r.Format)
	return r, text, err
}

// readVersioned reads a JSON file into a record, of which format is a field.
func readVersioned[T any](path string, record *T, format *int) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A later format may give another field another type, which leaves this one readable.
	err = json.Unmarshal(text, record)
	switch {
	case *format > homeFormat:
		return nil, fmt.Errorf("%s has format %d and this program reads format %d: upgrade copse", path, *format, homeFormat)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return text, nil
}

func (h *home) take() error {
	locked, err := h.lock.TryLock()
	if err == nil && !locked {
		return ErrLocked
	}
	return err
}

// create gives a new home its directory and its key.
func (h *home) create() error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	if err := h.take(); err != nil {
		return err
	}
	if exists(h.path(keyFile)) {
		return ErrLocked // Another process made it meanwhile.
	}
	if err := writeKey(h.path(keyFile), h.signer); err != nil {
		return err
	}
	h.saved = []byte{}
	return store.SyncDir(filepath.Dir(h.dir))
}

// read returns the record. Its slices are shared, and never changed in place.
func (h *home) read() record {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.record
}

// update changes the record durably, or not at all.
func (h *home) update(change func(*record)) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return ErrClosed
	}
	next := h.record
	next.Networks, next.Spaces = slices.Clone(next.Networks), slices.Clone(next.Spaces)
	change(&next)
	text, err := json.MarshalIndent(next, "", "\t")
	if err == nil && h.saved == nil {
		err = h.create()
	}
	if err == nil && !bytes.Equal(text, h.saved) {
		err = store.WriteFile(h.path(recordFile), text)
	}
	if err != nil {
		return fmt.Errorf("home %s: %w", h.dir, err)
	}
	h.record, h.saved = next, text
	return nil
}

// put replaces the item of list that is the same as item, or else appends it.
func put[T any](list []T, item T, same func(T) bool) []T {
	if i := slices.IndexFunc(list, same); i >= 0 {
		return slices.Replace(list, i, i+1, item)
	}
	return append(list, item)
}

func (h *home) path(elem ...string) string { return filepath.Join(h.dir, filepath.Join(elem...)) }

func (h *home) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	if !h.unwanted || !h.isNew || len(h.record.Networks) > 0 {
		return h.lock.Close()
	}
	// In this order a crash leaves a home that opens.
	var err error
	for _, name := range []string{dataDir, networksDir, recordFile, keyFile} {
		if err == nil {
			err = os.RemoveAll(h.path(name))
		}
	}
	// Windows keeps a file that is locked, and a directory stays if it holds anything else.
	_ = os.Remove(h.path(lockFile))
	if h.madeDir {
		_ = os.Remove(h.dir)
	}
	return errors.Join(err, h.lock.Close())
}

// Keys are PKCS #8 in PEM, which any tool can read.
const keyBlock = "PRIVATE KEY"

func writeKey(path string, key wire.Signer) error {
	der, err := x509.MarshalPKCS8PrivateKey(key.PrivateKey())
	if err != nil {
		return err
	}
	return store.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: keyBlock, Bytes: der}))
}

func readKey(path string) (wire.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return wire.Signer{}, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return wire.NewSigner([32]byte(key.Seed())), nil
		}
	}
	return wire.Signer{}, fmt.Errorf("%s is not an Ed25519 key", path)
}
