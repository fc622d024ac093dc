package replica

import (
	"encoding/hex"
	"errors"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A State says what a replica is doing.
type State string

// The states of a replica.
const (
	Voting     State = "voting"
	CatchingUp State = "catching-up"
	Candidate  State = "candidate" // it has a key, and has joined no network
	NoClock    State = "no-clock"
	Retired    State = "retired" // its epoch has ended, and it only serves the handoff
	Halted     State = "halted"
	Stopped    State = "stopped" // no process is running it
)

// A Status describes a replica to its operator.
type Status struct {
	Key        wire.Key    `json:"key"`
	State      State       `json:"state"`
	Cause      string      `json:"cause,omitempty"` // why it is halted
	Epoch      wire.Epoch  `json:"epoch"`
	View       wire.View   `json:"view"`
	Height     wire.Height `json:"height"` // applied
	Checkpoint wire.Height `json:"checkpoint"`
	Clock      string      `json:"clock"` // how its error is bounded, or why it is not
	Peers      []Peer      `json:"peers"`
	// Evidence holds encoded Equivocation and Conflict records in hex, for `copse inspect record`.
	Evidence []string `json:"evidence"`
}

// A Peer is another voter.
type Peer struct {
	Key       wire.Key `json:"key"`
	Reachable bool     `json:"reachable"`
}

func encodeEvidence(equivocations []wire.Equivocation, conflict *wire.Conflict) []string {
	all := []string{}
	for _, e := range equivocations {
		all = append(all, hex.EncodeToString(wire.MustEncode(e)))
	}
	if conflict != nil {
		all = append(all, hex.EncodeToString(wire.MustEncode(*conflict)))
	}
	return all
}

func (d *driver) status() Status {
	s := Status{
		Key: d.Signer.Key(), State: Voting, Epoch: d.Committee.Scope.Epoch, View: d.machine.View(),
		Height: d.applied, Checkpoint: d.checkpoint.Anchor.Height, Clock: d.clock.String(),
		Evidence: encodeEvidence(d.machine.Evidence(), d.machine.Conflict()),
	}
	for peer := range d.others {
		s.Peers = append(s.Peers, Peer{d.Committee.Voters[peer], !d.peer[peer].unreachable})
	}
	_, lacking := d.machine.Missing()
	switch _, err := d.clock.Now(); {
	case d.failure != nil:
		s.State, s.Cause = Halted, d.failure.Error()
	case d.retired():
		s.State = Retired
	case err != nil:
		s.State, s.Clock = NoClock, err.Error()
	case lacking || d.repair.transfer != nil:
		s.State = CatchingUp
	}
	return s
}

// ReadStatus describes a replica that is not running, from its journal. It changes nothing.
func ReadStatus(dir string) (Status, error) {
	s := Status{State: Stopped, Peers: []Peer{}, Evidence: []string{}}
	var all entry
	records, err := store.ReadJournal(store.Dir(dir), journalName)
	if err = damage(err); err == nil {
		all, err = sum(records)
	}
	if errors.Is(err, ErrQuarantined) {
		signer, noKey := LoadKey(dir)
		if errors.Is(noKey, errNoReplica) {
			return s, noKey
		}
		s.Key, _ = keyOf(signer, noKey)
		s.State, s.Cause = Halted, err.Error()
		return s, nil
	}
	if err != nil {
		return s, err
	}
	s.Key, s.View = all.Base.Key, all.Consensus.View
	s.Evidence = encodeEvidence(all.Consensus.Evidence, all.Consensus.Conflict)
	if all.Base.Descriptor == nil {
		s.State = Candidate
		return s, nil
	}
	s.Epoch, s.Checkpoint = all.Base.Descriptor.Epoch, all.Base.Checkpoint.Anchor.Height
	s.Height = s.Checkpoint + wire.Height(len(all.Applied))
	if all.Checkpoint != nil {
		s.Checkpoint = all.Checkpoint.Anchor.Height
	}
	if _, err := store.ReadHandover(store.Dir(dir), s.Epoch); err == nil {
		s.State = Retired
	}
	if all.Quarantine != "" {
		s.State, s.Cause = Halted, quarantine(all.Quarantine).Error()
	}
	return s, nil
}
