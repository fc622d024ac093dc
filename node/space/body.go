package space

import (
	"encoding/binary"
	"errors"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A vector counts changes by author.
type vector map[wire.Key]uint64

// BodyFormat is that of the changes which this release writes.
const BodyFormat = 1

// A body is what a change says:
//
//	format (1 byte) | count (uvarint) | count × head | pack
//	head: author (32 bytes) | header's digest (32 bytes) | seq (uvarint)
type body struct {
	// after holds the other devices' changes that this one builds on, in the
	// order of their authors. It also builds on its author's previous change, and
	// need not repeat what that names. The digests keep a writer from naming a
	// change that does not exist yet, and so from acting after its revocation.
	after []wire.Head
	pack  []byte
}

var (
	errMalformedBody = errors.New("malformed body")
	errFalseCause    = errors.New("it builds on a change that was never published")
)

func (b body) encode() []byte {
	out := binary.AppendUvarint([]byte{BodyFormat}, uint64(len(b.after)))
	for _, head := range b.after {
		out = binary.AppendUvarint(append(append(out, head.Author[:]...), head.Header[:]...), head.Seq)
	}
	return append(out, b.pack...)
}

// decodeBody judges by the bytes and the author alone, so that all devices agree.
func decodeBody(data []byte, by wire.Key) (body, error) {
	switch {
	case len(data) == 0 || data[0] < BodyFormat:
		return body{}, errMalformedBody
	case data[0] > BodyFormat:
		return body{}, ErrUpgrade
	}
	count, n := binary.Uvarint(data[1:])
	if n <= 0 || count > maxFeeds {
		return body{}, errMalformedBody
	}
	const fixed = len(wire.Key{}) + len(wire.Digest{})
	b := body{pack: data[1+n:]}
	for i := range int(count) {
		if len(b.pack) < fixed {
			return body{}, errMalformedBody
		}
		head := wire.Head{Author: wire.Key(b.pack), Header: wire.Digest(b.pack[len(by):])}
		head.Seq, n = binary.Uvarint(b.pack[fixed:])
		if n <= 0 || head.Seq == 0 || head.Author == by || i > 0 && head.Author.Compare(b.after[i-1].Author) <= 0 {
			return body{}, errMalformedBody
		}
		b.after, b.pack = append(b.after, head), b.pack[fixed+n:]
	}
	return b, nil
}
