package dag

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
)

func FuzzParseOp(f *testing.F) {
	s, _ := sampler()
	for _, o := range s.objects[1:] {
		for _, r := range o.runs {
			op, _ := o.Op(*o.id(r.first))
			f.Add(op.Bytes())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		op, err := ParseOp(data)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatal(err)
			}
			return
		}
		if !bytes.Equal(op.Bytes(), data) {
			t.Fatalf("the op has a second spelling, %x", op.Bytes())
		}
		mustApply(t, NewStore(), must(op.Pack(seqAt(op.Refs[0]))))
	})
}

// The fuzzer varies a pack's body; the checksum is made to match.
func FuzzApply(f *testing.F) {
	s, packs := sampler()
	for i, pack := range append(packs, s.Pack()) {
		f.Add(pack[:len(pack)-crc32.Size], uint8(i%len(packs)))
	}
	f.Fuzz(func(t *testing.T, body []byte, held uint8) {
		checkForged(t, withChecksum(body), packs, int(held)%len(packs))
	})
}

// Most of a fuzzer's changes break the framing. These stay inside it.
func TestEveryByteOfAPackForged(t *testing.T) {
	s, packs := sampler()
	verdicts, changes := map[bool]int{}, []byte{1, 2, 128, 255}
	if *scaleFlag > 1 {
		changes = append(changes, 4, 8, 32, 64)
	}
	for i, pack := range append(packs, s.Pack()) {
		for at := range len(pack) - crc32.Size {
			for _, change := range changes {
				body := slices.Clone(pack[:len(pack)-crc32.Size])
				body[at] += change
				verdicts[checkForged(t, withChecksum(body), packs, i%len(packs))]++
			}
		}
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Fatalf("all forgeries had one verdict: %v", verdicts)
	}
}

func packQuickly(s *Store) []byte {
	return encodePack(selectEach(s.objects[1:], (*object).whole), quickly)
}

// checkForged applies a forged pack after some of the honest ones. If it is refused
// it must change nothing. Otherwise the outcome must not depend on when it came, and
// must survive packing.
func checkForged(t *testing.T, forged []byte, honest [][]byte, held int) (accepted bool) {
	first, last, loaded := NewStore(), NewStore(), NewStore()
	for _, pack := range honest[:held] {
		mustApply(t, first, pack)
	}
	before := packQuickly(first)
	if _, err := first.Apply(forged); err != nil {
		if first.Parked() > 0 || !bytes.Equal(packQuickly(first), before) {
			t.Fatalf("the store changed, despite %v", err)
		}
		return false
	}
	for _, pack := range honest[held:] {
		mustApply(t, first, pack)
	}
	for _, pack := range append(slices.Clone(honest), forged) {
		mustApply(t, last, pack)
	}
	mustApply(t, loaded, packQuickly(first))
	for _, other := range []*Store{last, loaded} {
		sameOps(t, first, other)
		for _, o := range first.objects[1:] {
			if o.seq != nil && o.site.seq.Text() != other.Seq(o.site.origin).Text() {
				t.Fatalf("%v shows two texts", o.Object())
			}
		}
	}
	return true
}
