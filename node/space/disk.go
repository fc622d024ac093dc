package space

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/copse-p2p/copse/protocol/wire"
)

// format is the version of the records that a space stores.
const format = 1

// A table is one kind of record, under /space/ID/TABLE/NAME.
type table string

const (
	blocks   table = "b" // by digest: bodies and chunks
	headers  table = "h" // by digest: only those under a certified head
	feeds    table = "f" // by author: a feedRecord
	drafts   table = "d" // by number: a draft
	contacts table = "m" // by device: a contactRecord
	summary  table = "s" // one summaryRecord
	binding  table = "n" // the id of the network
)

// disk is a space's part of the datastore.
type disk struct {
	data   ds.Batching
	prefix string
}

var keyText = base64.RawURLEncoding

func newDisk(data ds.Batching, id wire.SpaceID) disk {
	return disk{data, "/space/" + keyText.EncodeToString(id[:]) + "/"}
}

func (d disk) key(t table, name []byte) ds.Key {
	return ds.RawKey(d.prefix + string(t) + "/" + keyText.EncodeToString(name))
}

// An entry is one write. A nil value deletes.
type entry struct {
	key   ds.Key
	value []byte
}

func (d disk) entry(t table, name, value []byte) entry {
	if t == blocks && value != nil {
		value = compress(nil, value)
	}
	return entry{d.key(t, name), value}
}

func (d disk) record(t table, name []byte, record any) entry {
	return d.entry(t, name, marshal(record))
}

// marshal encodes one of this package's own structs, which cannot fail.
func marshal(record any) []byte {
	b, err := cbor.Marshal(record)
	if err != nil {
		panic(err)
	}
	return b
}

// write makes entries durable, with one sync for each maxWrite bytes. It need
// not be atomic: callers put a record after what it refers to.
func (d disk) write(entries ...entry) error {
	for len(entries) > 0 {
		n, size := 1, len(entries[0].value)
		for ; n < len(entries) && size+len(entries[n].value) <= maxWrite; n++ {
			size += len(entries[n].value)
		}
		if err := d.commit(entries[:n]); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

// commit makes entries durable together, atomically up to some thousands of them.
func (d disk) commit(entries []entry) error {
	ctx := context.Background()
	batch, err := d.data.Batch(ctx)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.value == nil {
			err = batch.Delete(ctx, e.key)
		} else {
			err = batch.Put(ctx, e.key, e.value)
		}
		if err != nil {
			break
		}
	}
	// A batch has no other way to be let go of, and a prefix does no harm.
	return errors.Join(err, batch.Commit(ctx))
}

// read returns the object that a digest names, if it is there and whole.
func (d disk) read(t table, digest [32]byte) ([]byte, bool) {
	return t.open(digest, d.stored(t, digest), nil)
}

// stored returns an object as it is stored, unchecked, or nil.
func (d disk) stored(t table, digest [32]byte) []byte {
	encoded, _ := d.data.Get(context.Background(), d.key(t, digest[:])) // What cannot be read is fetched again.
	return encoded
}

// open decodes a header or a block, into buf if that has room, and checks it against its digest.
func (t table) open(digest [32]byte, encoded, buf []byte) ([]byte, bool) {
	if t == headers {
		return encoded, len(encoded) > 0 && wire.DigestOf(encoded) == digest
	}
	data, err := expand(buf, encoded)
	return data, err == nil && Sum(data) == digest
}

// keys lists a table.
func (d disk) keys(t table) (keys []ds.Key, err error) {
	var found []query.Entry
	results, err := d.data.Query(context.Background(), query.Query{Prefix: d.prefix + string(t), KeysOnly: true})
	if err == nil {
		found, err = results.Rest()
	}
	if err != nil {
		return nil, fmt.Errorf("list %s%s: %w", d.prefix, t, err)
	}
	for _, e := range found {
		keys = append(keys, ds.RawKey(e.Key))
	}
	return keys, nil
}

// clear empties tables, one after the other.
func (d disk) clear(tables ...table) error {
	for _, t := range tables {
		keys, err := d.keys(t)
		deletions := make([]entry, len(keys))
		for i, key := range keys {
			deletions[i].key = key
		}
		if err = errors.Join(err, d.write(deletions...)); err != nil {
			return err
		}
	}
	return nil
}

// load returns a table's records, and counts those that cannot be read.
func load[T any](d disk, t table) (records []T, damaged int, err error) {
	keys, err := d.keys(t)
	for _, key := range keys {
		var record T
		if b, err := d.data.Get(context.Background(), key); err != nil || cbor.Unmarshal(b, &record) != nil {
			damaged++
			continue
		}
		records = append(records, record)
	}
	return records, damaged, err
}
