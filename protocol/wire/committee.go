package wire

import (
	"errors"
	"fmt"
	"slices"
)

// Protocol is the only consensus protocol that a Descriptor may name.
const Protocol = "BasicHotStuff"

// A Descriptor fixes one epoch of a network. Its digest is the Configuration in a Scope.
type Descriptor struct {
	_                 struct{} `cbor:",toarray"`
	Network           NetworkID
	Incarnation       Digest
	Epoch             Epoch
	Voters            [Voters]Key // sorted; a key is its replica's whole identity
	Policy            Digest      // of the PolicyProfile: which rules execute requests
	RecoveryPolicy    Digest      // of the RecoveryPolicy
	GenesisGovernance Digest      // of the Governance
	BootstrapTime     Millis
	Protocol          string
}

// Kind is 10.
func (Descriptor) Kind() Kind { return 10 }

func init() { register[Descriptor]("Descriptor") }

func (d Descriptor) validate() error {
	if d.Protocol != Protocol {
		return fmt.Errorf("the protocol %q is not %s", d.Protocol, Protocol)
	}
	for i, k := range d.Voters {
		if i > 0 && d.Voters[i-1].Compare(k) >= 0 {
			return errors.New("its four voters must be distinct and sorted")
		}
		if !k.usable() {
			return fmt.Errorf("voter %v is not a usable Ed25519 key", k)
		}
	}
	return nil
}

// A Committee is what a Descriptor implies: its Scope, who votes, and the genesis.
type Committee struct {
	Scope     Scope
	Voters    [Voters]Key
	Genesis   Node
	GenesisID Digest
}

// Committee derives the committee of a valid descriptor, as any decoded one is.
func (d Descriptor) Committee() *Committee {
	scope := Scope{Network: d.Network, Incarnation: d.Incarnation, Configuration: ID(d), Epoch: d.Epoch}
	genesis := Node{Scope: scope, EvaluatedAt: d.BootstrapTime}
	return &Committee{Scope: scope, Voters: d.Voters, Genesis: genesis, GenesisID: ID(genesis)}
}

// Index returns the place of k among the voters, or -1.
func (c *Committee) Index(k Key) int { return slices.Index(c.Voters[:], k) }

// Leader returns the index of the voter that leads view v.
func Leader(v View) int { return int(v % Voters) }

// ErrScope reports a record of another network or epoch.
var ErrScope = errors.New("the record belongs to another network or epoch")

// VerifyQuorum checks that three or four distinct voters, and nobody else, signed payload. v may be nil.
func (c *Committee) VerifyQuorum(v *Verifier, payload []byte, pairs []Pair) error {
	if len(pairs) < Quorum {
		return fmt.Errorf("the certificate has %d signatures and needs %d", len(pairs), Quorum)
	}
	if err := checkSorted(pairs); err != nil {
		return fmt.Errorf("the certificate is invalid: %w", err)
	}
	for _, p := range pairs {
		if c.Index(p.Key) < 0 {
			return fmt.Errorf("the certificate's signer %v is not a voter", p.Key)
		}
	}
	if !v.Verify(Envelope{Payload: payload, Signatures: pairs}.Claims()...) {
		return ErrSignature
	}
	return nil
}

// VerifyQC checks a QC of this committee and returns the vote that it certifies. The genesis QC
// certifies a Prepare vote of view zero for the genesis node, and nothing else. v may be nil.
func (c *Committee) VerifyQC(v *Verifier, qc QC) (Vote, error) {
	if qc.Scope != c.Scope {
		return Vote{}, ErrScope
	}
	vote, err := qc.statement()
	if err != nil {
		return Vote{}, err
	}
	if qc.Vote == nil {
		return Vote{Scope: c.Scope, Node: c.GenesisID}, nil
	}
	if err := c.VerifyQuorum(v, *qc.Vote, qc.Signatures); err != nil {
		return Vote{}, err
	}
	return vote, nil
}
