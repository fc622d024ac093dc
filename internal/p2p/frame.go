package p2p

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	pool "github.com/libp2p/go-buffer-pool"
)

// A frame is its payload's length in four big-endian bytes, then the payload.
const frameHeader = 4

// ErrFrameTooLarge reports a frame that claims more than its reader allows.
var ErrFrameTooLarge = errors.New("frame too large")

// WriteFrame writes one frame in a single call of w.Write.
func WriteFrame(w io.Writer, payload []byte) error {
	frame := pool.Get(frameHeader + len(payload))
	defer pool.Put(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(payload)))
	copy(frame[frameHeader:], payload)
	_, err := w.Write(frame)
	return err
}

// ReadFrame reads one frame of at most limit bytes into a new slice, and
// nothing past it. It returns io.EOF only between frames.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if int64(size) > int64(limit) {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameTooLarge, size, limit)
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(r, payload); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	return payload, nil
}
