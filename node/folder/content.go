package folder

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	cdc "github.com/buildbarn/go-cdc"
	"golang.org/x/sync/errgroup"

	"github.com/copse-p2p/copse/node/space"
)

var errMalformed = errors.New("its description is malformed, or from a newer version of Copse; save the file again on the device that has it")

type chunk struct {
	_      struct{} `cbor:",toarray"`
	Digest space.Digest
	Size   uint32
}

// content names a string of bytes. Cutting is deterministic, so equal bytes have equal content.
type content struct {
	_      struct{} `cbor:",toarray"`
	Size   int64
	Chunks []chunk
	Listed bool // the chunks are not the bytes, but blocks that list their chunks
}

func (c content) equal(other content) bool {
	return c.Size == other.Size && c.Listed == other.Listed && slices.Equal(c.Chunks, other.Chunks)
}

// sum stands for the content where a key or a name is needed.
func (c content) sum() space.Digest { return space.Sum(encodeList(c.Chunks)) }

func (c content) valid() bool {
	if c.Listed {
		return len(c.Chunks) <= maxLists && c.Size > 0 && c.Size <= maxFileSize
	}
	return len(c.Chunks) <= inlineChunks && addsUp(c.Chunks, c.Size)
}

func addsUp(chunks []chunk, size int64) bool {
	for _, c := range chunks {
		if c.Size == 0 || c.Size > maxChunk {
			return false
		}
		size -= int64(c.Size)
	}
	return size == 0
}

// describe names the bytes that chunks make up, and returns the list blocks that it needs.
func describe(chunks []chunk) (c content, lists []space.Block) {
	for _, part := range chunks {
		c.Size += int64(part.Size)
	}
	if len(chunks) <= inlineChunks {
		c.Chunks = chunks
		return c, nil
	}
	c.Listed = true
	for page := range slices.Chunk(chunks, listChunks) {
		data := encodeList(page)
		block := space.Block{Digest: space.Sum(data), Data: data}
		c.Chunks = append(c.Chunks, chunk{Digest: block.Digest, Size: uint32(len(data))})
		lists = append(lists, block)
	}
	return c, lists
}

const listItem = len(space.Digest{}) + 4

func encodeList(chunks []chunk) []byte {
	data := make([]byte, 0, len(chunks)*listItem)
	for _, c := range chunks {
		data = binary.BigEndian.AppendUint32(append(data, c.Digest[:]...), c.Size)
	}
	return data
}

// absentBlocks is the error of a step that can go on once these blocks are stored.
type absentBlocks []space.Digest //nolint:errname // reads better as what it lists

func (absentBlocks) Error() string { return "its history has not arrived yet" }

// load reads stored blocks, end to end.
func load(s Space, chunks []chunk) ([]byte, error) {
	var data []byte
	var absent absentBlocks
	for _, c := range chunks {
		block, err := s.Block(c.Digest)
		switch {
		case errors.Is(err, space.ErrNoBlock):
			absent = append(absent, c.Digest)
		case err != nil:
			return nil, err
		case len(block) != int(c.Size):
			return nil, errMalformed
		}
		data = append(data, block...)
	}
	if absent != nil {
		return nil, absent
	}
	return data, nil
}

// checkLists fails unless the blocks that list the chunks are stored. It holds one at a time,
// since a few that repeat can stand for gigabytes.
func (c content) checkLists(s Space) error {
	if !c.Listed {
		return nil
	}
	var absent absentBlocks
	seen := map[chunk]bool{}
	for _, list := range c.Chunks {
		if seen[list] {
			continue
		}
		seen[list] = true
		if _, err := load(s, []chunk{list}); errors.As(err, new(absentBlocks)) {
			absent = append(absent, list.Digest)
		} else if err != nil {
			return err
		}
	}
	if absent != nil {
		return absent
	}
	return nil
}

// chunks lists the chunks of the bytes themselves.
func (c content) chunks(s Space) ([]chunk, error) {
	if !c.Listed {
		return c.Chunks, nil
	}
	var listed int64
	for _, list := range c.Chunks {
		listed += int64(list.Size)
	}
	if listed > (c.Size/minChunk+1)*int64(listItem) {
		return nil, errMalformed
	}
	data, err := load(s, c.Chunks)
	if err != nil {
		return nil, err
	}
	var chunks []chunk
	for ; len(data) >= listItem; data = data[listItem:] {
		chunks = append(chunks, chunk{Digest: space.Digest(data), Size: binary.BigEndian.Uint32(data[listItem-4:])})
	}
	if !addsUp(chunks, c.Size) {
		return nil, errMalformed
	}
	return chunks, nil
}

// bytes reads content whose chunks are stored, as those of text are.
func (c content) bytes(s Space) ([]byte, error) {
	chunks, err := c.chunks(s)
	if err != nil {
		return nil, err
	}
	return load(s, chunks)
}

// The chunker's parameters are part of the format: other cuts would make equal files differ.
var chunker = cdc.NewMaxContentDefinedChunker(&cdc.FastContentDefinedChunkerGearTable, minChunk, maxChunk)

// cut describes bytes in memory. The blocks are all that it takes to read them back, and share data.
func cut(data []byte) (content, []space.Block) {
	cuts := pieces(data, true)
	chunks := appendChunks(nil, cuts)
	var blocks []space.Block
	for i, piece := range cuts {
		blocks = append(blocks, space.Block{Digest: chunks[i].Digest, Data: piece})
	}
	c, lists := describe(chunks)
	return c, append(blocks, lists...)
}

// lists keeps, of the blocks that cut gave, those that are not the bytes.
func (c content) lists(blocks []space.Block) []space.Block {
	if !c.Listed {
		return nil
	}
	return slices.Clone(blocks[len(blocks)-len(c.Chunks):])
}

// cutFile describes a file of any size in two windows of memory. One is cut, which takes
// longest, while the other is hashed and then filled again. The blocks are its lists.
func cutFile(file io.ReaderAt, size int64, stopped func() error) (content, []space.Block, error) {
	const lead = minChunk + maxChunk // room before a window, for what the last one left uncut
	window, other := make([]byte, lead+batchBytes), make([]byte, lead+batchBytes)
	fill := func(window []byte, offset int64) error {
		_, err := file.ReadAt(window[lead:lead+min(batchBytes, size-offset)], offset)
		return err
	}
	var chunks []chunk
	var cuts [][]byte
	var uncut []byte
	err := fill(window, 0)
	for offset := int64(0); offset < size && err == nil; window, other = other, window {
		length := min(batchBytes, size-offset)
		offset += length
		data := window[lead-len(uncut) : lead+length]
		copy(data, uncut)
		var beside errgroup.Group
		earlier := cuts
		beside.Go(func() error {
			if chunks = appendChunks(chunks, earlier); offset == size {
				return nil
			}
			return fill(other, offset)
		})
		cuts, uncut = pieces(data, offset == size), data
		for _, piece := range cuts {
			uncut = uncut[len(piece):]
		}
		err = errors.Join(beside.Wait(), stopped())
	}
	c, lists := describe(appendChunks(chunks, cuts))
	return c, lists, err
}

func appendChunks(chunks []chunk, cuts [][]byte) []chunk {
	for _, piece := range cuts {
		chunks = append(chunks, chunk{Digest: space.Sum(piece), Size: uint32(len(piece))})
	}
	return chunks
}

// pieces cuts data. Unless it is the last of a file, the end is left out, since
// the cuts there depend on what follows.
func pieces(data []byte, last bool) (cuts [][]byte) {
	if last && len(data) > 0 && len(data) < 2*minChunk {
		return [][]byte{data} // as the chunker would, without its buffers
	}
	rest := window{data, last}
	for reader := chunker.NewChunkReader(&rest); ; {
		piece, err := reader.ReadNextChunk()
		if err != nil {
			return cuts
		}
		cuts = append(cuts, piece)
	}
}

// window lets the chunker look at bytes in memory without copying them.
type window struct {
	data []byte
	last bool
}

func (w *window) Discard(n int) (int, error) {
	w.data = w.data[n:]
	return n, nil
}

func (w *window) Peek(n int) ([]byte, error) {
	switch {
	case n <= len(w.data):
		return w.data[:n], nil
	case w.last:
		return w.data, io.EOF
	}
	return nil, io.ErrShortBuffer
}
