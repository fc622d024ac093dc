// Package repair fetches immutable objects from peers by digest, over libp2p
// streams. It knows nothing of the objects: a Protocol says how to verify them,
// and a Source what to serve and to whom.
//
// Nothing reaches a caller unverified. A Source is asked before each answer, so
// a permission that ends during a transfer ends the transfer. Memory is bounded
// by the number of streams, whatever is asked for.
package repair

import (
	"encoding/binary"
	"errors"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Digest names an object.
type Digest = [32]byte

// Protocol describes one family of objects. Its two sides must agree on it.
//
// Every request carries a scope: opaque bytes, such as the id of a space, that
// are handed to the Source and to the functions here.
type Protocol struct {
	ID protocol.ID
	// MaxSize bounds one answer.
	MaxSize int
	// BufferSize is the length of the buffer that a Source, and Open, is lent.
	BufferSize int
	// Open returns the object in a Source's answer, if it is the one that d names.
	// An answer that is encoded may be decoded into buf.
	Open func(scope []byte, d Digest, answer, buf []byte) (data []byte, ok bool)
	// Parent returns the object before this one in a chain, if there is one.
	// Only Chain needs it, and its objects must be answered as they are.
	Parent func(scope, data []byte) (Digest, bool)
	// Admit, if set, says who may open a stream at all. Others are refused
	// before they take one of the server's places.
	Admit func(peer.ID) bool
	// Upload and Download, if set, slow down the answers that this side sends
	// and receives.
	Upload, Download *Throttle
	// Idle, if set, carries streams from one Fetch to the next, on one host.
	Idle *Idle
}

var (
	// ErrNotHeld says that a peer does not have an object.
	ErrNotHeld = errors.New("the peer does not hold it")
	// ErrRefused says that a peer's Source would not answer.
	ErrRefused = errors.New("the peer refused to answer")

	errBadRequest = errors.New("malformed request")
	errBadAnswer  = errors.New("the peer's answer is not what was asked for")
)

func (p *Protocol) parent(scope, data []byte) (Digest, bool) {
	if p.Parent == nil {
		return Digest{}, false
	}
	return p.Parent(scope, data)
}

// A stream carries any number of requests, each in one frame:
//
//	ancestors (2 bytes) | length of scope (1 byte) | scope | digests
//
// They are answered in order. Each digest gets its object and then that
// object's ancestors, until there are as many as were asked for, one has no
// parent, or one is not held.
type request struct {
	scope     []byte
	ancestors int
	digests   []Digest
}

const requestHeader = 3

// An answer is a uvarint tag. From tagObject up, tag-tagObject bytes follow.
const (
	tagNotHeld = iota
	tagRefused // and the stream ends
	tagObject
)

func (r request) encode() []byte {
	b := make([]byte, 0, requestHeader+len(r.scope)+len(r.digests)*len(Digest{}))
	b = binary.BigEndian.AppendUint16(b, uint16(r.ancestors))
	b = append(append(b, byte(len(r.scope))), r.scope...)
	for _, d := range r.digests {
		b = append(b, d[:]...)
	}
	return b
}

func decodeRequest(b []byte) (request, error) {
	if len(b) < requestHeader || len(b) < requestHeader+int(b[2]) {
		return request{}, errBadRequest
	}
	end := requestHeader + int(b[2])
	r := request{ancestors: int(binary.BigEndian.Uint16(b)), scope: b[requestHeader:end]}
	for b = b[end:]; len(b) >= len(Digest{}); b = b[len(Digest{}):] {
		r.digests = append(r.digests, Digest(b))
	}
	if len(b) > 0 || len(r.digests) == 0 || len(r.digests) > maxDigests ||
		r.ancestors > MaxAncestors || r.ancestors > 0 && len(r.digests) > 1 {
		return request{}, errBadRequest
	}
	return r, nil
}
