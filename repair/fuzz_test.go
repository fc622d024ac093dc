package repair

import (
	"bytes"
	"testing"
)

// FuzzRequest requires that a request is taken only within the limits, and only in its one encoding.
func FuzzRequest(f *testing.F) {
	for _, r := range []request{
		{digests: make([]Digest, 1)},
		{scope: []byte("space"), ancestors: MaxAncestors, digests: make([]Digest, 1)},
		{scope: []byte("space"), ancestors: MaxAncestors + 1, digests: make([]Digest, 1)},
		{ancestors: 1, digests: make([]Digest, 2)},
		{scope: make([]byte, 255), digests: make([]Digest, maxDigests)},
		{digests: make([]Digest, maxDigests+1)},
		{scope: []byte("none")},
	} {
		b := r.encode()
		f.Add(b)
		f.Add(b[:len(b)-1])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		r, err := decodeRequest(b)
		if err != nil {
			return
		}
		if answers := len(r.digests) * (1 + r.ancestors); answers == 0 || len(r.digests) > maxDigests || answers > max(maxDigests, 1+MaxAncestors) {
			t.Errorf("a request for %d digests with %d ancestors was taken", len(r.digests), r.ancestors)
		}
		if len(b) > maxRequest || !bytes.Equal(r.encode(), b) {
			t.Errorf("%x was taken as %+v", b, r)
		}
	})
}
