package space

import (
	"errors"

	"github.com/klauspost/compress/s2"
	pool "github.com/libp2p/go-buffer-pool"
)

// A stored block starts with a tag that says how the rest is encoded. Its digest
// is that of the plain bytes, which are also what peers get.
const (
	tagPlain = 0
	tagS2    = 1
)

var errBadEncoding = errors.New("a stored block cannot be expanded")

// compress encodes a block for the disk, in whichever way is shorter.
func compress(data []byte) []byte {
	scratch := pool.Get(s2.MaxEncodedLen(len(data)))
	defer pool.Put(scratch)
	if packed := s2.Encode(scratch, data); len(packed) < len(data) {
		return append([]byte{tagS2}, packed...)
	}
	return append([]byte{tagPlain}, data...)
}

func expand(stored []byte) ([]byte, error) {
	if len(stored) == 0 {
		return nil, errBadEncoding
	}
	switch tag, data := stored[0], stored[1:]; tag {
	case tagPlain:
		return data, nil
	case tagS2:
		if size, err := s2.DecodedLen(data); err == nil && size <= MaxBlock {
			return s2.Decode(nil, data)
		}
	}
	return nil, errBadEncoding
}
