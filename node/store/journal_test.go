package store

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A slate is a Disk of one file in memory, under whatever name.
type slate struct {
	Disk
	data     []byte
	syncFail error
}

func (s *slate) Open(string) (File, error)   { return s, nil }
func (s *slate) Create(string) (File, error) { s.data = nil; return s, nil }
func (s *slate) Rename(_, _ string) error    { return nil }
func (s *slate) Sync() error                 { return s.syncFail }
func (s *slate) Close() error                { return nil }
func (s *slate) Size() (int64, error)        { return int64(len(s.data)), nil }

func (s *slate) ReadAt(b []byte, at int64) (int, error) { return copy(b, s.data[at:]), nil }

func (s *slate) WriteAt(b []byte, at int64) (int, error) {
	s.data = append(s.data, make([]byte, max(0, int(at)+len(b)-len(s.data)))...)
	return copy(s.data[at:], b), nil
}

var sampleRecords = [][]byte{[]byte("first"), {}, bytes.Repeat([]byte{0}, 100), []byte("the last one")}

func writeJournal(t rapid.TB, d Disk, records [][]byte) *Journal {
	j, err := CreateJournal(d, "journal", records[0], 2000)
	for _, r := range records[1:] {
		if err == nil {
			err = j.Append(r)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func sameRecords(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func TestJournalOnARealDisk(t *testing.T) {
	d := Dir(t.TempDir())
	writeJournal(t, d, sampleRecords).Close()
	j, records, err := OpenJournal(d, "journal")
	if err != nil || !sameRecords(records, sampleRecords) {
		t.Fatalf("read %q, %v", records, err)
	}
	defer j.Close()
	if j.Fits(4096) || j.Append(make([]byte, 4096)) == nil {
		t.Error("a record past the journal's room was taken")
	}
}

func TestNoFlippedByteLosesARecordInSilence(t *testing.T) {
	var s slate
	j := writeJournal(t, &s, sampleRecords)
	settled := j.end - recordSize(len(sampleRecords[3]))
	for at := range s.data {
		s.data[at] ^= 0x10
		records, err := ReadJournal(&s, "journal")
		s.data[at] ^= 0x10
		if at%j.half < settled && !errors.Is(err, ErrDamaged) {
			t.Fatalf("a flip at %d, which no crash explains, gives %v", at, err)
		}
		if at%j.half >= settled && (err != nil || !sameRecords(records, sampleRecords)) {
			t.Fatalf("a flip at %d, which a crash explains, gives %q, %v", at, records, err)
		}
	}
}

func TestWrongLengthAndLostRecordAreDamage(t *testing.T) {
	var s slate
	j := writeJournal(t, &s, sampleRecords)
	for length := range len(s.data) {
		if _, err := ReadJournal(&slate{data: s.data[:length]}, "journal"); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut to %d bytes: %v", length, err)
		}
	}
	_ = j.writeBoth(make([]byte, recordHeader), journalHeader+recordSize(len(sampleRecords[0])))
	if _, err := ReadJournal(&s, "journal"); !errors.Is(err, ErrDamaged) {
		t.Errorf("both copies of a middle record lost: %v", err)
	}
}

func TestTornAppendIsWholeOrAbsent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s slate
		j := writeJournal(t, &s, sampleRecords)
		before := slices.Clone(s.data)
		last := rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "last")
		_ = j.Append(last)
		for _, base := range []int{0, j.half} {
			from := base + j.end - recordSize(len(last))
			lo := rapid.IntRange(from, base+j.end).Draw(t, "lost from")
			hi := rapid.IntRange(lo, base+j.end).Draw(t, "lost to")
			copy(s.data[lo:hi], before[lo:hi])
		}
		j, records, err := OpenJournal(&s, "journal")
		if err != nil || !sameRecords(records, sampleRecords) && !sameRecords(records, append(sampleRecords[:4:4], last)) {
			t.Fatalf("recovered %q, %v", records, err)
		}
		_ = j.Append([]byte("x"))
		if _, again, end, err := loadJournal(&s, "journal"); err != nil || end != (ending{}) || !sameRecords(again, append(records, []byte("x"))) {
			t.Fatalf("after recovery: %q, %+v, %v", again, end, err)
		}
	})
}

func TestFailedSyncIsNeverRetried(t *testing.T) {
	var s slate
	j := writeJournal(t, &s, sampleRecords)
	s.syncFail = errors.New("input/output error")
	first := j.Append(nil)
	s.syncFail = nil
	if first == nil || j.Append(nil) == nil {
		t.Error("the journal went on after a failed sync")
	}
}
