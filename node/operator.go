package node

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// ReplicaConfig says which operator's replica to make or run.
type ReplicaConfig struct {
	// Home holds one replica, beside a device's state or alone. The default is [DefaultHome].
	Home string
	// Settings replace the remembered ones, where they are not zero. A replica has no name, and uses no mDNS.
	Settings
	// Token is the network's. It is remembered.
	Token string
	// HostClock makes this machine's clock the network's time, in place of chronyd's
	// bound on it. That is sound only if all four replicas run here.
	HostClock bool
	// Metrics, if set, is the HOST:PORT at which /metrics and /health are served, to anyone who can reach it.
	Metrics string
	// Log defaults to none.
	Log *slog.Logger
}

// A replicaRecord is what a home remembers of its replica, beyond the signer's own files.
type replicaRecord struct {
	Format int `json:"format"`
	Settings
	Port  uint16 `json:"port"`
	Card  string `json:"card"`
	Token string `json:"token,omitzero"`
}

// A replicaHome is the directory of a home's replica.
type replicaHome string

// ReplicaDir is where a home keeps its replica.
func ReplicaDir(home string) string { return filepath.Join(cmp.Or(home, DefaultHome()), replicaDir) }

func (h replicaHome) signer() string { return filepath.Join(string(h), "signer") }
func (h replicaHome) record() string { return filepath.Join(string(h), "replica.json") }

func (h replicaHome) read() (r replicaRecord, err error) {
	if _, err = readVersioned(h.record(), &r, &r.Format); errors.Is(err, os.ErrNotExist) {
		return replicaRecord{Format: homeFormat}, nil
	}
	return r, err
}

// A Replica is an operator's signer on its own host, which also takes devices' requests.
type Replica struct {
	home   replicaHome
	record replicaRecord
	signer *replica.Operator

	closing sync.Mutex
	parts   []io.Closer

	metrics *metricsServer // may be nil
}

// listen starts the replica's host, and brings its record up to date in memory.
func (r *Replica) listen(s Settings) (h host.Host, err error) {
	key, err := replica.LoadKey(r.home.signer())
	if err != nil {
		return nil, err
	}
	if r.record, err = r.home.read(); err != nil {
		return nil, err
	}
	r.record.Settings = s.over(r.record.Settings)
	if h, r.record.Port, err = r.record.listen(key, r.record.Port); err != nil {
		return nil, err
	}
	r.parts = append(r.parts, h)
	r.record.Card = wire.FormatText(wire.NewCard(key.Key(), h.Addrs()))
	return h, nil
}

func (r *Replica) save() error {
	text, err := json.MarshalIndent(r.record, "", "\t")
	if err != nil {
		return err
	}
	return store.WriteFile(r.home.record(), text)
}

// InitReplica gives a home a replica's key and empty journal, unless it has them, and
// returns the replica's card. It binds the replica's port for a moment.
func InitReplica(cfg ReplicaConfig) (card string, err error) {
	r := &Replica{home: replicaHome(ReplicaDir(cfg.Home))}
	defer func() { err = errors.Join(err, r.Close()) }()
	if err := checkUnshared(r.Dir()); err != nil {
		return "", fmt.Errorf("replica in %s: %w", r.Dir(), err)
	}
	if _, err := replica.Init(r.home.signer()); err != nil {
		return "", err
	}
	if _, err := r.listen(cfg.Settings); err != nil {
		return "", err
	}
	return r.record.Card, r.save()
}

// OpenReplica starts a home's replica. One that cannot trust its journal gives [ErrQuarantined].
func OpenReplica(cfg ReplicaConfig) (*Replica, error) {
	r := &Replica{home: replicaHome(ReplicaDir(cfg.Home))}
	if err := r.open(cfg); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Replica) open(cfg ReplicaConfig) error {
	h, err := r.listen(cfg.Settings)
	if err != nil {
		return err
	}
	if r.record.Token = cmp.Or(cfg.Token, r.record.Token); r.record.Token == "" {
		return errors.New("this replica has no network yet; give --network the token that `copse network create` printed")
	}
	token, err := wire.ParseText[wire.Token](r.record.Token)
	if err != nil {
		return err
	}
	var wall clock.Wall = clock.NewHost()
	if !cfg.HostClock {
		chrony := clock.NewChrony(clock.ChronyAddress)
		wall, r.parts = chrony, append(r.parts, chrony)
	}
	signer := replica.Config{Dir: r.home.signer(), Token: token, Host: h, Clock: wall, Log: cfg.Log}
	if cfg.Metrics != "" {
		if r.metrics, err = listenForMetrics(cfg.Metrics); err != nil {
			return err
		}
		r.parts, signer.Metrics = append(r.parts, r.metrics), r.metrics.registry
	}
	if r.signer, err = replica.Operate(signer); err != nil {
		return err
	}
	if r.parts = append(r.parts, r.signer); r.metrics != nil {
		r.metrics.serve(r.signer)
	}
	return r.save()
}

// Close stops the replica.
func (r *Replica) Close() error {
	r.closing.Lock()
	defer r.closing.Unlock()
	parts := r.parts
	r.parts = nil
	return closeAll(parts)
}

// Dir is the replica's directory in its home.
func (r *Replica) Dir() string { return string(r.home) }

// Done is closed when the replica has halted or been closed.
func (r *Replica) Done() <-chan struct{} { return r.signer.Done() }

// Err says why the replica has halted, if it has. It may be [ErrQuarantined].
func (r *Replica) Err() error { return r.signer.Err() }

// ReplicaStatus describes a replica to its operator.
type ReplicaStatus struct {
	replica.Status
	Card    string `json:"card"`
	Metrics string `json:"metrics,omitzero"` // the address that serves them
}

// Status describes the replica now.
func (r *Replica) Status() ReplicaStatus {
	s := ReplicaStatus{Status: r.signer.Status(), Card: r.record.Card}
	if r.metrics != nil {
		s.Metrics = r.metrics.listener.Addr().String()
	}
	return s
}

// ReadReplicaStatus describes a home's replica while it is not running. It never opens the signer.
func ReadReplicaStatus(home string) (ReplicaStatus, error) {
	h := replicaHome(ReplicaDir(home))
	status, err := replica.ReadStatus(h.signer())
	if err != nil {
		return ReplicaStatus{}, err
	}
	record, err := h.read()
	return ReplicaStatus{Status: status, Card: record.Card}, err
}
