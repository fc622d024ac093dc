package space

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A stored block starts with a tag that says how the rest is encoded. Its digest
// is that of the plain bytes, which are also what peers get.
const (
	tagPlain = 0
	tagS2    = 1
)

var errBadEncoding = errors.New("a stored block cannot be expanded")

// compress appends a block's encoding for the disk to buf, in whichever way is shorter.
func compress(buf, data []byte) []byte {
	buf = slices.Grow(buf, 1+s2.MaxEncodedLen(len(data)))
	start := len(buf) + 1
	if packed := s2.Encode(buf[start:cap(buf)], data); len(packed) < len(data) {
		return append(buf, tagS2)[:start+len(packed)]
	}
	return append(append(buf, tagPlain), data...)
}

// expand decodes a stored block, into buf if that has room.
func expand(buf, stored []byte) ([]byte, error) {
	if len(stored) == 0 {
		return nil, errBadEncoding
	}
	switch tag, data := stored[0], stored[1:]; tag {
	case tagPlain:
		return data, nil
	case tagS2:
		if size, err := s2.DecodedLen(data); err == nil && size <= MaxBlock {
			return s2.Decode(buf[:cap(buf)], data)
		}
	}
	return nil, errBadEncoding
}
