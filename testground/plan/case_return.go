package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// In these two cases one replica is away for a while. Once it is back another
// stops, so that nothing more is certified unless the first really votes.
const (
	absentee = 1
	relieved = 2
)

// A leader crashes in the middle of its view, and returns from its journal.
var leaderCrashCase = script{
	replicas: func(x *instance) {
		s := enlist(x)
		if _, crashed := x.formerLife(); !crashed {
			s.untilCrash()
		}
		s.wait("crashed")
		s.rejoin()
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		c.progress()
		c.wait("warm")
		c.wait("crashed")
		c.outlastAbsence()
	},
}

// untilCrash returns in every replica but the absentee.
func (s *signer) untilCrash() {
	trap := &crashTrap{signer: s, after: slices.Index([]string{"proposal", "prepare", "precommit", "commit"}, s.StringParam("crash_after"))}
	s.require(trap.after >= 0, "crash_after is proposal, prepare, precommit or commit")
	if s.seq == absentee {
		s.startTapped(trap)
	} else {
		s.start()
	}
	s.wait("serving")
	s.meet("load")
	s.wait("warm")
	if s.seq == absentee {
		trap.armed.Store(true)
		s.until("it leads a view", func() bool { return false })
	}
}

// A crashTrap lets a leader send one message of its view to one replica, and crashes it before the next has it.
type crashTrap struct {
	*signer
	after  int // 0 for the proposal, or 1 more than the QC's phase
	armed  atomic.Bool
	copies atomic.Int32
}

func (t *crashTrap) send(_ wire.Key, r wire.Record) []wire.Record {
	if t.armed.Load() && t.springs(r) {
		if n := t.copies.Add(1); n == 2 {
			t.crash()
		} else if n > 2 {
			return nil
		}
	}
	return []wire.Record{r}
}

func (t *crashTrap) springs(r wire.Record) bool {
	switch r := r.(type) {
	case wire.Proposal:
		return t.after == 0
	case wire.QC:
		vote, err := t.token.Descriptor.Committee().VerifyQC(nil, r)
		return err == nil && t.after == int(vote.Phase)+1 && t.token.Descriptor.Voters[wire.Leader(vote.View)] == t.card.Key
	}
	return false
}

func (t *crashTrap) hides(wire.Record) bool { return false }

// A replica is away until the others have dropped the nodes that it lacks.
var catchUpCase = script{
	replicas: func(x *instance) {
		s := serve(x)
		s.meet("load")
		s.meet("one stops")
		if s.seq == absentee {
			s.check(s.Close())
			tell(x, "stopped at", s.status().Height)
		} else {
			goal := hear[wire.Height](x, "stopped at") + wire.Height(s.IntParam("gap"))
			s.await("the gap is wide enough", func(status replica.Status) bool { return status.Checkpoint >= goal })
		}
		s.rejoin()
		if s.seq == absentee {
			log, err := os.ReadFile(filepath.Join(s.TestOutputsPath, logName))
			s.check(err)
			s.require(bytes.Contains(log, []byte("catching up from a checkpoint")), "the replica caught up without a checkpoint")
		}
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		c.progress()
		c.meet("one stops")
		c.outlastAbsence()
	},
}

// rejoin is the replicas' part from when the absentee is away.
func (s *signer) rejoin() {
	s.meet("it returns")
	switch s.seq {
	case relieved:
		tell(s.instance, "height", s.status().Height)
	case absentee:
		goal := hear[wire.Height](s.instance, "height")
		s.timed("restart and catch up", func() {
			s.start()
			s.await("it has caught up", func(status replica.Status) bool { return status.Height >= goal })
		})
	}
	s.meet("another stops")
	if s.seq == relieved {
		s.check(s.Close())
	}
	s.wait("no spare")
	s.meet("audit")
	s.finish()
}

// outlastAbsence is the clients' part beside rejoin.
func (c *crowd) outlastAbsence() {
	c.progress()
	c.meet("it returns")
	c.meet("another stops")
	c.wait("no spare")
	c.progress()
	c.finish(c.cardsBut(replicas, relieved))
}
