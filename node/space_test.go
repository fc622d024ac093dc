package node_test

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/nodetest"
)

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// insist repeats a call that has failed only for being slow: a permit lasts seconds, on any machine.
func insist(ctx context.Context, call func() error) error {
	for {
		if err := call(); ctx.Err() != nil || !errors.Is(err, node.ErrLapsed) && !errors.Is(err, node.ErrNoQuorum) {
			return err
		}
	}
}

func appendTo(s *node.Space, text string) func(*dag.Store) error {
	return func(objects *dag.Store) error {
		seq := objects.Seq(s.Root())
		seq.InsertText(seq.Len(), text)
		return nil
	}
}

func write(t testing.TB, s *node.Space, text string) {
	t.Helper()
	is(t, s.Edit(t.Context(), appendTo(s, text)), nil)
}

func read(t testing.TB, s *node.Space) (text string) {
	t.Helper()
	is(t, s.View(t.Context(), func(objects *dag.Store) error { text = objects.Seq(s.Root()).Text(); return nil }), nil)
	return text
}

func reads(t testing.TB, want string, copies ...*node.Space) {
	t.Helper()
	for i, s := range copies {
		if got := read(t, s); got != want {
			t.Fatalf("copy %d reads %q, want %q", i, got, want)
		}
	}
}

func TestASpaceFromCreationToLeaving(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	ana, ben := nodetest.NewDevice(t, "ana"), nodetest.NewDevice(t, "ben")
	hers := ana.Create("notes")
	write(t, hers, "oak")
	ticket := must(hers.Invite(ctx, node.Writer, time.Hour))

	// Neither mistake spends the ticket.
	_, err := ben.Node.Join(ctx, ticket, filepath.Join(t.TempDir(), "notes"), node.JoinOptions{})
	is(t, err, node.ErrWrongTicket)
	if _, err = ben.JoinSpace(ctx, ticket, "a\x1bb", node.JoinOptions{}); err == nil {
		t.Fatal("a label with a control character was taken")
	}
	his := must(ben.JoinSpace(ctx, ticket, "ana's", node.JoinOptions{}))
	is(t, his.Sync(ctx, 0), nil)
	is(t, hers.Sync(ctx, 1), nil)
	reads(t, "oak", his)

	ben.Disconnect()
	write(t, his, " ash")
	is(t, his.Sync(ctx, 0), node.ErrNoQuorum)
	ben.Restart()
	is(t, his.View(ctx, nil), node.ErrClosed)
	is(t, his.Edit(ctx, nil), node.ErrClosed)
	is(t, his.Sync(ctx, 0), node.ErrClosed)
	is(t, his.Leave(ctx), node.ErrClosed)
	his = must(ben.JoinSpace(ctx, ticket, "ana's", node.JoinOptions{}))
	reads(t, "oak ash", his)
	if s := ben.Status(); len(s.Spaces) != 1 || len(s.Folders) != 0 || s.Spaces[0].Label != "ana's" || s.Spaces[0].Unpublished != 1 {
		t.Fatalf("%+v", s)
	}
	ben.Reconnect()
	ana.Restart()
	if hers = ana.Create("notes"); hers.ID() != his.ID() || len(ana.Spaces()) != 1 {
		t.Fatal("a label that the home has made a second space")
	}
	nodetest.Converge(t, hers, his)
	reads(t, "oak ash", hers)

	is(t, hers.Leave(ctx), node.ErrRefused) // She is the last admin.
	is(t, his.Leave(ctx), nil)
	ben.Restart()
	_, err = ben.Space("ana's")
	is(t, err, node.ErrNoSpace)
	write(t, hers, " elm")
	his = ben.Join(hers, node.Writer)
	write(t, his, " yew")
	nodetest.Converge(t, hers, his)
	reads(t, "oak ash elm yew", hers, his)
}

func TestAReaderOrARevokedDeviceCannotEdit(t *testing.T) {
	t.Parallel()
	ctx := patient(t)
	ana, ben := nodetest.NewDevice(t, "ana"), nodetest.NewDevice(t, "ben")
	hers := ana.Create("notes")
	write(t, hers, "oak")
	his := must(ben.JoinSpace(ctx, must(hers.Invite(ctx, node.Reader, time.Hour)), "notes", node.JoinOptions{}))
	is(t, his.Edit(ctx, nil), node.ErrReadOnly)
	nodetest.Converge(t, hers, his)

	if r := must(ana.RevokeEverywhere(ctx, "ben", node.RevokeOptions{})); len(r.Revoked) != 1 || r.Revoked[0].Space != "notes" {
		t.Fatalf("%+v", r)
	}
	write(t, hers, " ash")
	is(t, hers.Sync(ctx, 0), nil)
	is(t, insist(ctx, func() error { return his.Sync(ctx, 0) }), node.ErrRevoked) // Ana hangs up on him meanwhile.
	is(t, his.Edit(ctx, nil), node.ErrRevoked)
	if reads(t, "oak", his); his.Status().State != node.Revoked {
		t.Fatalf("%+v", his.Status())
	}

	if ben.Join(hers, node.Writer) != his {
		t.Fatal("a new ticket made another Space")
	}
	write(t, his, " elm")
	nodetest.Converge(t, hers, his)
	reads(t, "oak ash elm", hers, his)
}

func TestAnEditIsWholeOrNothing(t *testing.T) {
	t.Parallel()
	ctx, failure := patient(t), errors.New("changed my mind")
	ana := nodetest.NewDevice(t, "ana")
	s := ana.Create("notes")
	write(t, s, "oak")
	spoil := func(then func(*dag.Store) error) func(*dag.Store) error {
		return func(objects *dag.Store) error { return errors.Join(appendTo(s, " spoilt")(objects), then(objects)) }
	}

	is(t, s.Edit(ctx, spoil(func(*dag.Store) error { return failure })), failure)
	reads(t, "oak", s)
	is(t, s.Edit(ctx, spoil(func(objects *dag.Store) error {
		noise := make([]byte, node.MaxEdit)
		rand.Read(noise)
		objects.Kv(s.Root()).Put(dag.String("noise"), dag.Bytes(noise))
		return nil
	})), node.ErrTooLarge)
	reads(t, "oak", s)
	is(t, s.View(ctx, appendTo(s, " spoilt")), node.ErrEditInView)
	reads(t, "oak", s)
	func() {
		defer func() {
			if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), "outside a Seq") {
				t.Errorf("the panic was %v", err)
			}
		}()
		_ = s.Edit(ctx, spoil(func(objects *dag.Store) error { objects.Seq(s.Root()).Remove(99, 1); return nil }))
	}()
	reads(t, "oak", s)

	// A callback that calls the space waits for itself, and its context gets it out.
	is(t, s.View(ctx, func(*dag.Store) error {
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		return s.Edit(brief, nil)
	}), context.DeadlineExceeded)

	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() { check(s.Edit(ctx, appendTo(s, "."))) })
	}
	writers.Wait()
	ana.Restart()
	reads(t, "oak........", must(ana.Space("notes")))
}
