package folder

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/disk"
)

// form is how a file's bytes are kept and merged. The values are stored.
type form uint8

const (
	formBinary form = iota // chunks are read from the folder, and do not merge
	formText               // chunks are stored, since merges need them
	formLink               // the bytes are the target, and are stored
)

func (f form) kind() disk.Kind {
	if f == formLink {
		return disk.Link
	}
	return disk.File
}

// VersionFormat is that of the versions which this program writes. They are kept for good, on every device.
const VersionFormat = 1

// A version is one save of a file: the value of a Put on its content key.
type version struct {
	Format  int     `cbor:"0,keyasint"`
	Form    form    `cbor:"1,keyasint,omitempty"`
	Content content `cbor:"2,keyasint"`
	Date    int64   `cbor:"3,keyasint"` // the file's modification date, in Unix nanoseconds
	Device  string  `cbor:"4,keyasint"` // the name that its author went by
	Saved   int64   `cbor:"5,keyasint"` // by its author's clock, in Unix microseconds

	// From names the versions whose merged text this one edits. Its own chunks are
	// then stored nowhere: Content only checks the result of the edit.
	From []dag.ID `cbor:"6,keyasint,omitempty"`
	// Edit is a pack of text ops. LongEdit stands for one too large to carry here.
	Edit     []byte   `cbor:"7,keyasint,omitempty"`
	LongEdit *content `cbor:"8,keyasint,omitempty"`

	// Aside marks a save of a conflict copy, so that it stays the copy.
	Aside bool `cbor:"9,keyasint,omitempty"`
	// Stale marks a save from an editor that had missed newer versions. It does not
	// merge with them, since its user may have meant to take them back.
	Stale    bool `cbor:"10,keyasint,omitempty"`
	Restored bool `cbor:"11,keyasint,omitempty"`
	// Carried marks a version that only repeats the one before, to outlive a concurrent deletion.
	Carried bool `cbor:"12,keyasint,omitempty"`
}

// A note says who made an op that is no version, and when. It stands beside that
// op, under a key that is the op's id, so that equal gestures stay equal ops.
type note struct {
	_      struct{} `cbor:",toarray"`
	Device string
	Time   int64 // Unix microseconds
}

func noteKey(op dag.ID) dag.Value { return dag.Bytes(op[:]) }

// Names on disk need not be UTF-8, so strings are stored as bytes.
var (
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	decoding, _ = cbor.DecOptions{MaxArrayElements: maxDead, ByteStringToString: cbor.ByteStringToStringAllowed}.DecMode()
)

func (v *version) value() dag.Value {
	v.Format = VersionFormat
	data, _ := encoding.Marshal(v) // no field can fail
	return dag.Bytes(data)
}

// parseVersion returns nil for anything but a well-formed version.
func parseVersion(value dag.Value) *version {
	data, ok := value.AsBytes()
	v := new(version)
	if !ok || decoding.Unmarshal(data, v) != nil || v.Format != VersionFormat || !v.Content.valid() {
		return nil
	}
	limits := [...]int64{formBinary: maxFileSize, formText: maxText, formLink: maxLink}
	switch {
	case int(v.Form) >= len(limits) || v.Content.Size > limits[v.Form],
		v.From != nil && (v.Form != formText || len(v.From) == 0),
		v.From == nil && v.LongEdit != nil,
		v.Form == formLink && len(v.Content.Chunks) != 1,
		v.LongEdit != nil && (!v.LongEdit.valid() || v.LongEdit.Size > maxHistory):
		return nil
	}
	return v
}
