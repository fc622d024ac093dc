package replica

import (
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A vice is one way for the faulty replica to misbehave. It may have any number at once.
type vice int

const (
	twins      vice = iota // two copies with one key
	withholds              // shows Decide, and now and then another QC, to few or none
	forks                  // proposes different nodes to different replicas, on old QCs, and votes for anything
	censors                // drops one client's requests, and wishes every view over at once
	taunts                 // shows replicas their own old votes
	silent                 // never proposes
	replays                // sends old messages again
	mistimes               // has a wrong clock
	misreports             // signs false results and checkpoints, and serves false repairs
	floods                 // sends WISHes, reminders and repair requests without end
	vices
)

// A liar is the faulty replica: a real driver, with its messages in and out tampered with.
type liar struct {
	*world
	voter   int
	has     [vices]bool
	retired bool // it has stopped for good

	prepared []wire.QC // every Prepare QC that it has seen, from the genesis on
	tally    map[wire.Vote][]wire.Pair
	votes    [wire.Voters][]wire.Envelope
	log      []wire.Record
	hurried  wire.View
	answer   func(wire.Record) wire.Record // a scenario's own lie in a repair
}

func (w *world) addLiar(voter int, has ...vice) {
	l := &liar{world: w, voter: voter, prepared: []wire.QC{{Scope: w.committee.Scope}}, tally: map[wire.Vote][]wire.Pair{}}
	for _, v := range has {
		l.has[v] = true
	}
	if w.liar = l; l.has[twins] {
		w.addHost(voter, w.hosts[voter].signer)
	}
	if l.has[mistimes] {
		w.hosts[voter].skew = w.upTo(6*time.Second) - 3*time.Second
	}
	w.after(0, l.meddle)
}

func (l *liar) seal(r wire.Record) wire.Envelope {
	payload := wire.MustEncode(r)
	return wire.Envelope{Payload: payload, Signatures: []wire.Pair{l.verifier.Sign(l.hosts[l.voter].signer, payload)}}
}

func (l *liar) victim() int { return (l.voter + 1 + l.rng.IntN(wire.Voters-1)) % wire.Voters }

func (l *liar) broadcast(h *simHost, r wire.Record) {
	for to := range wire.Voters {
		if to != l.voter {
			l.send(h, to, r)
		}
	}
}

// meddle does what needs no prompting.
func (l *liar) meddle() {
	if l.retired {
		return
	}
	h, to := l.hosts[l.voter], l.victim()
	if l.has[replays] && len(l.log) > 0 {
		h.transmit(to, l.log[l.rng.IntN(len(l.log))])
	}
	if votes := l.votes[to]; l.has[taunts] && len(votes) > 0 {
		h.transmit(to, wire.Witness{Newest: &votes[l.rng.IntN(len(votes))]})
	}
	if l.has[floods] {
		h.transmit(to, l.seal(wire.Wish{Scope: l.committee.Scope, View: wire.View(l.rng.Uint64() >> l.rng.IntN(64))}))
		h.transmit(to, wire.Reminder{})
		h.transmit(to, wire.ShareQuery{Height: wire.Height(l.rng.IntN(40))})
		l.hosts[to].handle(func(d *driver) {
			d.serve(l.voter, l.committee.Scope.Configuration, []byte{fetchCheckpoint})
			d.serve(l.voter, wire.ID(d.checkpoint.Checkpoint), []byte{byte(l.rng.IntN(5)), 0, 0, 0, byte(l.rng.IntN(2)), 0, 0, 0, byte(l.rng.IntN(40))})
		})
	}
	l.after(l.upTo(300*time.Millisecond), l.meddle)
}

// receive reports whether the liar's driver is to see a message.
func (l *liar) receive(h *simHost, from int, r wire.Record) bool {
	l.overhear(r)
	switch r := r.(type) {
	case wire.Forward:
		return !l.has[censors] || !slices.ContainsFunc(r.Requests, func(signed []byte) bool {
			return must(wire.ParseRequest(signed)).Requester() == l.clients[len(l.clients)-1].signer.Key()
		})
	case wire.Witness:
		return false // a twin would quarantine itself
	case wire.Report:
		l.votes[from] = append(l.votes[from], r.NewView)
	case wire.Envelope:
		switch statement := must(wire.DecodeAny(r.Payload)).(type) {
		case wire.Vote:
			if l.votes[from] = append(l.votes[from], r); l.has[forks] {
				l.collect(h, statement, r.Signatures[0])
			}
		case wire.Wish:
			if l.has[censors] && statement.View >= l.hurried {
				l.hurried = statement.View + 1
				l.broadcast(h, l.seal(wire.Wish{Scope: statement.Scope, View: l.hurried}))
			}
		}
	}
	return true
}

func (l *liar) overhear(r wire.Record) {
	l.log = append(l.log, r)
	if qc, ok := r.(wire.QC); ok && must(wire.Decode[wire.Vote](*qc.Vote)).Phase == wire.Prepare && qc.Identity() != l.prepared[len(l.prepared)-1].Identity() {
		l.prepared = append(l.prepared, qc)
	}
}

// collect adds the liar's signature to anyone's vote, and announces each QC that this makes.
func (l *liar) collect(h *simHost, vote wire.Vote, pair wire.Pair) {
	own := l.seal(vote)
	if l.tally[vote] == nil {
		l.tally[vote] = own.Signatures
		l.broadcast(h, own)
	}
	if !slices.Contains(l.tally[vote], pair) {
		l.tally[vote] = append(l.tally[vote], pair)
		pairs := slices.Clone(l.tally[vote])
		wire.SortPairs(pairs)
		l.broadcast(h, wire.QC{Scope: vote.Scope, Vote: &own.Payload, Signatures: pairs}) // even with too few
	}
}

func (l *liar) send(h *simHost, to int, r wire.Record) {
	l.overhear(r)
	switch m := r.(type) {
	case wire.Proposal:
		// The checker must know even one that is kept back, since it may be replayed.
		if l.nodes[wire.ID(m.Block.Node)] = m.Block.Node; l.has[silent] {
			return
		}
		if l.has[forks] && l.chance(0.7) {
			r = l.fork(m.Block)
		}
	case wire.QC:
		if phase := must(wire.Decode[wire.Vote](*m.Vote)).Phase; l.has[withholds] && l.chance([...]float64{0.1, 0.3, 0.8}[phase]) {
			return
		}
	case wire.Envelope:
		if l.has[misreports] {
			r = l.misreport(m)
		}
	}
	h.transmit(to, r)
}

// fork proposes a rival of a block: for another time, and often on an older QC.
func (l *liar) fork(b wire.Block) wire.Proposal {
	if older := l.prepared[max(0, len(l.prepared)-1-l.rng.IntN(3))]; l.chance(0.5) {
		if parent, err := l.committee.VerifyQC(&l.verifier, older); err == nil {
			b.Justify, b.Node.Justify, b.Node.Parent = older, new(older.Identity()), &parent.Node
			b.Node.Height = l.nodes[parent.Node].Height + 1
		}
	}
	b.Node.EvaluatedAt += wire.Millis(l.rng.IntN(2))
	l.nodes[wire.ID(b.Node)] = b.Node
	return wire.Proposal{Block: b, Signature: l.seal(b.Node).Signatures[0].Signature}
}

func (l *liar) misreport(e wire.Envelope) wire.Envelope {
	switch s := must(wire.DecodeAny(e.Payload)).(type) {
	case wire.ResultStatement:
		s.ResultsRoot[0]++
		return l.seal(s)
	case wire.Checkpoint:
		s.StateDigest[0]++
		return l.seal(s)
	}
	return e
}

func (l *liar) serve(r wire.Record) wire.Record {
	if l.answer != nil {
		return l.answer(r)
	}
	if !l.has[misreports] || l.chance(0.5) {
		return r
	}
	l.count("false repair served")
	switch r := r.(type) {
	case wire.Block:
		r.Command.Requests = append(slices.Clone(r.Command.Requests), []byte{1})
		return r
	case wire.CertifiedCheckpoint:
		r.Checkpoint.StateDigest[0]++
		return r
	case wire.HistoryPage:
		r.Leaves[0][0]++
		return r
	case wire.StatePage:
		r.Records = r.Records[1:]
		return r
	}
	return r
}
