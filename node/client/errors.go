package client

import (
	"errors"
	"fmt"

	"github.com/copse-p2p/copse/protocol/wire"
)

var (
	// ErrRefused matches every [Refusal].
	ErrRefused = errors.New("refused by the authority")
	// ErrRevoked matches a Refusal because this device has no role in the space.
	ErrRevoked = errors.New("this device has no role in the space")
	// ErrNoQuorum means that no certified answer came in time.
	ErrNoQuorum = errors.New("no quorum")
	// ErrRestored means that this device's request stream or feed is ahead of its disk.
	ErrRestored = errors.New("this device was restored from a backup, or runs twice; " +
		"stop any other copy, then accept the network again with `copse network accept`")
	// ErrForked means that the committee certifies a history that lacks this device's floor.
	ErrForked = errors.New("the committee's history lacks what it certified to this device before: " +
		"it was restored from a backup, or more than one replica is faulty; tell the network's admin. " +
		"If it has been replaced since, give the present token to `copse network accept`")
	// ErrClosed is the error of a client that has been closed, and of all that is built on one.
	ErrClosed = errors.New("the node has been closed, or has let go of this space")
)

// A Refusal is the authority's no. It is certified, unless the request was not even heard.
//
//nolint:errname // The specification's word.
type Refusal struct {
	Code wire.Code
}

func (r *Refusal) Error() string {
	if r.Code == wire.CodeHeadMoved {
		return fmt.Sprintf("%v: %v: %v", ErrRefused, r.Code, ErrRestored)
	}
	return fmt.Sprintf("%v: %v", ErrRefused, r.Code)
}

// Is matches ErrRefused, and ErrRevoked or ErrRestored where the code implies it.
func (r *Refusal) Is(target error) bool {
	return target == ErrRefused ||
		target == ErrRevoked && r.Code == wire.CodeNotMember ||
		target == ErrRestored && r.Code == wire.CodeHeadMoved
}
