package wire

import (
	"errors"
	"fmt"
)

func init() {
	register[CreateSpace]("CreateSpace")
	register[Invite]("Invite")
	register[CancelInvite]("CancelInvite")
	register[Join]("Join")
	register[Publish]("Publish")
	register[SetRole]("SetRole")
	register[Revoke]("Revoke")
	register[Leave]("Leave")
	register[Fence]("Fence")
	register[Authorise]("Authorise")
	register[ReadHeads]("ReadHeads")
	register[ReadMembers]("ReadMembers")
	register[ReadInvitations]("ReadInvitations")
	register[StreamStatus]("StreamStatus")
}

// An Operation is what an Intent asks for.
type Operation interface {
	Record
	Class() Class
}

// DecodeOperation parses an operation of any kind.
func DecodeOperation(b []byte) (Operation, error) { return decodeAs[Operation](b, "an operation") }

// A Class says what keeps an operation from taking effect twice.
type Class uint8

const (
	// A Read has no effect. It is executed after every other request of its node.
	Read Class = iota
	// A Mutation takes one slot of its requester's stream.
	Mutation
	// An Admission consumes a ticket, which is then its receipt: a stranger has no stream.
	Admission
)

// CreateSpace makes a space, whose id is the intent's digest and whose admin is the requester.
// Its value is that Member.
type CreateSpace struct {
	_          struct{} `cbor:",toarray"`
	DeviceName string
}

func (CreateSpace) Kind() Kind         { return 60 }
func (CreateSpace) Class() Class       { return Mutation }
func (op CreateSpace) validate() error { return CheckName(op.DeviceName) }

// Invite records a ticket.
type Invite struct {
	_         struct{} `cbor:",toarray"`
	Space     SpaceID
	Ticket    Key
	Role      Role
	ExpiresAt Millis
}

func (Invite) Kind() Kind         { return 61 }
func (Invite) Class() Class       { return Mutation }
func (op Invite) validate() error { return op.Role.grantable() }

// CancelInvite voids a ticket that is not yet used.
type CancelInvite struct {
	_      struct{} `cbor:",toarray"`
	Space  SpaceID
	Ticket Key
}

func (CancelInvite) Kind() Kind   { return 62 }
func (CancelInvite) Class() Class { return Mutation }

// Join gives a ticket's role to the requester. Its value is that Member.
type Join struct {
	_          struct{} `cbor:",toarray"`
	Space      SpaceID
	Ticket     Key
	Proof      Signature // by Ticket, over the Redemption
	DeviceName string
}

func (Join) Kind() Kind         { return 63 }
func (Join) Class() Class       { return Admission }
func (op Join) validate() error { return CheckName(op.DeviceName) }

// Publish moves the requester's feed along consecutive headers. Its value is a HeadsPage with the
// last of them.
type Publish struct {
	_       struct{} `cbor:",toarray"`
	Headers []FeedHeader
}

func (Publish) Kind() Kind   { return 64 }
func (Publish) Class() Class { return Mutation }

func (op Publish) validate() error {
	if len(op.Headers) == 0 || len(op.Headers) > MaxPublishHeaders {
		return fmt.Errorf("it takes 1 to %d headers, not %d", MaxPublishHeaders, len(op.Headers))
	}
	for i, h := range op.Headers {
		if err := h.validate(); err != nil {
			return err
		}
		if i > 0 && (h.Space != op.Headers[0].Space || !h.Follows(op.Headers[i-1].Head())) {
			return errors.New("its headers are not consecutive ones of one feed")
		}
	}
	return nil
}

// SetRole changes the role of a present member.
type SetRole struct {
	_      struct{} `cbor:",toarray"`
	Space  SpaceID
	Device Key
	Role   Role
}

func (SetRole) Kind() Kind         { return 65 }
func (SetRole) Class() Class       { return Mutation }
func (op SetRole) validate() error { return op.Role.grantable() }

// Revoke ends the roles of all of Devices, or of none.
type Revoke struct {
	_       struct{} `cbor:",toarray"`
	Space   SpaceID
	Devices []Key
}

func (Revoke) Kind() Kind   { return 66 }
func (Revoke) Class() Class { return Mutation }

func (op Revoke) validate() error {
	if len(op.Devices) == 0 || len(op.Devices) > MaxRevokeDevices {
		return fmt.Errorf("it takes 1 to %d devices, not %d", MaxRevokeDevices, len(op.Devices))
	}
	return nil
}

// Leave ends the requester's own role.
type Leave struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
}

func (Leave) Kind() Kind   { return 67 }
func (Leave) Class() Class { return Mutation }

// Fence opens the next generation of the requester's stream, after which no request of an earlier
// one can run. Its value is the last Completion of the generation that it closed.
type Fence struct {
	_     struct{} `cbor:",toarray"`
	Nonce [16]byte // keeps two copies of a device from both taking one fence for their own
}

func (Fence) Kind() Kind   { return 68 }
func (Fence) Class() Class { return Mutation }

// Authorise asks whether the requester has an access, for the challenge's recipient to act on.
type Authorise struct {
	_      struct{} `cbor:",toarray"`
	Access Access
}

func (Authorise) Kind() Kind         { return 80 }
func (Authorise) Class() Class       { return Read }
func (op Authorise) validate() error { return op.Access.validate() }

// ReadHeads asks for a HeadsPage that starts at the author From.
type ReadHeads struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
	From  Key
}

func (ReadHeads) Kind() Kind   { return 81 }
func (ReadHeads) Class() Class { return Read }

// ReadMembers asks for a MembersPage that starts at the device From.
type ReadMembers struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
	From  Key
}

func (ReadMembers) Kind() Kind   { return 82 }
func (ReadMembers) Class() Class { return Read }

// ReadInvitations asks for an InvitationsPage that starts at the ticket From.
type ReadInvitations struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
	From  Key
}

func (ReadInvitations) Kind() Kind   { return 83 }
func (ReadInvitations) Class() Class { return Read }

// StreamStatus asks for the last Completion of the requester's own stream.
type StreamStatus struct {
	_ struct{} `cbor:",toarray"`
}

func (StreamStatus) Kind() Kind   { return 84 }
func (StreamStatus) Class() Class { return Read }
