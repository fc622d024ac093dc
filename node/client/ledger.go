package client

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/epoch"
	"github.com/copse-p2p/copse/protocol/wire"
)

const (
	journalFile = "floor"
	// begunFile follows the journal into being, so that a lost journal is not taken for a new device.
	begunFile = "begun"
)

// An entry is all that a client remembers: floor, witness and request tracker. Each is written
// whole, as one record of a journal, and is not changed once others can see it.
type entry struct {
	_      struct{} `cbor:",toarray"`
	Number uint64   // consecutive in the journal
	Owner  wire.Key
	Scope  wire.Scope

	Floor   wire.Floor
	Witness *witness // of Floor.History, unless that is the handoff that began the epoch

	Last        wire.Completion // of the last mutation settled
	Body        []byte          // its value, which permits nothing
	Outstanding *wire.Intent
	Abandoned   bool // its caller was told of a refusal that nobody certified
	Fence       *wire.Intent
	Restored    bool
	Closed      []Closed
	Claims      []wire.Digest
}

// Kind is one that never leaves the device.
func (entry) Kind() wire.Kind { return 150 }

type witness struct {
	_          struct{} `cbor:",toarray"`
	Statement  wire.ResultStatement
	Signatures []wire.Pair
}

// follows reports whether e can be the entry written after prev: nothing in it has gone back.
func (e *entry) follows(prev *entry) bool {
	from, to, was, is := prev.Floor.History, e.Floor.History, prev.Last.Slot, e.Last.Slot
	return e.Number == prev.Number+1 && e.Owner == prev.Owner && (e.Scope == prev.Scope || e.Scope.Epoch > prev.Scope.Epoch) &&
		(to.Size > from.Size || to == from) && e.Floor.Generation >= prev.Floor.Generation &&
		(e.Last == prev.Last || is.Generation > was.Generation || is.Generation == was.Generation && is.Sequence > was.Sequence)
}

// A ledger keeps the current entry durable. A change is seen at once, since a floor only restricts,
// and whoever is about to rely on one waits in update for the disk. Changes that wait together
// share a sync.
type ledger struct {
	current atomic.Pointer[entry]
	changes sync.Mutex
	failed  atomic.Pointer[error] // after an uncertain write nothing is trusted or written

	writes  sync.Mutex
	disk    store.Disk
	journal *store.Journal
	durable *entry
	number  uint64
}

// ErrFloorLost means that a device's stored floor is missing or damaged.
var ErrFloorLost = errors.New("this device's record of the network cannot be trusted; accept the network again with `copse network accept`")

func openLedger(disk store.Disk, owner wire.Key, chain *epoch.Chain) (*ledger, error) {
	names, err := disk.List()
	if err != nil {
		return nil, err
	}
	begun := slices.Contains(names, begunFile)
	l := &ledger{disk: disk, durable: &entry{Owner: owner, Scope: chain.Latest().Descriptor.Committee().Scope}}
	var records [][]byte
	switch l.journal, records, err = store.OpenJournal(disk, journalFile); {
	case errors.Is(err, fs.ErrNotExist) && !begun:
		l.journal, err = store.CreateJournal(disk, journalFile, wire.MustEncode(*l.durable), journalRoom)
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: %w", err, ErrFloorLost)
	case err == nil:
		l.durable, err = replay(records, owner, chain)
	}
	if err == nil && !begun {
		err = store.Put(disk, begunFile, nil)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.number = l.durable.Number
	l.current.Store(l.durable)
	return l, nil
}

// replay returns the last entry, if they all go forward to a floor that the committee certified.
func replay(records [][]byte, owner wire.Key, chain *epoch.Chain) (*entry, error) {
	var last *entry
	for _, record := range records {
		e, err := wire.Decode[entry](record)
		if err != nil {
			return nil, err
		}
		if last != nil && !e.follows(last) {
			return nil, fmt.Errorf("entry %d does not follow entry %d: %w", e.Number, last.Number, ErrFloorLost)
		}
		last = &e
	}
	token, known := chain.Token(last.Scope.Epoch)
	if last.Owner != owner || last.Scope.Network != chain.Latest().Descriptor.Network {
		return nil, errors.New("it belongs to another device or network")
	}
	if !known || token.Descriptor.Committee().Scope != last.Scope {
		return nil, fmt.Errorf("no chain of handovers leads from the token to its epoch: %w", ErrFloorLost)
	}
	var certified wire.Prefix
	if into, _ := chain.Into(last.Scope.Epoch); last.Floor.History.Size > 0 {
		certified = into.History()
	}
	committee := token.Descriptor.Committee()
	if w := last.Witness; w != nil && committee.VerifyQuorum(nil, wire.MustEncode(w.Statement), w.Signatures) == nil {
		certified = w.Statement.Floor().History
	}
	if certified != last.Floor.History {
		return nil, fmt.Errorf("its floor is not certified: %w", ErrFloorLost)
	}
	return last, nil
}

func (l *ledger) read() *entry { return l.current.Load() }

func (l *ledger) err() error {
	if err := l.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *ledger) floor() (wire.Floor, error) { return l.read().Floor, l.err() }

// update applies change to a copy of the entry, whose slices and pointers it must replace and not
// write through. When it returns nil, the result is durable.
func (l *ledger) update(change func(*entry) error) error {
	l.changes.Lock()
	current := l.read()
	next := *current
	err := change(&next)
	// The usual changes come first, since they are far quicker to see.
	if err == nil && (next.Floor != current.Floor || next.Outstanding != current.Outstanding || !reflect.DeepEqual(&next, current)) {
		l.current.Store(&next)
	}
	l.changes.Unlock()
	if err != nil {
		return err
	}
	return l.flush()
}

// restrict durably raises the policy generation.
func (l *ledger) restrict(generation uint64) error {
	if generation <= l.read().Floor.Generation {
		return l.err()
	}
	return l.update(func(e *entry) error {
		e.Floor.Generation = max(e.Floor.Generation, generation)
		return nil
	})
}

func (l *ledger) flush() error {
	l.writes.Lock()
	defer l.writes.Unlock()
	current := l.read()
	if err := l.err(); err != nil || current == l.durable {
		return err
	}
	l.number++
	numbered := *current
	numbered.Number = l.number
	if err := l.write(wire.MustEncode(numbered)); err != nil {
		l.failed.Store(new(fmt.Errorf("write this device's floor: %w; mend the disk and start again", err)))
		return l.err()
	}
	l.durable = current
	return nil
}

func (l *ledger) write(record []byte) error {
	if l.journal.Fits(len(record)) {
		return l.journal.Append(record)
	}
	err := l.journal.Close()
	if l.journal = nil; err == nil {
		l.journal, err = store.CreateJournal(l.disk, journalFile, record, journalRoom)
	}
	return err
}

func (l *ledger) close() error {
	l.writes.Lock()
	defer l.writes.Unlock()
	l.failed.Store(new(ErrClosed))
	journal := l.journal
	if l.journal = nil; journal == nil {
		return nil
	}
	return journal.Close()
}
