package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/copse-p2p/copse/node"
)

const (
	// socketDir is private even if the home is not, and before the socket exists.
	socketDir  = "run"
	socketName = "api.sock"
)

// ErrNoDaemon means that nothing answers on a home's socket.
var ErrNoDaemon = errors.New("no daemon is running")

// A Server offers a node on the socket in its home, which only its user can open.
type Server struct {
	http    http.Server
	cancel  context.CancelFunc
	serving sync.WaitGroup
	dir     string
	page    *page // nil for a replica
}

// Serve starts a server. Close it before the node.
func Serve(n *node.Node) (*Server, error) {
	page, mux := &page{node: n}, http.NewServeMux()
	mux.Handle("/", handler(n))
	Web.handle(mux, page.link)
	s, err := serve(n.Home(), mux)
	if err == nil {
		s.page = page
	}
	return s, err
}

// ServeReplica starts a server of [ReplicaStatus] alone. [Dial] finds it at [node.ReplicaDir].
func ServeReplica(r *node.Replica) (*Server, error) {
	mux := http.NewServeMux()
	ReplicaStatus.handle(mux, func(context.Context, Nothing) (node.ReplicaStatus, error) { return r.Status(), nil })
	return serve(r.Dir(), mux)
}

// ReplicaStatus describes a running replica.
var ReplicaStatus = Call[Nothing, node.ReplicaStatus]{"/v1/replica"}

func serve(home string, calls http.Handler) (*Server, error) {
	s := &Server{dir: filepath.Join(home, socketDir)}
	listener, err := s.listen()
	if err != nil {
		return nil, fmt.Errorf("open the daemon's socket: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.http.Handler = calls
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // It retries until Close.
	return s, nil
}

func (s *Server) listen() (*net.UnixListener, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return nil, err
	}
	// The caller holds the directory's lock, so a socket here is a dead daemon's.
	if err := s.unlink(); err != nil {
		return nil, err
	}
	path, done, err := socketPath(s.dir)
	if err != nil {
		return nil, err
	}
	defer done()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s *Server) unlink() error {
	if err := os.Remove(filepath.Join(s.dir, socketName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close ends the calls that are under way, and waits for them.
func (s *Server) Close() error {
	err := s.unlink()
	s.cancel()
	err = errors.Join(err, s.http.Shutdown(context.Background()))
	s.serving.Wait()
	if s.page != nil {
		err = errors.Join(err, s.page.Close())
	}
	return err
}

// Dial returns a client of the daemon that serves a home, or [ErrNoDaemon].
func Dial(ctx context.Context, home string) (*Client, error) {
	dir, err := filepath.Abs(filepath.Join(home, socketDir))
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		path, done, err := socketPath(dir)
		if err != nil {
			return nil, err
		}
		defer done()
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	conn, err := dial(ctx, "", "")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDaemon, err)
	}
	// With no idle connection, a client has nothing to close.
	return &Client{&http.Transport{DialContext: dial, DisableKeepAlives: true}}, conn.Close()
}

// socketPath returns a path to the socket in dir that is short enough to bind or
// dial, until done is called. A deep home is reached through a private link.
func socketPath(dir string) (path string, done func(), err error) {
	if path := filepath.Join(dir, socketName); len(path) <= maxSocketPath {
		return path, func() {}, nil
	}
	temp, err := os.MkdirTemp("", "copse")
	if err != nil {
		return "", nil, err
	}
	done = func() { _ = os.RemoveAll(temp) } // At worst a link stays among the temporary files.
	link := filepath.Join(temp, "l")
	if err := os.Symlink(dir, link); err != nil {
		done()
		return "", nil, err
	}
	return filepath.Join(link, socketName), done, nil
}
