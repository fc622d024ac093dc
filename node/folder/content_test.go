package folder

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func TestAFileIsCutAlikeInMemoryAndInWindows(t *testing.T) {
	for _, size := range []int{1, 2*minChunk - 1, 2 * minChunk, batchBytes, batchBytes + 1, 3*batchBytes + 12345} {
		for _, data := range [][]byte{noise(size), make([]byte, size)} {
			want, blocks := cut(data)
			got, lists, err := cutFile(bytes.NewReader(data), int64(size), t.Context().Err)
			if err != nil || !got.equal(want) || !got.valid() || len(lists) != len(want.lists(blocks)) {
				t.Errorf("%d bytes: %d chunks in windows (%v), and %d in memory", size, len(got.Chunks), err, len(want.Chunks))
			}
		}
	}
}

// Devices must cut alike for ever, or equal files would differ.
func TestTheCutsAreTheFormats(t *testing.T) {
	var sizes []int
	for _, piece := range pieces(noise(2<<20), true) {
		sizes = append(sizes, len(piece))
	}
	if want := []int{494124, 443915, 153913, 509671, 142328, 220993, 132208}; !slices.Equal(sizes, want) {
		t.Errorf("cut as %#v", sizes)
	}
}
