package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/copse-p2p/copse/node"
)

// A Call is one thing that a node can be asked.
type Call[Request, Result any] struct{ path string }

// nodeCalls is filled by define, before main starts.
var nodeCalls []func(*http.ServeMux, *node.Node)

func define[Request, Result any](name string, run func(context.Context, *node.Node, Request) (Result, error)) Call[Request, Result] {
	call := Call[Request, Result]{"/v1/" + name}
	nodeCalls = append(nodeCalls, func(mux *http.ServeMux, n *node.Node) {
		call.handle(mux, func(ctx context.Context, request Request) (Result, error) { return run(ctx, n, request) })
	})
	return call
}

func (call Call[Request, Result]) handle(mux *http.ServeMux, run func(context.Context, Request) (Result, error)) {
	mux.HandleFunc("POST "+call.path, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields() // A newer command's option must not be dropped in silence.
		if err := decoder.Decode(&request); err != nil {
			respond(w, http.StatusBadRequest, callError{Message: fmt.Sprintf("the daemon cannot read the request: %v; %s", err, restartAdvice)})
			return
		}
		result, err := run(r.Context(), request)
		if errors.Is(err, context.Canceled) {
			err = node.ErrClosed // Had the caller cancelled, it would not be listening.
		}
		if err != nil {
			respond(w, http.StatusUnprocessableEntity, callErrorOf(err))
			return
		}
		respond(w, http.StatusOK, result)
	})
}

// A target is the part of a request that names a folder or a network.
type target[T any] interface {
	find(*node.Node) (T, error)
}

// defineIn is define for a call on the target of its request.
func defineIn[T any, Request target[T], Result any](name string, run func(context.Context, T, Request) (Result, error)) Call[Request, Result] {
	return define(name, func(ctx context.Context, n *node.Node, request Request) (result Result, err error) {
		found, err := request.find(n)
		if err != nil {
			return result, err
		}
		return run(ctx, found, request)
	})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone, or will find the body cut short.
}

const restartAdvice = "restart it if it is older than this command"

// handler serves every call. It authenticates nobody: that is its listener's job.
func handler(n *node.Node) http.Handler {
	mux := http.NewServeMux()
	for _, add := range nodeCalls {
		add(mux, n)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, http.StatusNotFound, callError{Message: fmt.Sprintf("the daemon has no call %q; %s", r.URL.Path, restartAdvice)})
	})
	return mux
}

// A Client makes calls on one node. It is safe for concurrent use.
type Client struct{ transport http.RoundTripper }

// InProcess returns a client of a node in this process.
func InProcess(n *node.Node) *Client { return &Client{direct{handler(n)}} }

type direct struct{ handler http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.handler.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// Do makes the call. Ending ctx ends it in the node too.
func (call Call[Request, Result]) Do(ctx context.Context, c *Client, request Request) (result Result, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://copse"+call.path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	response, err := c.transport.RoundTrip(r)
	if err == nil {
		defer response.Body.Close()
	}
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil:
		return result, fmt.Errorf("the daemon stopped before it answered (%w); run the command again", err)
	case response.StatusCode == http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&result)
		return result, err
	}
	var failed callError
	if err := json.NewDecoder(response.Body).Decode(&failed); err != nil {
		return result, fmt.Errorf("the daemon answered %s: %w", response.Status, err)
	}
	return result, failed
}
