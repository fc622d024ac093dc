package dag

import "errors"

const (
	// A pack's weight is its bytes once decompressed, those of text twice, plus one for each op that
	// it names in a span or as an external, plus runWeight for each run or external
	// and sectionWeight for each section. It may weigh freeWeight, and maxExpansion
	// more for each of its own bytes. The encoder pads a pack that would weigh
	// more, so that no honest edit is refused.
	runWeight     = 4
	sectionWeight = 32
	maxExpansion  = 16
	freeWeight    = 4096

	// maxWeight keeps every offset into a decoded pack within an int32.
	maxWeight = 1 << 30

	// maxWindow is the largest zstd window that a column may use.
	maxWindow = 1 << 20

	// maxLog bounds the ops, refs and values of one object, for the same reason.
	maxLog = 1<<31 - 1

	// maxTargets is the most elements that one local Remove op names. A longer
	// removal becomes several ops, so that hashing one needs little memory.
	maxTargets = 1 << 16

	// defaultParking is how much memory the packs that wait for refs may hold.
	defaultParking = 256 << 20

	// A Kv is shelved only if its keys and values take at most maxShelf bytes, and
	// only when more than maxUnshelved are in use.
	maxShelf     = 4096
	maxUnshelved = 1024

	// smallObject is the size up to which scanning an object beats indexing it.
	smallObject = 16
)

var (
	// ErrMalformed reports bytes that are not an op or a pack. Every replica
	// gives the same verdict, and the store is unchanged.
	ErrMalformed = errors.New("malformed")

	// ErrVersion reports a pack in a format that only a later release reads.
	// The store is unchanged.
	ErrVersion = errors.New("unknown pack version")

	// ErrParkingFull reports that a pack's ready ops were applied, and that
	// there was no room for those whose refs are missing. Keep the pack and
	// apply it again after others: a replica that forgets it may lack ops that
	// the rest have.
	ErrParkingFull = errors.New("too many ops are waiting for their refs")

	// ErrObjectFull reports that an object has no room for a pack's ops: it
	// holds about two thousand million. The store is unchanged.
	ErrObjectFull = errors.New("object is full")
)
