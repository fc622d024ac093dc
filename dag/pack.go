package dag

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A pack is a mark and version, the columns, padding, and a checksum. Packs are
// stored, so docs/dag.md specifies the format and a change needs a new version.
const (
	packMark = 0xc5
	// PackVersion is that of the packs which this release writes.
	PackVersion = 1
)

// The columns of a pack, in order. Like things stand together to compress well.
const (
	colShape  = iota // sections, and the sizes of lists
	colHeads         // one byte a run
	colLength        // of runs of text
	colAnchor        // anchors and Move targets
	colSpan          // where spans end
	colWidth         // how long they are
	colText
	colValues
	colIDs
	columnCount
)

// The bits of a run's head, above its form.
const (
	headForm     = 1<<3 - 1
	headAfter    = 1 << 3 // the anchor's side
	headEndAfter = 1 << 4
	headPrevious = 1 << 5 // it pins the op before it
	headPins     = 1 << 6 // a list of pins follows
	headOneSpan  = 1 << 7 // its set is one span, with no count before it
)

// An effort is how hard to compress.
type effort struct{ encoders *sync.Pool }

var (
	quickly = newEffort(zstd.SpeedFastest)
	tightly = newEffort(zstd.SpeedBestCompression)
)

// compressible is the size below which zstd's own header eats what it saves.
const compressible = 128

// decodeSlack lets zstd copy in whole words past the end, which is its faster loop.
const decodeSlack = 32

// newEffort pools its encoders so that the collector frees their tables when idle.
func newEffort(level zstd.EncoderLevel) effort {
	return effort{&sync.Pool{New: func() any {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(maxWindow), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true)))
	}}}
}

var decoders = sync.Pool{New: func() any {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderMaxWindow(maxWindow)))
}}

// must is for constructors that fail only on options, which are constant here.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal joins columns into a pack, which has this weight beyond their bytes.
func seal(columns *[columnCount][]byte, weight int, how effort) []byte {
	size := 0
	for _, column := range columns {
		size += len(column)
	}
	weight += size + len(columns[colText])
	out := append(make([]byte, 0, min(size, compressible)+len(columns[colIDs])+3*columnCount), packMark, PackVersion)
	for i, column := range columns {
		var squeezed []byte
		if len(column) >= compressible && i != colIDs {
			encoder := how.encoders.Get().(*zstd.Encoder)
			squeezed = encoder.EncodeAll(column, nil)
			how.encoders.Put(encoder)
		}
		if squeezed == nil || len(squeezed) >= len(column) {
			out = append(binary.AppendUvarint(out, uint64(len(column))<<1), column...)
			continue
		}
		out = binary.AppendUvarint(out, uint64(len(column))<<1|1)
		out = append(binary.AppendUvarint(out, uint64(len(squeezed))), squeezed...)
	}
	out = append(out, make([]byte, max(0, (weight-freeWeight)/maxExpansion-len(out)))...)
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(out, castagnoli))
}

// A sealedColumn is a column as it lies in a pack.
type sealedColumn struct {
	data       []byte
	size       int // once opened
	compressed bool
}

func (c sealedColumn) open() (r reader) {
	if !c.compressed {
		return reader{data: c.data}
	}
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	data, err := decoder.DecodeAll(c.data, make([]byte, 0, c.size+decodeSlack))
	if err != nil || len(data) != c.size {
		return reader{fault: "a column does not decompress to its stated size"}
	}
	return reader{data: data}
}

// unseal splits a pack into columns, and returns the weight that they leave.
func unseal(data []byte, columns *[columnCount]sealedColumn) (allowance int, err error) {
	end := len(data) - crc32.Size
	switch {
	case end < 2 || data[0] != packMark:
		return 0, fmt.Errorf("%w pack: it does not start as one", ErrMalformed)
	case data[1] != PackVersion:
		return 0, fmt.Errorf("%w %d: this release reads version %d, so upgrade it", ErrVersion, data[1], PackVersion)
	case binary.LittleEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli):
		return 0, fmt.Errorf("%w pack: its checksum is wrong, so it was damaged or cut short", ErrMalformed)
	}
	allowance = allowanceOf(data)
	r := reader{data: data[2:end]}
	for i := range columns {
		header := r.uvarint()
		if header>>1 > uint64(allowance) {
			r.fail(tooHeavy)
			break
		}
		c := &columns[i]
		c.size, c.compressed = int(header>>1), header&1 != 0
		allowance -= c.size
		if c.compressed {
			c.data = r.take(r.upTo(r.left()))
		} else {
			c.data = r.take(c.size)
		}
	}
	if allowance -= columns[colText].size; allowance < 0 {
		r.fail(tooHeavy)
	}
	for _, padding := range r.take(r.left()) {
		if padding != 0 {
			r.fail("bytes follow its columns")
		}
	}
	if r.fault != "" {
		return 0, fmt.Errorf("%w pack: %s", ErrMalformed, r.fault)
	}
	return allowance, nil
}

const tooHeavy = "it claims to hold more than its size allows"

func allowanceOf(data []byte) int {
	return int(min(freeWeight+maxExpansion*int64(len(data)), maxWeight))
}
