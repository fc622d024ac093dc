package main

import (
	"slices"
	"sync/atomic"

	"github.com/copse-p2p/copse/protocol/wire"
)

type lie int

const (
	rivalProposal lie = iota
	rivalVote
	rivalNewView
	forgedQC
	withheldDecide
	falseResult
	falseCheckpoint
	falseReply
)

var lieNames = [...]string{
	rivalProposal: "rival proposals", rivalVote: "rival votes", rivalNewView: "rival NewViews", forgedQC: "forged Commit QCs",
	withheldDecide: "withheld Commit QCs", falseResult: "false result shares", falseCheckpoint: "false checkpoint shares",
	falseReply: "false replies to clients",
}

// A liar is a tap with a replica's real key. The replica behind it is honest, and keeps the lies timely.
type liar struct {
	key       wire.Signer
	committee *wire.Committee
	lying     atomic.Bool
	told      [len(lieNames)]atomic.Int64
}

// hides keeps the replica from the rollback alarm, which its own key's rival statements would raise.
func (l *liar) hides(r wire.Record) bool {
	_, witness := r.(wire.Witness)
	return witness && l.lying.Load()
}

func (l *liar) send(to wire.Key, r wire.Record) []wire.Record {
	if !l.lying.Load() {
		return []wire.Record{r}
	}
	switch r := r.(type) {
	case wire.Proposal:
		return l.propose(to, r)
	case wire.QC:
		if vote, err := l.committee.VerifyQC(nil, r); err == nil && vote.Phase == wire.Commit && l.misleads(to, vote.View) {
			l.told[withheldDecide].Add(1)
			return nil
		}
	case wire.Report:
		newView, _ := wire.Decode[wire.NewView](r.NewView.Payload) // the replica's own
		genesis := wire.QC{Scope: newView.Scope}
		newView.HighQC = genesis.Identity()
		return []wire.Record{r, wire.Report{NewView: l.sign(rivalNewView, newView), HighQC: genesis}}
	case wire.Envelope:
		return l.restate(r)
	case wire.Reply:
		l.told[falseReply].Add(1)
		r.Certificate.Result[len(r.Certificate.Result)-1]++
	}
	return []wire.Record{r}
}

func (l *liar) sign(kind lie, r wire.Record) wire.Envelope {
	l.told[kind].Add(1)
	payload := wire.MustEncode(r)
	return wire.Envelope{Payload: payload, Signatures: []wire.Pair{l.key.Pair(payload)}}
}

// misleads reports whether a replica gets the rival proposal first in a view. One does in each view
// that the liar leads. In every eighth of them two do, so that it is the rival that can commit.
func (l *liar) misleads(to wire.Key, view wire.View) bool {
	self, turn := l.committee.Index(l.key.Key()), int(view/wire.Voters)
	victim := func(n int) bool { return l.committee.Voters[(self+1+n%(wire.Voters-1))%wire.Voters] == to }
	return wire.Leader(view) == self && (victim(turn) || turn%8 == 0 && victim(turn+1))
}

// propose makes two valid proposals for one view. The misled also get the liar's votes for the
// rival, and a Commit QC for it in which the liar's signature stands for all.
func (l *liar) propose(to wire.Key, honest wire.Proposal) []wire.Record {
	rival := honest
	rival.Block.Node.EvaluatedAt++
	node := rival.Block.Node
	rival.Signature = l.sign(rivalProposal, node).Signatures[0].Signature
	if !l.misleads(to, node.View) {
		return []wire.Record{honest, rival}
	}
	records := []wire.Record{rival, honest}
	var vote wire.Envelope
	for phase := wire.Prepare; phase <= wire.Commit; phase++ {
		vote = l.sign(rivalVote, wire.Vote{Scope: node.Scope, View: node.View, Phase: phase, Node: wire.ID(node)})
		records = append(records, vote)
	}
	forged := wire.QC{Scope: node.Scope, Vote: &vote.Payload}
	for _, voter := range l.committee.Voters {
		forged.Signatures = append(forged.Signatures, wire.Pair{Key: voter, Signature: vote.Signatures[0].Signature})
	}
	l.told[forgedQC].Add(1)
	return slices.Insert(records, 2, wire.Record(forged))
}

// restate doubles a vote, and replaces a share by a false one.
func (l *liar) restate(honest wire.Envelope) []wire.Record {
	statement, _ := wire.DecodeAny(honest.Payload) // the replica's own
	switch s := statement.(type) {
	case wire.Vote:
		s.Node[0]++
		return []wire.Record{honest, l.sign(rivalVote, s)}
	case wire.ResultStatement:
		s.State[0]++
		return []wire.Record{l.sign(falseResult, s)}
	case wire.Checkpoint:
		s.StateDigest[0]++
		return []wire.Record{l.sign(falseCheckpoint, s)}
	}
	return []wire.Record{honest}
}
