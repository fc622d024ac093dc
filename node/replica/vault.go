package replica

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/policy"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A replica's files. The journal begins at a checkpoint, and through it names the one state object
// and the prefix of the archive that a start must find.
const (
	keyName     = "key"
	lockName    = "lock"
	journalName = "journal"
	archiveName = "archive"
	statePrefix = "state-"
)

func stateName(d wire.Digest) string { return statePrefix + d.String() }

// An entry is one record of the journal: all that one turn of the driver made durable. The numbers
// are part of the format. A later version adds numbers, and an earlier one refuses what it does not
// know, so that a boundary is never forgotten by going back.
type entry struct {
	Base       *base                     `cbor:"1,keyasint,omitempty"` // in the first entry, and no other
	Consensus  hotstuff.Update           `cbor:"2,keyasint,omitempty"`
	Wish       wire.View                 `cbor:"3,keyasint,omitempty"`
	Applied    []applied                 `cbor:"4,keyasint,omitempty"`
	Checkpoint *wire.CertifiedCheckpoint `cbor:"5,keyasint,omitempty"`
	Quarantine string                    `cbor:"6,keyasint,omitempty"` // why the signer must never run again
}

// A base says whose journal it is, and where it starts. Until the key has joined a network, it
// has only the key.
type base struct {
	Key        wire.Key                  `cbor:"1,keyasint"`
	Descriptor *wire.Descriptor          `cbor:"2,keyasint,omitempty"`
	Checkpoint *wire.CertifiedCheckpoint `cbor:"3,keyasint,omitempty"` // the genesis has no signatures
}

// An applied is the execution of one node. It keeps the writes, so that a start does not depend on
// executing old requests exactly as an older program did.
type applied struct {
	Height      wire.Height `cbor:"1,keyasint"`
	State       wire.Digest `cbor:"2,keyasint"`
	HistoryRoot wire.Digest `cbor:"3,keyasint"`
	Writes      [][2][]byte `cbor:"4,keyasint,omitempty"` // key and value; null deletes
}

func (e *entry) add(later entry) {
	e.Consensus.Add(later.Consensus)
	e.Wish, e.Applied = max(e.Wish, later.Wish), append(e.Applied, later.Applied...)
	e.Checkpoint, e.Quarantine = cmp.Or(later.Checkpoint, e.Checkpoint), cmp.Or(e.Quarantine, later.Quarantine)
}

var strictCBOR, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()

// A snapshot is a checkpoint with its state.
type snapshot struct {
	wire.CertifiedCheckpoint
	state policy.State
}

// A vault is a replica's open files.
type vault struct {
	disk    store.Disk
	room    int
	journal *store.Journal
	archive *archive
	encoded bytes.Buffer // the last entry, kept for its room

	// What the journal has taken since the last checkpoint, and between that and the one before.
	written, interval int
}

// damage marks an error as a reason for quarantine, unless it is one that may pass, like a full disk.
func damage(err error) error {
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		return quarantine(err.Error())
	}
	return err
}

// sum folds a journal's records into one entry.
func sum(records [][]byte) (entry, error) {
	var all entry
	for i, record := range records {
		var e entry
		if err := strictCBOR.Unmarshal(record, &e); err != nil {
			return entry{}, fmt.Errorf("a newer version of this program wrote the journal; upgrade (%w)", err)
		}
		if (e.Base != nil) != (i == 0) {
			return entry{}, quarantine("the journal does not begin with its base")
		}
		all.Base = cmp.Or(all.Base, e.Base)
		all.add(e)
	}
	return all, nil
}

// openVault opens the journal of a key, and returns the sum of its entries.
func openVault(disk store.Disk, key wire.Key, room int) (*vault, entry, error) {
	journal, records, err := store.OpenJournal(disk, journalName)
	if err != nil {
		return nil, entry{}, damage(err)
	}
	all, err := sum(records)
	switch {
	case err != nil:
	case all.Base.Key != key:
		err = quarantine("the key is not the one that the journal belongs to")
	case all.Quarantine != "":
		err = quarantine(all.Quarantine)
	}
	if err != nil {
		return nil, entry{}, errors.Join(err, journal.Close())
	}
	return &vault{disk: disk, room: room, journal: journal}, all, nil
}

// join binds a journal that has only a key to the genesis of a network, and returns its new content.
func (v *vault) join(key wire.Key, token wire.Token) (entry, error) {
	committee := token.Descriptor.Committee()
	state, _, err := policy.Genesis(token.Descriptor, token.Governance)
	if err != nil {
		return entry{}, err
	}
	root, err := history.Root(nil, 0)
	if err != nil {
		return entry{}, err
	}
	genesis := genesisOf(committee, state.Digest(), wire.Prefix{Root: root})
	first := entry{Base: &base{Key: key, Descriptor: &token.Descriptor, Checkpoint: &genesis}}
	if err := store.Put(v.disk, archiveName, nil); err != nil {
		return entry{}, err
	}
	return first, v.rewrite(first, state)
}

// genesisOf returns the checkpoint that an epoch starts at, which needs no signatures.
func genesisOf(c *wire.Committee, state wire.Digest, before wire.Prefix) wire.CertifiedCheckpoint {
	return wire.CertifiedCheckpoint{Anchor: c.Genesis, Checkpoint: wire.Checkpoint{
		Scope: c.Scope, Node: c.GenesisID, EvaluatedAt: c.Genesis.EvaluatedAt, StateDigest: state, TreeSize: before.Size, TreeRoot: before.Root,
	}}
}

// load verifies and opens what a journal's base names, and only then collects what it does not.
func (v *vault) load(at wire.Checkpoint) (state policy.State, err error) {
	name := stateName(at.StateDigest)
	object, err := store.ReadAll(v.disk, name)
	if err != nil {
		return state, damage(err)
	}
	var records [][]byte
	if err = strictCBOR.Unmarshal(object, &records); err == nil {
		state, err = loadState(records, at)
	}
	if err != nil {
		return state, quarantine(name + " is not the state that the journal names")
	}
	if v.archive, err = openArchive(v.disk, at); err != nil {
		return state, damage(err)
	}
	return state, v.collect(name)
}

// append makes an entry durable, or reports that the journal is full.
func (v *vault) append(e entry) (fits bool, err error) {
	v.encoded.Reset()
	if err := cbor.MarshalToBuffer(&e, &v.encoded); err != nil || !v.journal.Fits(v.encoded.Len()) {
		return false, err
	}
	v.written += v.encoded.Len()
	return true, v.journal.Append(v.encoded.Bytes())
}

// checkpointed reports whether to compact now, while next to nothing is above the checkpoint and has
// to be copied, because the journal is not likely to last until the next.
func (v *vault) checkpointed() bool {
	v.written, v.interval = 0, v.written
	return !v.journal.Fits(v.interval + v.interval/4)
}

// rewrite replaces the journal by one that begins with first, whose checkpoint has the given state.
// What the new journal names is durable before it is.
func (v *vault) rewrite(first entry, state policy.State) error {
	var records [][]byte
	for _, record := range state.Records() {
		records = append(records, record)
	}
	object, err1 := cbor.Marshal(records)
	record, err2 := cbor.Marshal(first)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	name := stateName(state.Digest())
	if err := store.Put(v.disk, name, object); err != nil {
		return err
	}
	if v.archive != nil {
		if err := v.archive.flush(); err != nil {
			return err
		}
	}
	old := v.journal
	v.journal = nil
	if err := old.Close(); err != nil {
		return err
	}
	// The room grows with what a compaction costs, which keeps that cost constant for each request.
	var err error
	if v.journal, err = store.CreateJournal(v.disk, journalName, record, max(v.room, 3*v.interval, 2*len(record), len(object))); err != nil {
		return err
	}
	return v.collect(name)
}

// collect removes every state object but one.
func (v *vault) collect(keep string) error {
	names, err := v.disk.List()
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, statePrefix) && name != keep {
			err = v.disk.Remove(name)
		}
	}
	return err
}

func (v *vault) close() error {
	var errs []error
	if v.journal != nil {
		errs = append(errs, v.journal.Close())
	}
	if v.archive != nil {
		errs = append(errs, v.archive.file.Close())
	}
	return errors.Join(errs...)
}
