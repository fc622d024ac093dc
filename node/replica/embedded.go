package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

const tokenName = "token"

func memberDir(dir string, i int) string { return filepath.Join(dir, strconv.Itoa(i)) }

// Found makes a new network in dir, whose four replicas are to run in the founder's process. Its
// one ingress is the founder's device, whose addresses an Ingress fills in. If it is interrupted it
// can be called again. A recovered network's token needs amending; for any other, amend is nil.
func Found(dir string, founder, recovery wire.Key, amend func(wire.Token) wire.Token) (wire.Token, error) {
	path := filepath.Join(dir, tokenName)
	if _, err := os.Stat(path); err == nil {
		return wire.Token{}, fmt.Errorf("%s already holds a network", dir)
	}
	var voters [wire.Voters]wire.Key
	for i := range voters {
		var err error
		if voters[i], err = Init(memberDir(dir, i)); err != nil {
			return wire.Token{}, err
		}
	}
	now, _ := clock.NewHost().Now()
	token, err := wire.NewToken(voters, founder, recovery, now, []wire.Card{{Key: founder}})
	if err != nil {
		return wire.Token{}, err
	}
	if amend != nil {
		token = amend(token)
	}
	return token, errors.Join(store.WriteFile(path, wire.MustEncode(token)), store.SyncDir(filepath.Dir(dir)))
}

// An Embedded committee is four replicas in this process, each with its own key, journal and
// libp2p host on loopback. They are one failure domain: they share a machine, its clock, and the
// memory of which signatures have verified.
type Embedded struct {
	token   wire.Token
	epochs  *store.Epochs
	hosts   [wire.Voters]host.Host
	members [wire.Voters]*Replica
	failed  [wire.Voters]error // why a member did not start
}

// OpenEmbedded starts the committee that Found made in dir. It runs if three of the four can.
func OpenEmbedded(dir string, log *slog.Logger) (*Embedded, error) {
	return OpenEmbeddedOn(clock.NewHost(), dir, log)
}

// OpenEmbeddedOn is OpenEmbedded on another clock than this machine's.
func OpenEmbeddedOn(wall clock.Wall, dir string, log *slog.Logger) (*Embedded, error) {
	stored, err := os.ReadFile(filepath.Join(dir, tokenName))
	if err != nil {
		return nil, err
	}
	e := &Embedded{}
	if e.token, err = wire.Decode[wire.Token](stored); err != nil {
		return nil, fmt.Errorf("the network's token in %s: %w", dir, err)
	}
	if e.epochs, err = store.OpenEpochs(store.Dir(dir), e.token); err != nil {
		return nil, err
	}
	cfg := Config{Token: e.token, Clock: wall, Log: log, embedded: true, verifier: new(wire.Verifier), epochs: e.epochs}
	cfg.Token.Ingresses = nil
	for i := range e.hosts {
		var signer wire.Signer
		if signer, e.failed[i] = LoadKey(memberDir(dir, i)); e.failed[i] != nil {
			continue
		}
		if e.hosts[i], err = p2p.NewHost(signer.PrivateKey(), p2p.Config{Listen: p2p.Loopback()}); err != nil {
			return nil, errors.Join(err, e.Close())
		}
		cfg.Token.Ingresses = append(cfg.Token.Ingresses, wire.NewCard(signer.Key(), e.hosts[i].Network().ListenAddresses()))
	}
	var opening sync.WaitGroup
	for i, h := range e.hosts {
		if h != nil {
			cfg := cfg
			cfg.Dir, cfg.Host = memberDir(dir, i), h
			opening.Go(func() { e.members[i], e.failed[i] = Open(cfg) })
		}
	}
	opening.Wait()
	switch cause := errors.Join(e.failed[:]...); {
	case e.Err() != nil:
		return nil, errors.Join(e.Err(), e.Close())
	case errors.Is(cause, ErrInUse):
		return nil, errors.Join(cause, e.Close())
	case cause != nil && log != nil:
		log.Error("one embedded replica did not start, and the other three go on", "cause", cause)
	}
	return e, nil
}

// Token returns the token that Found returned.
func (e *Embedded) Token() wire.Token { return e.token }

func (e *Embedded) handovers() *store.Epochs { return e.epochs }

func (e *Embedded) replicas() []*Replica {
	var started []*Replica
	for _, r := range e.members {
		if r != nil {
			started = append(started, r)
		}
	}
	return started
}

// Status describes each replica.
func (e *Embedded) Status() (all [wire.Voters]Status) {
	for i, r := range e.members {
		if r != nil {
			all[i] = r.Status()
		} else {
			all[i] = Status{State: Halted, Cause: e.failed[i].Error()}
		}
	}
	return all
}

// Err returns why fewer than three replicas are running, if that is so.
func (e *Embedded) Err() error {
	var causes []error
	for i, r := range e.members {
		cause := e.failed[i]
		if r != nil {
			cause = r.Err()
		}
		if cause != nil {
			causes = append(causes, cause)
		}
	}
	if len(causes) <= wire.Voters-wire.Quorum {
		return nil
	}
	return causes[0]
}

// Close stops the four replicas and their hosts.
func (e *Embedded) Close() error {
	// All stop signing first, or the last would spend views on skipping the others.
	for _, r := range e.replicas() {
		r.stop()
	}
	var errs []error
	for _, r := range e.replicas() {
		errs = append(errs, r.Close())
	}
	for _, h := range e.hosts {
		if h != nil {
			errs = append(errs, h.Close())
		}
	}
	return errors.Join(errs...)
}
