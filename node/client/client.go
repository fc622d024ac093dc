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
	Token  wire.Token
	// Dir holds the floor and the request tracker of this key in this network. It is made if need be.
	Dir string
	// Host reaches the token's ingresses. With Ingress, it is needed only for its addresses.
	Host host.Host
	// Ingress, if set, is the committee's in this process, and is the only one used.
	Ingress Ingress
}

// A Client makes one device's requests to one network. It is safe for concurrent use.
type Client struct {
	signer    wire.Signer
	token     wire.Token
	committee *wire.Committee
	host      host.Host
	ingresses *ingresses
	ledger    *ledger
	lock      *flock.Flock
	turn      chan struct{} // held by the one running mutation
	auditing  sync.Mutex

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
	c := &Client{
		signer: cfg.Signer, token: cfg.Token, committee: cfg.Token.Descriptor.Committee(),
		host: cfg.Host, turn: make(chan struct{}, 1), boot: boot,
	}
	switch {
	case cfg.Ingress != nil:
		c.ingresses = newIngresses(c.Key(), []Ingress{cfg.Ingress})
	case cfg.Host != nil:
		c.ingresses = newIngresses(c.Key(), remotes(cfg.Host, cfg.Token.Ingresses))
	default:
		return nil, errors.New("an authority client needs a host or an ingress")
	}
	var err error
	if c.ledger, err = openLedger(disk, c.Key(), c.committee); err != nil {
		return nil, fmt.Errorf("open the floor in %s: %w", cfg.Dir, err)
	}
	_, _ = rand.Read(c.session[:]) // documented never to fail
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the calls that are under way, and every challenge and permit.
func (c *Client) Close() error {
	c.end()
	c.calls.Lock()
	defer c.calls.Unlock()
	c.ingresses.close()
	err := c.ledger.close()
	if c.lock != nil {
		err = errors.Join(err, c.lock.Close())
	}
	return err
}

// persist is the function of that name, within the client's life. Its calls do not nest.
func (c *Client) persist(ctx context.Context, round func(context.Context) error) error {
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
func (c *Client) Network() wire.NetworkID { return c.committee.Scope.Network }

// Generation returns the highest policy generation that any certificate has shown.
func (c *Client) Generation() uint64 { return c.ledger.read().Floor.Generation }

// Time returns the committee's time, to within about a quarter of a second.
func (c *Client) Time(ctx context.Context) (t time.Time, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		now, err := c.freshNow(ctx)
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

	Outstanding bool          // a mutation's outcome is not known yet
	Restored    bool          // mutations fail with ErrRestored until Fence
	Closed      []Closed      // the last mutations that fences closed
	Claims      []wire.Digest // effects under way, or interrupted
}

// Status does no I/O.
func (c *Client) Status() Status {
	e := c.ledger.read()
	s := Status{
		Network: c.Network(), Epoch: c.committee.Scope.Epoch, Generation: e.Floor.Generation,
		Outstanding: e.Outstanding != nil, Restored: e.Restored, Closed: slices.Clone(e.Closed), Claims: slices.Clone(e.Claims),
	}
	if e.Witness != nil {
		s.Height = e.Witness.Statement.Height
		for _, pair := range e.Witness.Signatures {
			s.Signers = append(s.Signers, pair.Key)
		}
	}
	return s
}

// Witness returns the signed ResultStatement behind the floor, if there is one yet. It shows a
// committee that was restored from a backup what it has lost.
func (c *Client) Witness() (wire.Envelope, bool) {
	w := c.ledger.read().Witness
	if w == nil {
		return wire.Envelope{}, false
	}
	return wire.Envelope{Payload: wire.MustEncode(w.Statement), Signatures: slices.Clone(w.Signatures)}, true
}
