package api

import (
	"context"
	"errors"

	"github.com/copse-p2p/copse/node"
)

// A callError is an error as it crosses HTTP.
type callError struct {
	Message string `json:"error"`
	Kind    kind   `json:"kind,omitzero"`
}

type kind string

const noQuorum kind = "no-quorum"

// kinds are the causes that outlast the crossing. An error has the first that it matches.
var kinds = []struct {
	kind  kind
	cause error
}{
	{"quarantined", node.ErrQuarantined},
	{"refused", node.ErrRefused},
	{noQuorum, node.ErrNoQuorum},
	{"unavailable", node.ErrUnavailable},
	{"incomplete", node.ErrIncomplete},
	{"not-shared", node.ErrNotShared},
	{"wrong-ticket", node.ErrWrongTicket},
	{"upgrade", node.ErrUpgrade},
	{"no-history", node.ErrNoHistory},
	{"paused", node.ErrPaused},
	{"closed", node.ErrClosed},
	{"timeout", context.DeadlineExceeded},
}

func kindOf(err error) kind {
	for _, k := range kinds {
		if errors.Is(err, k.cause) {
			return k.kind
		}
	}
	return ""
}

func (f callError) Error() string { return f.Message }

func (f callError) Unwrap() error {
	for _, k := range kinds {
		if k.kind == f.Kind {
			return k.cause
		}
	}
	return nil
}
