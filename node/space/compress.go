package space

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A block, on disk and on the wire, starts with a tag that says how the rest is encoded.
// Its digest is that of the plain bytes.
const (
	tagPlain = 0
	tagS2    = 1
)

var errBadEncoding = errors.New("a block cannot be expanded")

// compress appends a block's encoding to buf, in whichever way is shorter.
func compress(buf, data []byte) []byte {
	buf = slices.Grow(buf, 1+s2.MaxEncodedLen(len(data)))
	start := len(buf) + 1
	if packed := s2.Encode(buf[start:cap(buf)], data); len(packed) < len(data) {
		return append(buf, tagS2)[:start+len(packed)]
	}
	return append(append(buf, tagPlain), data...)
}

// expand decodes a block, into buf if that has room.
func expand(buf, encoded []byte) ([]byte, error) {
	if len(encoded) == 0 {
		return nil, errBadEncoding
	}
	switch tag, data := encoded[0], encoded[1:]; tag {
	case tagPlain:
		return data, nil
	case tagS2:
		if size, err := s2.DecodedLen(data); err == nil && size <= MaxBlock {
			return s2.Decode(buf[:cap(buf)], data)
		}
	}
	return nil, errBadEncoding
}
