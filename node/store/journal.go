package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// A Journal is a file of records, each of which is durable when Append returns. Reading it tells
// a power cut from damage, so that the first never stops a signer and the second always does.
//
// The file has its full length from the start, and two equal halves. A record is written to both
// under one sync. So only the last record can be short of a copy, and then one good copy makes it
// a record, and none a write that nobody was told of. Anything else is damage. This assumes that a
// torn write harms no bytes outside those being written.
//
//	half:   magic (8) | format (4) | length of the half (4) | salt (8) | record... | zeros
//	record: its offset in the half (4) | length (4) | CRC-32C of the half's header and the rest (4) | payload, padded to 4
//
// The salt keeps a payload from imitating a record.
type Journal struct {
	file   File
	header [journalHeader]byte
	half   int
	end    int
	failed error
	framed []byte // the last record, kept for its room
}

const (
	journalMagic  = "copse\x00jl"
	journalFormat = 1
	journalHeader = 24
	recordHeader  = 12
	// zeroFill is how much is written at once. Linux sizes its cache pages by the write that
	// made them, and flushes a whole one for a change to any part.
	zeroFill = 4096
)

// ErrDamaged reports stored bytes that no crash can explain.
var ErrDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func recordSize(payload int) int { return recordHeader + (payload+3)&^3 }

// CreateJournal durably replaces the named file by a journal with one record, and room for more.
// Any Journal that has that file open must be closed first.
func CreateJournal(d Disk, name string, first []byte, room int) (*Journal, error) {
	j := &Journal{end: journalHeader}
	j.half = (j.end + recordSize(len(first)) + room + zeroFill - 1) / zeroFill * zeroFill
	if j.half > math.MaxInt32 {
		return nil, fmt.Errorf("a journal of %d bytes is too large", j.half)
	}
	copy(j.header[:], journalMagic)
	binary.BigEndian.PutUint32(j.header[8:], journalFormat)
	binary.BigEndian.PutUint32(j.header[12:], uint32(j.half))
	_, _ = rand.Read(j.header[16:]) // documented never to fail
	start := append(j.header[:], j.frame(first, j.end)...)
	j.end, j.framed = len(start), nil // the first may be far larger than any other

	err := Replace(d, name, func(f File) error {
		j.file = f
		if err := j.zeroFrom(j.end); err != nil {
			return err
		}
		return j.writeBoth(start, 0)
	})
	if err != nil {
		return nil, err
	}
	if j.file, err = d.Open(name); err != nil {
		return nil, err
	}
	return j, nil
}

// ReadJournal returns a journal's records, and changes nothing.
func ReadJournal(d Disk, name string) ([][]byte, error) {
	_, records, _, err := loadJournal(d, name)
	return records, err
}

// OpenJournal returns a journal's records, having made them all durable and cleared away what an
// interrupted Append left.
func OpenJournal(d Disk, name string) (*Journal, [][]byte, error) {
	j, records, end, err := loadJournal(d, name)
	if err != nil {
		return nil, nil, err
	}
	if j.file, err = d.Open(name); err != nil {
		return nil, nil, err
	}
	if err = errors.Join(j.mend(records, end), d.Sync()); err != nil {
		return nil, nil, errors.Join(err, j.Close())
	}
	return j, records, nil
}

// An ending is what a crash has left at the end of a journal.
type ending struct {
	weak   int  // the half whose copy of the last record is bad, if either is
	debris bool // there is something after that record
}

// mend writes the last record again. After a killed process it may be in the kernel's cache alone,
// and after a failed sync in a cache that believes itself clean. One copy is whole at every moment.
func (j *Journal) mend(records [][]byte, end ending) error {
	if end.debris {
		if err := j.zeroFrom(j.end); err != nil {
			return err
		}
	}
	if len(records) == 1 {
		return j.file.Sync()
	}
	last := records[len(records)-1]
	at := j.end - recordSize(len(last))
	for _, half := range [...]int{end.weak, 1 - end.weak} {
		if _, err := j.file.WriteAt(j.frame(last, at), int64(half*j.half+at)); err != nil {
			return err
		}
		if err := j.file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func loadJournal(d Disk, name string) (j *Journal, records [][]byte, end ending, err error) {
	data, err := ReadAll(d, name)
	if err != nil {
		return nil, nil, end, err
	}
	j = &Journal{half: len(data) / 2, end: journalHeader}
	halves := [2][]byte{data[:j.half], data[j.half:]}
	if err := j.readHeader(halves); err != nil {
		return nil, nil, end, fmt.Errorf("%s: %w", name, err)
	}
	torn := false
	for !torn {
		first, second := j.recordAt(halves[0], j.end), j.recordAt(halves[1], j.end)
		if first == nil && second == nil {
			break
		}
		switch torn = first == nil || second == nil; {
		case first == nil:
			first = second
		case second == nil:
			end.weak = 1
		case !bytes.Equal(first, second):
			return nil, nil, end, fmt.Errorf("%s is %w: the copies of the record at byte %d differ", name, ErrDamaged, j.end)
		}
		records = append(records, first)
		j.end += recordSize(len(first))
	}
	// The first record was durable before the file had its name.
	if len(records) == 0 || len(records) == 1 && torn {
		return nil, nil, end, fmt.Errorf("%s is %w in its first record", name, ErrDamaged)
	}
	for _, half := range halves {
		if bytes.Count(half[j.end:], []byte{0}) == j.half-j.end {
			continue
		}
		end.debris = true
		for at := j.end; at < j.half; at += 4 {
			if j.recordAt(half, at) != nil {
				return nil, nil, end, fmt.Errorf("%s is %w before byte %d", name, ErrDamaged, at)
			}
		}
	}
	return j, records, end, nil
}

func (j *Journal) readHeader(halves [2][]byte) error {
	if len(halves[1]) != j.half || j.half < journalHeader {
		return fmt.Errorf("%w: it has the wrong length", ErrDamaged)
	}
	j.header = [journalHeader]byte(halves[0])
	switch {
	case j.header != [journalHeader]byte(halves[1]) || string(j.header[:8]) != journalMagic:
		return fmt.Errorf("%w: it has the wrong length, or its header is altered", ErrDamaged)
	case binary.BigEndian.Uint32(j.header[8:]) != journalFormat:
		return errors.New("a newer version of this program wrote it; upgrade")
	case int64(binary.BigEndian.Uint32(j.header[12:])) != int64(j.half):
		return fmt.Errorf("%w: it has the wrong length", ErrDamaged)
	}
	return nil
}

// recordAt returns the payload of the good record at an offset, or nil.
func (j *Journal) recordAt(half []byte, at int) []byte {
	b := half[at:]
	if len(b) < recordHeader || int64(binary.BigEndian.Uint32(b)) != int64(at) {
		return nil
	}
	length := int64(binary.BigEndian.Uint32(b[4:]))
	if length > int64(len(b)) || recordSize(int(length)) > len(b) {
		return nil
	}
	b = b[:recordSize(int(length))]
	if binary.BigEndian.Uint32(b[8:]) != j.checksum(b) {
		return nil
	}
	return b[recordHeader:][:length]
}

func (j *Journal) checksum(record []byte) uint32 {
	sum := crc32.Update(crc32.Checksum(j.header[:], castagnoli), castagnoli, record[:8])
	return crc32.Update(sum, castagnoli, record[recordHeader:])
}

// frame returns a record, which is good until the next call.
func (j *Journal) frame(payload []byte, at int) []byte {
	j.framed = append(j.framed[:0], make([]byte, recordSize(len(payload)))...)
	b := j.framed
	binary.BigEndian.PutUint32(b, uint32(at))
	binary.BigEndian.PutUint32(b[4:], uint32(len(payload)))
	copy(b[recordHeader:], payload)
	binary.BigEndian.PutUint32(b[8:], j.checksum(b))
	return b
}

func (j *Journal) writeBoth(b []byte, at int) error {
	_, err := j.file.WriteAt(b, int64(at))
	if err == nil {
		_, err = j.file.WriteAt(b, int64(j.half+at))
	}
	return err
}

// zeroFrom writes real zeros, so that an Append allocates nothing and cannot find the disk full.
func (j *Journal) zeroFrom(start int) error {
	zeros := make([]byte, zeroFill)
	for _, base := range [...]int{0, j.half} {
		for at := start; at < j.half; at += zeroFill - at%zeroFill {
			if _, err := j.file.WriteAt(zeros[at%zeroFill:], int64(base+at)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Fits reports whether a payload of that length can be appended.
func (j *Journal) Fits(payload int) bool { return j.end+recordSize(payload) <= j.half }

// Append writes a record that Fits, and syncs it. After one failure it refuses for good: whether
// that write happened is unknown, and a second sync can succeed for data that the kernel dropped.
func (j *Journal) Append(payload []byte) error {
	if j.failed != nil {
		return j.failed
	}
	if !j.Fits(len(payload)) {
		return errors.New("the journal is full")
	}
	record := j.frame(payload, j.end)
	if j.failed = j.writeBoth(record, j.end); j.failed == nil {
		j.failed = j.file.Sync()
	}
	j.end += len(record)
	return j.failed
}

// Close closes the file. It writes nothing.
func (j *Journal) Close() error { return j.file.Close() }
