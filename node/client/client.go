// Package client is a device's side of the authority. It trusts no replica and no connection, only
// certificates, which it checks against its own floor.
//
// It keeps these invariants:
//
//   - A result is used only with three signatures, a proof of inclusion in their statement, and a
//     proof that it extends the floor that its request named.
//   - A floor is durable before anything that rests on it is reported, be it a refusal.
//   - A mutation is durable before it is sent, and no other is sent until it is settled or fenced.
//     So it runs at most once, whatever is lost and whoever is killed.
//   - An epoch is entered only by a complete handover whose history extends the floor.
//   - Time comes from the committee and the boot clock, never from the device's wall clock.
//
// A client runs no goroutine between calls.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Config is what a client needs.
type Config struct {
	Signer wire.Signer
	// Token is of the epoch that the client was last in, or an earlier one that it has been in.
	Token wire.Token
	// Dir holds the floor and the request tracker of this key in this network. It is made if need be.
	Dir string
	// Host reaches the token's ingresses. With Ingress, it is needed only for its addresses.
	Host host.Host
	// Ingress, if set, is that of the committee in this process, and the only one used until it hands over.
	Ingress Ingress
	// Imports are given once, to the first admin of a recovered network. They run before any other request.
	Imports []wire.Import
}

// A Client makes one device's requests to one network. It is safe for concurrent use.
type Client struct {
	signer    wire.Signer
	network   wire.NetworkID
	host      host.Host
	embedded  Ingress
	term      atomic.Pointer[term] // changes together with the ledger's Scope
	epochs    *store.Epochs
	ledger    *ledger
	lock      *flock.Flock
	turn      chan struct{}               // held by the one running mutation
	awaited   atomic.Pointer[wire.Intent] // the last mutation, unless its call has given up on it
	files     sync.Mutex                  // of an audit, or of a successor
	importing atomic.Bool
	replaced  atomic.Bool

	session [16]byte
	boot    func() time.Duration
	time    committeeTime

	life  context.Context
	end   context.CancelFunc
	calls sync.RWMutex // read-held by each call to the committee, so that Close can wait for them
}

// Open starts a client. It needs no network.
func Open(cfg Config) (*Client, error) {
	if err := errors.Join(os.MkdirAll(cfg.Dir, 0o700), store.SyncDir(filepath.Dir(filepath.Clean(cfg.Dir)))); err != nil {
		return nil, fmt.Errorf("open the floor: %w", err)
	}
	lock := flock.New(filepath.Join(cfg.Dir, "lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, fmt.Errorf("open the floor in %s: %w", cfg.Dir, cmp.Or(err, errors.New("another client has it open")))
	}
	c, err := open(cfg, store.Dir(cfg.Dir), clock.Boot)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	c.lock = lock
	return c, nil
}

func open(cfg Config, disk store.Disk, boot func() time.Duration) (*Client, error) {
	if _, err := wire.Encode(cfg.Token); err != nil {
		return nil, fmt.Errorf("the network's token is invalid: %w", err)
	}
	if cfg.Host == nil && cfg.Ingress == nil {
		return nil, errors.New("an authority client needs a host or an ingress")
	}
	c := &Client{
		signer: cfg.Signer, network: cfg.Token.Descriptor.Network, host: cfg.Host, embedded: cfg.Ingress,
		turn: make(chan struct{}, 1), boot: boot,
	}
	var err error
	if c.epochs, err = store.OpenEpochs(disk, cfg.Token); err == nil {
		c.ledger, err = openLedger(disk, c.Key(), c.epochs.Chain())
	}
	if errors.Is(err, store.ErrDamaged) {
		err = fmt.Errorf("%w: %w", err, ErrFloorLost)
	}
	if err != nil {
		return nil, fmt.Errorf("open the floor in %s: %w", cfg.Dir, err)
	}
	if err := c.openRecovery(cfg.Imports); err != nil {
		return nil, errors.Join(err, c.ledger.close())
	}
	token, _ := c.epochs.Chain().Token(c.ledger.read().Scope.Epoch)
	c.term.Store(c.newTerm(token))
	_, _ = rand.Read(c.session[:]) // documented never to fail
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the calls that are under way, and every challenge and permit.
func (c *Client) Close() error {
	c.end()
	c.calls.Lock()
	defer c.calls.Unlock()
	c.term.Load().ingresses.close()
	err := c.ledger.close()
	if c.lock != nil {
		err = errors.Join(err, c.lock.Close())
	}
	return err
}

// persist repeats a round, also into later epochs.
func (c *Client) persist(ctx context.Context, round func(context.Context) error) error {
	return c.persistWithin(ctx, c.following(round))
}

// persistWithin is the function persist, within the client's life. Its calls do not nest.
func (c *Client) persistWithin(ctx context.Context, round func(context.Context) error) error {
	c.calls.RLock()
	defer c.calls.RUnlock()
	if c.life.Err() != nil {
		return ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(ErrClosed) })()
	return persist(ctx, round)
}

// Key returns the device's key.
func (c *Client) Key() wire.Key { return c.signer.Key() }

// Network returns the network's id.
func (c *Client) Network() wire.NetworkID { return c.network }

// Generation returns the highest policy generation that any certificate has shown.
func (c *Client) Generation() uint64 { return c.ledger.read().Floor.Generation }

// Time returns the committee's time, to within about a quarter of a second.
func (c *Client) Time(ctx context.Context) (t time.Time, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		now, err := c.freshNow(ctx, c.term.Load())
		if err == nil {
			t = time.UnixMilli(int64(now.Time.Earliest + (now.Time.Latest-now.Time.Earliest)/2))
		}
		return err
	})
	return t, err
}

// Status is what a client knows without asking.
type Status struct {
	Network    wire.NetworkID
	Epoch      wire.Epoch
	Height     wire.Height // of the floor
	Generation uint64
	Signers    []wire.Key // of the floor's statement

	Replaced    bool          // a recovered network has been accepted in its place
	Outstanding bool          // a call or a process has ended without learning its mutation's outcome
	Restored    bool          // mutations fail with ErrRestored until Fence
	Closed      []Closed      // the last mutations that fences closed
	Claims      []wire.Digest // effects under way, or interrupted
}

// Status does no I/O.
func (c *Client) Status() Status {
	e := c.ledger.read()
	s := Status{
		Network: c.Network(), Epoch: e.Scope.Epoch, Generation: e.Floor.Generation,
		Replaced: c.replaced.Load(), Outstanding: e.Outstanding != nil && e.Outstanding != c.awaited.Load(),
		Restored: e.Restored, Closed: slices.Clone(e.Closed), Claims: slices.Clone(e.Claims),
	}
	if e.Witness != nil {
		s.Height = e.Witness.Statement.Height
		for _, pair := range e.Witness.Signatures {
			s.Signers = append(s.Signers, pair.Key)
		}
	}
	return s
}
