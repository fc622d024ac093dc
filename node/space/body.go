package space

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A vector counts changes by author. Feeds cannot fork, so a count names one
// change as exactly as its digest would.
type vector map[wire.Key]uint64

const bodyFormat = 1

// A body is what a change says:
//
//	format (1 byte) | count (uvarint) | count × (author (32 bytes), seq (uvarint)) | pack
type body struct {
	// after holds the other devices' changes that this one builds on. It also
	// builds on its author's previous change, and need not repeat what that names.
	after vector
	pack  []byte
}

var errMalformedBody = errors.New("malformed body")

func (b body) encode() []byte {
	out := binary.AppendUvarint([]byte{bodyFormat}, uint64(len(b.after)))
	for _, author := range slices.SortedFunc(maps.Keys(b.after), wire.Key.Compare) {
		out = binary.AppendUvarint(append(out, author[:]...), b.after[author])
	}
	return append(out, b.pack...)
}

// decodeBody judges by the bytes and the author alone, so that all devices agree.
func decodeBody(data []byte, by wire.Key) (body, error) {
	if len(data) == 0 || data[0] != bodyFormat {
		return body{}, errMalformedBody
	}
	count, n := binary.Uvarint(data[1:])
	if n <= 0 || count > maxFeeds {
		return body{}, errMalformedBody
	}
	b := body{after: vector{}, pack: data[1+n:]}
	for range count {
		if len(b.pack) < len(by) {
			return body{}, errMalformedBody
		}
		author := wire.Key(b.pack)
		seq, n := binary.Uvarint(b.pack[len(author):])
		if _, twice := b.after[author]; n <= 0 || twice || author == by {
			return body{}, errMalformedBody
		}
		b.after[author], b.pack = seq, b.pack[len(author)+n:]
	}
	return b, nil
}
