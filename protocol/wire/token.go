package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/multiformats/go-multiaddr"
)

func init() {
	register[Governance]("Governance")
	register[RecoveryPolicy]("RecoveryPolicy")
	register[PolicyProfile]("PolicyProfile")
	register[Card]("Card")
	register[Token]("Token")
}

// Governance is the state that a network starts from. Voters get no right from being voters.
type Governance struct {
	_         struct{}   `cbor:",toarray"`
	Admin     Key        // the first network admin
	Recovered *Recovered // null unless the network replaces a lost one
}

// Kind is 17.
func (Governance) Kind() Kind { return 17 }

// A RecoveryPolicy names the key that may propose a successor to a network that is lost.
type RecoveryPolicy struct {
	_   struct{} `cbor:",toarray"`
	Key Key
}

// Kind is 18.
func (RecoveryPolicy) Kind() Kind { return 18 }

// A PolicyProfile names the rules of execution. Replicas with different rules would certify
// different results, so a descriptor pins them.
type PolicyProfile struct {
	_    struct{} `cbor:",toarray"`
	Name string
}

// Kind is 19.
func (PolicyProfile) Kind() Kind { return 19 }

var profile = PolicyProfile{Name: "Copse/1"}

// An Address is a multiaddr in its binary form. It is a hint: a key says who answered.
type Address []byte

// A Card says where a key listens. It is a replica's, or that of the device that embeds a committee.
type Card struct {
	_         struct{} `cbor:",toarray"`
	Key       Key
	Addresses []Address
}

// Kind is 40.
func (Card) Kind() Kind { return 40 }

// NewCard makes the card of a key, with as many of addrs as a card holds.
func NewCard(k Key, addrs []multiaddr.Multiaddr) Card {
	c := Card{Key: k}
	for _, a := range addrs {
		if b := a.Bytes(); len(c.Addresses) < MaxAddresses && len(b) <= MaxAddressBytes {
			c.Addresses = append(c.Addresses, b)
		}
	}
	return c
}

// Multiaddrs returns the addresses that this program can parse. A later one may know more.
func (c Card) Multiaddrs() []multiaddr.Multiaddr {
	var addrs []multiaddr.Multiaddr
	for _, b := range c.Addresses {
		if a, err := multiaddr.NewMultiaddrBytes(b); err == nil {
			addrs = append(addrs, a)
		}
	}
	return addrs
}

func (c Card) validate() error {
	if len(c.Addresses) > MaxAddresses || slices.ContainsFunc(c.Addresses, func(a Address) bool { return len(a) > MaxAddressBytes }) {
		return fmt.Errorf("a card holds at most %d addresses of %d bytes", MaxAddresses, MaxAddressBytes)
	}
	return nil
}

// A Token is a network's trust anchor: its descriptor, the records that the descriptor pins, and
// where to send requests. It holds no secret.
type Token struct {
	_          struct{} `cbor:",toarray"`
	Descriptor Descriptor
	Governance Governance
	Recovery   RecoveryPolicy
	Ingresses  []Card // the replicas, or the device that embeds them
}

// Kind is 41.
func (Token) Kind() Kind { return 41 }

// NewToken describes a new network, under a fresh identity.
func NewToken(voters [Voters]Key, founder, recovery Key, now Millis, ingresses []Card) (Token, error) {
	slices.SortFunc(voters[:], Key.Compare)
	t := Token{Governance: Governance{Admin: founder}, Recovery: RecoveryPolicy{Key: recovery}, Ingresses: ingresses}
	t.Descriptor = Descriptor{
		Network: Random(), Incarnation: Random(), Voters: voters,
		Policy: ID(profile), RecoveryPolicy: ID(t.Recovery), GenesisGovernance: ID(t.Governance),
		BootstrapTime: now, Protocol: Protocol,
	}
	return t, t.validate()
}

func (t Token) validate() error {
	d := t.Descriptor
	switch {
	case d.GenesisGovernance != ID(t.Governance) || d.RecoveryPolicy != ID(t.Recovery):
		return errors.New("its descriptor pins another governance or recovery key")
	case d.Policy != ID(profile):
		return errors.New("its network runs rules unknown to this program, which may need an upgrade")
	case slices.Contains(d.Voters[:], t.Governance.Admin) || slices.Contains(d.Voters[:], t.Recovery.Key):
		return errors.New("a replica's key cannot be an admin's or the recovery key")
	}
	if err := validateIngresses(t.Ingresses); err != nil {
		return err
	}
	return d.validate()
}
