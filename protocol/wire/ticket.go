package wire

import (
	"crypto/sha256"
	"errors"
	"fmt"
)

func init() { register[Ticket]("Ticket") }

// A Ticket lets one device join one space. People paste it, so in place of the network's token it
// holds a digest, by which the joiner fetches and checks the token.
type Ticket struct {
	_         struct{} `cbor:",toarray"`
	Anchor    Digest   // of the network's Descriptor
	Space     SpaceID
	Role      Role // for the reader; the authority gives what it recorded
	Secret    [16]byte
	Ingresses []Card
	// Application says that the space is an application's and not a folder, so that the
	// wrong program can refuse the ticket before it is spent.
	Application bool
}

// Kind is 94.
func (Ticket) Kind() Kind { return 94 }

func (t Ticket) validate() error {
	if len(t.Ingresses) == 0 {
		return errors.New("it names no ingress")
	}
	return errors.Join(t.Role.grantable(), validateIngresses(t.Ingresses))
}

func validateIngresses(cards []Card) error {
	if len(cards) > MaxIngresses {
		return fmt.Errorf("it names over %d ingresses", MaxIngresses)
	}
	return validateCards(cards)
}

func validateCards(cards []Card) error {
	for _, c := range cards {
		if err := c.validate(); err != nil {
			return err
		}
	}
	return nil
}

// ParseTicket reads what String wrote.
func ParseTicket(text string) (Ticket, error) { return ParseText[Ticket](text) }

// String writes the ticket, secret included, for a person to pass on. It is empty for
// one that is not valid, such as that which comes with an error.
func (t Ticket) String() string {
	payload, err := Encode(t)
	if err != nil {
		return ""
	}
	return formatText(t.Kind(), payload)
}

// signer derives the ticket's key. The space salts it, so guesses at a secret aim at one space.
func (t Ticket) signer() Signer {
	return NewSigner(sha256.Sum256(fmt.Appendf(nil, "Copse/Ticket/1\x00%s%s", t.Space[:], t.Secret[:])))
}

// ID returns the public key under which the authority knows the ticket.
func (t Ticket) ID() Key { return t.signer().Key() }

// Redeem returns the operation by which device, and no other, uses the ticket.
func (t Ticket) Redeem(network NetworkID, device Key, name string) Join {
	proof := t.signer().Pair(MustEncode(Redemption{Network: network, Space: t.Space, Device: device}))
	return Join{Space: t.Space, Ticket: proof.Key, Proof: proof.Signature, DeviceName: name}
}
