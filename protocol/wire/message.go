package wire

import "errors"

// The records that only replicas exchange. A vote, a WISH and a share travel as a bare Envelope,
// and a QC as itself. Nothing here is signed as a whole: a connection says who sent it.

func init() {
	register[Block]("Block")
	register[Proposal]("Proposal")
	register[Report]("Report")
	register[Forward]("Forward")
	register[Reminder]("Reminder")
	register[Witness]("Witness")
	register[ShareQuery]("ShareQuery")
	register[CertifiedCheckpoint]("CertifiedCheckpoint")
	register[HistoryPage]("HistoryPage")
	register[StatePage]("StatePage")
}

// A Block is a node with the two records that it names by digest.
type Block struct {
	_       struct{} `cbor:",toarray"`
	Node    Node
	Command Command
	Justify QC
}

func (Block) Kind() Kind { return 42 }

func (b Block) validate() error {
	if b.Node.View == 0 {
		return errors.New("the genesis has no block")
	}
	return errors.Join(b.Node.validate(), b.Command.validate(), b.Justify.validate())
}

// A Proposal is a block whose node the leader of its view has signed.
type Proposal struct {
	_         struct{} `cbor:",toarray"`
	Block     Block
	Signature Signature
}

func (Proposal) Kind() Kind        { return 43 }
func (p Proposal) validate() error { return p.Block.validate() }

// A Report is a signed NewView, with the QC that it names.
type Report struct {
	_       struct{} `cbor:",toarray"`
	NewView Envelope
	HighQC  QC
}

func (Report) Kind() Kind        { return 44 }
func (r Report) validate() error { return errors.Join(r.NewView.validate(), r.HighQC.validate()) }

// A Forward hands on pending requests, and asks for the shares of their results.
type Forward struct {
	_        struct{} `cbor:",toarray"`
	After    Height   // a result from this height or below is too old, and the request is ordered again
	Requests [][]byte
}

func (Forward) Kind() Kind        { return 46 }
func (f Forward) validate() error { return Command{Requests: f.Requests}.validate() }

// A Reminder asks a replica to send again what it last said, and a Witness. No answer is a
// Reminder, so two idle replicas fall silent.
type Reminder struct {
	_ struct{} `cbor:",toarray"`
}

func (Reminder) Kind() Kind { return 47 }

// A Witness shows a replica the newest of its own statements that the sender holds, if any.
type Witness struct {
	_      struct{} `cbor:",toarray"`
	Newest *Envelope
}

func (Witness) Kind() Kind { return 48 }

// A ShareQuery asks for a replica's signed ResultStatement at a height.
type ShareQuery struct {
	_      struct{} `cbor:",toarray"`
	Height Height
}

func (ShareQuery) Kind() Kind { return 49 }

// A CertifiedCheckpoint is a quorum's word for a checkpoint, with the node that it is anchored at.
type CertifiedCheckpoint struct {
	_          struct{} `cbor:",toarray"`
	Checkpoint Checkpoint
	Signatures []Pair
	Anchor     Node
}

func (CertifiedCheckpoint) Kind() Kind { return 51 }

func (c CertifiedCheckpoint) validate() error {
	if err := c.Anchor.validate(); err != nil {
		return err
	}
	at, n := c.Checkpoint, c.Anchor
	if at.Node != ID(n) || at.Scope != n.Scope || at.Height != n.Height || at.EvaluatedAt != n.EvaluatedAt {
		return errors.New("its anchor is another node")
	}
	return nil
}

// A HistoryPage is a run of the history's leaf hashes, with the proof that the history up to its
// end is a prefix of a checkpoint's.
type HistoryPage struct {
	_      struct{} `cbor:",toarray"`
	Leaves []Digest
	Proof  Consistency
}

func (HistoryPage) Kind() Kind { return 52 }

// A StatePage is a run of a checkpoint's state records.
type StatePage struct {
	_       struct{} `cbor:",toarray"`
	Records [][]byte
	Next    []byte // the key at which the next page starts; empty on the last
}

func (StatePage) Kind() Kind { return 53 }
