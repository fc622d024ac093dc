package api

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/store"
)

//go:embed page
var pageFiles embed.FS

// pageCalls are all that a browser can ask. None of them names a file outside the
// folders, adds or removes a folder, or touches a committee or a key.
var pageCalls = []string{
	Status.path, treeCall.path, transfersCall.path, Pause.path, Resume.path,
	flaggedCall.path, sidesCall.path, Resolve.path, placeCall.path,
	Log.path, diffCall.path, Restore.path,
	Members.path, SetRole.path, Revoke.path, Invite.path, Invitations.path, CancelInvitation.path,
	surveyCall.path,
}

// launcherName is the file, beside the socket, that leads a browser to the newest link.
const launcherName = "page.html"

// WebRequest asks for [Web].
type WebRequest struct {
	// Port is the one to listen on, or zero for any.
	Port uint16 `json:"port"`
}

// A WebLink lets a browser into the page. It holds a secret.
type WebLink struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// File leads to URL, and only this user can read it. Every user can read a
	// program's arguments, so this is what a browser is started with.
	File string `json:"file"`
}

// Web makes a link to the daemon's page, which listens from the first such call until
// the daemon stops. Only the socket offers it.
var Web = Call[WebRequest, WebLink]{"/v1/web"}

// A page is the listener for browsers.
type page struct {
	node *node.Node

	mu      sync.Mutex
	address netip.AddrPort
	door    *door // nil until it listens
	http    http.Server
	cancel  context.CancelFunc
	serving sync.WaitGroup
	calling sync.RWMutex // read-held by each call
}

func (p *page) launcher() string { return filepath.Join(p.node.Home(), socketDir, launcherName) }

func (p *page) link(_ context.Context, r WebRequest) (WebLink, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.door == nil {
		if err := p.listen(r.Port); err != nil {
			return WebLink{}, fmt.Errorf("serve the page: %w; give another --port, or none", err)
		}
	}
	if r.Port != 0 && r.Port != p.address.Port() {
		return WebLink{}, fmt.Errorf("the page is on port %d until the daemon stops; leave --port out, or restart the daemon", p.address.Port())
	}
	link := WebLink{Expires: time.Now().Add(linkLifetime).UTC().Truncate(time.Second), File: p.launcher()}
	// A browser sends a fragment to no server, and puts it in no referrer.
	link.URL = p.door.origin() + "/#pass=" + p.door.pass(link.Expires)
	return link, store.WriteFile(link.File, fmt.Appendf(nil,
		`<!doctype html><title>Copse</title><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Open Copse</a>`, html.EscapeString(link.URL)))
}

func (p *page) listen(port uint16) error {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return err
	}
	p.address = listener.Addr().(*net.TCPAddr).AddrPort()
	p.door = newDoor(p.address.String())

	files, _ := fs.Sub(pageFiles, "page") // It is a valid name.
	mux, calls := http.NewServeMux(), p.awaited(handler(p.node))
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("POST /v1/enter", p.door.enter)
	for _, path := range pageCalls {
		mux.Handle("POST "+path, p.door.locked(calls))
	}

	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.http = http.Server{
		Handler: p.door.guard(mux), BaseContext: func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes: maxPageHeaderBytes, ReadTimeout: pageReadTimeout, IdleTimeout: pageIdleTimeout, WriteTimeout: pageCallTimeout + pageReadTimeout,
	}
	p.serving.Go(func() { _ = p.http.Serve(netutil.LimitListener(listener, maxPageConnections)) }) // It retries until Close.
	return nil
}

// awaited bounds each call, and makes Close wait for it.
func (p *page) awaited(calls http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.calling.RLock()
		defer p.calling.RUnlock()
		ctx, cancel := context.WithTimeout(r.Context(), pageCallTimeout)
		defer cancel()
		if ctx.Err() == nil {
			calls.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// Close ends the calls that are under way, and waits for them. No link may be in the making.
func (p *page) Close() error {
	if p.door == nil {
		return nil
	}
	p.cancel()
	// Shutdown would wait for a connection that a browser has opened and not used.
	err := p.http.Close()
	p.serving.Wait()
	p.calling.Lock()
	defer p.calling.Unlock()
	if failed := os.Remove(p.launcher()); !errors.Is(failed, fs.ErrNotExist) {
		err = errors.Join(err, failed)
	}
	return err
}
