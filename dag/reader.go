package dag

import "encoding/binary"

// uvarint decodes a varint in its shortest form. Its size is 0 if there is none.
func uvarint(b []byte) (v uint64, size int) {
	v, size = binary.Uvarint(b)
	if size <= 0 || size > 1 && b[size-1] == 0 {
		return 0, 0
	}
	return v, size
}

// A reader takes fields from untrusted bytes. After its first failure it
// returns zeros, so that a caller need only check before it acts on them.
type reader struct {
	data  []byte
	at    int
	fault string
}

func (r *reader) left() int { return len(r.data) - r.at }

func (r *reader) fail(fault string) {
	if r.fault == "" {
		r.fault = fault
	}
	r.at = len(r.data)
}

func (r *reader) uvarint() uint64 {
	// Nearly all take one byte or two, and a branch on which would often be mispredicted.
	if rest := r.data[r.at:]; len(rest) >= 2 {
		low, more := uint64(rest[0]), uint64(rest[0]>>7)
		if high := uint64(rest[1]) & -more; high-more < 0x7f {
			r.at += 1 + int(more)
			return low&0x7f | high<<7
		}
	}
	v, size := uvarint(r.data[r.at:])
	if size == 0 {
		r.fail("a number is cut short or padded")
	}
	r.at += size
	return v
}

// upTo reads a varint that is at most limit.
func (r *reader) upTo(limit int) int {
	v := r.uvarint()
	if limit < 0 || v > uint64(limit) {
		r.fail("a count or an index is out of range")
		return 0
	}
	return int(v)
}

func (r *reader) take(n int) []byte {
	if n > r.left() {
		r.fail("it is cut short")
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *reader) id() (id ID) {
	copy(id[:], r.take(len(id)))
	return id
}

// end fails unless everything has been read.
func (r *reader) end() {
	if r.left() > 0 {
		r.fail("bytes are left over")
	}
}
