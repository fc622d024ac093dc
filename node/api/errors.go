package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/copse-p2p/copse/node"
)

// A callError is an error as it crosses HTTP.
type callError struct {
	Message string `json:"error"`
	// Kind is the first of Causes, and is what the page goes by.
	Kind   kind   `json:"kind,omitzero"`
	Causes []kind `json:"causes,omitzero"`
}

type kind string

// kinds are the causes that outlast the crossing. An error keeps all that it matches.
var kinds = []struct {
	kind  kind
	cause error
}{
	{"quarantined", node.ErrQuarantined},
	{"refused", node.ErrRefused},
	{"no-quorum", node.ErrNoQuorum},
	{"unavailable", node.ErrUnavailable},
	{"incomplete", node.ErrIncomplete},
	{"not-shared", node.ErrNotShared},
	{"no-space", node.ErrNoSpace},
	{"wrong-ticket", node.ErrWrongTicket},
	{"upgrade", node.ErrUpgrade},
	{"no-history", node.ErrNoHistory},
	{"paused", node.ErrPaused},
	{"closed", node.ErrClosed},
	{"timeout", context.DeadlineExceeded},
	{"revoked", node.ErrRevoked},
	{"restored", node.ErrRestored},
	{"read-only", node.ErrReadOnly},
	{"rebuilding", node.ErrRebuilding},
	{"too-large", node.ErrTooLarge},
	{"no-conflict", node.ErrNoConflict},
	{"lapsed", node.ErrLapsed},
	{"used", node.ErrUsed},
	{"may-have-applied", node.ErrMayHaveApplied},
	{"forked", node.ErrForked},
	{"floor-lost", node.ErrFloorLost},
	{"rival-recovery", node.ErrRivalRecovery},
	{"other-network", node.ErrOtherNetwork},
}

func callErrorOf(err error) callError {
	f := callError{Message: err.Error()}
	for _, k := range kinds {
		if errors.Is(err, k.cause) {
			f.Kind, f.Causes = cmp.Or(f.Kind, k.kind), append(f.Causes, k.kind)
		}
	}
	return f
}

func (f callError) Error() string { return f.Message }

func (f callError) Unwrap() (causes []error) {
	for _, k := range kinds {
		if slices.Contains(f.Causes, k.kind) {
			causes = append(causes, k.cause)
		}
	}
	return causes
}
