// Package node is a running Copse peer, and the API that applications and the
// copse command share.
//
// A node is one device: one key, kept in a directory called its home, with any
// number of networks and folders. [Open] brings back all that the home holds,
// online or not, and the folders sync by themselves until [Node.Close].
//
// One process at a time holds a home. Every method is safe for concurrent use.
// A call that refuses its input has changed nothing, and one that a crash cut
// short can be repeated.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// The causes that callers tell apart, with errors.Is.
var (
	// ErrRefused is the authority's refusal of a request.
	ErrRefused = client.ErrRefused
	// ErrNoQuorum means that the committee gave no certified answer in time.
	ErrNoQuorum = client.ErrNoQuorum
	// ErrUnavailable means that no reachable member has the data, or that too
	// few have taken a copy.
	ErrUnavailable = space.ErrUnavailable
	// ErrQuarantined means that a signer has lost its journal, and must not be started again.
	ErrQuarantined = replica.ErrQuarantined
	// ErrLocked means that another process holds the home.
	ErrLocked = errors.New("another copse is using it")
	// ErrNotShared means that a path lies in none of the node's folders.
	ErrNotShared = errors.New("not in a shared folder")
	// ErrPaused means that a folder's files are left alone until [Folder.Resume].
	ErrPaused = errors.New("the folder is paused; go on with `copse resume`")
	// ErrClosed means that the node has been closed.
	ErrClosed = errors.New("the node is closed")
)

// Config says which node to open. Its zero value is the user's own.
type Config struct {
	// Home holds the key and the state. It is made if need be. The default is [DefaultHome].
	Home string
	// Settings replace the remembered ones, where they are not zero.
	Settings
	// Accept is the token or ticket that [Node.Accept] is about to be given. It lets
	// a home open although its record of that network is lost.
	Accept string
	// Recover opens the node even if an embedded committee is quarantined, for [Node.Recover].
	Recover bool
	// Log defaults to none.
	Log *slog.Logger
}

// A Node is a running peer.
type Node struct {
	home     *home
	log      *slog.Logger
	host     host.Host
	data     *store.DB
	ingress  *replica.Ingress
	exchange *space.Exchange

	recovering bool

	// life ends at Close, and with it every change.
	life    context.Context
	end     context.CancelFunc
	tending sync.WaitGroup
	// changing admits one change at a time. Close takes it for good.
	changing chan struct{}
	// parts are closed from last to first. Whoever has changing may add one.
	parts []io.Closer
	close func() error

	mu       sync.Mutex
	networks []*Network
	folders  []*Folder
}

// Open starts the node. It waits for no other device.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)), changing: make(chan struct{}, 1)}
	n.life, n.end = context.WithCancel(context.WithoutCancel(ctx))
	n.close = sync.OnceValue(n.closeParts)
	if err := n.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.tending.Go(n.tendStreams)
	return n, nil
}

func (n *Node) open(ctx context.Context, cfg Config) (err error) {
	if n.home, err = openHome(cmp.Or(cfg.Home, DefaultHome())); err != nil {
		return err
	}
	n.parts = append(n.parts, n.home)

	// Listening comes before any write, so that a port in use changes nothing.
	settings := cfg.over(n.home.read().Settings)
	var port uint16
	if n.host, port, err = settings.listen(n.home.signer, n.home.read().Port); err != nil {
		return err
	}
	n.parts = append(n.parts, n.host)
	if on(settings.MDNS) {
		if err := n.startMDNS(); err != nil {
			return err
		}
	}
	if err := n.home.update(func(r *record) { r.Settings, r.Port = settings, port }); err != nil {
		return err
	}

	if n.data, err = store.Open(n.home.path(dataDir)); err != nil {
		return err
	}
	n.parts = append(n.parts, n.data)
	n.ingress = replica.NewIngress(n.host)
	n.parts = append(n.parts, n.ingress)
	n.ingress.Relay(n.relayHandover)
	n.recovering = cfg.Recover
	for _, r := range n.home.read().Networks {
		net, err := n.openNetwork(r)
		if errors.Is(err, client.ErrFloorLost) && cfg.Accept != "" {
			net, err = n.openWithoutFloor(r, cfg.Accept, err)
		}
		if err != nil {
			return err
		}
		n.mu.Lock() // The ingress is already answering.
		n.networks = append(n.networks, net)
		n.mu.Unlock()
	}

	if n.exchange, err = space.NewExchange(n.host, n.log); err != nil {
		return err
	}
	n.exchange.SetRates(given(settings.MaxUpload), given(settings.MaxDownload))
	n.enforce(n.home.read().Blocked)
	for _, r := range n.home.read().Folders {
		if err := ctx.Err(); err != nil {
			return err
		}
		net := n.findNetwork(func(t wire.Token) bool { return t.Descriptor.Network == r.Network })
		if net == nil {
			return fmt.Errorf("%s is damaged: it lacks the network of %s", n.home.path(recordFile), r.Path)
		}
		if _, err := n.openFolder(net, r); err != nil {
			return fmt.Errorf("open %s: %w", r.Path, err)
		}
	}
	return nil
}

// Close stops the node, and waits until it has let go of the home.
func (n *Node) Close() error { return n.close() }

func (n *Node) closeParts() error {
	n.end()
	n.tending.Wait()
	n.changing <- struct{}{}
	var errs []error
	for _, f := range n.Folders() {
		errs = append(errs, f.close())
	}
	if n.exchange != nil {
		errs = append(errs, n.exchange.Close())
	}
	for _, net := range n.networks {
		errs = append(errs, n.keep(net), net.close())
	}
	return errors.Join(append(errs, closeAll(n.parts))...)
}

// change runs a step that changes what the home holds, alone, and not past Close.
func change[T any](ctx context.Context, n *Node, step func(context.Context) (T, error)) (none T, _ error) {
	select {
	case n.changing <- struct{}{}:
		defer func() { <-n.changing }()
	case <-n.life.Done():
		return none, ErrClosed
	case <-ctx.Done():
		return none, ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	return step(ctx)
}

// ID is the device's public key.
func (n *Node) ID() wire.Key { return n.home.signer.Key() }

// Home is the absolute path of the node's home.
func (n *Node) Home() string { return n.home.dir }
