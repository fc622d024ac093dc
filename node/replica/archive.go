package replica

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

const hashSize = len(wire.Digest{})

// An archive is the append-only array of the history's hashes. Its tail is written only before a
// compaction: until then the journal holds the nodes that it follows from.
type archive struct {
	file    store.File
	written uint64 // hashes
	tail    []wire.Digest
	size    uint64 // leaves
}

func hashesIn(leaves uint64) uint64 { return uint64(tlog.StoredHashCount(int64(leaves))) }

// openArchive checks every hash of the prefix that a checkpoint commits to, and ignores any after it.
func openArchive(disk store.Disk, at wire.Checkpoint) (*archive, error) {
	file, err := disk.Open(archiveName)
	if err != nil {
		return nil, err
	}
	a := &archive{file: file, written: hashesIn(at.TreeSize), size: at.TreeSize}
	if err := a.verify(at.TreeRoot); err != nil {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("%s is %w: it is cut short", archiveName, store.ErrDamaged)
		}
		return nil, errors.Join(err, file.Close())
	}
	return a, nil
}

func (a *archive) verify(root wire.Digest) error {
	errAltered := fmt.Errorf("%s is %w: it is not the history that the journal names", archiveName, store.ErrDamaged)
	in := bufio.NewReaderSize(io.NewSectionReader(a.file, 0, int64(a.written)*int64(hashSize)), 64<<10)
	var subtrees []tlog.Hash
	var next tlog.Hash
	for leaf := range a.size {
		// Each leaf is followed by the roots of the subtrees that it completes.
		for level := range 1 + bits.TrailingZeros64(leaf+1) {
			if _, err := io.ReadFull(in, next[:]); err != nil {
				return err
			}
			if n := len(subtrees); level > 0 {
				if next != tlog.NodeHash(subtrees[n-2], subtrees[n-1]) {
					return errAltered
				}
				subtrees = subtrees[:n-2]
			}
			subtrees = append(subtrees, next)
		}
	}
	got, err := history.Root(a.hash, a.size)
	if err == nil && got != root {
		return errAltered
	}
	return err
}

// hash is a history.Archive.
func (a *archive) hash(index uint64) (d wire.Digest, err error) {
	if index >= a.written {
		return a.tail[index-a.written], nil
	}
	_, err = a.file.ReadAt(d[:], int64(index)*int64(hashSize))
	return d, err
}

// append adds a committed node, and returns the new root.
func (a *archive) append(node wire.Digest) (wire.Digest, error) {
	next, err := history.Append(a.hash, a.size, node)
	if err == nil {
		a.tail, a.size = append(a.tail, next.Hashes...), a.size+1
	}
	return next.Root, err
}

// extend adds the leaves of a page, and returns the new root.
func (a *archive) extend(leaves []wire.Digest) (wire.Digest, error) {
	for _, leaf := range leaves {
		hashes, err := tlog.StoredHashesForRecordHash(int64(a.size), tlog.Hash(leaf), history.Archive(a.hash))
		if err != nil {
			return wire.Digest{}, err
		}
		for _, h := range hashes {
			a.tail = append(a.tail, wire.Digest(h))
		}
		a.size++
	}
	return history.Root(a.hash, a.size)
}

func (a *archive) leaves(from, to uint64) (leaves []wire.Digest, err error) {
	leaves = make([]wire.Digest, to-from)
	for i := 0; i < len(leaves) && err == nil; i++ {
		leaves[i], err = a.hash(hashesIn(from + uint64(i)))
	}
	return leaves, err
}

// rewind forgets the leaves that an abandoned transfer added.
func (a *archive) rewind(size uint64) {
	a.size, a.written = size, min(a.written, hashesIn(size))
	a.tail = a.tail[:hashesIn(size)-a.written]
}

func (a *archive) flush() error {
	b := make([]byte, 0, len(a.tail)*hashSize)
	for _, h := range a.tail {
		b = append(b, h[:]...)
	}
	if _, err := a.file.WriteAt(b, int64(a.written)*int64(hashSize)); err != nil {
		return err
	}
	a.written, a.tail = a.written+uint64(len(a.tail)), nil
	return a.file.Sync()
}
