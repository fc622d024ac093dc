package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/node/store"
)

// Config says which node to open. Its zero value is the user's own.
type Config struct {
	// Home holds the key and the state. It is made if need be. The default is [DefaultHome].
	Home string
	// Settings replace the remembered ones, where they are not zero.
	Settings
	// Host is the application's own libp2p host, for the node to use in place of making one.
	// Its key must be Ed25519. That is the device's key, so a new home keeps a copy of it.
	// [Node.Close] takes the node's protocols off the host and leaves it open.
	Host host.Host
	// Accept is the token or ticket that [Node.Accept] is about to be given. It lets
	// a home open although its record of that network is lost, or its embedded committee cannot run.
	Accept string
	// Recover opens the node even if an embedded committee cannot run, for [Node.Recover].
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
	spaces   []*Space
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
	n.tending.Go(n.keepAddresses)
	return n, nil
}

func (n *Node) open(ctx context.Context, cfg Config) (err error) {
	key, err := cfg.hostKey()
	if err != nil {
		return err
	}
	if n.home, err = openHome(cmp.Or(cfg.Home, DefaultHome()), key); err != nil {
		return err
	}
	n.parts = append(n.parts, n.home)

	// Listening comes before any write, so that a port in use changes nothing.
	settings, port := cfg.over(n.home.read().Settings), n.home.read().Port
	if cfg.Host != nil {
		err = n.borrow(cfg.Host, settings)
	} else if n.host, port, err = settings.listen(n.home.signer, port); err == nil {
		n.parts = append(n.parts, n.host)
	}
	if err != nil {
		return err
	}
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
	n.recovering = cfg.Recover || cfg.Accept != ""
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
	for _, r := range n.home.read().Spaces {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := n.openTenant(r.Space); err != nil {
			return err
		}
	}
	return nil
}

// Close stops the node, and waits until it has let go of the home.
func (n *Node) Close() error { return n.close() }

// CloseUnused is [Node.Close] after a first call that was refused. If [Open] made the home
// and it is still in no network, it also removes it, with a key that nobody has a use for.
func (n *Node) CloseUnused() error {
	n.home.mu.Lock()
	n.home.unwanted = true
	n.home.mu.Unlock()
	return n.Close()
}

func (n *Node) closeParts() error {
	n.end()
	n.tending.Wait()
	n.changing <- struct{}{}
	var errs []error
	for _, t := range n.tenants() {
		errs = append(errs, t.close())
	}
	if n.exchange != nil {
		errs = append(errs, n.exchange.Close())
	}
	for _, net := range n.networks {
		errs = append(errs, n.keep(net), net.close())
	}
	return errors.Join(append(errs, closeAll(n.parts))...)
}

// closeAll closes from last to first.
func closeAll(parts []io.Closer) (err error) {
	for _, part := range slices.Backward(parts) {
		err = errors.Join(err, part.Close())
	}
	return err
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
func (n *Node) ID() Key { return n.home.signer.Key() }

// Home is the absolute path of the node's home.
func (n *Node) Home() string { return n.home.dir }
