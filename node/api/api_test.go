package api

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, home string) (*node.Node, *Server, *Client) {
	t.Helper()
	n, err := node.Open(t.Context(), node.Config{Home: home, Settings: node.Settings{Listen: p2p.Loopback()}})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	server, err := Serve(n)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	client, err := Dial(t.Context(), home)
	check(t, err)
	return n, server, client
}

func TestTheSocketIsPrivateAndInTheHomeHoweverDeep(t *testing.T) {
	for _, name := range []string{"home", strings.Repeat("deep/", 40)} {
		home := filepath.Join(t.TempDir(), name)
		check(t, os.MkdirAll(filepath.Join(home, socketDir), 0o777))
		n, server, client := start(t, home)
		if status, err := Status.Do(t.Context(), client, Nothing{}); err != nil || status.Device.ID != n.ID() {
			t.Errorf("got %+v, %v", status, err)
		}
		for _, path := range []string{socketDir, filepath.Join(socketDir, socketName)} {
			info, err := os.Stat(filepath.Join(home, path))
			check(t, err)
			if info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
		}
		check(t, server.Close())
		if _, err := Dial(t.Context(), home); !errors.Is(err, ErrNoDaemon) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestErrorsKeepTheirCauseOnBothTransports(t *testing.T) {
	n, _, socket := start(t, t.TempDir())
	in := In{t.TempDir()}
	_, err := Share.Do(t.Context(), socket, ShareRequest{In: in})
	check(t, err)
	for _, client := range []*Client{socket, InProcess(n)} {
		elsewhere := t.TempDir()
		if _, err := Conflicts.Do(t.Context(), client, In{elsewhere}); !errors.Is(err, node.ErrNotShared) || !strings.Contains(err.Error(), elsewhere) {
			t.Errorf("got %v, want ErrNotShared", err)
		}
		if _, err := sidesCall.Do(t.Context(), client, conflictRequest{in, "settled"}); !errors.Is(err, node.ErrNoConflict) {
			t.Errorf("got %v, want ErrNoConflict", err)
		}
		if _, err := CheckPermit.Do(t.Context(), client, PermitRequest{}); !errors.Is(err, node.ErrRefused) || !errors.Is(err, node.ErrLapsed) {
			t.Errorf("got %v, want both ErrRefused and ErrLapsed", err)
		}
		if _, err := (Call[Nothing, Nothing]{"/v1/later"}).Do(t.Context(), client, Nothing{}); err == nil || !strings.Contains(err.Error(), restartAdvice) {
			t.Errorf("an unknown call gave %v", err)
		}
		if _, err := (Call[In, node.Status])(Status).Do(t.Context(), client, in); err == nil || !strings.Contains(err.Error(), restartAdvice) {
			t.Errorf("an unknown option gave %v", err)
		}
	}
}

var (
	entered = make(chan struct{})
	block   = define("block", func(ctx context.Context, _ *node.Node, _ Nothing) (Nothing, error) {
		entered <- struct{}{}
		<-ctx.Done()
		return Nothing{}, ctx.Err()
	})
)

func TestCloseEndsACallThatIsUnderWay(t *testing.T) {
	_, server, client := start(t, t.TempDir())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result := make(chan error)
	go func() {
		_, err := block.Do(ctx, client, Nothing{})
		result <- err
	}()
	<-entered
	check(t, server.Close())
	if err := <-result; !errors.Is(err, node.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}
